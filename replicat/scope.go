package replicat

import (
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// scope is the source tables that a run applies, and where they go.
type scope struct {
	mapping.Selection
	// only narrows the rules, if it is not empty.
	only []paramfile.Pattern
}

func names(p paramfile.Pattern, table *trail.Table) bool {
	return mapping.Selects(p, table.Name) || slices.ContainsFunc(table.Ancestors, func(name trail.Name) bool { return mapping.Selects(p, name) })
}

func (s scope) matches(table *trail.Table) []mapping.Match {
	if len(s.only) > 0 && !slices.ContainsFunc(s.only, func(p paramfile.Pattern) bool { return names(p, table) }) {
		return nil
	}
	return s.Matches(table.Name, table.Ancestors)
}

func (s scope) firstTarget(table *trail.Table) trail.Name {
	if matches := s.matches(table); len(matches) > 0 {
		return mapping.Target(matches[0].Rule, matches[0].Names[0])
	}
	return table.Name
}

// applying leaves out the TABLE statements, which only set off events.
func (s scope) applying() mapping.Selection {
	return s.Only(func(rule paramfile.Rule) bool { return !rule.Target.IsZero() })
}

// any reports whether the options of some rule, or of its exceptions mapping, pass a test.
func (s scope) any(test func(*rule.Options) bool) bool {
	return slices.ContainsFunc(s.Rules, func(r paramfile.Rule) bool {
		return test(&r.Options) || r.Exception != nil && test(&r.Exception.Options)
	})
}

// patterns returns those that together match every table in scope, and every
// table that their changes go to.
func (s scope) patterns() (sources, targets []string) {
	for _, rule := range s.applying().Rules {
		narrowed := s.only
		if len(narrowed) == 0 {
			narrowed = []paramfile.Pattern{rule.Source}
		}
		for _, source := range narrowed {
			sources, targets = append(sources, source.String()), append(targets, mapping.Reach(source, rule.Target))
		}
	}
	slices.Sort(sources)
	slices.Sort(targets)
	return slices.Compact(sources), slices.Compact(targets)
}

// filter is a fast test of whether a table is in scope, for one goroutine. It
// tells of what a mistyped name would leave out: the checkpoint passes that too.
type filter struct {
	ddl    paramfile.DDL
	scope  scope
	log    hclog.Logger
	known  map[*trail.Table]bool
	warned map[trail.Name]bool
}

func newFilter(s scope, ddl paramfile.DDL, log hclog.Logger) *filter {
	return &filter{scope: s, ddl: ddl, log: log, known: map[*trail.Table]bool{}, warned: map[trail.Name]bool{}}
}

// takes leaves a truncate's tables to the router.
func (f *filter) takes(rec *trail.Record) bool {
	if rec.Op != trail.OpSchema {
		return rec.Table == nil || f.wants(rec.Table)
	}
	change := rec.Directive.Schema
	return mapping.Wants(f.ddl, change) && slices.ContainsFunc([]*trail.Definition{change.Before, change.After}, func(d *trail.Definition) bool {
		return d != nil && len(f.scope.matches(&trail.Table{Name: d.Name, Ancestors: d.Ancestors})) > 0
	})
}

func (f *filter) wants(table *trail.Table) bool {
	wanted, ok := f.known[table]
	if ok {
		return wanted
	}
	beats := table.Name == heartbeat.Seed
	wanted = !beats && len(f.scope.matches(table)) > 0
	f.known[table] = wanted
	if !wanted && !beats && len(f.scope.only) == 0 && !f.warned[table.Name] && !f.scope.Excluded(table.Name, table.Ancestors) {
		f.warned[table.Name] = true
		f.log.Warn("passing over a table that no MAP takes; if that is meant, say so with MAPEXCLUDE", "table", table.Name)
	}
	return wanted
}

func (f *filter) warnOfUnusedPatterns() {
	for _, pattern := range f.scope.only {
		used := len(f.known) == 0
		for table := range f.known {
			used = used || names(pattern, table)
		}
		if !used {
			f.log.Warn("none of the rows that were read belongs to --tables " + pattern.String())
		}
	}
}
