package move

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/trail"
)

// vigil notices whether the source is written to after a moment at which the target had all.
type vigil struct {
	*mover
	since     trail.CommitID
	sequences []sequence
}

func (m *mover) beginVigil(ctx context.Context) (v vigil, err error) {
	v.mover = m
	// A sequence's sample comes when it will, and may end the Replicat after it has caught up.
	err = m.supervise(ctx, func(ctx context.Context) error {
		if err := m.admin.CatchUp(ctx, m.replicat().Name); err != nil {
			return err
		}
		reply, err := m.admin.Send(ctx, m.replicat(), control.Request{Verb: control.GetStatus})
		v.since = reply.Status.Position
		return err
	}, m.showProgress)
	if err == nil {
		v.sequences, err = m.origin().readSequences(ctx)
	}
	return v, err
}

func stillWritten(format string, args ...any) error {
	return fmt.Errorf("the source is still being written to: %s. Stop its applications, and run cutover again", fmt.Sprintf(format, args...))
}

// check is given what brings the trail up to the present. An open transaction is looked for
// before that, so that none can commit unseen between the two.
func (v vigil) check(ctx context.Context, capture func(context.Context) error) error {
	return inOrder(ctx, v.checkWriters, capture, v.checkTrail, v.checkSequences)
}

func (v vigil) checkWriters(ctx context.Context) error {
	s, err := v.sourceScope(ctx)
	if err != nil {
		return err
	}
	writer, err := v.origin().openWriter(ctx, s)
	if writer != "" {
		return stillWritten("%s", writer)
	}
	return err
}

func (m fromPostgres) openWriter(ctx context.Context, s scope) (string, error) {
	// Autovacuum takes the strongest lock to shorten a table. A prepared transaction has no process.
	// A table that is being created is in no scope yet, but the event triggers have written its definition.
	writers, err := list[string](ctx, m.source, `
		SELECT format('%s has changes to %s that are not committed yet',
		  CASE WHEN l.pid IS NULL THEN 'a prepared transaction' ELSE format('process %s (%s)', l.pid, concat_ws(', ', usename, nullif(application_name, ''))) END,
		  CASE WHEN relation = ANY ($1) THEN relation::regclass::text ELSE 'the schema' END)
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
		  AND (relation = ANY ($1) OR relation = (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $2 AND relname = $3))
		  AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND (l.pid IS NULL OR usename IS NOT NULL)
		ORDER BY relation <> ALL ($1) LIMIT 1`, s.oids(), ddl.Definitions.Schema, ddl.Definitions.Table)
	return strings.Join(writers, ""), err
}

func (v vigil) checkTrail(context.Context) error {
	r := trail.NewReader(v.Home.Files(v.trail()), trail.After(v.since))
	defer r.Close()
	for {
		rec, err := r.Next()
		switch _, purged := errors.AsType[*trail.GapError](err); {
		case errors.Is(err, trail.ErrEnd):
			return nil
		case purged:
			return stillWritten("a whole trail file of changes has come")
		case err != nil:
			return err
		case rec.Op == trail.OpTruncate:
			return stillWritten("a table has just been truncated")
		case !rec.Op.Ends() && rec.Op != trail.OpSequence && !mapping.IsOwn(rec.Table.Name):
			return stillWritten("%s has just been changed", rec.Table.Name)
		}
	}
}

func (v vigil) checkSequences(ctx context.Context) error {
	before := map[trail.Name]trail.Sequence{}
	for _, q := range v.sequences {
		before[q.Name] = q.state
	}
	now, err := v.origin().readSequences(ctx)
	for _, q := range now {
		if was, known := before[q.Name]; !known || was != q.state {
			return stillWritten("the sequence %s has just moved", q.Name)
		}
	}
	return err
}
