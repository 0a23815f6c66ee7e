package extract

import (
	"slices"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// output is one of an Extract's trails.
type output struct {
	*trail.Writer
	open bool // it has changes of the transaction in hand
	// firstStep differs from file to file, and so from run to run. A reader that was ahead
	// of a crash thus takes no new transaction of the Extract's own for one that it has had.
	firstStep uint64
}

const stepsPerFile = 1_000_000

type outputs []*output

func (all outputs) each(do func(*output) error) error {
	for _, o := range all {
		if err := do(o); err != nil {
			return err
		}
	}
	return nil
}

// lasts returns how far each has the source's transactions. It has only the position if that is all that is known.
func (all outputs) lasts() (commits []trail.Commit) {
	for _, o := range all {
		last := o.Last()
		if last.ID.Step > 0 {
			last = trail.Commit{ID: trail.CommitID{Epoch: last.ID.Epoch, LSN: last.ID.LSN}}
		}
		commits = append(commits, last)
	}
	return commits
}

func byID(a, b trail.Commit) int { return a.ID.Compare(b.ID) }

func (o *output) add(rec *trail.Record) error {
	o.open = true
	return o.Write(rec)
}

// commit voids a transaction that the trail has already. One that was further
// than the others at a crash meets such.
func (o *output) commit(rec *trail.Record) error {
	if !o.open || rec.Commit.ID.Compare(o.Last().ID) <= 0 {
		return o.abandon()
	}
	o.open = false
	return o.Write(rec)
}

func (o *output) commitOwn(after trail.CommitID, at time.Time) error {
	id := slices.MaxFunc([]trail.CommitID{after, o.Last().ID}, trail.CommitID.Compare)
	id.Step = max(id.Step, o.firstStep) + 1
	return o.commit(&trail.Record{Op: trail.OpCommit, Commit: &trail.Commit{ID: id, Time: at}})
}

func (o *output) abandon() error {
	o.open = false
	return o.Abandon()
}
