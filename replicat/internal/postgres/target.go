// Package postgres applies plans to a PostgreSQL or YugabyteDB target, or prints them as SQL.
package postgres

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/replorigin"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/sqlexec"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// Target is one connection to the target database.
type Target struct {
	conn         *pgx.Conn
	dialect      dialect
	fireTriggers bool
	replica      bool // session_replication_role keeps triggers and foreign keys quiet
	tagged       bool // the session has a replication origin
	place        *place
	moved        bool                // the open transaction has moved the checkpoint
	early        bool                // it is running ahead of earlier batches
	dropped      map[trail.Name]bool // by the open transaction
	// lead and number are set in a lane.
	lead   *Target
	number int

	lookups    *sqlexec.Session
	queue      queue
	conflicts  []*plan.Conflict
	statements map[statementKey]*statement
	guards     map[*catalog.Table]*guard
	guardsMade int
	runs       int // of Apply
	shape      []byte
	values     [][]byte
	buffer     []byte
}

// Connect opens a session. With fireTriggers it acts as an application's does.
// The settings among the scripts are made in it.
func Connect(ctx context.Context, address string, fireTriggers bool, scripts []rule.Script) (*Target, error) {
	conn, err := session.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	t := &Target{
		conn: conn, dialect: dialectOf(session.VersionOf(conn)), fireTriggers: fireTriggers,
		queue: queue{conn: conn.PgConn()}, statements: map[statementKey]*statement{}, guards: map[*catalog.Table]*guard{}, dropped: map[trail.Name]bool{},
	}
	if t.lookups, err = sqlexec.Open(ctx, conn, scripts); err == nil {
		err = t.configure(ctx)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Target) configure(ctx context.Context) error {
	// Every statement looks rows up by key, so no statistics, however stale,
	// should make it scan. A commit is flushed because trail files may be
	// deleted on the strength of it.
	_, err := t.conn.Exec(ctx, session.Set(append([]session.Setting{{Name: "enable_seqscan", Value: "off"}, {Name: "plan_cache_mode", Value: "force_generic_plan"}}, t.dialect.settings()...))+
		`SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'`)
	if err != nil {
		return err
	}
	role := "replica"
	if t.fireTriggers {
		role = "origin"
	}
	// Where this is refused, the role may have the setting already.
	if _, err := t.conn.Exec(ctx, "SET session_replication_role = "+role); err != nil && session.Code(err) != session.InsufficientPrivilege {
		return err
	}
	if err := t.conn.QueryRow(ctx, `SELECT current_setting('session_replication_role') = 'replica'`).Scan(&t.replica); err != nil {
		return err
	}
	if t.replica && t.fireTriggers {
		return errors.New("NOSUPPRESSTRIGGERS cannot work, because the target's role has session_replication_role = replica: reset that, or remove the option")
	}
	return nil
}

// Close ends the session, which rolls back an open transaction.
func (t *Target) Close() { session.Close(t.conn) }

// Find returns the named table, ready to be changed, or nil.
func (t *Target) Find(ctx context.Context, _ *trail.Table, name trail.Name) (*catalog.Table, error) {
	// The guard comes first, so that it is never newer than the description.
	guard, err := t.newGuard(ctx, name)
	if guard == nil || err != nil {
		return nil, err
	}
	table, err := t.Table(ctx, name)
	t.guards[table] = guard
	return table, err
}

// Route returns the route from a layout to a table that Find has returned.
func (t *Target) Route(source *trail.Table, table *catalog.Table) (*plan.Route, error) {
	route, err := plan.NewRoute(source, table)
	if err = cmp.Or(err, t.checkTriggers(table)); err != nil {
		return nil, err
	}
	switch {
	case t.replica:
		if table.FiresAsReplica {
			route.Order = plan.Total
		}
	case table.FiresAsOrigin:
		route.Order = plan.Total
	case table.ForeignKeys:
		route.Order = plan.Kept
	}
	return route, nil
}

// Table returns the named table, or nil.
func (t *Target) Table(ctx context.Context, name trail.Name) (*catalog.Table, error) {
	return catalog.Named(ctx, t.conn, name)
}

// Monetary returns the database's own lc_monetary.
func (t *Target) Monetary(ctx context.Context) (string, error) { return session.Monetary(ctx, t.conn) }

// Facts returns what @GETENV tells of the target.
func (t *Target) Facts() map[expr.Fact]string {
	return sqlexec.Facts(t.conn.Config(), t.conn.PgConn().ParameterStatus("server_version"))
}

// Look implements mapping.Database, in the open transaction.
func (t *Target) Look(ctx context.Context, l *rule.Lookup, values [][]byte) (names []string, row [][]byte, err error) {
	if err := t.queue.flush(ctx); err != nil {
		return nil, nil, mapping.Unavailable{Err: err}
	}
	return t.lookups.Look(ctx, l, values)
}

// Statements returns how many statements the session has prepared.
func (t *Target) Statements() int { return len(t.statements) }

// Forget drops the statements of all routes.
func (t *Target) Forget(ctx context.Context) error {
	clear(t.statements)
	clear(t.guards)
	return t.conn.DeallocateAll(ctx)
}

// Begin starts a transaction. Its first act is to claim the checkpoint, and to
// move it to last unless that is not known yet.
func (t *Target) Begin(ctx context.Context, last *checkpoint.Mark) error {
	if err := t.dialect.begin(ctx, &t.queue); err != nil {
		return err
	}
	t.moveCheckpoint(last)
	t.moved = last != nil
	clear(t.dropped)
	t.deferConstraints("DEFERRED")
	return nil
}

// deferConstraints matters only where foreign keys are checked.
func (t *Target) deferConstraints(mode string) {
	if !t.replica {
		t.queue.command("SET CONSTRAINTS ALL " + mode)
	}
}

// Apply runs a plan in the open transaction, and checks every row count.
func (t *Target) Apply(ctx context.Context, steps []plan.Step) error {
	t.runs++
	t.queue.collisions, t.conflicts = nil, nil
	for _, step := range steps {
		if err := t.step(ctx, step); err != nil {
			return err
		}
	}
	return t.queue.flush(ctx)
}

// Collisions returns those that the last Apply dealt with.
func (t *Target) Collisions() []Collision { return t.queue.collisions }

// Inserts go as a set from setFrom rows on, and by COPY once that repays its round trips.
const (
	setFrom  = 8
	copyFrom = 1000
)

func (t *Target) step(ctx context.Context, step plan.Step) error {
	switch {
	case step.Kind == plan.Insert && step.Changes[0].Route.Overwrites:
		if err := t.queueSets(ctx, plan.Step{Kind: plan.Overwrite, Changes: step.Changes}); err != nil {
			return err
		}
		return t.queueSets(ctx, step)
	case step.Kind == plan.Insert && len(step.Changes) >= copyFrom && len(written(step.Changes[0])) > 0:
		return t.copyRows(ctx, step.Changes)
	case step.Kind == plan.Insert && len(step.Changes) >= setFrom && len(written(step.Changes[0])) > 0:
		return t.queueSet(ctx, step, nil)
	case (step.Kind == plan.Update || step.Kind == plan.Delete) && step.Changes[0].Watched():
		return t.applyWatchedSets(ctx, step)
	case (step.Kind == plan.Update || step.Kind == plan.Delete) && len(step.Changes[0].Route.Key) == 0:
		return t.queueKeyless(ctx, step)
	case step.Kind != plan.Insert && step.Kind != plan.Ordered:
		return t.queueSets(ctx, step)
	}
	return t.queueRows(ctx, step.Changes)
}

func (t *Target) queueRows(ctx context.Context, changes []*plan.Change) (err error) {
	for i := 0; i < len(changes) && err == nil; i++ {
		switch c := changes[i]; {
		case c.Op == trail.OpTruncate:
			// A table with checks pending cannot be truncated.
			t.deferConstraints("IMMEDIATE")
			t.queue.addText(t.dialect.empty(c.Truncate), nil, expectation{rows: anyRows, change: c})
			t.deferConstraints("DEFERRED")
		case c.Parts != nil:
			err = t.queueRows(ctx, c.Parts)
		case c.Watched():
			err = t.queueWatched(ctx, c)
		default:
			err = t.queueRow(ctx, c)
		}
	}
	return err
}

// Try runs work in the open transaction. If it fails in a way for which undo
// holds, the transaction is as before.
func (t *Target) Try(ctx context.Context, undo func(error) bool, work func() error) error {
	t.queue.command("SAVEPOINT try")
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	err := work()
	if undo(err) {
		t.queue.command("ROLLBACK TO try")
	} else if err != nil {
		return err
	}
	t.queue.command("RELEASE try")
	return cmp.Or(t.queue.flush(ctx), err)
}

// Commit ends the transaction. If Begin did not know last, it moves the
// checkpoint there first.
func (t *Target) Commit(ctx context.Context, last *checkpoint.Mark) error {
	if !t.moved {
		t.moveCheckpoint(last)
	}
	if t.tagged {
		t.queue.command(replorigin.Stamp)
	}
	// A wrong row count is no error to the server, so COMMIT waits for them all.
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	t.queue.command("COMMIT")
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	if t.place.partial = last.Partial; last.Partial == 0 {
		t.place.position = last.Commit.ID
	}
	return nil
}

// Rollback ends the transaction without effect.
func (t *Target) Rollback(ctx context.Context) error {
	t.queue.command("ROLLBACK")
	return t.queue.flush(ctx)
}
