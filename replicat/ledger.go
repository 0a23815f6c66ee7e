package replicat

import (
	"cmp"
	"context"

	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// ledger is what the open target transaction has done beyond applying changes.
type ledger struct {
	// notes are about the present batch, and can still be taken back.
	notes    []note
	outcomes report.Tally
	counts   []stats.Entry
	// events are those of the transaction that act after its commit.
	events rule.Events
}

// note is an event that a change has set off, or how it was dealt with.
type note struct {
	index int
	event report.Event
	// cause is for the discard file, if the change goes there.
	how, cause string
	// to is the target that it failed on, if it was one in particular.
	to       trail.Name
	conflict *plan.Conflict
	// others is how many more changes of the table went the same way.
	others int
	// badRow is its number under MAXBADROWS, if that has spared it.
	badRow int
	// statements are those that have carried a schema change, and ended is the load that the change ends.
	statements []string
	ended      *trail.Load
}

func (l *ledger) add(n note) { l.notes = append(l.notes, n) }

func (l *ledger) addEvent(n note) {
	if n.event.Actions&rule.DiscardRecord != 0 {
		n.how, n.cause = report.Discarded, n.event.Cause()
	}
	l.add(n)
}

func (l *ledger) addCollision(c postgres.Collision) {
	n := note{index: c.First.Index, how: report.Passed, others: c.Rows - 1}
	if c.Existed {
		n.how = report.Overwritten
	}
	l.add(n)
}

// heedEvents does what the transaction that was just committed asks for.
func (a *applier) heedEvents() error {
	events := a.ledger.events
	if a.ledger.events = 0; events&rule.Suspend != 0 {
		a.live.Gate.Close()
	}
	if events&rule.Stop != 0 {
		return errStop
	}
	return nil
}

// interruption is an event that its transaction cannot go on with, as things are.
type interruption struct{ event report.Event }

func (i *interruption) Error() string { return i.event.Abort().Error() }

func (a *applier) noteEvents(events ...note) error {
	for _, n := range events {
		if actions := n.event.Actions; actions&(rule.Abort|rule.IgnoreTransaction) != 0 || actions&(rule.Stop|rule.Suspend|rule.Checkpoint) != 0 && !a.alone {
			return at(n.index, &interruption{n.event})
		}
		a.ledger.addEvent(n)
	}
	return nil
}

// record makes the batch's notes final. It precedes the commit, so a crash can
// repeat an entry of the discard file, and never lose one.
func (a *applier) record(ctx context.Context, target *postgres.Target, b *batch) error {
	if err := a.logConflicts(ctx, target, b); err != nil {
		return err
	}
	l := &a.ledger
	for _, n := range l.notes {
		table := b.changes[n.index].subject()
		for _, sql := range n.statements {
			a.log.Info("schema change", "sql", sql)
		}
		if n.ended != nil {
			a.log.Info("loaded", "table", table.Name, "rows", n.ended.Rows)
		}
		if n.event.Actions != 0 {
			n.event.Log(a.log, a.progress.get().Changes)
			l.events |= n.event.Actions
		}
		if *a.badRows = max(*a.badRows, n.badRow); n.how != "" {
			if l.outcomes == nil {
				l.outcomes = report.Tally{}
			}
			l.outcomes[report.Outcome{Table: table.Name, How: n.how}] += int64(1 + n.others)
		}
		if n.cause != "" {
			flow := stats.Flow{From: table.Name, To: cmp.Or(n.to, a.drafter.firstTarget(table))}
			l.counts = append(l.counts, stats.Entry{Flow: flow, Counts: stats.Counts{Discards: 1}})
			if err := a.discards.Write(report.Entry{Table: table, Row: b.row(n.index), Cause: n.cause}); err != nil {
				return err
			}
		}
	}
	l.notes, l.counts = l.notes[:0], merged(l.counts)
	return a.discards.Sync()
}
