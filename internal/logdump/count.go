package logdump

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/trail"
)

// tally counts changes to rows by table.
type tally map[trail.Name]*stats.Counts

// add leaves out the tables of a truncate that the filter does not name.
func (t tally) add(c change, f *Filter) {
	for _, table := range c.tables() {
		if c.Directive != nil || f.Tables != nil && !f.names(table) {
			continue
		}
		if t[table.Name] == nil {
			t[table.Name] = &stats.Counts{}
		}
		t[table.Name].Count(c.Op, c.Old, c.New)
	}
}

type tableCounts struct {
	Table     trail.Name `json:"table"`
	Inserts   int64      `json:"inserts"`
	Updates   int64      `json:"updates"`
	Deletes   int64      `json:"deletes"`
	Truncates int64      `json:"truncates"`
	Bytes     int64      `json:"bytes"`
}

func (p *printer) tally(t tally, byTable bool) error {
	const line = "%-40s %10v %10v %10v %10v %13v"
	if !p.json {
		p.line(line, "Table", "Inserts", "Updates", "Deletes", "Truncates", "Bytes")
	}
	var sum stats.Counts
	for _, name := range slices.SortedFunc(maps.Keys(t), func(a, b trail.Name) int { return cmp.Compare(a.String(), b.String()) }) {
		c := *t[name]
		if sum = sum.Plus(c); p.json {
			if err := terminal.JSON(p, tableCounts{name, c.Inserts, c.Updates, c.Deletes, c.Truncates, c.Bytes}); err != nil {
				return err
			}
		} else if byTable {
			p.line(line, name, c.Inserts, c.Updates, c.Deletes, c.Truncates, c.Bytes)
		}
	}
	if !p.json {
		p.line(line, "Total", sum.Inserts, sum.Updates, sum.Deletes, sum.Truncates, sum.Bytes)
	}
	return nil
}
