package plan

import (
	"hash/maphash"
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// Footprint is the rows that a plan touches. It may claim more than those, and never less.
type Footprint struct {
	// tables has, by root, the key that tells rows apart, or "" if none does.
	tables map[trail.Name]string
	rows   map[uint64]struct{}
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
	f.reset()
	// Once a row has a change in the late part, its later ones go there too.
	held := &Footprint{}
	held.reset()
	obstacles := append(slices.Clone(earlier), held)
	for _, step := range steps {
		now, later := Step{Kind: step.Kind}, Step{Kind: step.Kind}
		for _, c := range step.Changes {
			place := placeOf(c)
			f.add(place)
			if step.Kind != Ordered && c.Route.mayLead() && !slices.ContainsFunc(obstacles, place.isIn) {
				now.Changes = append(now.Changes, c)
			} else {
				held.add(place)
				later.Changes = append(later.Changes, c)
			}
		}
		if len(now.Changes) > 0 {
			early = append(early, now)
		}
		if len(later.Changes) > 0 {
			late = append(late, later)
		}
	}
	return early, late
}

// mayLead is false where the order of rows matters, or a step that ran too early would not fail.
func (r *Route) mayLead() bool {
	return !r.History && !r.Overwrites && !r.PassesUpdates && !r.PassesDeletes
}

// place is where a change is: the hashes of its key before and after, or else anywhere in its table.
type place struct {
	root          trail.Name
	key           string
	before, after uint64
	// adds is set for an insert into a table without a key, which no other row can affect.
	adds bool
}

var seed = maphash.MakeSeed()

func placeOf(c *Change) place {
	p := place{root: c.Route.Target.Root(), adds: c.Op == trail.OpInsert && len(c.Route.Key) == 0}
	before, known := c.Route.hashKey(c.Before(), c.Before())
	if p.before, p.after = before, before; known && c.Op == trail.OpUpdate && len(c.Old) > 0 {
		p.after, known = c.Route.hashKey(c.New, c.Old)
	}
	if known {
		p.key = c.Route.keyNames
	}
	return p
}

// hashKey takes from fallback what is absent, and reports whether the key names one row.
func (r *Route) hashKey(row, fallback []trail.Value) (hash uint64, known bool) {
	hash = r.rootHash
	for _, column := range r.Key {
		v := row[column]
		if v.Kind == trail.Absent {
			v = fallback[column]
		}
		if v.Kind != trail.Text {
			return 0, false
		}
		hash = 31*hash + maphash.Bytes(seed, v.Text)
	}
	return hash, r.Unique
}

func (f *Footprint) reset() {
	if f.tables == nil {
		f.tables, f.rows = map[trail.Name]string{}, map[uint64]struct{}{}
	}
	clear(f.tables)
	clear(f.rows)
}

// onlyAdded stands for the key of a table that has had nothing but such inserts. No key's name ends in a NUL.
const onlyAdded = "\x00"

func (p place) mark() string {
	if p.adds {
		return onlyAdded
	}
	return p.key
}

func (f *Footprint) add(p place) {
	switch mark, touched := f.tables[p.root]; {
	case !touched:
		f.tables[p.root] = p.mark()
	case mark != p.mark():
		f.tables[p.root] = ""
	}
	if p.key != "" {
		f.rows[p.before], f.rows[p.after] = struct{}{}, struct{}{}
	}
}

func (p place) isIn(f *Footprint) bool {
	mark, touched := f.tables[p.root]
	if !touched || mark == "" || mark != p.mark() {
		return touched
	}
	_, found := f.rows[p.before] // a change with two keys is ordered
	return found && !p.adds
}
