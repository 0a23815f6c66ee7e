package extract

import (
	"reflect"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// This is the part of the sorter that writes what is no change to rows.

// subject returns one layout for all directives about a table, so that a file declares it once.
func (s *sorter) subject(name trail.Name, ancestors []trail.Name, bound string, partial bool) *trail.Table {
	t := &trail.Table{Name: name, Identity: trail.IdentityNothing, Ancestors: ancestors, Bound: bound, Partial: partial}
	if known := s.subjects[name]; reflect.DeepEqual(known, t) {
		return known
	}
	if len(s.subjects) == maxLayouts {
		clear(s.subjects)
	}
	s.subjects[name] = t
	return t
}

func (s *sorter) load(table *trail.Table, load trail.Load) error {
	ways, err := s.ways(table)
	for i := 0; i < len(ways) && err == nil; i++ {
		w := ways[i]
		own := s.selection.Only(func(r paramfile.Rule) bool { return r.Trail == w.Rule.Trail })
		partial := table.Partial || !w.Owns(table, nil) || w.Rule.Options.Reading.Predicate != "" || w.Via != table.Name || own.Shared(w.Via, w.Target)
		err = s.trails[w.Rule.Trail].add(&trail.Record{Op: trail.OpLoad, Table: s.subject(w.Target, w.Above, table.Bound, partial), Directive: &trail.Directive{Load: &load}})
	}
	return err
}

// schema is told whether the table already shares its name with others.
func (s *sorter) schema(change *trail.Schema, shared bool) error {
	if !mapping.Wants(s.params.DDL, change) {
		return nil
	}
	all, err := s.env.Carry(s.selection, change)
	for i := 0; i < len(all) && err == nil; i++ {
		if c := &all[i]; c.Rule.Options.Takes(s.maker) && !reflect.DeepEqual(c.Before, c.After) {
			d := mapping.Subject(&c.Schema)
			err = s.trails[c.Rule.Trail].add(&trail.Record{Op: trail.OpSchema, Table: s.subject(d.Name, d.Ancestors, "", shared || c.Shared), Directive: &trail.Directive{Schema: &c.Schema}})
		}
	}
	return err
}

func (s *sorter) sequence(name trail.Name, state trail.Sequence) error {
	for i, out := range s.trails {
		if slices.ContainsFunc(s.params.Sequences, func(r paramfile.Rule) bool { return r.Trail == i && mapping.Selects(r.Source, name) }) {
			if err := out.add(&trail.Record{Op: trail.OpSequence, Table: s.subject(name, nil, "", false), Directive: &trail.Directive{Sequence: &state}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// commitOwn ends a transaction that the Extract has made, after the given position at least.
// Events belong to the source's transactions, so it has none.
func (s *sorter) commitOwn(after trail.CommitID, at time.Time) error {
	s.events, s.maker = 0, rule.Loader
	s.meter.commit()
	s.env.BeginTransaction()
	return s.trails.each(func(o *output) error { return o.commitOwn(after, at) })
}
