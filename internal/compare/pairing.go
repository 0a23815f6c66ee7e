package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// pairing is a target table, with every way by which rows reach it or its partitions.
type pairing struct {
	name  trail.Name
	paths []*path
	// kin are the names by which a Replicat may write to its rows.
	kin []trail.Name
	// foreign is set if some of its partitions are foreign tables.
	foreign bool
}

// path leads from a source table through one TABLE statement and one MAP. It has
// their rivals too, which may take some of the rows.
type path struct {
	source   catalog.Relation
	captures []mapping.Way
	ways     []mapping.Way
	// capture and way index those. Without an Extract, there are no captures.
	capture, way int
	// names are all that the MAP gives the table and its ancestors, nearest first.
	names []trail.Name
	// gaps is set if some of the source's other partitions take no path, and foreign if that is because they are foreign tables.
	gaps, foreign bool
}

func (p *path) target() trail.Name { return p.ways[p.way].Target }

func (p *pairing) sources() (names []trail.Name) {
	for _, path := range p.paths {
		name := path.source.Name
		if path.source.Within(p.name) {
			name = p.name
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// matcher follows the statements by the tables' names, as the groups do.
type matcher struct {
	*comparison
	worker *worker
	// Each process has its own rules for statements that rival each other.
	capturing, applying *mapping.Env
	targets             map[trail.Name]catalog.Relation
}

func (c *comparison) pair(ctx context.Context, w *worker) ([]*pairing, error) {
	var relations [2][]catalog.Relation
	var foreign [2]map[trail.Name]bool
	for at := range relations {
		var err error
		if relations[at], foreign[at], err = c.relationsOf(ctx, w, side(at)); err != nil {
			return nil, err
		}
	}
	silent := hclog.NewNullLogger()
	m := matcher{c, w, mapping.NewEnv(paramfile.Extract, "", silent), mapping.NewEnv(paramfile.Replicat, "", silent), map[trail.Name]catalog.Relation{}}
	for _, r := range relations[atTarget] {
		m.targets[r.Name] = r
	}
	paths, partial, err := m.allPaths(ctx, relations[atSource], foreign[atSource])
	if err == nil {
		err = c.checkPatterns(paths, relations[atSource])
	}
	if err != nil {
		return nil, err
	}
	pairings := m.group(paths, partial)
	for _, p := range pairings {
		p.foreign = foreign[atTarget][p.name]
	}
	return pairings, nil
}

func (c *comparison) relationsOf(ctx context.Context, w *worker, at side) (all []catalog.Relation, foreign map[trail.Name]bool, err error) {
	if c.server(at).foreign {
		all, err = c.mysqlRelations(ctx, w)
		return all, map[trail.Name]bool{}, err
	}
	err = w.on(ctx, at, func(conn *pgx.Conn) (err error) {
		if all, err = catalog.Relations(ctx, conn); err == nil {
			foreign, err = withForeignPartitions(ctx, conn)
		}
		return err
	})
	return all, foreign, err
}

// withForeignPartitions returns the tables of which some rows lie in a foreign table.
func withForeignPartitions(ctx context.Context, conn *pgx.Conn) (map[trail.Name]bool, error) {
	rows, _ := conn.Query(ctx, `
		WITH RECURSIVE a(oid) AS (
		  SELECT inhparent FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE c.relkind = 'f' AND c.relispartition
		  UNION SELECT inhparent FROM pg_inherits JOIN a ON a.oid = inhrelid)
		SELECT n.nspname::text, c.relname::text FROM a JOIN pg_class c ON c.oid = a.oid JOIN pg_namespace n ON n.oid = c.relnamespace`)
	found := map[trail.Name]bool{}
	var name trail.Name
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Table}, func() error { found[name] = true; return nil })
	return found, err
}

// allPaths also returns the partitioned tables of which a part is left out.
func (m matcher) allPaths(ctx context.Context, sources []catalog.Relation, foreign map[trail.Name]bool) (paths []*path, partial map[trail.Name]bool, err error) {
	gaps, partial, divided := maps.Clone(foreign), maps.Clone(foreign), maps.Clone(foreign)
	for _, r := range sources {
		divided[rootOf(r)] = divided[rootOf(r)] || !r.Partitioned
	}
	for _, r := range sources {
		if r.Partitioned && (divided[r.Name] || len(r.Ancestors) > 0) {
			continue
		}
		found, err := m.pathsOf(ctx, r)
		if err != nil {
			return nil, nil, err
		}
		if r.Partitioned { // it has no partitions yet, so all that can differ is that the target has rows
			found = slices.DeleteFunc(found, func(p *path) bool { return m.targets[p.target()].OID == 0 })
		}
		root := rootOf(r)
		paths, gaps[root] = append(paths, found...), gaps[root] || len(found) == 0
		partial[root] = partial[root] || gaps[root] || !m.asked(r)
	}
	for _, p := range paths {
		p.gaps, p.foreign = gaps[rootOf(p.source)], foreign[rootOf(p.source)]
	}
	return paths, partial, nil
}

func rootOf(r catalog.Relation) trail.Name {
	if len(r.Ancestors) == 0 {
		return r.Name
	}
	return r.Ancestors[len(r.Ancestors)-1]
}

func names(p paramfile.Pattern, r catalog.Relation) bool {
	return len(mapping.Selection{Rules: []paramfile.Rule{{Source: p}}}.MatchesOf(r)) > 0
}

func (c *comparison) asked(r catalog.Relation) bool {
	return len(c.Tables) == 0 || slices.ContainsFunc(c.Tables, func(p paramfile.Pattern) bool { return names(p, r) })
}

func (c *comparison) checkPatterns(paths []*path, all []catalog.Relation) error {
	var known []string
	for _, r := range all {
		known = append(known, r.Name.String())
	}
	for _, pattern := range c.Tables {
		switch {
		case slices.ContainsFunc(paths, func(p *path) bool { return names(pattern, p.source) }):
		case c.Replicat != nil && slices.ContainsFunc(all, func(r catalog.Relation) bool { return names(pattern, r) }):
			return fmt.Errorf("the Replicat %s applies no table that matches %s: name the tables as the source does, and see its MAP statements", c.Replicat.Group, pattern)
		default:
			return fmt.Errorf("%s matches no table of the source%s", pattern, cmp.Or(syntax.Suggestion(pattern.String(), known), ": correct the pattern"))
		}
	}
	switch {
	case len(paths) > 0:
		return nil
	case c.Replicat != nil:
		return fmt.Errorf("the Replicat %s applies no table of the source: see its MAP statements", c.Replicat.Group)
	}
	return errors.New("the source has no tables: is it the right database?")
}

// selection is the Replicat's or, without one, sends each table to its own name.
func (c *comparison) selection() mapping.Selection {
	if c.Replicat != nil {
		return mapping.Of(c.Replicat)
	}
	all, _ := paramfile.ParsePattern("*.*") // it is one
	return mapping.Selection{Rules: []paramfile.Rule{{Source: all, Target: all, Where: "the comparison by name"}}}
}

func (m matcher) pathsOf(ctx context.Context, r catalog.Relation) (paths []*path, err error) {
	if m.Extract == nil {
		return m.delivered(ctx, path{source: r}, r)
	}
	var captures []mapping.Way
	for _, match := range mapping.Of(m.Extract).MatchesOf(r) {
		captures = append(captures, match.Captured(r.Name, r.Ancestors))
	}
	if captures, err = m.capturing.Distinct(captures); err != nil {
		return nil, err
	}
	for i, way := range captures {
		if way.Rule.Trail != m.Trail {
			continue
		}
		more, err := m.delivered(ctx, path{source: r, captures: captures, capture: i}, catalog.Relation{Name: way.Target, Ancestors: way.Above})
		if paths = append(paths, more...); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// delivered continues a path through the MAP statements, which know its table as inTrail.
func (m matcher) delivered(ctx context.Context, begun path, inTrail catalog.Relation) (paths []*path, err error) {
	lineages := map[string][]trail.Name{}
	for _, match := range m.selection().MatchesOf(inTrail) {
		if match.Rule.Target.IsZero() {
			continue
		}
		var lineage []trail.Name
		for _, via := range match.Names {
			lineage = append(lineage, mapping.Target(match.Rule, via))
		}
		i, err := m.nearest(ctx, begun.source, lineage)
		if err != nil {
			return nil, err
		}
		way := mapping.Way{Rule: match.Rule, Via: match.Names[i], Target: lineage[i], Above: m.targets[lineage[i]].Ancestors}
		begun.ways, lineages[match.Rule.Where+way.Target.String()] = append(begun.ways, way), lineage
	}
	begun.ways, err = m.applying.Distinct(begun.ways)
	for i, way := range begun.ways {
		p := begun
		p.way, p.names = i, lineages[way.Rule.Where+way.Target.String()]
		paths = append(paths, &p)
	}
	return paths, err
}

// nearest returns which of the names a Replicat writes a table's rows to: a
// partition's own counterpart if that has the same bounds, and otherwise an ancestor's.
func (m matcher) nearest(ctx context.Context, source catalog.Relation, lineage []trail.Name) (int, error) {
	for i, name := range lineage[:len(lineage)-1] {
		target, exists := m.targets[name]
		if !exists {
			continue
		}
		if i > 0 || len(target.Ancestors) == 0 {
			return i, nil
		}
		from, err := m.worker.describe(ctx, atSource, source.Name)
		if err != nil {
			return 0, err
		}
		if to, err := m.worker.describe(ctx, atTarget, name); err != nil || from == nil || to == nil || from.Bound == to.Bound {
			return i, err
		}
	}
	return len(lineage) - 1, nil
}

// describe returns nil if there is no such table.
func (w *worker) describe(ctx context.Context, s side, name trail.Name) (table *catalog.Table, err error) {
	err = w.on(ctx, s, func(conn *pgx.Conn) (err error) { table, err = catalog.Named(ctx, conn, name); return err })
	return table, err
}

// group compares a partitioned table as a whole where it can, so that a partition which only the
// target has is seen too. It keeps all paths to a table that is asked for: the others' rows are no extra ones.
func (m matcher) group(paths []*path, partial map[trail.Name]bool) (pairings []*pairing) {
	byName := map[trail.Name]*pairing{}
	for _, p := range paths {
		name := p.target()
		for _, above := range m.targets[name].Ancestors {
			if !partial[rootOf(p.source)] && slices.Contains(p.names, above) {
				name = above
			}
		}
		byName[name] = &pairing{name: name}
	}
	for _, p := range paths {
		into := byName[p.target()]
		for _, above := range m.targets[p.target()].Ancestors {
			into = cmp.Or(byName[above], into)
		}
		into.paths = append(into.paths, p)
		into.kin = append(append(into.kin, p.target()), m.targets[p.target()].Ancestors...)
	}
	pairings = slices.SortedFunc(maps.Values(byName), func(a, b *pairing) int { return cmp.Compare(a.name.String(), b.name.String()) })
	return slices.DeleteFunc(pairings, func(p *pairing) bool {
		return !slices.ContainsFunc(p.paths, func(p *path) bool { return m.asked(p.source) })
	})
}
