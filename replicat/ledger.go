package replicat

import (
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
)

// ledger is what the open target transaction has done beyond applying changes.
type ledger struct {
	// notes are about the present batch, and can still be taken back.
	notes    []note
	outcomes report.Tally
	stopping bool
}

// note is an event that a change has set off, or how it was dealt with.
type note struct {
	index int
	event report.Event
	// cause is for the discard file, if the change goes there.
	how, cause string
	// others is how many more changes of the table went the same way.
	others int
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

// stop returns errStop if the transaction that was just committed asks for it.
func (l *ledger) stop() error {
	if l.stopping {
		return errStop
	}
	return nil
}

// interruption is an event that its transaction cannot go on with, as things are.
type interruption struct{ event report.Event }

func (i *interruption) Error() string { return i.event.Abort().Error() }

func (a *applier) noteEvents(events ...note) error {
	for _, n := range events {
		if actions := n.event.Actions; actions&(rule.Abort|rule.IgnoreTransaction) != 0 || actions&(rule.Stop|rule.Checkpoint) != 0 && !a.alone {
			return at(n.index, &interruption{n.event})
		}
		a.ledger.addEvent(n)
	}
	return nil
}

// record makes the batch's notes final. It precedes the commit, so a crash can
// repeat an entry of the discard file, and never lose one.
func (a *applier) record(b *batch) error {
	l := &a.ledger
	for _, n := range l.notes {
		table := b.changes[n.index].subject()
		if n.event.Actions != 0 {
			p, _ := a.progress.get()
			n.event.Log(a.log, p.Changes)
			l.stopping = l.stopping || n.event.Actions&rule.Stop != 0
		}
		if n.how != "" {
			if l.outcomes == nil {
				l.outcomes = report.Tally{}
			}
			l.outcomes[report.Outcome{Table: table.Name, How: n.how}] += int64(1 + n.others)
		}
		if n.cause != "" {
			if err := a.discards.Write(report.Entry{Table: table, Row: b.row(n.index), Cause: n.cause}); err != nil {
				return err
			}
		}
	}
	l.notes = l.notes[:0]
	return a.discards.Sync()
}
