// Package plan turns a run of source changes into the fewest steps that leave
// the target as applying them one by one would. It does no I/O.
package plan

import (
	"cmp"
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// Kind is what a step does. Between two truncates, steps come in this order:
// rows leave before others arrive, which frees their unique values.
type Kind uint8

const (
	// Delete removes rows that all exist.
	Delete Kind = iota
	// Update sets the same columns of rows that all exist, and keeps their keys.
	Update
	// Ordered applies changes of any kind and table one by one.
	Ordered
	// Vacant checks that no row has these keys. They came and went, and
	// inserting them one by one would have met such a row.
	Vacant
	// Insert adds rows that have the same columns.
	Insert
	// Overwrite is in no plan. A target runs it before an Insert whose route overwrites.
	Overwrite
)

// Step is one statement's worth of changes or, if it is Ordered, one for each.
// Except then, its changes share a route, and differ in key. Without a key, those
// that seek a row differ in its values, and agree in which of them are NULL.
// Watched ones may miss their rows, and must then be applied by their parts.
type Step struct {
	Kind    Kind
	Changes []*Change
}

// Planner keeps its working memory from one plan to the next.
type Planner struct {
	// FoldLimit and StepLimit bound the changes folded together and the rows in
	// one step. Zero is no limit.
	FoldLimit, StepLimit int
	// KeepOrder names target tables, by their root, whose changes are not folded.
	KeepOrder map[trail.Name]bool

	steps   []Step
	changes []Change // the segment being planned
	ordered []bool   // for each of them
	groups  map[groupKey]int
	shape   []byte
	folder  folder
}

type groupKey struct {
	kind  Kind
	route *Route
	shape string // which columns are absent, which are not compared and, without a key, which were NULL
}

// InOrder returns the plan that folds nothing.
func InOrder(changes []Change) []Step {
	step := Step{Kind: Ordered, Changes: make([]*Change, len(changes))}
	for i := range changes {
		step.Changes[i] = &changes[i]
	}
	return []Step{step}
}

// Fold returns a plan that is valid until the next call. It changes no input.
//
// If the plan runs without an error and every step finds the rows it expects,
// the tables are as InOrder would leave them. It can fail where that would
// not, as when two rows swap a unique value; the caller then runs that.
func (p *Planner) Fold(changes []Change) []Step {
	p.steps = nil
	p.folder.reset()
	for len(changes) > 0 {
		n := min(len(changes), cmp.Or(p.FoldLimit, len(changes)))
		if i := slices.IndexFunc(changes[:n], func(c Change) bool { return c.Op == trail.OpTruncate }); i >= 0 {
			n = max(i, 1) // a truncate is a segment of its own
		}
		p.segment(changes[:n])
		changes = changes[n:]
	}
	return p.steps
}

func (p *Planner) segment(changes []Change) {
	tables := byTable(changes)
	if tables == nil {
		p.steps = append(p.steps, InOrder(changes)...)
		return
	}
	first := len(p.steps)
	p.changes, p.groups = changes, map[groupKey]int{}
	p.ordered = append(p.ordered[:0], make([]bool, len(changes))...)
	for _, table := range tables {
		p.planTable(table)
	}
	ordered := Step{Kind: Ordered}
	for i, is := range p.ordered {
		if is {
			ordered.Changes = append(ordered.Changes, &changes[i])
		}
	}
	if len(ordered.Changes) > 0 {
		p.steps = append(p.steps, ordered)
	}
	slices.SortStableFunc(p.steps[first:], func(a, b Step) int { return cmp.Compare(a.Kind, b.Kind) })
}

// table is a segment's changes to one target table and its partitions. They
// are planned together, since several routes may reach the same row.
type table struct {
	first       *Route
	members     []int32
	onlyInserts bool // whose keys need not be looked at
	keepOrder   bool
	watched     bool
	oneKey      bool // all routes have a key, and the same one
}

// byTable returns nil if nothing in the segment may move.
func byTable(changes []Change) (tables []*table) {
	byRoot, byRoute := map[trail.Name]*table{}, map[*Route]*table{}
	for i := range changes {
		c := &changes[i]
		if c.Op == trail.OpTruncate || c.Route.Order == Total {
			return nil
		}
		t := byRoute[c.Route]
		if t == nil {
			root := c.Route.Target.Root()
			if t = byRoot[root]; t == nil {
				t = &table{first: c.Route, onlyInserts: true, oneKey: true}
				byRoot[root], tables = t, append(tables, t)
			}
			byRoute[c.Route] = t
			t.keepOrder, t.watched = t.keepOrder || c.Route.Order == Kept, t.watched || c.Watched()
			t.oneKey = t.oneKey && len(c.Route.Key) > 0 && c.Route.keyNames == t.first.keyNames
		}
		t.members, t.onlyInserts = append(t.members, int32(i)), t.onlyInserts && c.Op == trail.OpInsert && !c.Route.Overwrites
	}
	return tables
}

func (p *Planner) planTable(t *table) {
	switch {
	case t.keepOrder:
	case t.onlyInserts:
		for _, i := range t.members {
			p.add(Insert, &p.changes[i])
		}
		return
	case p.KeepOrder[t.first.Target.Root()]:
	case t.oneKey && p.foldTable(t.members), !t.watched && p.foldKeyless(t.members):
		return
	}
	for _, i := range t.members {
		p.ordered[i] = true
	}
}

// add puts a change into the step for its kind, route and columns.
func (p *Planner) add(kind Kind, c *Change) {
	p.shape = p.shape[:0]
	if kind == Insert || kind == Update {
		for i, v := range c.New {
			if v.Kind == trail.Absent {
				p.shape = append(p.shape, byte(i>>8), byte(i))
			}
		}
	}
	if watched := c.Watched(); (watched || len(c.Route.Key) == 0) && kind != Insert {
		for i, v := range c.Old {
			if watched && v.Kind == trail.Absent || !watched && v.Kind == trail.Null {
				p.shape = append(p.shape, byte(i>>8)|0x80, byte(i))
			}
		}
	}
	i, found := p.groups[groupKey{kind, c.Route, string(p.shape)}]
	// A table's inserts are added in a row, so only the last step can take one of a history.
	if !found || len(p.steps[i].Changes) == p.StepLimit || c.Route.History && i != len(p.steps)-1 {
		i, p.steps = len(p.steps), append(p.steps, Step{Kind: kind})
		p.groups[groupKey{kind, c.Route, string(p.shape)}] = i
	}
	p.steps[i].Changes = append(p.steps[i].Changes, c)
}
