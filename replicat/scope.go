package replicat

import (
	"slices"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// scope is the source tables that a run applies, and where they go.
type scope struct {
	mapping.Selection
	// only narrows the rules, if it is not empty.
	only []paramfile.Pattern
}

func (s scope) matches(table *trail.Table) []mapping.Match {
	named := func(p paramfile.Pattern) bool {
		return mapping.Selects(p, table.Name) || slices.ContainsFunc(table.Ancestors, func(name trail.Name) bool { return mapping.Selects(p, name) })
	}
	if len(s.only) > 0 && !slices.ContainsFunc(s.only, named) {
		return nil
	}
	return s.Matches(table.Name, table.Ancestors)
}

// patterns returns patterns that together match every table in scope.
func (s scope) patterns() (patterns []paramfile.Pattern) {
	if len(s.only) > 0 {
		return s.only
	}
	for _, rule := range s.Rules {
		patterns = append(patterns, rule.Source)
	}
	return patterns
}

// filter returns a fast test of whether a table is in scope, for one goroutine.
func (s scope) filter() func(*trail.Table) bool {
	known := map[*trail.Table]bool{}
	return func(table *trail.Table) bool {
		wanted, ok := known[table]
		if !ok {
			wanted = len(s.matches(table)) > 0
			known[table] = wanted
		}
		return wanted
	}
}
