package extract

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

const defaultFetchSize = 10_000

// round loads tables from one snapshot. It is their load.Sink, and works only when it has the turn.
type round struct {
	*loader
	// tables are those that it has not ended.
	tables map[pendingKey]*loading
	listed []*load.Table
	pace   *rate.Limiter

	snapshot load.Snapshot
	handover home.Point
	// begin is closed when the stream has passed that.
	begin  chan struct{}
	passed bool

	cancel context.CancelFunc
	done   chan struct{}
	over   bool
	err    error

	begun time.Time
	// These are of the tables that it has ended, and all is the size of all.
	rows, bytes, all int64
}

type loading struct {
	hold
	// These are set from its beginning on.
	progress control.TableLoad
	size     int64
	read     int64 // bytes of values
}

func (l *loader) newRound() *round {
	r := &round{loader: l, tables: map[pendingKey]*loading{}, begin: make(chan struct{}), done: make(chan struct{})}
	room := &spool.Spool{}
	l.fit(room)
	for _, p := range l.pending.stored().Tables {
		t := &load.Table{OID: p.OID, Name: p.Name}
		r.tables[keyOf(p.OID, p.Name)], r.listed = &loading{hold: hold{queue: room.NewQueue()}}, append(r.listed, t)
	}
	if l.params.Running.Load.MaxMegabytesPerSecond > 0 {
		perSecond := l.params.Running.Load.MaxMegabytesPerSecond * 1e6
		r.pace = rate.NewLimiter(rate.Limit(perSecond), perSecond/10)
	}
	return r
}

func (l *loader) startRound(ctx context.Context) *round {
	r, reg, position := l.newRound(), l.registration, l.position
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		s, err := kindOf(l.params.Database).Snapshot(ctx, source.Loading{Params: l.params, Registration: reg, Position: position, Log: l.log})
		if err == nil {
			err = r.copy(ctx, s)
			s.Close()
		}
		_ = r.inTurn(ctx, func() error { r.over, r.err = true, err; return nil }) // or it has been stopped
	}()
	return r
}

func (r *round) copy(ctx context.Context, s load.Snapshot) error {
	tables := r.listed
	if err := s.Measure(ctx, tables); err != nil {
		return err
	}
	err := r.inTurn(ctx, func() error {
		r.snapshot, r.handover, r.begun = s, s.Handover(), time.Now()
		for _, t := range tables {
			r.of(t).learn(r.handover)
			r.all += max(t.Bytes, 1)
		}
		r.log.Info("loading", "tables", len(tables), "megabytes", r.all>>20, "handover", r.handover)
		return nil
	})
	if err != nil {
		return err
	}
	select {
	case <-r.begin:
	case <-ctx.Done():
		return ctx.Err()
	}
	o := r.params.Running.Load
	return load.Copy(ctx, s, tables, load.Options{
		Selection: mapping.Of(r.params), Workers: cmp.Or(o.Workers, load.DefaultWorkers), FetchSize: cmp.Or(o.FetchSize, defaultFetchSize), Define: r.params.DDL.Mapped, Await: r.await,
	}, r)
}

func (r *round) of(t *load.Table) *loading { return r.tables[keyOf(t.OID, t.Name)] }

func (r *round) await(ctx context.Context, point home.Point) (err error) {
	for reached := r.params.Running.Load.Only; !reached && err == nil; {
		if err = r.inTurn(ctx, func() error { reached = point.IsAt(r.position); return nil }); !reached && err == nil {
			err = retry.Pause(ctx, 10*time.Millisecond)
		}
	}
	return err
}

func (l *loader) inTurn(ctx context.Context, work func() error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takeTurn gives up a table that someone waits for. The stream, which has the turn, may be waiting
// behind that one, in a circle that the source cannot see.
func (r *round) takeTurn(ctx context.Context, t *load.Table) error {
	for {
		select {
		case r.turn <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Second):
			if r.snapshot.Awaited(ctx, t) {
				return load.ErrStale
			}
		}
	}
}

// write makes one transaction of what work adds for a table.
func (r *round) write(ctx context.Context, t *load.Table, work func(*loading, home.Pending) error) error {
	if err := r.takeTurn(ctx, t); err != nil {
		return err
	}
	defer func() { <-r.turn }()
	l := r.of(t)
	p, pending := r.pending.find(t.OID, t.Name)
	if !pending || l.stale(r.handover) {
		return load.ErrStale
	}
	if p.Name != t.Name { // a stream that tells only names has not had its changes held
		r.pending.put(home.Pending{OID: t.OID, Name: t.Name})
		return load.ErrStale
	}
	if err := work(l, p); err != nil {
		return cmp.Or(r.sorter.abandon(), err)
	}
	return r.commitOwn()
}

