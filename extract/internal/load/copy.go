package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/trail"
)

// Options say how tables are read.
type Options struct {
	Selection          mapping.Selection
	Workers, FetchSize int
	// Define asks for the tables' Definitions.
	Define bool
	// Await returns when the stream, if there is one, has told of all up to a point.
	Await func(context.Context, home.Point) error
}

// DefaultWorkers is that of WORKERS.
const DefaultWorkers = 4

// Sink takes tables. Its methods are called by several goroutines, and may return ErrStale.
// From Begin until End has returned, the table cannot be altered, truncated or dropped.
type Sink interface {
	Begin(context.Context, *Table) error
	// Rows are valid until it returns.
	Rows(context.Context, *Table, *Chunk) error
	// Reject takes a row that has a fault.
	Reject(_ context.Context, _ *Table, row []trail.Value, fault error) error
	End(context.Context, *Table) error
	// Gone tells of one that the snapshot does not have, or not among the selected.
	Gone(context.Context, *Table) error
}

type state uint8

const (
	waiting state = iota
	opening
	reading
	over
)

type copier struct {
	Snapshot
	Options
	sink Sink

	mu      sync.Mutex
	changed sync.Cond // of a table's state
	tables  []*Table  // that may have work left
}

// Copy hands each table to the sink, the largest first, except those that are stale.
// Partitioned tables come last, from the bottom up, so that their indexes follow all their rows.
func Copy(ctx context.Context, s Snapshot, tables []*Table, o Options, sink Sink) error {
	plain := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return t.Partitioned })
	slices.SortStableFunc(plain, func(a, b *Table) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if err := copyAll(ctx, s, plain, o, sink); err != nil {
		return err
	}
	partitioned := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return !t.Partitioned })
	slices.SortStableFunc(partitioned, func(a, b *Table) int { return cmp.Compare(b.Depth, a.Depth) })
	o.Workers = 1
	return copyAll(ctx, s, partitioned, o, sink)
}

func copyAll(ctx context.Context, s Snapshot, tables []*Table, o Options, sink Sink) error {
	c := &copier{Snapshot: s, Options: o, sink: sink, tables: tables}
	c.changed.L = &c.mu
	workers, ctx := errgroup.WithContext(ctx)
	for range o.Workers {
		workers.Go(func() error { return c.work(ctx) })
	}
	return workers.Wait()
}

func (c *copier) work(ctx context.Context) (err error) {
	w := &worker{copier: c, reader: c.NewReader(c.Options), refused: map[*Table]bool{}}
	defer w.reader.Close()
	for t, first := w.next(); t != nil; t, first = w.next() {
		err := w.copy(ctx, t, first)
		if errors.Is(err, ErrGone) {
			err = c.sink.Gone(ctx, t)
		}
		if err != nil && !errors.Is(err, ErrStale) {
			return fmt.Errorf("loading %s: %w", t.Name, err)
		}
	}
	return ctx.Err()
}

// next returns a table that has parts left, or else one that nobody has begun.
func (w *worker) next() (_ *Table, first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; ; w.changed.Wait() {
		w.tables = slices.DeleteFunc(w.tables, func(t *Table) bool { return t.state == over })
		for _, t := range w.tables {
			if t.state == waiting {
				t.state = opening
				return t, true
			} else if t.state == reading && len(t.parts) > 0 && !w.refused[t] {
				return t, false
			}
		}
		if !slices.ContainsFunc(w.tables, func(t *Table) bool { return t.state == opening }) {
			return nil, false
		}
	}
}

func (c *copier) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}
