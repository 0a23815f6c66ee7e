package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// The stream carries tables, with their columns and indexes. Views, functions, triggers and the like are
// brought up to date here: after the load, when the Replicat stumbles over one, and at the cutover.

// schemas are the two sides at one moment.
type schemas struct {
	wanted blueprint
	have   *dump.Schema
}

// survey reads the target's schema once the Replicat has brought it at least as far as the source's.
func (m *mover) survey(ctx context.Context) (s schemas, err error) {
	if s.wanted, err = m.readSource(ctx, ""); err != nil {
		return s, err
	}
	if err = m.catchUp(ctx); err == nil {
		s.have, err = m.read(ctx, m.target, "")
	}
	return s, err
}

// complete gives a target that follows the source what it lacks.
func (m *mover) complete(ctx context.Context) error {
	if m.DataOnly {
		return nil
	}
	return m.insist(ctx, func(ctx context.Context) error {
		s, err := m.survey(ctx)
		if err != nil {
			return err
		}
		p, err := ask(ctx, m.target, powersOf)
		if err == nil {
			s, err = m.renew(ctx, s)
		}
		if err != nil {
			return err
		}
		// What the Replicat has not made, the source has dropped or renamed meanwhile.
		lacking := m.lacking(s.wanted.Schema, s.have)
		lacking = without(without(lacking, lacking.Above(isCarried)), p.held(s.wanted.Schema))
		m.setAside, m.mended = false, ""
		return errors.Join(m.create(ctx, lacking), m.refresh(ctx, s.wanted, false))
	})
}

// renew drops or replaces what the source has changed since it was copied. It returns the target without the former.
func (m *mover) renew(ctx context.Context, s schemas) (schemas, error) {
	wanted := s.wanted.ByKey()
	for _, e := range s.have.Entries {
		// This finds what a table's new name has changed on both sides.
		if w := wanted[e.Key]; w != nil && !m.Theirs[e.Key] && w.SQL() == e.SQL() {
			m.Copied[e.Key] = w.Digest()
		}
	}
	stale := func(e *dump.Entry) bool {
		digest, ours := m.Copied[e.Key]
		return ours && !isCarried(e) && (wanted[e.Key] == nil || wanted[e.Key].Digest() != digest)
	}
	s, err := m.discard(ctx, s, func(e *dump.Entry) bool { return stale(e) && !e.IsRemark() })
	if err != nil {
		return s, err
	}
	return s, m.build(ctx, s.wanted.Schema, func(conn *pgx.Conn) error {
		for _, e := range s.have.Only(stale).Entries {
			if w := wanted[e.Key]; w != nil && (e.IsRemark() || e.Kind == dump.Function) {
				if err := conn.PgConn().Exec(ctx, orReplace.ReplaceAllString(w.SQL(), "CREATE OR REPLACE FUNCTION")).Close(); err != nil {
					return fmt.Errorf("%s has changed on the source, and cannot on the target: %w. Change it there yourself", e, err)
				}
			}
		}
		return m.save()
	})
}

var orReplace = regexp.MustCompile(`^CREATE FUNCTION`)

// discard drops those of the target's entries for which unwanted holds, with all that needs them.
// It spares one that a table needs, or anything that the sync has not made.
func (m *mover) discard(ctx context.Context, s schemas, unwanted func(*dump.Entry) bool) (schemas, error) {
	kept := s.have.Below(func(e *dump.Entry) bool { return !e.IsRemark() && (!isDisposable(e) || m.Copied[e.Key] == "") })
	doomed := s.have.Above(func(e *dump.Entry) bool { return !kept[e] && !e.IsRemark() && unwanted(e) })
	err := m.drop(ctx, s.have.Only(doomed.Has))
	s.have = without(s.have, doomed)
	return s, err
}

// makeWay is for a Replicat that cannot carry a schema change. The change may need a new type or
// function, or the source may have dropped a view or trigger to make it, if only for a moment.
func (m *mover) makeWay(ctx context.Context) (err error) {
	var s schemas
	if s.wanted, s.have, err = m.readBoth(ctx, ""); err != nil {
		return err
	}
	if s, err = m.renew(ctx, s); err != nil {
		return err
	}
	m.setAside = true
	onTables := s.have.Above(isTable)
	if s, err = m.discard(ctx, s, func(e *dump.Entry) bool { return onTables[e] && e.Kind != dump.ForeignKey }); err != nil {
		return err
	}
	return m.create(ctx, without(without(m.lacking(s.wanted.Schema, s.have), s.wanted.Above(isTable)), s.wanted.late()))
}

