package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// scope is the part of a database that a sync moves.
type scope struct {
	mapping.Selection
	// all are the database's tables, and tables those that are selected.
	all, tables []catalog.Relation
}

func (m *mover) sourceScope(ctx context.Context) (scope, error) {
	return m.scopeOf(ctx, m.origin().relations)
}

func (m *mover) targetScope(ctx context.Context) (scope, error) {
	return m.scopeOf(ctx, m.target.relations)
}

func (m fromPostgres) relations(ctx context.Context) ([]catalog.Relation, error) {
	return m.source.relations(ctx)
}

func (e end) relations(ctx context.Context) ([]catalog.Relation, error) {
	return ask(ctx, e, catalog.Relations)
}

func (m *mover) scopeOf(ctx context.Context, relations func(context.Context) ([]catalog.Relation, error)) (s scope, err error) {
	params, err := m.extractParams()
	if err != nil {
		return s, err
	}
	s.Selection = mapping.Of(params)
	s.all, err = relations(ctx)
	s.tables = slices.DeleteFunc(slices.Clone(s.all), func(r catalog.Relation) bool { return !s.has(r) })
	return s, err
}

func (s scope) has(r catalog.Relation) bool { return len(s.MatchesOf(r)) > 0 }

// roots leaves out the partitions of selected tables.
func (s scope) roots() []catalog.Relation {
	names := s.names()
	return slices.DeleteFunc(slices.Clone(s.tables), func(r catalog.Relation) bool { return len(r.Ancestors) > 0 && names[r.Ancestors[0]] })
}

func (s scope) oids() (all []uint32) {
	for _, r := range s.tables {
		all = append(all, r.OID)
	}
	return all
}

func (s scope) names() map[trail.Name]bool {
	all := map[trail.Name]bool{}
	for _, r := range s.tables {
		all[r.Name] = true
	}
	return all
}

func takesAllTables(p paramfile.Pattern) bool {
	_, tables := p.Like()
	return tables == "%"
}

// hasSchema reports whether a pattern takes all of a schema, and so also what no table needs.
// What belongs to no schema goes only with *.*.
func (s scope) hasSchema(name string) bool {
	whole := func(p paramfile.Pattern) bool { return takesAllTables(p) && p.Match(name, "") }
	return slices.ContainsFunc(s.Rules, func(r paramfile.Rule) bool { return whole(r.Source) && !slices.ContainsFunc(s.ExcludesOf(r), whole) })
}

func nameOf(e *dump.Entry) trail.Name { return trail.Name{Schema: e.Schema, Table: e.Name} }

// selects returns the entries of the scope's tables. The dump may be older than the list of them.
func (s scope) selects(all *dump.Schema) dump.Set {
	byOID, selected := map[uint32]catalog.Relation{}, dump.Set{}
	for _, r := range s.all {
		byOID[r.OID] = r
	}
	for _, e := range all.Entries {
		if r, known := byOID[e.OID]; e.Kind == dump.Table {
			if !known || r.Name != nameOf(e) && !strings.ContainsAny(r.Name.String(), "\r\n") {
				r.Name = nameOf(e)
			}
			selected[e] = s.has(r)
		}
	}
	return selected
}

// narrow returns the scope's tables with all that they need, and all that is built on them alone.
// Lost is what belongs to one of them, but needs something that is left out.
func (s scope) narrow(all *dump.Schema) (wanted *dump.Schema, lost []*dump.Entry) {
	selected := s.selects(all)
	needed, attached := all.Below(selected.Has), all.Above(selected.Has)
	barred := all.Above(func(e *dump.Entry) bool {
		return !needed[e] && (e.Kind == dump.Table || e.Is(dump.View, dump.MaterializedView, dump.ForeignTable, dump.Sequence) && s.Excluded(nameOf(e), nil))
	})
	taken := all.Below(func(e *dump.Entry) bool {
		schema := e.Schema
		if e.Kind == dump.Namespace {
			schema = e.Name
		}
		return !barred[e] && !e.IsRemark() && (attached[e] || s.hasSchema(schema))
	})
	lost = all.Only(func(e *dump.Entry) bool {
		return barred[e] && e.Is(dump.ForeignKey, dump.Default) && e.NeedsAny(func(t *dump.Entry) bool { return selected[t] && strings.HasPrefix(e.Name, t.Name+" ") })
	}).Entries
	return all.Only(func(e *dump.Entry) bool {
		switch {
		case !e.IsRemark() || taken[e]:
			return taken[e]
		case len(e.Needs) == 0: // the schema public has no entry
			return s.hasSchema(e.Schema) || e.Name == "SCHEMA public" && s.hasSchema("public")
		}
		return !e.NeedsAny(func(needed *dump.Entry) bool { return !taken[needed] })
	}), lost
}

// findPrograms needs a pg_dump for the newer server, since it reads both.
func (m *mover) findPrograms(ctx context.Context) error {
	if !m.dumps() || m.programs != "" {
		return nil
	}
	source, err := m.source.version(ctx)
	if err != nil {
		return err
	}
	target, err := m.target.version(ctx)
	if err == nil {
		m.programs, err = dump.Find(ctx, max(source.Postgres, target.Postgres))
	}
	return err
}

// read leaves out the tables that the role may not read: pg_dump would lock them.
func (m *mover) read(ctx context.Context, e end, snapshot string) (*dump.Schema, error) {
	closed, err := list[trail.Name](ctx, e, `
		SELECT json_build_object('schema', nspname, 'table', relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 AND NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))`)
	if err != nil {
		return nil, err
	}
	schema, err := m.programs.Read(ctx, dump.Request{Address: e.place, Password: e.password, Snapshot: snapshot, NoOwner: m.NoOwner, Without: closed})
	if err != nil {
		return nil, fmt.Errorf("the schema of %s cannot be read: %w", e.role, err)
	}
	return schema, nil
}

// blueprint is the scope's part of the source's schema.
type blueprint struct {
	*dump.Schema
	scope scope
	lost  []*dump.Entry
}

// readSource reads it as of an exported snapshot or, without one, as it is now.
func (m *mover) readSource(ctx context.Context, snapshot string) (b blueprint, err error) {
	all, err := m.read(ctx, m.source, snapshot)
	if err != nil {
		return b, err
	}
	if b.scope, err = m.sourceScope(ctx); err == nil {
		b.Schema, b.lost = b.scope.narrow(all)
	}
	return b, err
}

// readBoth reads the two schemas side by side.
func (m *mover) readBoth(ctx context.Context, snapshot string) (wanted blueprint, have *dump.Schema, err error) {
	var both errgroup.Group
	both.Go(func() (err error) { wanted, err = m.readSource(ctx, snapshot); return err })
	both.Go(func() (err error) { have, err = m.read(ctx, m.target, ""); return err })
	err = both.Wait()
	return wanted, have, err
}

// idleRule finds a statement that matches no table.
func (s scope) idleRule() (paramfile.Rule, bool) {
	for _, r := range s.Rules {
		if !slices.ContainsFunc(s.all, func(t catalog.Relation) bool { return mapping.Selects(r.Source, t.Name) }) {
			return r, true
		}
	}
	return paramfile.Rule{}, false
}
