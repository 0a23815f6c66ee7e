package extract

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// loader joins loads to the stream. A table that is pending has none of its changes in the trail. A round
// takes one snapshot of all such tables, and holds their changes. Once the stream has passed the
// snapshot's hand-over, it writes each table's rows, and then the held changes that followed.
//
// The round's workers write to the trails themselves, between the source's transactions. Whoever has the
// turn may touch the capture: that is its own goroutine, except while that waits for the stream.
type loader struct {
	*capture
	turn    chan struct{} // full while someone has it
	taken   time.Time
	pending *pending
	// upcoming, if it is set, is pending as the open transaction has changed it.
	upcoming *pending
	unsaved  bool
	open     bool // the source's transaction has had a change

	round *round
	// nextRound keeps a fault, or a table that is altered all the time, from taking snapshots without a pause.
	nextRound time.Time
	touched   []*hold // by the open transaction
	buffer    []byte
	// observed has the latest layout of each table, if the source tells of no schema change.
	observed map[trail.Name]*trail.Table
}

// turnLength is how long a busy stream keeps the turn.
const turnLength = 50 * time.Millisecond

func newLoader(c *capture) *loader {
	loads := c.saved.Loads
	if u := c.saved.Upcoming; u != nil && u.From.Compare(c.resumeAt()) <= 0 {
		loads = u.Loads
	}
	l := &loader{capture: c, turn: make(chan struct{}, 1), pending: pendingOf(loads), observed: map[trail.Name]*trail.Table{}}
	l.turn <- struct{}{}
	return l
}

// present is pending as of the latest change.
func (l *loader) present() *pending {
	if l.upcoming != nil {
		return l.upcoming
	}
	return l.pending
}

// change returns pending for the open transaction to alter.
func (l *loader) change() *pending {
	if l.upcoming == nil {
		l.upcoming = pendingOf(l.pending.stored())
	}
	return l.upcoming
}

// order lists the tables of the initial load, if that is due.
func (l *loader) order(ctx context.Context, stream source.Stream) error {
	if l.pending.ordered || !l.params.Running.Load.Snapshot {
		return nil
	}
	tables, err := stream.Tables(ctx)
	if err != nil {
		return err
	}
	end, err := stream.End(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		l.pending.put(t)
	}
	// Only the events of a schema change could tell of another name.
	if l.pending.ordered = true; stream.FollowsSchema() {
		l.pending.listed = end
	}
	return nil
}

// takeReloads takes up what RELOAD TABLE has asked for.
func (l *loader) takeReloads(ctx context.Context) error {
	if !l.home.Reloads().Has(l.group) {
		return nil
	}
	return l.home.TakeReloads(ctx, l.group, func(tables []home.Pending) error {
		for i, t := range tables {
			if former, pending := l.pending.find(t.OID, t.Name); pending { // the target may not even have it yet
				tables[i] = former
			}
			if l.pending.put(tables[i]); l.round != nil && l.round.tables[keyOf(t.OID, t.Name)] != nil {
				l.round.tables[keyOf(t.OID, t.Name)].asked = true
			}
		}
		l.saved.Loads.Tables = append(l.saved.Loads.Tables, tables...)
		if u := l.saved.Upcoming; u != nil {
			u.Tables = append(u.Tables, tables...)
		}
		return l.save()
	})
}

// keeps reports whether a row's change is to stay out of the trail for now.
func (l *loader) keeps(rec *trail.Record, stream source.Stream) (kept bool, err error) {
	p := l.present()
	if p.none() {
		return false, nil
	}
	key := pendingKey{oid: stream.TableID()}
	if key.oid == 0 {
		key = p.keyNamed(rec.Table.Name)
	}
	if !p.has(key) {
		return !p.listed.IsZero(), nil
	}
	if h := l.touch(key); h != nil {
		if l.buffer, err = h.add(rec, l.sorter.maker, l.buffer); err != nil {
			return true, fmt.Errorf("the changes to %s cannot be held while it is loaded (%w): make room, or see CACHEMGR, and start again", rec.Table.Name, err)
		}
	}
	return true, nil
}

