package replicat

import (
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// countRouted appends the counts of changes as they are before folding.
func countRouted(entries []stats.Entry, changes []plan.Change) []stats.Entry {
	places := map[*plan.Route]int{}
	var route *plan.Route
	var place int
	for i := range changes {
		c := &changes[i]
		if c.Op == trail.OpTruncate {
			for i, table := range c.Truncate.Tables {
				entries = append(entries, stats.Entry{Flow: stats.Flow{From: c.Truncate.Sources[i], To: table.Name}, Counts: stats.Counts{Truncates: 1}})
			}
			continue
		}
		if c.Route != route {
			known := false
			if place, known = places[c.Route]; !known {
				place, places[c.Route] = len(entries), len(entries)
				entries = append(entries, stats.Entry{Flow: stats.Flow{From: c.Route.Source.Name, To: c.Route.Target.Name}})
			}
			route = c.Route
		}
		entries[place].Count(c.Op, c.Old, c.New)
	}
	return entries
}

// merged has one entry for each flow, so that a long transaction's do not pile up.
func merged(entries []stats.Entry) []stats.Entry {
	places, kept := map[stats.Flow]int{}, entries[:0]
	for _, e := range entries {
		if place, known := places[e.Flow]; known {
			kept[place].Counts = kept[place].Plus(e.Counts)
		} else {
			places[e.Flow], kept = len(kept), append(kept, e)
		}
	}
	return kept
}
