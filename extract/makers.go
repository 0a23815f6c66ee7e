package extract

import (
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// noteMaker works out who has made the open transaction, and reports whether rec is only a mark.
// A Replicat's first change is to its checkpoint table, so nothing is held back to find out.
func (c *capture) noteMaker(rec *trail.Record, stream source.Stream) (isMark bool, err error) {
	s, loops := c.sorter, &c.live.Params().Running.Loops
	first := s.maker == rule.Loader
	if first {
		if s.maker = rule.Application; loops.Excludes(stream.Origin()) {
			s.maker = rule.Excluded
		}
	}
	if rec.Table == nil || !s.selection.IsMark(rec.Table.Name) {
		return false, nil
	}
	if s.maker != rule.Application {
		return true, nil
	}
	if !first {
		err = c.takeBack(rec.Table.Name)
	}
	s.maker = rule.Replicator
	return true, err
}

// takeBack is for a mark that follows changes which were taken for an application's.
func (c *capture) takeBack(mark trail.Name) error {
	all := func(holds func(*rule.Options) bool) bool {
		return !slices.ContainsFunc(c.params.Rules, func(r paramfile.Rule) bool { return !holds(&r.Options) })
	}
	switch {
	case all(func(o *rule.Options) bool { return o.Takes(rule.Replicator) == o.Takes(rule.Application) }):
		return nil
	case all(func(o *rule.Options) bool { return !o.Takes(rule.Replicator) }):
		c.loader.dropChanges()
		return c.sorter.abandon()
	}
	return fmt.Errorf("a transaction changes %s only after other tables, which is too late for a file where some statements take such transactions and others do not. "+
		"The slot stays before it: get past it without that FILTERTABLE, and have its maker change that table first", mark)
}

// madeTable is a layout in the transactions of one maker.
type madeTable struct {
	table *trail.Table
	maker rule.Maker
}

// passesOver reports whether no statement takes the open transaction's changes to a table.
func (s *sorter) passesOver(table *trail.Table) bool {
	if s.maker == rule.Application && len(s.selection.Marks) == 0 {
		return false
	}
	key := madeTable{table, s.maker}
	passed, known := s.passed[key]
	if !known {
		if len(s.passed) == maxLayouts {
			clear(s.passed)
		}
		passed = len(s.taking().Matches(table.Name, table.Ancestors)) == 0
		s.passed[key] = passed
	}
	return passed
}

// taking returns the statements that take the open transaction.
func (s *sorter) taking() mapping.Selection {
	return s.selection.Only(func(r paramfile.Rule) bool { return r.Options.Takes(s.maker) })
}
