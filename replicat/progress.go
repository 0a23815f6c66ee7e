package replicat

import (
	"context"
	"sync"
	"time"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/trail"
)

// Progress is what a run has done so far.
type Progress struct {
	// Transactions and Changes count what this run has committed. Pending
	// counts the changes of a large transaction that it has not yet.
	Transactions, Changes, Pending int64
	// Skipped counts the transactions left out by request.
	Skipped int64
	// Reached is the target's last transaction, from this run or an earlier
	// one. Its ID is zero if there is none.
	Reached trail.Commit
	// File is the trail file being applied.
	File string
}

// standing is Progress, with what only a group's home is told.
type standing struct {
	Progress
	trailID string
	at      trail.Position // of the last commit
	lag     time.Duration  // of the last commit, when it was applied
	// atEnd is set while the feed waits for more, and held counts its batches that are not applied yet.
	atEnd bool
	held  int
}

func (s *standing) starved() bool { return s.atEnd && s.held == 0 }

func (s *standing) caughtUp() bool { return s.starved() && s.Pending == 0 }

// tracker shares a run's standing between goroutines, and with the operator.
type tracker struct {
	files   trail.Files
	live    *live.Process
	counter *report.Counter

	mu       sync.Mutex
	standing standing
	tally    report.Tally // since it was last logged
}

func newTracker(files trail.Files, p *live.Process) *tracker {
	return &tracker{files: files, live: p, counter: report.NewCounter(p.Params().Running.Counts, p.Log), tally: report.Tally{}}
}

// count adds the outcomes of a committed transaction, and clears them.
func (t *tracker) count(outcomes report.Tally) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for outcome, n := range outcomes {
		t.tally[outcome] += n
	}
	clear(outcomes)
}

// log tells what has been counted since the last time.
func (t *tracker) log() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.Log(t.live.Log)
	t.counter.Note(t.standing.Changes)
}

func (t *tracker) get() standing {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.standing
}

func (t *tracker) update(change func(*standing)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := &t.standing
	change(now)
	t.live.Update(func(s *control.Status) {
		s.AtEOF, s.Starved = now.caughtUp(), now.starved()
		s.Position, s.LagSeconds, s.Transactions = now.Reached.ID, max(now.lag, 0).Seconds(), now.Transactions
	})
}

func (t *tracker) setAtEnd(atEnd bool) { t.update(func(s *standing) { s.atEnd = atEnd }) }

func (t *tracker) hold(batches int) { t.update(func(s *standing) { s.held += batches }) }

func (t *tracker) resumed(own checkpoint.Row) {
	t.update(func(s *standing) {
		s.Pending, s.Reached, s.trailID, s.at = 0, trail.Commit{ID: own.Position, Time: own.Time}, own.Trail, own.At
		s.atEnd, s.held = false, 0
	})
}

// committed counts transactions, the first of which had earlier pieces too.
func (t *tracker) committed(transactions []transaction, earlier int) {
	first, last := &transactions[0], &transactions[len(transactions)-1]
	skipped := 0
	for i := range transactions {
		if transactions[i].skipped {
			skipped++
			t.live.Log.Warn("skipped by request", "transaction", transactions[i].commit.ID, "committed", transactions[i].commit.Time)
		}
	}
	t.update(func(p *standing) {
		p.Transactions += int64(len(transactions) - skipped)
		p.Changes += int64(earlier + last.end - first.start)
		p.Skipped += int64(skipped)
		p.Pending, p.Reached, p.File = 0, last.commit, t.files.Path(last.position.Seq)
		p.at, p.lag = last.position, time.Since(last.commit.Time)
	})
}

func (t *tracker) pending(changes int, at trail.Position) {
	t.update(func(p *standing) { p.Pending, p.File = int64(changes), t.files.Path(at.Seq) })
}

// everySecond calls report while work runs. An error of report ends the work.
func (t *tracker) everySecond(ctx context.Context, report func() error, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	for tick := time.Tick(time.Second); ; {
		select {
		case err := <-done:
			return err
		case <-tick:
			t.log()
			if err := report(); err != nil {
				cancel()
				<-done
				return err
			}
		}
	}
}
