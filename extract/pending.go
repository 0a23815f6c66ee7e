package extract

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// pending is home.Loads in a form that is quick to ask and to change.
type pending struct {
	ordered bool
	listed  home.Point
	tables  map[pendingKey]home.Pending
	// named has the OIDs that go by each name, for a stream that tells only names.
	named map[trail.Name][]uint32
}

// pendingKey is a table's OID or, if it has none, its name.
type pendingKey struct {
	oid  uint32
	name trail.Name
}

func keyOf(oid uint32, name trail.Name) pendingKey {
	if oid != 0 {
		return pendingKey{oid: oid}
	}
	return pendingKey{name: name}
}

func pendingOf(loads home.Loads) *pending {
	p := &pending{ordered: loads.Ordered, listed: loads.Listed, tables: map[pendingKey]home.Pending{}, named: map[trail.Name][]uint32{}}
	for _, t := range loads.Tables {
		p.put(t)
	}
	return p
}

func (p *pending) stored() home.Loads {
	tables := slices.SortedFunc(maps.Values(p.tables), func(a, b home.Pending) int {
		return cmp.Or(cmp.Compare(a.OID, b.OID), cmp.Compare(a.Name.Schema, b.Name.Schema), cmp.Compare(a.Name.Table, b.Name.Table))
	})
	return home.Loads{Ordered: p.ordered, Listed: p.listed, Tables: tables}
}

func (p *pending) none() bool { return len(p.tables) == 0 && p.listed.IsZero() }

// find returns a table by its key.
func (p *pending) find(oid uint32, name trail.Name) (t home.Pending, found bool) {
	t, found = p.tables[keyOf(oid, name)]
	return t, found
}

func (p *pending) has(key pendingKey) bool {
	_, has := p.tables[key]
	return has
}

// keyNamed returns that of the last table to be put under a name.
func (p *pending) keyNamed(name trail.Name) pendingKey {
	if oids := p.named[name]; len(oids) > 0 {
		return keyOf(oids[len(oids)-1], name)
	}
	return keyOf(0, name)
}

// put takes the place of the table under any former name.
func (p *pending) put(t home.Pending) {
	if former, found := p.find(t.OID, t.Name); found {
		p.remove(former)
		t.Replaces = t.Replaces || former.Replaces
	}
	p.tables[keyOf(t.OID, t.Name)], p.named[t.Name] = t, append(p.named[t.Name], t.OID)
}

func (p *pending) remove(t home.Pending) {
	delete(p.tables, keyOf(t.OID, t.Name))
	if p.named[t.Name] = slices.DeleteFunc(p.named[t.Name], func(oid uint32) bool { return oid == t.OID }); len(p.named[t.Name]) == 0 {
		delete(p.named, t.Name)
	}
}
