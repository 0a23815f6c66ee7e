package logical

import (
	"context"
	"fmt"
)

// audit reads again, without their rows, the transactions between the slot and
// the trail's position. A crash leaves such a stretch, and so does a source that
// was restored with its slot and has since written a different log past that
// position. Only its transactions tell the two apart.
func (s *stream) audit(ctx context.Context) error {
	goal, last := s.request.Furthest(s.start.Position), s.request.LastCommit
	same := last.ID.Compare(s.position) <= 0 || last.Time.IsZero() // the Extract made that one
	for s.position.Compare(goal) < 0 && ctx.Err() == nil {
		rec, err := s.Next(ctx)
		switch {
		case err != nil:
			return err
		case rec == nil:
		case rec.Commit.ID == last.ID && !last.Time.IsZero():
			same = rec.Commit.XID == last.XID && rec.Commit.Time.Equal(last.Time)
		case rec.Commit.ID.Compare(last.ID) > 0 && rec.Commit.ID.Compare(goal) <= 0 && rec.Commit.Time.After(s.request.Heard):
			return restored(fmt.Sprintf("transaction %s committed after the Extract had passed that position", rec.Commit.ID))
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !same {
		return restored(fmt.Sprintf("it no longer sends the trail's last transaction, %s", last.ID))
	}
	s.Confirm(s.start.Position)
	return nil
}

func restored(evidence string) error {
	return fmt.Errorf("the source was restored to an earlier state: %s. %s", evidence, StartOver)
}
