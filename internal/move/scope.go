package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// scope is the part of a database that a sync moves.
type scope struct{ mapping.Selection }

// scope goes by the Extract's file, which may have been edited.
func (m *mover) scope() (scope, error) {
	params, err := m.draft(m.extract(), m.extractText(), m.source)
	if err != nil {
		return scope{}, err
	}
	return scope{mapping.Of(params)}, nil
}

func (s scope) has(r catalog.Relation) bool { return len(s.MatchesOf(r)) > 0 }

// tables returns those of an end that are in the scope.
func (m *mover) tables(ctx context.Context, e end) ([]catalog.Relation, error) {
	s, err := m.scope()
	if err != nil {
		return nil, err
	}
	all, err := e.relations(ctx)
	return slices.DeleteFunc(all, func(r catalog.Relation) bool { return !s.has(r) }), err
}

func (e end) relations(ctx context.Context) (all []catalog.Relation, err error) {
	err = e.on(ctx, func(conn *pgx.Conn) error { all, err = catalog.Relations(ctx, conn); return err })
	return all, err
}

func takesAllTables(p paramfile.Pattern) bool {
	_, tables := p.Like()
	return tables == "%"
}

// hasSchema reports whether a pattern takes all of a schema, and so also what no table needs.
// What belongs to no schema goes only with *.*.
func (s scope) hasSchema(name string) bool {
	whole := func(p paramfile.Pattern) bool { return takesAllTables(p) && p.Match(name, "") }
	return !slices.ContainsFunc(s.Excludes, whole) && slices.ContainsFunc(s.Rules, func(r paramfile.Rule) bool {
		return whole(r.Source) && !slices.ContainsFunc(s.ExcludesOf(r), whole)
	})
}

func nameOf(e *dump.Entry) trail.Name { return trail.Name{Schema: e.Schema, Table: e.Name} }

// narrow returns the scope's tables with all that they need, and all that is built on them alone.
// Lost is what belongs to one of them, but needs something that is left out.
func (s scope) narrow(all *dump.Schema, relations []catalog.Relation) (wanted *dump.Schema, lost []*dump.Entry) {
	byOID := map[uint32]catalog.Relation{}
	for _, r := range relations {
		byOID[r.OID] = r
	}
	selected := dump.Set{}
	for _, e := range all.Entries {
		if r, known := byOID[e.OID]; e.Kind == dump.Table {
			selected[e] = known && s.has(r) || !known && s.has(catalog.Relation{Name: nameOf(e)})
		}
	}
	isSelected := func(e *dump.Entry) bool { return selected[e] }
	needed, attached := all.Below(isSelected), all.Above(isSelected)
	barred := all.Above(func(e *dump.Entry) bool {
		excluded := e.Is(dump.View, dump.MaterializedView, dump.ForeignTable, dump.Sequence) && len(s.ExcludesOf(s.Rules[0])) > 0 &&
			slices.ContainsFunc(s.ExcludesOf(s.Rules[0]), func(p paramfile.Pattern) bool { return p.Match(e.Schema, e.Name) })
		return !needed[e] && (e.Kind == dump.Table || excluded)
	})
	taken := all.Below(func(e *dump.Entry) bool {
		whole := e.Kind == dump.Namespace && s.hasSchema(e.Name) || e.Kind != dump.Namespace && !e.IsRemark() && s.hasSchema(e.Schema)
		return !barred[e] && (attached[e] || whole)
	})
	lost = all.Only(func(e *dump.Entry) bool {
		return barred[e] && e.Is(dump.ForeignKey, dump.Default) && slices.ContainsFunc(e.Needs, func(t *dump.Entry) bool { return selected[t] && strings.HasPrefix(e.Name, t.Name+" ") })
	}).Entries
	return all.Only(func(e *dump.Entry) bool {
		if !e.IsRemark() || taken[e] {
			return taken[e]
		}
		// One on the schema public needs no entry.
		return len(e.Needs) == 0 && s.hasSchema(e.Schema) || len(e.Needs) > 0 && !slices.ContainsFunc(e.Needs, func(needed *dump.Entry) bool { return !taken[needed] })
	}), lost
}

// read tries again, since pg_dump fails if a table is dropped or renamed at the wrong moment.
func (m *mover) read(ctx context.Context, e end) (schema *dump.Schema, err error) {
	for range attempts {
		if schema, err = m.readAt(ctx, e, ""); err == nil {
			break
		}
	}
	return schema, err
}

// attempts is how often something is tried that a schema change can upset.
const attempts = 5

func (m *mover) readAt(ctx context.Context, e end, snapshot string) (*dump.Schema, error) {
	schema, err := m.programs.Read(ctx, dump.Request{Address: e.place, Password: e.password, Snapshot: snapshot, NoOwner: m.NoOwner})
	if err != nil {
		return nil, fmt.Errorf("the schema of %s cannot be read: %w", e.role, err)
	}
	return schema, nil
}

func (m *mover) narrow(ctx context.Context, all *dump.Schema) (wanted *dump.Schema, lost []*dump.Entry, err error) {
	s, err := m.scope()
	if err != nil {
		return nil, nil, err
	}
	relations, err := m.source.relations(ctx)
	wanted, lost = s.narrow(all, relations)
	return wanted, lost, err
}

// wanted returns the scope's part of the source's schema as it is now.
func (m *mover) wanted(ctx context.Context) (*dump.Schema, error) {
	schema, err := m.read(ctx, m.source)
	if err == nil {
		schema, _, err = m.narrow(ctx, schema)
	}
	return schema, err
}
