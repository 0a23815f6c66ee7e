package replicat

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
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

// tracker shares a run's Progress between goroutines.
type tracker struct {
	files   trail.Files
	logger  hclog.Logger
	counter *report.Counter

	mu       sync.Mutex
	progress Progress
	tally    report.Tally  // since it was last logged
	lag      time.Duration // of the last commit, when it was applied
	// idle is set while the job is connected and has no batch to apply.
	idle atomic.Bool
}

func newTracker(files trail.Files, counts rule.Counts, log hclog.Logger) *tracker {
	return &tracker{files: files, logger: log, counter: report.NewCounter(counts, log), tally: report.Tally{}}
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
	t.tally.Log(t.logger)
	t.counter.Note(t.progress.Changes)
}

func (t *tracker) get() (Progress, time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress, t.lag
}

func (t *tracker) update(change func(*Progress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.progress)
}

// committed counts transactions, the first of which had earlier pieces too.
func (t *tracker) committed(transactions []transaction, earlier int) {
	first, last := &transactions[0], &transactions[len(transactions)-1]
	skipped := 0
	for i := range transactions {
		if transactions[i].skipped {
			skipped++
			t.logger.Warn("skipped by request", "transaction", transactions[i].commit.ID, "committed", transactions[i].commit.Time)
		}
	}
	t.update(func(p *Progress) {
		p.Transactions += int64(len(transactions) - skipped)
		p.Changes += int64(earlier + last.end - first.start)
		p.Skipped += int64(skipped)
		p.Pending, p.Reached, p.File = 0, last.commit, t.files.Path(last.position.Seq)
		t.lag = time.Since(last.commit.Time)
	})
}

func (t *tracker) pending(changes int, at trail.Position) {
	t.update(func(p *Progress) { p.Pending, p.File = int64(changes), t.files.Path(at.Seq) })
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
