package load

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
)

// Reading returns a table's statements, and how they want it read.
func (o Options) Reading(relation catalog.Relation) (matches []mapping.Match, reading rule.Reading, err error) {
	if matches = o.Selection.MatchesOf(relation); len(matches) == 0 {
		return nil, reading, ErrGone
	}
	if i := slices.IndexFunc(matches, func(m mapping.Match) bool { return m.Rule.Options.Reading != rule.Reading{} }); i >= 0 {
		if reading = matches[i].Rule.Options.Reading; slices.ContainsFunc(matches, differsFrom(matches[i])) {
			err = fmt.Errorf("%s: a table is read once for all its statements, and another has a different SQLPREDICATE or SPLITPK: make them the same, and tell their rows apart with FILTER", matches[i].Rule.Where)
		}
	}
	return matches, reading, err
}

// differsFrom spares a wildcard's statement that gives way to the table's own.
func differsFrom(own mapping.Match) func(mapping.Match) bool {
	return func(m mapping.Match) bool {
		givesWay := m.Rule.Trail == own.Rule.Trail && !own.Rule.Options.AllowDuplicate && !m.Rule.Options.AllowDuplicate &&
			mapping.Target(m.Rule, m.Names[0]) == mapping.Target(own.Rule, own.Names[0]) && m.Rule.Source.IsWildcard() && !own.Rule.Source.IsWildcard()
		return m.Rule.Options.Reading != own.Rule.Options.Reading && !givesWay
	}
}

// MostParts lets workers that are done with other tables join in.
func (o Options) MostParts() int64 { return int64(4 * o.Workers) }

// Split divides the rows evenly by an integer column.
func (o Options) Split(column string, low, high *big.Int, notNull bool) []string {
	var bounds []string
	n, span := o.MostParts(), new(big.Int).Sub(high, low)
	for i := int64(1); i < n && span.Sign() > 0; i++ {
		bound := new(big.Int).Mul(span, big.NewInt(i))
		bounds = append(bounds, bound.Add(bound.Div(bound, big.NewInt(n)), low).String())
	}
	parts := Ranges(column, slices.Compact(bounds))
	if len(bounds) > 0 && !notNull {
		parts = append(parts, column+" IS NULL")
	}
	return parts
}

// Ranges returns conditions of which each value meets exactly one.
func Ranges(column string, bounds []string) (parts []string) {
	from := "true"
	for _, bound := range bounds {
		parts, from = append(parts, fmt.Sprintf("%s AND %s < %s", from, column, bound)), column+" >= "+bound
	}
	return append(parts, from)
}
