package move

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/session"
)

// finishSchema is for a target whose Replicat has stopped for good, and has all of the source's changes.
func (m *mover) finishSchema(ctx context.Context) (d drift, err error) {
	if m.DataOnly {
		return d, nil
	}
	wanted, have, err := m.readBoth(ctx, "")
	if err == nil {
		err = inOrder(ctx,
			func(ctx context.Context) error { return m.create(ctx, m.lacking(wanted.Schema, have)) },
			func(ctx context.Context) error { return m.adjust(ctx, wanted.Schema, have) },
			m.defineSequences,
			func(ctx context.Context) error { return m.refresh(ctx, wanted, true) })
	}
	if err == nil {
		have, err = m.read(ctx, m.target, "")
	}
	if err != nil {
		return d, err
	}
	return m.drift(wanted.Schema, have), nil
}

// adjust sets what the stream does not say of a table or index, such as its statistics targets and its place in CLUSTER.
func (m *mover) adjust(ctx context.Context, wanted, have *dump.Schema) error {
	has := have.ByKey()
	return m.build(ctx, wanted, func(conn *pgx.Conn) error {
		for _, e := range wanted.Only(func(e *dump.Entry) bool { return has[e.Key] != nil && !m.Theirs[e.Key] && isCarried(e) }).Entries {
			for _, sql := range e.Statements[1:] {
				if slices.Contains(has[e.Key].Statements, sql) {
					continue
				}
				if err := conn.PgConn().Exec(ctx, sql).Close(); session.Code(err) == "" && err != nil {
					return err
				} else if err != nil {
					m.log.Warn("a setting cannot be copied", "of", e.String(), "cause", err)
				}
			}
		}
		return nil
	})
}

// drift is what the two schemas do not have alike.
type drift struct {
	// grave entries are the sync's, and would have the target take or fill in other rows than the source does.
	grave []string
	// theirs are defined as the target had them beforehand, which its owner may well mean.
	theirs []string
	slight []string
}

func (d drift) all() []string { return slices.Concat(d.grave, d.theirs, d.slight) }

func (d drift) err() error {
	if len(d.grave) == 0 {
		return nil
	}
	return fmt.Errorf("these have changed on the source in a way that has not reached the target. Change them there, "+
		"as pg_dump --schema-only shows them, or give --accept-schema:%s", indented(d.grave))
}

// shapesRows reports whether the entry has a say in which rows a table takes.
func shapesRows(e *dump.Entry) bool {
	return e.Is(dump.Table, dump.Domain, dump.Type, dump.Default, dump.Constraint, dump.Check, dump.ForeignKey) || e.IsUniqueIndex()
}

// drift goes by the digest where it can, since two versions of PostgreSQL may word the same thing differently.
func (m *mover) drift(wanted, have *dump.Schema) (d drift) {
	wants, has := wanted.ByKey(), have.ByKey()
	for _, e := range have.Entries {
		w, digest := wants[e.Key], m.Copied[e.Key]
		switch {
		case m.Theirs[e.Key]:
			if w != nil && !e.IsRemark() && !e.IsDefinedLike(w) {
				d.theirs = append(d.theirs, e.String())
			}
		case w == nil && digest != "":
			d.add(e.String()+", which the source no longer has", shapesRows(e) && isCarried(e) && !isTable(e))
		case w != nil && w.SQL() != e.SQL() && w.Digest() != digest:
			d.add(e.String(), shapesRows(e) && !e.IsDefinedLike(w))
		}
	}
	for _, w := range wanted.Entries {
		// The Replicat gives such a table its constraints and indexes, under whatever name.
		if w.Kind == dump.Default && has[w.Key] == nil && w.NeedsAny(func(t *dump.Entry) bool { return isTable(t) && m.Theirs[t.Key] }) {
			d.theirs = append(d.theirs, w.String()+", which the target lacks")
		}
	}
	return d
}

func (d *drift) add(item string, grave bool) {
	if grave {
		d.grave = append(d.grave, item)
	} else {
		d.slight = append(d.slight, item)
	}
}

// checkDrift saves the downtime of a comparison that would be in vain.
func (m *mover) checkDrift(ctx context.Context) error {
	if m.DataOnly {
		return nil
	}
	wanted, have, err := m.readBoth(ctx, "")
	if err != nil {
		return err
	}
	return m.drift(wanted.Schema, have).err()
}