func (r *round) commitOwn() error {
	// The source has no commit between the last in a trail and the hand-over that the trail wants.
	return r.sorter.commitOwn(trail.CommitID{Epoch: r.position.Epoch, LSN: max(r.handover.LSN, 1) - 1}, r.streamTime)
}

// Begin has the beginning on the disk before it notes that the trail may have rows.
func (r *round) Begin(ctx context.Context, t *load.Table) error {
	return r.write(ctx, t, func(l *loading, p home.Pending) error {
		l.progress, l.size = control.TableLoad{Table: t.Name, Estimate: t.Estimate}, max(t.Bytes, 1)
		err := r.mark(t, trail.Load{Replaces: p.Replaces, Handover: r.handover.Exact()})
		for i := 0; i < len(t.Definitions) && err == nil; i++ {
			err = r.sorter.schema(&trail.Schema{After: t.Definitions[i], Cause: trail.BeforeLoad}, false)
		}
		if err = cmp.Or(err, r.commitOwn()); err != nil || p.Replaces || t.Partitioned {
			return err
		}
		p.Replaces, p.Ancestors, p.Bound = true, t.Layout.Ancestors, t.Layout.Bound
		r.pending.put(p)
		return r.persist(nil)
	})
}

// mark leaves out a partitioned table, which is only described.
func (r *round) mark(t *load.Table, mark trail.Load) error {
	if t.Partitioned {
		return nil
	}
	return r.sorter.load(t.Layout, mark)
}

// Rows implements load.Sink.
func (r *round) Rows(ctx context.Context, t *load.Table, chunk *load.Chunk) error {
	for left := chunk.Bytes; left > 0 && r.pace != nil; left -= r.pace.Burst() {
		if err := r.pace.WaitN(ctx, min(left, r.pace.Burst())); err != nil {
			return err
		}
	}
	return r.write(ctx, t, func(l *loading, _ home.Pending) error {
		rec := trail.Record{Op: trail.OpInsert, Table: t.Layout}
		for i := range chunk.Len() {
			rec.New = chunk.Row(i)
			if err := r.sorter.change(ctx, &rec); err != nil {
				return err
			}
		}
		l.progress.Rows, l.read = l.progress.Rows+int64(chunk.Len()), l.read+int64(chunk.Bytes)
		return nil
	})
}

// Reject implements load.Sink.
func (r *round) Reject(ctx context.Context, t *load.Table, row []trail.Value, fault error) error {
	return r.write(ctx, t, func(*loading, home.Pending) error { return r.sorter.reject(t.Layout, row, fault) })
}

// End describes the table's indexes first, since the held changes need them.
func (r *round) End(ctx context.Context, t *load.Table) error {
	return r.write(ctx, t, func(l *loading, p home.Pending) error {
		if n := len(t.Definitions); n > 0 {
			if err := r.sorter.schema(&trail.Schema{After: t.Definitions[n-1], Cause: trail.AfterLoad}, false); err != nil {
				return err
			}
		}
		err := l.release(func(rec *trail.Record, maker rule.Maker) error {
			r.sorter.maker = maker
			return r.sorter.change(ctx, rec)
		})
		r.sorter.maker = rule.Loader
		if err == nil {
			err = r.mark(t, trail.Load{End: true, Rows: l.progress.Rows})
		}
		if err = cmp.Or(err, r.commitOwn()); err != nil {
			return err
		}
		if r.finish(t, p); !t.Partitioned {
			r.log.Info("loaded", "table", t.Name, "rows", l.progress.Rows)
		}
		return nil
	})
}

// Gone implements load.Sink.
func (r *round) Gone(ctx context.Context, t *load.Table) error {
	return r.inTurn(ctx, func() error {
		if p, pending := r.pending.find(t.OID, t.Name); pending && !r.of(t).stale(r.handover) {
			r.log.Warn("a table is not loaded, since it has been dropped or is no longer selected", "table", p.Name)
			// A stream that tells only names has had the new table's changes taken for this one's.
			if r.finish(t, p); t.Namesake != 0 && r.registration.Plugin == logical.TestDecoding {
				r.pending.put(home.Pending{OID: t.Namesake, Name: p.Name, Replaces: p.Replaces})
			}
		}
		return nil
	})
}

func (r *round) finish(t *load.Table, p home.Pending) {
	l := r.of(t)
	l.queue.Close()
	delete(r.tables, keyOf(t.OID, t.Name))
	r.pending.remove(p)
	r.unsaved, r.rows, r.bytes = true, r.rows+l.progress.Rows, r.bytes+max(t.Bytes, 1)
}
