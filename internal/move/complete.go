package move

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/move/dump"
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
	if !m.dumps() {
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

func (m fromPostgres) withdraw(ctx context.Context) error {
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
