package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/growth"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// The defaults of GROUPTRANSOPS and BATCHTRANSOPS, and the bytes of all batches together.
const (
	defaultGroupOps = 1000
	defaultBatchOps = 100_000
	defaultBudget   = 60_000_000
)

// firstBatchBytes lets the target start early. Each batch may then be four
// times as large as the last, which is about how much faster reading is.
const firstBatchBytes = 1 << 20

// For a while after a deadlock with the target's own users, batches are small. One
// that holds its locks for seconds could lose the same way each time it is tried.
const (
	waryFor = 10 * time.Second
	waryOps = 100
)

// errStop ends a feed that has reached its bounds.
var errStop = errors.New("stop")

// bounds say which of a trail's transactions to apply.
type bounds struct {
	end   trail.CommitID // those after it came later than the run; zero for no limit
	until Point
	skip  []trail.CommitID
}

func (b *bounds) stopsAt(c *trail.Commit) bool {
	return b.until.ReachedBy(c) || !b.end.IsZero() && c.ID.Compare(b.end) > 0
}

func (b *bounds) skips(c *trail.Commit) bool { return slices.Contains(b.skip, c.ID) }

// feed reads the trail into batches while the last one is being applied.
type feed struct {
	files  trail.Files
	reader *trail.Reader
	wanted func(*trail.Record) bool
	bounds bounds
	follow bool // wait at the trail's end
	// patient keeps a feed that follows from handing over pieces of a
	// transaction whose end is not in the trail yet.
	patient  bool
	live     *live.Process
	progress *tracker
	// maxPart is MAXTRANSOPS, and delay DEFERAPPLYINTERVAL. Each needs patient.
	maxPart int
	delay   time.Duration
	// prepare, if set, works on each batch before it is handed over.
	prepare func(*batch)
	// held is how many batches the consumer may have at a time.
	held       int
	deadlocked time.Time

	tuned            *paramfile.File // what the next two were worked out from
	maxOps, maxBytes int

	full, free chan *batch
	batch      *batch
	room       int  // the bytes that it may take
	splitting  bool // pieces of the open transaction have been sent
	discarding bool // the open transaction is known to be unwanted
	// These count the open transaction's changes: all that were read, those that
	// are committed already, and the wanted ones since.
	read, done, inPart int
	begun              bool   // a wanted one has been read
	beater             string // the Extract whose heartbeat the open transaction is
	// stoppedAt is the first transaction beyond the bounds, if the feed met it.
	stoppedAt *trail.Commit
}

// tune takes in what SET has changed.
func (f *feed) tune() {
	params := f.live.Params()
	if params == f.tuned {
		return
	}
	o, r := params.Apply, params.Running
	if f.tuned, f.maxOps = params, cmp.Or(o.BatchTransOps, o.GroupTransOps, defaultBatchOps); o.NoBatchSQL {
		f.maxOps = cmp.Or(o.GroupTransOps, defaultGroupOps)
	}
	// Under a limit on the rate, a batch is what one second allows.
	f.maxOps = min(f.maxOps, cmp.Or(f.maxPart, f.maxOps), cmp.Or(r.MaxRate, f.maxOps))
	// The batches share one budget, however many they are.
	f.maxBytes = min(cmp.Or(o.BytesPerQueue, defaultBudget/f.batches()), cmp.Or(r.MaxMegabytes<<20/8*3/f.batches(), math.MaxInt), cmp.Or(r.MaxMegabytesPerSecond*1e6, math.MaxInt))
	f.room = min(f.room, f.maxBytes)
}

