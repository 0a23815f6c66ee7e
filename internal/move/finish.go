package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/session"
)

func (m fromPostgres) finishSchema(ctx context.Context) (d drift, err error) {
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
	// advice, if it is set, introduces the grave ones.
	advice string
}

func (d drift) all() []string { return slices.Concat(d.grave, d.theirs, d.slight) }

func (d drift) err() error {
	if len(d.grave) == 0 {
		return nil
	}
	const changed = "these have changed on the source in a way that has not reached the target. Change them there, as pg_dump --schema-only shows them, or give --accept-schema:"
	return errors.New(cmp.Or(d.advice, changed) + indented(d.grave))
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
	if !m.dumps() {
		return nil
	}
	wanted, have, err := m.readBoth(ctx, "")
	if err != nil {
		return err
	}
	return m.drift(wanted.Schema, have).err()
}

// checkLeftBehind looks for copies that no longer follow, and that no comparison would look at.
func (m *mover) checkLeftBehind(ctx context.Context, accept bool) error {
	stale, err := m.leftBehind(ctx)
	if err != nil || len(stale) == 0 {
		return err
	}
	if !accept {
		return fmt.Errorf("these tables have been renamed, moved or detached so that --tables no longer selects them, and their copies have not followed since. "+
			"Drop them on the target and copy them again after the cutover, or give --accept-schema:%s", indented(stale))
	}
	m.sayAll("These tables are no longer selected, so their copies may be out of date:", stale)
	return nil
}

// onceSelected goes by the publication, which keeps a table whatever becomes of its name.
func (m fromPostgres) onceSelected(ctx context.Context) (func(catalog.Relation) bool, error) {
	reg, err := m.Home.Registrations().Load(m.extract().Name)
	if err != nil {
		return nil, err
	}
	published, err := list[uint32](ctx, m.source, `SELECT prrelid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1`, reg.Publication)
	return func(r catalog.Relation) bool { return slices.Contains(published, r.OID) }, err
}

func (m *mover) leftBehind(ctx context.Context) (stale []string, err error) {
	onceSelected, err := m.origin().onceSelected(ctx)
	if err != nil {
		return nil, err
	}
	s, err := m.sourceScope(ctx)
	if err != nil {
		return nil, err
	}
	copies, err := ask(ctx, m.target, catalog.Relations)
	for _, r := range s.all {
		if s.has(r) || s.Excluded(r.Name, r.Ancestors) || mapping.IsOwn(r.Name) || !onceSelected(r) {
			continue
		}
		if slices.ContainsFunc(copies, func(c catalog.Relation) bool { return c.Name == r.Name }) {
			stale = append(stale, r.Name.String())
		}
	}
	return stale, err
}
