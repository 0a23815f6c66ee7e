package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
)

const (
	defaultBatchSize = 1000
	maxBatchBytes    = 32 << 20
	// maxRefused bounds the rows that are kept for another try, and maxRejected those that are found to fail by themselves.
	maxRefused, maxRejected = 100_000, 20
)

// settle records confirmed differences and, if asked, repairs them. It returns those that have changed since.
func (j *job) settle(ctx context.Context, w *worker, confirmed []*suspect) (moved []*suspect, err error) {
	if j.Repair && len(confirmed) > 0 {
		if err := j.mayRepair(ctx, w); err != nil {
			j.record(confirmed...)
			return nil, err
		}
	}
	var due []*suspect
	for _, s := range confirmed {
		switch repairable := j.Repair && j.repairable(s); {
		case repairable && !j.DryRun:
			due = append(due, s)
		case repairable:
			j.recordRepaired(s)
		default:
			j.record(s)
		}
	}
	// Rows that go make room for the unique values of those that come.
	slices.SortStableFunc(due, func(a, b *suspect) int { return cmp.Compare(len(a.seen[atSource]), len(b.seen[atSource])) })
	for len(due) > 0 {
		batch := due[:j.batchLength(due)]
		due = due[len(batch):]
		changed, err := j.repair(ctx, w, batch, false)
		if moved = append(moved, changed...); isRejection(err) && len(j.refused) < maxRefused {
			j.refused = append(j.refused, batch...)
		} else if err != nil {
			j.record(slices.Concat(j.refused, batch, due)...)
			return nil, err
		}
	}
	return moved, nil
}

func (j *job) recordRepaired(s *suspect) {
	_, _, tally := j.difference(s)
	j.record(s)
	j.result.Repaired.add(tally)
}

// batchLength is larger by default without a key, where each batch reads all of the table.
func (j *job) batchLength(due []*suspect) (n int) {
	rows := cmp.Or(j.BatchSize, defaultBatchSize)
	if j.key == nil {
		rows = cmp.Or(j.BatchSize, recheckSize)
	}
	for bytes := 0; n < min(len(due), rows) && bytes < maxBatchBytes; n++ {
		for _, row := range due[n].seen[atSource] {
			bytes += row.size
		}
	}
	return n
}

// repairable notes why a difference is left as it is.
func (j *job) repairable(s *suspect) bool {
	_, _, tally := j.difference(s)
	if j.noInserts != "" && (tally.Missing > 0 || j.rewrites(s)) {
		j.result.note("no row is inserted, since %s: RELOAD TABLE makes the rows anew", j.noInserts)
		return false
	}
	if tally.Extra == 0 || j.Extra == DeleteExtra {
		return true
	}
	const advice = "--extra delete deletes them, and --extra ignore passes over them (in the admin client, EXTRA DELETE and EXTRA IGNORE)"
	if slices.ContainsFunc(j.feeds, func(f *feed) bool { return f.filtered }) {
		j.result.note("extra rows are left, since the mapping takes only some rows and the others may be meant to be there: %s", advice)
		return false
	}
	if other := j.otherWriter(); other != "" && j.scope == "" {
		j.result.note("extra rows are left, since they may be those of Replicat %s: %s", other, advice)
		return false
	}
	return true
}

// mayRepair keeps triggers and cascades from acting on a repair, as a Replicat does.
func (j *job) mayRepair(ctx context.Context, w *worker) error {
	fire := j.Replicat != nil && j.Replicat.Apply.FireTriggers
	return w.on(ctx, atTarget, func(conn *pgx.Conn) error {
		if sql, err := catalog.MissingGrants(ctx, conn, j.table.Name, "INSERT", "UPDATE", "DELETE"); sql != "" || err != nil {
			return cmp.Or(err, fmt.Errorf("the role may not repair the table: have its owner run %s", sql))
		}
		if fire {
			return nil
		}
		// Where this is refused, the role may have the setting already.
		if _, err := conn.Exec(ctx, "SET session_replication_role = replica"); err != nil && session.Code(err) != session.InsufficientPrivilege {
			return err
		}
		err := conn.QueryRow(ctx, `SELECT current_setting('session_replication_role') = 'replica'`).Scan(&j.quiet)
		if err == nil && !j.quiet && (j.table.FiresAsOrigin || j.table.Cascades) {
			return fmt.Errorf("a repair would set off the table's triggers or cascades: as a superuser, run ALTER ROLE %s SET session_replication_role = replica", session.Identifier(conn.Config().User))
		}
		return err
	})
}

