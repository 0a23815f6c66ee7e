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
	byName  map[trail.Name]home.Pending
	names   map[uint32]trail.Name
}

func pendingOf(loads home.Loads) *pending {
	p := &pending{ordered: loads.Ordered, listed: loads.Listed, byName: map[trail.Name]home.Pending{}, names: map[uint32]trail.Name{}}
	for _, t := range loads.Tables {
		p.put(t)
	}
	return p
}

func (p *pending) stored() home.Loads {
	tables := slices.SortedFunc(maps.Values(p.byName), func(a, b home.Pending) int { return cmp.Compare(a.OID, b.OID) })
	return home.Loads{Ordered: p.ordered, Listed: p.listed, Tables: tables}
}

func (p *pending) none() bool { return len(p.byName) == 0 && p.listed.IsZero() }

func (p *pending) has(name trail.Name) bool {
	_, has := p.byName[name]
	return has || !p.listed.IsZero()
}

// find returns a table by its OID or, if it is a query, by its name.
func (p *pending) find(oid uint32, name trail.Name) (t home.Pending, found bool) {
	if oid != 0 {
		name = p.names[oid]
	}
	t, found = p.byName[name]
	return t, found && t.OID == oid
}

// put takes the place of the table under any former name.
func (p *pending) put(t home.Pending) {
	if former, found := p.find(t.OID, t.Name); found {
		p.remove(former)
		t.Replaces = t.Replaces || former.Replaces
	}
	p.byName[t.Name], p.names[t.OID] = t, t.Name
}

func (p *pending) remove(t home.Pending) {
	delete(p.byName, t.Name)
	delete(p.names, t.OID)
}
