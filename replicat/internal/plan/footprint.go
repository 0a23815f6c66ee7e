package plan

import (
	"hash/maphash"
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// Footprint is the rows that a plan touches. It may claim more than those, and never less.
type Footprint struct {
	tables map[trail.Name]extent // by root
	rows   map[uint64]struct{}   // the hashes of keys
}

// extent is how a plan touches a table. The zero value is anywhere.
type extent struct {
	// adds is set if it only inserts, and otherwise key if the rows are known by that one.
	adds bool
	key  string
}

// Separable reports whether a plan may run beside others: nothing in it can
// have an effect on rows that it does not name.
func Separable(steps []Step) bool {
	return !slices.ContainsFunc(steps, func(s Step) bool {
		return s.Kind == Ordered && slices.ContainsFunc(s.Changes, func(c *Change) bool { return c.Op == trail.OpTruncate || c.Route.Order == Total })
	})
}

// Split notes the footprint of a separable plan, and divides it into what may
// run while earlier plans are not committed, and what must follow them. Each
// row's changes stay in order. As with folding, the two parts can fail where
// the whole would not, over a unique value that moves from one row to another.
func (f *Footprint) Split(steps []Step, earlier []*Footprint) (early, late []Step) {
	f.noteTables(steps)
	// Once a row has a change in the late part, its later ones go there too.
	held := &Footprint{tables: map[trail.Name]extent{}, rows: map[uint64]struct{}{}}
	obstacles := append(slices.Clone(earlier), held)
	for _, step := range steps {
		now, later := f.divide(step, obstacles)
		if len(now) > 0 {
			early = append(early, Step{step.Kind, now})
		}
		if len(later) > 0 {
			late = append(late, Step{step.Kind, later})
		}
		for _, c := range later {
			root := c.Route.Target.Root()
			if held.tables[root] = f.tables[root]; f.tables[root].key != "" {
				before, after := c.hashKeys()
				f.rows[before], f.rows[after], held.rows[before], held.rows[after] = struct{}{}, struct{}{}, struct{}{}, struct{}{}
			}
		}
	}
	return early, late
}

func (f *Footprint) noteTables(steps []Step) {
	if f.tables == nil {
		f.tables, f.rows = map[trail.Name]extent{}, map[uint64]struct{}{}
	}
	clear(f.tables)
	clear(f.rows)
	for _, step := range steps {
		alike := step.Changes
		if step.Kind != Ordered {
			alike = alike[:1]
		}
		for _, c := range alike {
			root, now := c.Route.Target.Root(), extent{adds: step.Kind == Insert && !c.Route.Overwrites}
			if c.Route.Unique && (step.Kind != Ordered || c.hasKey()) {
				now.key = c.Route.keyNames
			}
			if before, touched := f.tables[root]; touched {
				if now.adds = now.adds && before.adds; now.key != before.key {
					now.key = ""
				}
			}
			f.tables[root] = now
		}
	}
	// Inserts cannot depend on each other, so their keys need no noting.
	for root, e := range f.tables {
		if e.adds {
			f.tables[root] = extent{adds: true}
		}
	}
}

// divide notes the rows that may go now.
func (f *Footprint) divide(step Step, obstacles []*Footprint) (now, later []*Change) {
	if step.Kind == Ordered || !step.Changes[0].mayLead() {
		return nil, step.Changes
	}
	root := step.Changes[0].Route.Target.Root()
	ours, sharing := f.tables[root], []*Footprint(nil)
	for _, other := range obstacles {
		switch theirs, touched := other.tables[root]; {
		case !touched:
		case theirs != ours || theirs == extent{}:
			return nil, step.Changes
		default:
			sharing = append(sharing, other)
		}
	}
	if ours.key == "" {
		return step.Changes, nil
	}
	for _, c := range step.Changes {
		hash, _ := c.hashKeys() // only an ordered change has two
		if slices.ContainsFunc(sharing, func(other *Footprint) bool { _, found := other.rows[hash]; return found }) {
			later = append(later, c)
		} else {
			now, f.rows[hash] = append(now, c), struct{}{}
		}
	}
	return now, later
}

// mayLead is false where a step that ran too early would not fail, and for a row that the target may number.
func (c *Change) mayLead() bool {
	r := c.Route
	return !r.History && !r.Overwrites && !r.PassesUpdates && !r.PassesDeletes && (c.Op != trail.OpInsert || !r.takesDefaults)
}

func (c *Change) hasKey() bool {
	return !slices.ContainsFunc(c.Route.Key, func(i int) bool { return c.Before()[i].Kind != trail.Text })
}

var seed = maphash.MakeSeed()

func (c *Change) hashKeys() (before, after uint64) {
	before, after = c.Route.rootHash, c.Route.rootHash
	for _, i := range c.Route.Key {
		part := maphash.Bytes(seed, c.Before()[i].Text)
		if before = 31*before + part; c.Op == trail.OpUpdate && !c.Keeps(i) {
			part = maphash.Bytes(seed, c.New[i].Text)
		}
		after = 31*after + part
	}
	return before, after
}
