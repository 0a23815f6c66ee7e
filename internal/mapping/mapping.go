// Package mapping decides which TABLE or MAP statements apply to a table, and
// turns its changes into what they pass on.
package mapping

import (
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// These hold Trailgate's own tables, which no wildcard selects. Only a superuser may write to the second.
const (
	OwnSchema = "trailgate"
	DDLSchema = "trailgate_ddl"
)

// IsOwn reports whether a table is in one of those.
func IsOwn(name trail.Name) bool { return name.Schema == OwnSchema || name.Schema == DDLSchema }

// Selection is a group's rules and exclusions.
type Selection struct {
	Rules    []paramfile.Rule
	Excludes []paramfile.Pattern
	// Marks are the tables of FILTERTABLE.
	Marks []rule.Table
	// spareNamed keeps the exclusions from tables that a rule names in full.
	spareNamed bool
}

// Of returns the selection of a parameter file.
func Of(params *paramfile.File) Selection {
	return Selection{Rules: params.Rules, Excludes: params.Excludes, Marks: params.Running.Loops.Marks, spareNamed: params.Running.WildcardExcludes}
}

// IsMark reports whether a change to the table marks its transaction as a Replicat's.
func (s Selection) IsMark(name trail.Name) bool { return slices.Contains(s.Marks, rule.Table(name)) }

// Match is a rule that applies to a table.
type Match struct {
	Rule paramfile.Rule
	// Names are those by which it applies: the table's own, then those of the
	// tables that it is a partition of, nearest first.
	Names []trail.Name
}

// Matches returns the rules that apply to a table, in the file's order.
func (s Selection) Matches(name trail.Name, ancestors []trail.Name) []Match {
	lineage := append([]trail.Name{name}, ancestors...)
	var matches []Match
	for _, rule := range s.Rules {
		match := Match{Rule: rule}
		for _, name := range lineage {
			if Selects(rule.Source, name) {
				match.Names = append(match.Names, name)
			}
		}
		if match.Names != nil && !s.keepsOut(rule, lineage...) {
			matches = append(matches, match)
		}
	}
	return matches
}

// MatchesOf is Matches for a table of a database. No wildcard selects a checkpoint table.
func (s Selection) MatchesOf(r catalog.Relation) []Match {
	return slices.DeleteFunc(s.Matches(r.Name, r.Ancestors), func(m Match) bool { return r.Checkpoints && m.Rule.Source.IsWildcard() })
}

// Selects reports whether a pattern names a table.
func Selects(p paramfile.Pattern, name trail.Name) bool {
	return p.Match(name.Schema, name.Table) && (!IsOwn(name) || !p.IsWildcard())
}

// Excluded reports whether a table is left out by its own name or by an ancestor's.
func (s Selection) Excluded(name trail.Name, ancestors []trail.Name) bool {
	return excludes(s.Excludes, append([]trail.Name{name}, ancestors...))
}

// ExcludesOf returns the exclusions that hold for a rule.
func (s Selection) ExcludesOf(rule paramfile.Rule) []paramfile.Pattern {
	if s.spareNamed && !rule.Source.IsWildcard() {
		return nil
	}
	return slices.Concat(s.Excludes, rule.Excludes)
}

func (s Selection) keepsOut(rule paramfile.Rule, lineage ...trail.Name) bool {
	return excludes(s.ExcludesOf(rule), lineage)
}

func excludes(patterns []paramfile.Pattern, names []trail.Name) bool {
	return slices.ContainsFunc(patterns, func(p paramfile.Pattern) bool {
		return slices.ContainsFunc(names, func(name trail.Name) bool { return p.Match(name.Schema, name.Table) })
	})
}

// Target returns where a rule sends a source table.
func Target(rule paramfile.Rule, source trail.Name) trail.Name {
	if rule.Target.IsZero() {
		return source
	}
	schema, table := rule.Target.Expand(source.Schema, source.Table)
	return trail.Name{Schema: schema, Table: table}
}

// hole stands for a wildcard in a template. No name can hold it.
const hole = "\x00"

func template(p paramfile.Pattern) trail.Name {
	schema, table := p.Expand(hole, hole)
	if p.IsWildcard() {
		schema, table = strings.ReplaceAll(schema, "?", hole), strings.ReplaceAll(table, "?", hole)
	}
	return trail.Name{Schema: schema, Table: table}
}

// Reach returns a pattern for every table that a TARGET can give the tables of source.
func Reach(source, target paramfile.Pattern) string {
	from, to := template(source), template(target)
	to.Schema, to.Table = strings.ReplaceAll(to.Schema, hole, from.Schema), strings.ReplaceAll(to.Table, hole, from.Table)
	return strings.ReplaceAll(to.String(), hole, "*")
}

// Only returns the selection with those of its rules for which keep holds.
func (s Selection) Only(keep func(paramfile.Rule) bool) Selection {
	s.Rules = slices.DeleteFunc(slices.Clone(s.Rules), func(rule paramfile.Rule) bool { return !keep(rule) })
	return s
}

// Shared reports whether the rules can send any table but source to target.
func (s Selection) Shared(source, target trail.Name) bool {
	return slices.ContainsFunc(s.Rules, func(rule paramfile.Rule) bool {
		from, to := template(rule.Source), template(rule.Target)
		if rule.Target.IsZero() {
			to = trail.Name{Schema: hole, Table: hole}
		}
		other := trail.Name{Schema: origin(from.Schema, to.Schema, target.Schema), Table: origin(from.Table, to.Table, target.Table)}
		// A hole left in other is a wildcard that the target does not keep,
		// and it matches that wildcard.
		return other != source && Target(rule, other) == target && Selects(rule.Source, other) && !s.keepsOut(rule, other)
	})
}

// origin returns the only source name that could give target under the templates.
func origin(from, to, target string) string {
	holes := strings.Count(to, hole)
	if holes == 0 {
		return from
	}
	start, length := strings.Index(to, hole), (len(target)-len(to)+holes)/holes
	if length < 1 {
		return ""
	}
	return target[start : start+length]
}

// MayReturn reports whether a MAP can send a table to its own name.
func MayReturn(rule paramfile.Rule) bool {
	from, to := template(rule.Source), template(rule.Target)
	keeps := func(from, to string) bool {
		return to == hole || !strings.Contains(to, hole) && partsMayOverlap(from, to)
	}
	return keeps(from.Schema, to.Schema) && keeps(from.Table, to.Table)
}

// MayOverlap reports whether some table might match both patterns.
func MayOverlap(a, b paramfile.Pattern) bool {
	x, y := template(a), template(b)
	return partsMayOverlap(x.Schema, y.Schema) && partsMayOverlap(x.Table, y.Table)
}

// partsMayOverlap compares only what precedes the first wildcard.
func partsMayOverlap(a, b string) bool {
	a, _, wildA := strings.Cut(a, hole)
	b, _, wildB := strings.Cut(b, hole)
	return a == b || wildA && strings.HasPrefix(b, a) || wildB && strings.HasPrefix(a, b)
}
