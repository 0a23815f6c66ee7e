package plan

import (
	"encoding/binary"
	"slices"

	"github.com/trailgate/trailgate/trail"
)

// life is what a segment does to one row of a table without a key. Such a row
// is known by all its values, its image, and equal rows can stand in for each other.
type life struct {
	net Change // its Op is zero if the row came and went
	// origin is empty for a row that the segment inserts, and image for one that it deletes.
	origin, image string
}

// foldKeyless plans nothing, and returns false, if a change does not tell its whole row.
func (p *Planner) foldKeyless(members []int32) bool {
	route := p.changes[members[0]].Route
	// A row that comes and goes could collide in a unique index that only the target has.
	if len(route.Key) > 0 || len(route.Target.Keys) > 0 || route.History || route.Source.Identity != trail.IdentityFull ||
		slices.ContainsFunc(members, func(i int32) bool { return p.changes[i].Route != route || !p.changes[i].tellsWholeRow() }) {
		return false
	}
	lives, owners := p.traceLives(members)
	sought := map[string]int{}
	for _, l := range lives {
		sought[l.origin]++
	}
	// A set must not seek a row twice, nor make one that another step seeks: that would hide its lack.
	ordered := make([]bool, len(lives))
	for n := range lives {
		switch l := &lives[n]; {
		case l.net.Op == 0:
		case l.net.Op == trail.OpInsert:
			p.add(Insert, &l.net)
		case sought[l.origin] > 1 || l.image != "" && l.image != l.origin && sought[l.image] > 0:
			ordered[n] = true
		case l.net.Op == trail.OpDelete:
			p.add(Delete, &l.net)
		default:
			p.add(Update, &l.net)
		}
	}
	for n, i := range members {
		p.ordered[i] = ordered[owners[n]]
	}
	return true
}

// traceLives also returns which of them each member belongs to.
func (p *Planner) traceLives(members []int32) (lives []life, owners []int) {
	alive := map[string][]int{}
	for _, i := range members {
		c, owner, before := &p.changes[i], len(lives), ""
		if c.Op != trail.OpInsert {
			before = p.folder.image(c.Old, nil)
		}
		if equal := alive[before]; len(equal) > 0 {
			owner, alive[before] = equal[len(equal)-1], equal[:len(equal)-1]
			lives[owner].undergo(c, &p.folder)
		} else {
			lives = append(lives, life{net: *c, origin: before})
		}
		if l := &lives[owner]; c.Op != trail.OpDelete {
			l.image = p.folder.image(c.New, c.Old)
			alive[l.image] = append(alive[l.image], owner)
		}
		owners = append(owners, owner)
	}
	return lives, owners
}

func (l *life) undergo(c *Change, f *folder) {
	switch l.image = ""; {
	case c.Op == trail.OpUpdate:
		l.net.New = append(f.values.Take(len(c.New))[:0], l.net.New...)
		overlay(l.net.New, c.New)
	case l.net.Op == trail.OpInsert:
		l.net.Op = 0
	default:
		l.net.Op, l.net.New = trail.OpDelete, nil
	}
}

// image takes from fallback what is absent.
func (f *folder) image(row, fallback []trail.Value) string {
	f.keys = f.keys[:0]
	for i, v := range row {
		if v.Kind == trail.Absent {
			v = fallback[i]
		}
		f.keys = append(binary.AppendUvarint(f.keys, uint64(v.Kind)+uint64(len(v.Text))), v.Text...)
	}
	return string(f.keys)
}

func (c *Change) tellsWholeRow() bool {
	row := c.Old
	if c.Op == trail.OpInsert {
		row = c.New
	}
	return len(row) > 0 && !slices.ContainsFunc(row, func(v trail.Value) bool { return v.Kind == trail.Absent })
}