func (f *feed) run(ctx context.Context) error {
	err := f.readAll(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	f.batch.dropOpen()
	f.sendWhole()
	if tail := f.reader.Tail(); errors.Is(err, trail.ErrEnd) && tail.State == trail.Short {
		return fmt.Errorf("trail file %s, offset %d: the file is cut short, though later ones are here; copy it again", tail.File, tail.Position.Offset)
	}
	if errors.Is(err, trail.ErrEnd) || errors.Is(err, errStop) {
		return nil
	}
	return err
}

func (f *feed) readAll(ctx context.Context) error {
	var trailWatch *growth.Watch
	if f.follow {
		trailWatch = growth.Of(f.files, f.live.Log)
		defer trailWatch.Close()
	}
	nap := growth.ShortestNap
	var short trail.Position
	for n := 0; n%256 != 0 || ctx.Err() == nil; n++ {
		rec, err := f.reader.Next()
		if errors.Is(err, trail.ErrEnd) && f.follow {
			f.sendWhole()
			if tail := f.reader.Tail(); tail.State == trail.Short && tail.Position != short {
				short = tail.Position
				f.live.Log.Warn("waiting for the rest of a trail file that is cut short", "file", tail.File, "offset", short.Offset)
			}
			f.progress.setAtEnd(true)
			trailWatch.Wait(ctx, nap)
			nap, n = min(2*nap, growth.LongestNap), -1
			continue
		}
		if nap != growth.ShortestNap {
			f.progress.setAtEnd(false)
		}
		if err == nil {
			nap, err = growth.ShortestNap, f.take(ctx, rec)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (f *feed) take(ctx context.Context, rec *trail.Record) error {
	if f.tune(); rec.Op.Ends() {
		return f.end(ctx, rec)
	}
	if f.read++; f.discarding || !f.wanted(rec) {
		f.beater = heartbeat.Sender(rec)
		return nil
	}
	first := !f.begun
	if f.begun = true; f.read <= f.done {
		return nil
	}
	if err := f.live.Pace(ctx, rec); err != nil {
		return err
	}
	// A piece goes only when more follows, so the last one is never empty.
	if endsPart := f.inPart == f.maxPart && f.maxPart > 0; endsPart || f.batch.bytes-f.batch.wholeBytes >= f.room {
		if err := f.sendPiece(ctx, endsPart); err != nil || f.discarding {
			return err
		}
	}
	f.inPart++
	f.batch.add(change{op: rec.Op, number: uint32(f.read), table: rec.Table, old: rec.Old, new: rec.New, tokens: rec.Tokens, truncate: rec.Truncate, directive: rec.Directive, position: rec.Position, first: first})
	f.batch.position = rec.Position
	return nil
}

// await lets a transaction grow as old as the delay asks.
func (f *feed) await(ctx context.Context, commit *trail.Commit) error {
	if f.delay == 0 || time.Since(commit.Time) >= f.delay {
		return nil
	}
	f.sendWhole()
	return retry.Pause(ctx, f.delay-time.Since(commit.Time))
}

func (f *feed) end(ctx context.Context, rec *trail.Record) error {
	if rec.Op == trail.OpCommit && !f.bounds.stopsAt(rec.Commit) {
		if err := f.await(ctx, rec.Commit); err != nil {
			return err
		}
		f.done = 0
	}
	b := f.batch
	switch {
	case rec.Op == trail.OpAbandon:
		b.dropOpen()
		b.abandoned = f.splitting
	case f.bounds.stopsAt(rec.Commit):
		stoppedAt := *rec.Commit
		f.stoppedAt = &stoppedAt
		return errStop
	case f.bounds.skips(rec.Commit):
		b.dropOpen()
		b.commit(rec, true)
	case f.discarding:
		return fmt.Errorf("%w: the trail's files changed while transaction %s was being read", session.ErrInterrupted, rec.Commit.ID)
	default:
		if b.commit(rec, false); f.beater != "" {
			b.heartbeat = heartbeat.Arrival{Extract: f.beater, Sent: rec.Commit.Time}
		}
	}
	// A new label of an enum cannot be used until it is committed.
	if f.splitting || b.alters || len(b.changes) >= f.maxOps || b.bytes >= f.room {
		b.piece, b.full = f.splitting, true
		f.send()
	} else if !f.deadlocked.IsZero() && len(b.changes) >= waryOps && time.Since(f.deadlocked) < waryFor {
		f.send()
	}
	f.splitting, f.discarding, f.begun, f.read, f.inPart, f.beater = false, false, false, 0, 0, ""
	return nil
}

// sendPiece hands over the changes of a transaction that is too large to hold.
// It first makes sure, if it can, that the transaction is wanted.
func (f *feed) sendPiece(ctx context.Context, endsPart bool) error {
	f.sendWhole()
	if !f.splitting {
		commit, err := f.reader.Peek()
		for ; errors.Is(err, trail.ErrEnd) && f.patient && ctx.Err() == nil; commit, err = f.reader.Peek() {
			f.progress.setAtEnd(true)
			time.Sleep(time.Second)
			f.progress.setAtEnd(false)
		}
		switch {
		case errors.Is(err, trail.ErrEnd) && f.follow && !f.patient:
		case err != nil:
			return err
		case commit != nil && f.bounds.stopsAt(commit):
			f.stoppedAt = commit
			return errStop
		case commit == nil || f.bounds.skips(commit):
			f.batch.dropOpen()
			f.discarding = true
			return nil
		default:
			if err := f.await(ctx, commit); err != nil {
				return err
			}
		}
		f.batch.upcoming = commit
	}
	if endsPart {
		f.batch.part, f.done, f.inPart = f.read-1, f.read-1, 0
	}
	upcoming := f.batch.upcoming
	f.batch.piece, f.splitting = true, true
	f.send()
	f.batch.upcoming = upcoming
	return nil
}

// sendWhole hands over the whole transactions, and keeps the open one.
func (f *feed) sendWhole() {
	b := f.batch
	if len(b.transactions) == 0 {
		return
	}
	f.renew()
	for _, c := range b.changes[b.whole():] {
		f.batch.add(c)
	}
	f.batch.position = b.position
	b.dropOpen()
	f.handOver(b)
}

func (f *feed) send() {
	f.handOver(f.batch)
	f.renew()
}

func (f *feed) handOver(b *batch) {
	if f.prepare != nil {
		f.prepare(b)
	}
	f.progress.hold(1)
	f.full <- b
	f.room = min(4*f.room, f.maxBytes)
}

func (f *feed) renew() {
	f.batch = <-f.free
	f.batch.reset()
}
