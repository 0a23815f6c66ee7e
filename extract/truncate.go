package extract

import (
	"slices"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// truncation is a source's TRUNCATE, on its way into one trail.
type truncation struct {
	selection mapping.Selection // the trail's
	emptied   map[trail.Name]bool
	// partitions counts those that were emptied under each partitioned table.
	partitions map[trail.Name]int
	// passed counts those that reach the trail, under each name that such a table has there.
	passed map[[2]trail.Name]int
	tables []*trail.Table
}

// truncate gives each trail the tables that it has, under its names for them.
func (s *sorter) truncate(source *trail.Truncate) error {
	emptied, partitions := map[trail.Name]bool{}, map[trail.Name]int{}
	for _, table := range source.Tables {
		emptied[table.Name] = true
		for _, ancestor := range table.Ancestors {
			partitions[ancestor]++
		}
	}
	all := make([]truncation, len(s.trails))
	for i := range all {
		all[i] = truncation{selection: s.selection.Only(func(r paramfile.Rule) bool { return r.Trail == i }), emptied: emptied, partitions: partitions, passed: map[[2]trail.Name]int{}}
	}
	for _, table := range source.Tables {
		ways, err := s.ways(table)
		if err != nil {
			return err
		}
		for _, way := range ways {
			switch {
			case partitions[table.Name] > 0:
			case way.Rule.Truncates == paramfile.Ignore:
				s.log.Warn("TRUNCATE is not captured, because of IGNORETRUNCATES", "table", table.Name, "statement", way.Rule.Where)
			default:
				all[way.Rule.Trail].add(table, way)
				s.meter.counts(new(s.gauge(table, way))).Truncates++
			}
		}
	}
	for i, t := range all {
		if len(t.tables) > 0 {
			if err := s.trails[i].add(&trail.Record{Op: trail.OpTruncate, Truncate: &trail.Truncate{Tables: t.tables, RestartIdentity: source.RestartIdentity}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *truncation) add(table *trail.Table, way mapping.Way) {
	partial := table.Partial || !way.Owns(table, nil) || !t.emptied[way.Via] || t.selection.Shared(way.Via, way.Target)
	if partial || way.Target != table.Name || !slices.Equal(way.Above, table.Ancestors) {
		t.tables = append(t.tables, &trail.Table{Name: way.Target, Identity: trail.IdentityNothing, Ancestors: way.Above, Bound: table.Bound, Inherited: table.Inherited, Partial: partial})
	} else {
		t.tables = append(t.tables, table)
	}
	for _, ancestor := range table.Ancestors {
		name := mapping.Target(way.Rule, ancestor)
		if key := [2]trail.Name{ancestor, name}; t.emptied[ancestor] && slices.Contains(way.Above, name) {
			if t.passed[key]++; t.passed[key] == t.partitions[ancestor] {
				t.tables = append(t.tables, &trail.Table{Name: name, Identity: trail.IdentityNothing})
			}
		}
	}
}