// withdraw drops what a cutover that did not finish has made, and the Replicat cannot live with.
func (m *mover) withdraw(ctx context.Context) error {
	if m.DataOnly {
		return nil
	}
	p, err := ask(ctx, m.target, powersOf)
	if err != nil {
		return err
	}
	have, err := m.read(ctx, m.target, "")
	if err == nil {
		_, err = m.discard(ctx, schemas{have: have}, p.held(have).Has)
	}
	return err
}

// finishSchema is for a target whose Replicat has stopped for good, and has all of the source's changes.
// It returns what stays different.
func (m *mover) finishSchema(ctx context.Context) (drift []string, err error) {
	if m.DataOnly {
		return nil, nil
	}
	wanted, have, err := m.readBoth(ctx, "")
	if err == nil {
		err = inOrder(ctx,
			func(ctx context.Context) error { return m.create(ctx, m.lacking(wanted.Schema, have)) },
			func(ctx context.Context) error { return m.adjust(ctx, wanted.Schema, have) },
			func(ctx context.Context) error { return m.refresh(ctx, wanted, true) })
	}
	if err == nil {
		have, err = m.read(ctx, m.target, "")
	}
	if err != nil {
		return nil, err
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

// drift goes by the digest where it can, since two versions of PostgreSQL may word the same thing differently.
func (m *mover) drift(wanted, have *dump.Schema) (all []string) {
	wants := wanted.ByKey()
	for _, e := range have.Entries {
		switch w, digest := wants[e.Key], m.Copied[e.Key]; {
		case m.Theirs[e.Key]:
		case w == nil && digest != "":
			all = append(all, e.String()+", which the source no longer has")
		case w != nil && w.SQL() != e.SQL() && w.Digest() != digest:
			all = append(all, e.String())
		}
	}
	return all
}

// refresh fills the materialized views that the sync has made, if the source's are filled. Without again, it fills only empty ones.
func (m *mover) refresh(ctx context.Context, wanted blueprint, again bool) error {
	views := wanted.Only(func(e *dump.Entry) bool { return e.Kind == dump.MaterializedView && m.Copied[e.Key] != "" }).Entries
	if len(views) == 0 {
		return nil
	}
	filled, err := list[trail.Name](ctx, m.source, `SELECT json_build_object('schema', schemaname, 'table', matviewname) FROM pg_matviews WHERE ispopulated`)
	if err != nil {
		return err
	}
	return m.build(ctx, wanted.Schema, func(conn *pgx.Conn) error {
		for _, e := range views {
			var due bool
			err := conn.QueryRow(ctx, `SELECT count(*) > 0 FROM pg_class WHERE oid = to_regclass($1) AND (NOT relispopulated OR $2)`, session.Table(nameOf(e)), again).Scan(&due)
			if err == nil && due && slices.Contains(filled, nameOf(e)) {
				m.Screen.Show(progress.Gauge{Name: "refreshing", Detail: e.String()})
				_, err = conn.Exec(ctx, "REFRESH MATERIALIZED VIEW "+session.Table(nameOf(e)))
			}
			if session.Code(err) != "" { // as when its functions need the application's search_path
				m.log.Warn("a materialized view cannot be refreshed: do that on the target yourself", "view", nameOf(e), "cause", err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// defaultWorkers is the same as an Extract's.
const defaultWorkers = 4

// analyze gives the planner what it needs to check the foreign keys, and later to serve the application.
func (m *mover) analyze(ctx context.Context) error {
	s, err := m.scopeOf(ctx, m.target)
	if err != nil {
		return err
	}
	roots := slices.DeleteFunc(s.roots(), func(r catalog.Relation) bool { return !r.Owned })
	workers, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(cmp.Or(m.Limits.Workers, defaultWorkers), len(roots)) {
		workers.Go(func() error {
			return m.target.on(ctx, func(conn *pgx.Conn) error {
				for i := int(taken.Add(1)) - 1; i < len(roots); i = int(taken.Add(1)) - 1 {
					m.Screen.Show(progress.Gauge{Name: "analyzing", Done: float64(i) / float64(len(roots)), Detail: roots[i].Name.String()})
					if _, err := conn.Exec(ctx, "ANALYZE "+session.Table(roots[i].Name)); err != nil && session.Code(err) != undefinedTable {
						return fmt.Errorf("the target cannot analyze %s: %w", roots[i].Name, err)
					}
				}
				return nil
			})
		})
	}
	return workers.Wait()
}

const undefinedTable = "42P01"
