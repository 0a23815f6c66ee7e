package stats

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/paramfile"
)

// Sheet is a Book at one moment.
type Sheet struct {
	Taken  time.Time            `json:"taken"`
	Since  map[Period]time.Time `json:"since"`
	Tables []Table              `json:"tables"`
}

// Table is a flow's part of a Sheet. In a sum, the flow has only its trail.
type Table struct {
	Flow
	Counts map[Period]Counts `json:"counts"`
}

// Only keeps the tables that have a matching name on either side.
func (s Sheet) Only(p paramfile.Pattern) Sheet {
	s.Tables = slices.DeleteFunc(slices.Clone(s.Tables), func(t Table) bool {
		return !p.Match(t.From.Schema, t.From.Table) && !p.Match(t.To.Schema, t.To.Table)
	})
	return s
}

// In drops the other periods. It changes the sheet's own maps.
func (s Sheet) In(periods []Period) Sheet {
	maps.DeleteFunc(s.Since, func(p Period, _ time.Time) bool { return !slices.Contains(periods, p) })
	for _, t := range s.Tables {
		maps.DeleteFunc(t.Counts, func(p Period, _ Counts) bool { return !slices.Contains(periods, p) })
	}
	return s
}

// Summed has one table for each trail.
func (s Sheet) Summed() Sheet {
	sums := []Table{}
	for i, t := range s.Tables {
		if i == 0 || t.Trail != s.Tables[i-1].Trail {
			sums = append(sums, Table{Flow: Flow{Trail: t.Trail}, Counts: map[Period]Counts{}})
		}
		for period, counts := range t.Counts {
			sum := sums[len(sums)-1].Counts
			sum[period] = sum[period].Plus(counts)
		}
	}
	s.Tables = sums
	return s
}

// Rate is the unit of REPORTRATE. Its zero value shows plain counts.
type Rate struct {
	Name string
	Per  time.Duration
}

// Lines keeps GoldenGate's layout, which scripts parse.
func (s Sheet) Lines(rate Rate, conflicts bool) []string {
	if len(s.Tables) == 0 {
		return []string{"No active replication maps."}
	}
	lines := []string{"Start of Statistics at " + s.Taken.Local().Format(time.DateTime) + ".", ""}
	for i, t := range s.Tables {
		verb := "Replicating"
		if t.Trail != "" {
			if verb = "Extracting"; i == 0 || t.Trail != s.Tables[i-1].Trail {
				lines = append(lines, "Output to "+t.Trail+":", "")
			}
		}
		if t.From.Table == "" {
			lines = append(lines, "Cumulative totals for specified table(s):", "")
		} else {
			lines = append(lines, fmt.Sprintf("%s from %s to %s:", verb, t.From, t.To), "")
		}
		for _, period := range Periods {
			if counts, shown := t.Counts[period]; shown {
				lines = append(lines, s.block(period, counts, rate, conflicts)...)
			}
		}
	}
	return append(lines, "End of Statistics.")
}

func (s Sheet) block(period Period, c Counts, rate Rate, conflicts bool) []string {
	since := s.Since[period]
	lines := []string{fmt.Sprintf("*** %s statistics since %s ***", strings.ToUpper(string(period[:1]))+string(period[1:]), since.Local().Format(time.DateTime))}
	line := func(label string, n int64) {
		value := float64(n)
		if rate.Per > 0 {
			label, value = label+"/"+rate.Name, value*rate.Per.Seconds()/max(s.Taken.Sub(since).Seconds(), 1)
		}
		lines = append(lines, fmt.Sprintf("    %s %*.2f", label, 46-len(label), value))
	}
	add := func(label string, n int64) { line("Total "+label, n) }
	add("inserts", c.Inserts)
	add("updates", c.Updates)
	add("deletes", c.Deletes)
	add("upserts", 0) // no source sends such a change
	if c.Truncates > 0 {
		add("truncates", c.Truncates)
	}
	add("discards", c.Discards)
	if add("operations", c.Operations()); conflicts {
		lines = append(lines, "")
		c.conflictLines(line)
	}
	return append(lines, "")
}

// Total adds up all tables, over the whole run.
func (s Sheet) Total() (sum Counts) {
	for _, table := range s.Tables {
		sum = sum.Plus(table.Counts[Total])
	}
	return sum
}
