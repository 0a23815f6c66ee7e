package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/growth"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/trail"
)

// Destination holds the copy of a trail.
type Destination interface {
	fmt.Stringer
	// End returns the copy's last file, and how much of that is safe there. The head is zero if it has none.
	End(ctx context.Context) (trail.Head, int64, error)
	// Put adds the piece that follows, and reports whether all up to its end is now safe there.
	Put(ctx context.Context, piece *trail.Piece) (delivered bool, err error)
}

// Sender keeps a destination equal to a trail. The destination says where to go on, so no record of the sender's can make it skip anything.
type Sender struct {
	Files trail.Files
	To    Destination
	// FirstSeq is the earliest file that a destination without any gets.
	FirstSeq uint32
	// Delay is the least time from one piece to the next, unless more is waiting than one holds.
	Delay time.Duration
	// Layouts is trail.Copier's.
	Layouts func(*trail.Table) error
	// Gate, if it is set, suspends the sender.
	Gate *live.Gate
	Live *live.Process

	mu      sync.Mutex
	state   State
	trouble string
	// putOff stands at the end of the pieces that the destination has put off, which had so many bytes.
	putOff *trail.Piece
	held   int64
}

// State is how far a Sender has got.
type State struct {
	home.Delivery
	// Lag is the age of the last commit when it was delivered.
	Lag time.Duration
	// Ready is set once the destination has been found to fit.
	Ready, AtEnd bool
}

// leastDelay keeps a busy trail's disk from being synced for each block.
const leastDelay = 10 * time.Millisecond

// Recall tells it what an earlier run has delivered.
func (s *Sender) Recall(d home.Delivery) { s.update(func(now *State) { now.Delivery = d }) }