// isRejection reports whether the target objects to some row's values.
func isRejection(err error) bool {
	// The classes are those of data, of constraints, and of what a trigger raises.
	return slices.ContainsFunc([]string{"22", "23", "P0"}, func(class string) bool { return strings.HasPrefix(session.Code(err), class) })
}

// repairRefused goes through the batches that were rejected, now that all others are done.
func (j *job) repairRefused(ctx context.Context, w *worker) error {
	// Rows that have each other's unique values can only be deleted and inserted together. That
	// must lose nothing that is the target's own.
	replace := j.quiet && !j.table.FiresAsReplica && len(j.compared) == len(slices.DeleteFunc(slices.Clone(j.table.Columns), func(c catalog.Column) bool { return c.Generated }))
	var first error
	batches := [][]*suspect{j.refused}
	for rejected := 0; len(batches) > 0 && len(j.refused) > 0; {
		batch := batches[len(batches)-1]
		batches = batches[:len(batches)-1]
		var left []*suspect
		var err error
		if rejected < maxRejected {
			left, err = j.repair(ctx, w, batch, replace)
		}
		switch {
		case isRejection(err) && len(batch) > 1:
			batches = append(batches, batch[len(batch)/2:], batch[:len(batch)/2])
		case isRejection(err), rejected == maxRejected:
			first, rejected, left = cmp.Or(first, err), min(rejected+1, maxRejected), batch
		case err != nil:
			return err
		case len(left) > 0:
			first = cmp.Or(first, errors.New("rows have changed meanwhile"))
		}
		j.record(left...)
	}
	if first != nil {
		return fmt.Errorf("not all rows could be repaired: %w", first)
	}
	return nil
}

// repair puts a batch right in one transaction, and returns those of its rows that have changed since they were confirmed.
func (j *job) repair(ctx context.Context, w *worker, batch []*suspect, replace bool) (moved []*suspect, err error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		var done []*suspect
		if done, moved, err = j.transact(ctx, w, batch, replace); err == nil {
			for _, s := range done {
				j.recordRepaired(s)
			}
			return moved, nil
		}
		switch code := session.Code(err); {
		case code == "" || w.exec(ctx, atTarget, "ROLLBACK") != nil || !session.Transient(err):
			return nil, err
		case attempt == attempts:
			return nil, fmt.Errorf("other transactions keep the table from being repaired (%w): try again when they have ended", err)
		}
	}
}

// transact holds off the table's writers, and only then makes sure that the rows are as they were
// confirmed. No change to them is in flight at that moment, and any later one is applied after the repair.
func (j *job) transact(ctx context.Context, w *worker, batch []*suspect, replace bool) (done, moved []*suspect, err error) {
	for _, sql := range j.fence() {
		if err := w.exec(ctx, atTarget, sql); err != nil {
			return nil, nil, err
		}
	}
	fresh, err := j.look(ctx, w, batch, true)
	if err != nil {
		return nil, nil, err
	}
	var e edits
	for i, now := range fresh {
		if !batch[i].untouched(now) {
			moved = append(moved, now)
			continue
		}
		done = append(done, batch[i])
		j.edit(&e, now, replace)
	}
	if err := j.write(ctx, w, e); err != nil {
		return nil, nil, err
	}
	return done, moved, w.exec(ctx, atTarget, "COMMIT")
}

// fence begins the transaction. YugabyteDB has no table locks to rely on, but each transaction of a Replicat takes its checkpoint.
func (j *job) fence() []string {
	const deferred = "SET CONSTRAINTS ALL DEFERRED"
	if !j.target.IsYugabyte() {
		return []string{"BEGIN; SET LOCAL lock_timeout = '5s'; LOCK TABLE " + only(j.table) + " IN SHARE ROW EXCLUSIVE MODE; " + deferred}
	}
	statements := []string{"BEGIN ISOLATION LEVEL REPEATABLE READ", deferred}
	for _, w := range j.writers.all {
		if w.Table.Table != "" {
			statements = append(statements, "SELECT 1 FROM "+session.Table(w.Table)+" WHERE group_name = "+session.Literal(w.Group)+" FOR UPDATE")
		}
	}
	return statements
}
