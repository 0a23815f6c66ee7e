package plan

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/trailgate/trailgate/internal/slab"
	"github.com/trailgate/trailgate/trail"
)

// touch says that a change involves a key.
type touch struct {
	prefix     uint64 // the key's first bytes, which settle most comparisons
	start, end int    // in folder.keys
	change     int32
	moves      bool // the change gives the row another key
}

// folder is the memory for sorting a table's changes by key. Sorting brings a
// row's changes together, and lets the target walk its index in order.
type folder struct {
	keys    []byte
	touches []touch
	merged  slab.Slab[Change]
	values  slab.Slab[trail.Value]
	parts   slab.Slab[*Change]
}

func (f *folder) reset() {
	f.merged.Reset()
	f.values.Reset()
	f.parts.Reset()
}

// blank returns a row whose values are all absent.
func (f *folder) blank(columns int) []trail.Value {
	row := f.values.Take(columns)
	clear(row)
	return row
}

// note records the key in row, taking from fallback what is absent. It reports
// whether the key is whole. Each part follows its length, which keeps parts
// apart and sorts whole numbers by value.
func (f *folder) note(change int32, key []int, row, fallback []trail.Value, moves bool) bool {
	start := len(f.keys)
	for _, column := range key {
		v := row[column]
		if v.Kind == trail.Absent {
			v = fallback[column]
		}
		if v.Kind != trail.Text {
			return false
		}
		f.keys = append(binary.AppendUvarint(f.keys, uint64(len(v.Text))), v.Text...)
	}
	var prefix [8]byte
	copy(prefix[:], f.keys[start:])
	f.touches = append(f.touches, touch{binary.BigEndian.Uint64(prefix[:]), start, len(f.keys), change, moves})
	return true
}

func (f *folder) compareKeys(a, b touch) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return bytes.Compare(f.keys[a.start:a.end], f.keys[b.start:b.end])
}

// foldTable plans nothing, and returns false, if a change lacks its key.
func (p *Planner) foldTable(members []int32) bool {
	f := &p.folder
	f.keys, f.touches = f.keys[:0], f.touches[:0]
	for _, i := range members {
		c := &p.changes[i]
		key, before := c.Route.Key, c.Before()
		moves := c.Moves()
		if !f.note(i, key, before, before, moves) || moves && !f.note(i, key, c.New, before, moves) {
			return false
		}
	}
	slices.SortFunc(f.touches, func(a, b touch) int {
		if order := f.compareKeys(a, b); order != 0 {
			return order
		}
		return int(a.change - b.change)
	})
	for rest := f.touches; len(rest) > 0; {
		n := 1
		for n < len(rest) && f.compareKeys(rest[0], rest[n]) == 0 {
			n++
		}
		if !p.foldRow(rest[:n]) {
			for _, t := range rest[:n] {
				p.ordered[t.change] = true
			}
		}
		rest = rest[n:]
	}
	return true
}

// foldRow plans the net change of one key. It declines a history that involves
// another key or another route, or that no single row could have had.
func (p *Planner) foldRow(history []touch) bool {
	first := &p.changes[history[0].change]
	if first.Watched() {
		return p.foldWatched(history)
	}
	existed := first.Op != trail.OpInsert
	exists, born := existed, -1 // born is the last insert
	for i, t := range history {
		c := &p.changes[t.change]
		if t.moves || c.Route != first.Route || exists == (c.Op == trail.OpInsert) || i > 0 && !c.follows(&p.changes[history[i-1].change]) {
			return false
		}
		if exists = c.Op != trail.OpDelete; c.Op == trail.OpInsert {
			born = i
		}
	}
	if existed && exists && born < 0 {
		p.add(Update, p.merge(history))
		return true
	}
	// A row that was deleted and inserted again is not updated in place: the
	// columns that only the target has must start afresh.
	if existed {
		p.add(Delete, first)
	}
	if exists {
		p.add(Insert, p.merge(history[born:]))
	}
	if !existed && !exists {
		p.add(Vacant, first)
	}
	return true
}

// merge returns the first change with the latest value that each column got.
func (p *Planner) merge(history []touch) *Change {
	first := &p.changes[history[0].change]
	if len(history) == 1 {
		return first
	}
	merged := &p.folder.merged.Take(1)[0]
	*merged = *first
	merged.New = p.folder.values.Take(len(first.New))
	copy(merged.New, first.New)
	for _, t := range history[1:] {
		overlay(merged.New, p.changes[t.change].New)
	}
	return merged
}

func overlay(row, later []trail.Value) {
	for i, v := range later {
		if v.Kind != trail.Absent {
			row[i] = v
		}
	}
}
