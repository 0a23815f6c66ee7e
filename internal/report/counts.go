package report

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// Counter does what REPORTCOUNT asks.
type Counter struct {
	options      rule.Counts
	log          hclog.Logger
	start, shown time.Time
	changes      int64 // when they were last shown
}

// NewCounter starts the clock.
func NewCounter(options rule.Counts, log hclog.Logger) *Counter {
	return &Counter{options: options, log: log, start: time.Now(), shown: time.Now()}
}

// Note logs the run's total, if that is due.
func (c *Counter) Note(changes int64) {
	if o := c.options; o.Records > 0 && changes/o.Records > c.changes/o.Records || o.Every > 0 && time.Since(c.shown) > o.Every-time.Second/2 {
		log := c.log.With("changes", changes)
		if o.Rate {
			log = log.With("per_second", int64(float64(changes)/time.Since(c.start).Seconds()), "lately", int64(float64(changes-c.changes)/time.Since(c.shown).Seconds()))
		}
		log.Info("count")
		c.changes, c.shown = changes, time.Now()
	}
}

// Tally counts the changes that were dealt with in another way than applying them.
type Tally map[Outcome]int64

// Outcome is what became of a table's change, such as "ignored by REPERROR".
type Outcome struct {
	Table trail.Name
	How   string
}

// Log writes a line for each outcome, and starts afresh.
func (t Tally) Log(log hclog.Logger) {
	for _, o := range slices.SortedFunc(maps.Keys(t), func(a, b Outcome) int { return strings.Compare(a.Table.String()+a.How, b.Table.String()+b.How) }) {
		log.Warn(o.How, "table", o.Table, "changes", t[o])
	}
	clear(t)
}

// The outcomes.
const (
	Ignored     = "failed changes were ignored, as REPERROR says"
	Discarded   = "changes were discarded"
	Excepted    = "failed changes went to an exceptions table"
	Overwritten = "rows that existed already were overwritten"
	Passed      = "changes to missing rows were passed over, as HANDLECOLLISIONS says"
	Inserted    = "updates of missing rows became inserts"
)