// touch returns the hold of a table that the round has yet to end, or nil.
func (l *loader) touch(key pendingKey) *hold {
	if l.round == nil || l.round.tables[key] == nil {
		return nil
	}
	h := &l.round.tables[key].hold
	if h.added == h.whole && !h.altering {
		l.touched = append(l.touched, h)
	}
	return h
}

// disturb keeps a table from being ended with a snapshot that is older than the open transaction.
func (l *loader) disturb(key pendingKey) {
	if h := l.touch(key); h != nil {
		h.altering = true
	}
}

// excuse lets a stream go on that cannot tell what has become of a table's rows, if a load will.
func (l *loader) excuse(s *source.Spoiled) error {
	key := keyOf(0, s.Table)
	switch l.open = true; {
	case l.present().has(key):
	case s.Reload:
		l.log.Info("a table will be loaded again", "table", s.Table, "cause", s.Cause)
		l.change().put(home.Pending{Name: s.Table, Replaces: true})
	default:
		return s
	}
	l.disturb(key)
	return nil
}

// commit precedes that in the trails.
func (l *loader) commit(c *trail.Commit, stream source.Stream) error {
	if l.upcoming != nil {
		l.hear(stream)
		if err := l.persist(&home.UpcomingLoads{From: c.ID, Loads: l.upcoming.stored()}); err != nil {
			return err
		}
		l.pending, l.upcoming, l.unsaved = l.upcoming, nil, true
	}
	for _, h := range l.touched {
		h.commit(c, l.round.handover)
	}
	l.touched, l.open = l.touched[:0], false
	return nil
}

func (l *loader) abandon() {
	l.dropChanges()
	l.open = false
}

// dropChanges forgets what the open transaction has done so far.
func (l *loader) dropChanges() {
	for _, h := range l.touched {
		h.abandon()
	}
	l.touched, l.upcoming = l.touched[:0], nil
	clear(l.observed)
}

// next is the stream's Next. It first sees to the loads and offers the turn, if that is due.
func (l *loader) next(ctx context.Context, stream source.Stream, paused bool) (*trail.Record, error) {
	if l.open || l.round == nil && l.pending.none() || !paused && time.Since(l.taken) < turnLength {
		return stream.Next(ctx)
	}
	if err := l.tend(ctx, stream); err != nil {
		return nil, err
	}
	l.hear(stream)
	<-l.turn
	defer func() { l.turn <- struct{}{}; l.taken = time.Now() }()
	return stream.Next(ctx)
}

func (l *loader) tend(ctx context.Context, stream source.Stream) (err error) {
	switch r := l.round; {
	case !l.saved.Begin.IsZero():
	case !l.pending.listed.IsZero():
		if passed, err := stream.Passed(ctx, l.pending.listed); !passed {
			return err
		}
		l.pending.listed, l.unsaved = home.Point{}, true
	case r == nil:
		if time.Now().After(l.nextRound) {
			l.round = l.startRound(ctx)
		}
	case r.over:
		return l.endRound()
	case !r.handover.IsZero() && !r.passed:
		if r.passed, err = stream.Passed(ctx, r.handover); r.passed {
			close(r.begin)
		}
	}
	return err
}

func (l *loader) endRound() error {
	r := l.round
	l.stop()
	switch {
	case session.Transient(r.err):
		l.log.Warn("the load goes on from a new snapshot, with the tables that it has not finished", "cause", r.err)
		l.nextRound = time.Now().Add(2 * time.Second)
	case r.err != nil && !errors.Is(r.err, context.Canceled):
		return r.err
	case l.pending.none():
		l.log.Info("all tables are loaded")
	case len(r.tables) > 0:
		l.log.Info("tables that were altered after the snapshot are loaded from a new one", "tables", len(r.tables))
		if len(r.tables) == len(r.listed) {
			l.nextRound = time.Now().Add(time.Second)
		}
	}
	return nil
}

// stop ends the round, if there is one. The source's transaction must not be open.
func (l *loader) stop() {
	if r := l.round; r != nil {
		r.cancel()
		<-r.done
		for _, t := range r.tables {
			t.queue.Close()
		}
		l.round = nil
	}
}