// State is safe to call while the sender runs.
func (s *Sender) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *Sender) update(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// Run sends until a fault that will not pass. Once finish is closed, it returns when
// all that the trail held then is delivered, or when an attempt at that gets nowhere.
func (s *Sender) Run(ctx context.Context, finish <-chan struct{}) error {
	policy := retry.Policy{Forever: true, Log: s.Live.Log, Troubled: s.troubled, Progress: func() trail.CommitID { return s.State().Position }}
	var gaveUp error
	err := policy.Do(ctx, func() error {
		before, last := s.State().At, isClosed(finish)
		err := s.attempt(ctx, finish)
		if err != nil && last && s.State().At == before && ctx.Err() == nil {
			gaveUp, err = err, nil
		}
		return err
	})
	return cmp.Or(gaveUp, err)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *Sender) troubled(cause error) {
	s.trouble = cause.Error()
	s.update(func(now *State) { now.AtEnd = false })
	s.Live.Troubled(cause)
}

// recovered leaves alone the trouble of others in the same process.
func (s *Sender) recovered() {
	s.update(func(now *State) { now.Ready = true })
	s.Live.Update(func(status *control.Status) {
		if status.Trouble == s.trouble {
			status.Trouble = ""
		}
	})
}

func errForeign(have trail.Head) error {
	return fmt.Errorf("it holds another trail (%s, from database %s): choose another prefix, or move those files away", have.ID, have.Source.Database)
}

// Probe returns any fault that sending would meet at its start. The trail, whose ID is given if that is known, may have no file yet.
func (s *Sender) Probe(ctx context.Context, id string) error {
	if _, _, err := s.locate(ctx, id); !errors.Is(err, trail.ErrEnd) {
		return err
	}
	return nil
}

// locate returns where the destination ends, and the trail's first file here. It returns ErrEnd if there is nothing to send yet.
func (s *Sender) locate(ctx context.Context, id string) (at trail.Position, first trail.Head, err error) {
	have, offset, err := s.To.End(ctx)
	if err != nil {
		return at, first, err
	}
	seqs, err := s.Files.List()
	if len(seqs) > 0 {
		first, err = s.Files.Head(seqs[0])
	}
	at = trail.Position{Seq: have.Seq, Offset: offset}
	switch id = cmp.Or(first.ID, id); {
	case errors.Is(err, fs.ErrNotExist): // it has just been purged
		return s.locate(ctx, id)
	case err != nil:
	case have.ID != "" && id != "" && have.ID != id:
		err = fmt.Errorf("%s is refused: %w", s.To, errForeign(have))
	case len(seqs) == 0 || have.ID == "" && s.FirstSeq > seqs[len(seqs)-1]:
		err = trail.ErrEnd
	case have.ID == "", have.Seq+1 == first.Seq && offset >= first.PreviousEnd:
		if at = (trail.Position{Seq: first.Seq}); have.ID == "" {
			at.Seq = max(at.Seq, s.FirstSeq)
		}
	default:
		err = s.checkSame(have, first.Seq)
	}
	return at, first, err
}

func (s *Sender) checkSame(have trail.Head, first uint32) error {
	own, err := s.Files.Head(have.Seq)
	switch gone := errors.Is(err, fs.ErrNotExist); {
	case gone && have.Seq < first:
		return fmt.Errorf("%s ends in %s, which has been purged here: restore the files from that one on, or send to a new prefix and reload its target", s.To, s.Files.Path(have.Seq))
	case gone, err == nil && own.Sum != have.Sum:
		return fmt.Errorf("%s has a file %d that this trail does not: was this home restored from a backup? Copy that trail's later files back, or send to a new prefix", s.To, have.Seq)
	}
	return err
}

// resume is locate, with a word on what is amiss.
func (s *Sender) resume(ctx context.Context) (trail.Position, error) {
	at, first, err := s.locate(ctx, "")
	if errors.Is(err, trail.ErrEnd) && first.ID != "" {
		s.Live.Log.Warn("the trail has not reached EXTSEQNO, so nothing is sent yet", "seqno", s.FirstSeq)
	}
	if err != nil {
		return at, err
	}
	if known := s.State(); known.TrailID == first.ID && at.Compare(known.At) < 0 {
		s.Live.Log.Warn("the destination has lost some of what was delivered, so what is still here of that is sent again", "to", s.To, "seqno", at.Seq, "rba", at.Offset)
	}
	if at == (trail.Position{Seq: first.Seq}) && first.PreviousEnd > 0 && first.Seq != s.FirstSeq {
		s.Live.Log.Warn("earlier files have been purged here: unless the copy has them, it serves only a target that has their changes", "to", s.To, "seqno", at.Seq)
	}
	s.update(func(now *State) { now.TrailID, now.At = first.ID, at })
	return at, nil
}

func (s *Sender) attempt(ctx context.Context, finish <-chan struct{}) error {
	at, err := s.resume(ctx)
	for ; errors.Is(err, trail.ErrEnd); at, err = s.resume(ctx) {
		s.recovered()
		if s.update(func(now *State) { now.AtEnd = true }); isClosed(finish) {
			return nil
		}
		if err := pause(ctx, finish, time.Second); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	s.Live.Log.Info("sending", "trail", s.Files, "to", s.To, "seqno", at.Seq, "rba", at.Offset)
	copier := trail.NewCopier(s.Files, at)
	defer copier.Close()
	copier.Layouts, s.putOff, s.held = s.Layouts, nil, 0
	return s.follow(ctx, finish, copier)
}

func (s *Sender) follow(ctx context.Context, finish <-chan struct{}, copier *trail.Copier) error {
	watch := growth.Of(s.Files, s.Live.Log)
	defer watch.Close()
	var seqs []uint32 // the files there were when it was told to finish
	for {
		err := ctx.Err()
		if s.Gate != nil {
			err = cmp.Or(err, s.Gate.Enter(ctx))
		}
		if seqs == nil && isClosed(finish) && err == nil {
			seqs, err = s.Files.List()
		}
		if err != nil {
			return err
		}
		begun := time.Now()
		piece, err := copier.Next()
		if errors.Is(err, trail.ErrEnd) && s.putOff != nil { // nothing was waiting after all
			piece, err = *s.putOff, nil
		}
		if errors.Is(err, trail.ErrEnd) {
			s.recovered()
			if s.update(func(now *State) { now.AtEnd, now.Lag = true, 0 }); seqs != nil {
				return nil
			}
			watch.Wait(ctx, growth.LongestNap)
			continue
		}
		if err == nil {
			err = s.put(ctx, &piece)
		}
		if err != nil || seqs != nil && !piece.Full && piece.At.Seq >= seqs[len(seqs)-1] {
			return err
		}
		if !piece.Full && !piece.Final {
			_ = pause(ctx, finish, max(s.Delay, leastDelay)-time.Since(begun)) // the next round sees it
		}
	}
}

func (s *Sender) put(ctx context.Context, p *trail.Piece) error {
	delivered, err := s.To.Put(ctx, p)
	if err != nil {
		return err
	}
	s.recovered()
	if s.held += int64(len(p.Bytes)); !delivered {
		s.putOff = &trail.Piece{Trail: p.Trail, At: p.End(), Last: p.Last, Latest: p.Latest}
		s.update(func(now *State) { now.AtEnd = false })
		return nil
	}
	s.Live.Update(func(status *control.Status) { status.SentBytes += s.held })
	s.putOff, s.held = nil, 0
	s.update(func(now *State) {
		now.AtEnd = !p.Full && !p.Final
		if p.Last != now.Position {
			now.Lag = time.Since(p.Latest)
		}
		now.At, now.Position, now.Committed = p.End(), p.Last, p.Latest
	})
	return nil
}

func pause(ctx context.Context, finish <-chan struct{}, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-finish:
	case <-time.After(d):
	}
	return ctx.Err()
}
