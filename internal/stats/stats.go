// Package stats counts a group's changes by table, as STATS shows them.
package stats

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Flow is the way of one table's changes. Trail is set in an Extract.
type Flow struct {
	Trail string     `json:"trail,omitempty"`
	From  trail.Name `json:"from"`
	To    trail.Name `json:"to"`
}

// Counts are changes by kind, and the Bytes of their values.
type Counts struct {
	Inserts   int64 `json:"inserts"`
	Updates   int64 `json:"updates"`
	Deletes   int64 `json:"deletes"`
	Truncates int64 `json:"truncates"`
	Discards  int64 `json:"discards"`
	Bytes     int64 `json:"bytes"`
	// Resolved conflicts are those that RESOLVECONFLICT has dealt with.
	Resolved   Conflicts `json:"resolved_conflicts,omitzero"`
	Unresolved Conflicts `json:"unresolved_conflicts,omitzero"`
}

// Count adds a change.
func (c *Counts) Count(op trail.Op, before, after []trail.Value) {
	switch op {
	case trail.OpInsert:
		c.Inserts++
	case trail.OpUpdate:
		c.Updates++
	case trail.OpDelete:
		c.Deletes++
	default:
		c.Truncates++
	}
	for i := range before {
		c.Bytes += int64(len(before[i].Text))
	}
	for i := range after {
		c.Bytes += int64(len(after[i].Text))
	}
}

// Plus returns the sum.
func (c Counts) Plus(d Counts) Counts { return c.plus(1, d) }

func (c Counts) minus(d Counts) Counts { return c.plus(-1, d) }

func (c Counts) plus(times int64, d Counts) Counts {
	return Counts{
		c.Inserts + times*d.Inserts, c.Updates + times*d.Updates, c.Deletes + times*d.Deletes, c.Truncates + times*d.Truncates, c.Discards + times*d.Discards, c.Bytes + times*d.Bytes,
		c.Resolved.plus(times, d.Resolved), c.Unresolved.plus(times, d.Unresolved),
	}
}

// Operations leaves out the discards.
func (c Counts) Operations() int64 { return c.Inserts + c.Updates + c.Deletes + c.Truncates }

// Entry is a flow's counts.
type Entry struct {
	Flow
	Counts
}

// Period is what a flow's counts are since.
type Period string

// Total is since the process started, and Latest since the last reset.
const (
	Total  Period = "total"
	Daily  Period = "daily"
	Hourly Period = "hourly"
	Latest Period = "latest"
)

// Periods is in the order of the output.
var Periods = []Period{Total, Daily, Hourly, Latest}

// Book holds a process's counts. It is safe for concurrent use.
type Book struct {
	mu       sync.Mutex
	totals   map[Flow]Counts
	since    map[Period]time.Time
	before   map[Period]map[Flow]Counts // the totals when each period began
	nextHour time.Time
}

// NewBook starts all periods.
func NewBook(now time.Time) *Book {
	b := &Book{totals: map[Flow]Counts{}, since: map[Period]time.Time{}, before: map[Period]map[Flow]Counts{}}
	for _, period := range Periods {
		b.begin(period, now)
	}
	b.turn(now)
	return b
}

func (b *Book) begin(p Period, at time.Time) { b.since[p], b.before[p] = at, maps.Clone(b.totals) }

// turn follows the local clock's hours and days.
func (b *Book) turn(now time.Time) {
	if now.Before(b.nextHour) {
		return
	}
	_, minutes, seconds := now.Clock()
	hour := now.Truncate(time.Second).Add(-time.Duration(60*minutes+seconds) * time.Second)
	day := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	for period, start := range map[Period]time.Time{Hourly: hour, Daily: day} {
		if start.After(b.since[period]) {
			b.begin(period, start)
		}
	}
	b.nextHour = hour.Add(time.Hour)
}

// Add counts what has just been committed.
func (b *Book) Add(now time.Time, entries []Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turn(now)
	for _, e := range entries {
		b.totals[e.Flow] = b.totals[e.Flow].Plus(e.Counts)
	}
}

// Read returns the counts so far. With reset, Latest then starts again.
func (b *Book) Read(now time.Time, reset bool) Sheet {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turn(now)
	sheet := Sheet{Taken: now, Since: maps.Clone(b.since), Tables: []Table{}}
	for flow, total := range b.totals {
		table := Table{Flow: flow, Counts: map[Period]Counts{}}
		for _, period := range Periods {
			table.Counts[period] = total.minus(b.before[period][flow])
		}
		sheet.Tables = append(sheet.Tables, table)
	}
	slices.SortFunc(sheet.Tables, func(a, b Table) int {
		return cmp.Or(cmp.Compare(a.Trail, b.Trail), byName(a.From, b.From), byName(a.To, b.To))
	})
	if reset {
		b.begin(Latest, now)
	}
	return sheet
}

func byName(a, b trail.Name) int {
	return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
}
