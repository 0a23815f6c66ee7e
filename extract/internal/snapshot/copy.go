package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
)

// Options say how tables are read.
type Options struct {
	Selection          mapping.Selection
	Workers, FetchSize int
	// Define asks for the tables' Definitions.
	Define bool
}

// Sink takes tables. Its methods are called by several goroutines, and may return ErrStale.
// From Begin until End has returned, the table cannot be altered, truncated or dropped.
type Sink interface {
	Begin(context.Context, *Table) error
	// Rows are valid until it returns.
	Rows(context.Context, *Table, *Chunk) error
	End(context.Context, *Table) error
	// Gone tells of one that the snapshot does not have, or not among the selected.
	// Its namesake is the OID of another that has its name, or zero.
	Gone(_ context.Context, _ *Table, namesake uint32) error
}

// ErrStale leaves a table to a later snapshot, because it has been altered since this one.
var ErrStale = errors.New("the table has been altered")

var errGone = errors.New("there is no such table")

type state uint8

const (
	waiting state = iota
	opening
	reading
	over
)

type copier struct {
	*Snapshot
	Options
	sink Sink

	mu      sync.Mutex
	changed sync.Cond // of a table's state
	tables  []*Table  // that may have work left
}

// Copy hands each table to the sink, the largest first, except those that are stale.
// Partitioned tables come last, from the bottom up, so that their indexes follow all their rows.
func (s *Snapshot) Copy(ctx context.Context, tables []*Table, o Options, sink Sink) error {
	plain := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return t.Partitioned })
	slices.SortStableFunc(plain, func(a, b *Table) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if err := s.copy(ctx, plain, o, sink); err != nil {
		return err
	}
	partitioned := slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return !t.Partitioned })
	slices.SortStableFunc(partitioned, func(a, b *Table) int { return cmp.Compare(b.depth, a.depth) })
	o.Workers = 1
	return s.copy(ctx, partitioned, o, sink)
}

func (s *Snapshot) copy(ctx context.Context, tables []*Table, o Options, sink Sink) error {
	c := &copier{Snapshot: s, Options: o, sink: sink, tables: tables}
	c.changed.L = &c.mu
	workers, ctx := errgroup.WithContext(ctx)
	for range o.Workers {
		workers.Go(func() error { return c.work(ctx) })
	}
	return workers.Wait()
}

// Measure fills in the tables' sizes, and which are partitioned.
func (s *Snapshot) Measure(ctx context.Context, tables []*Table) error {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.OID
	}
	var n int
	var found Table
	rows, _ := s.present.Query(ctx, `
		SELECT n::int, coalesce(pg_table_size(t.oid), 0), coalesce(relkind = 'p', false), (
		  WITH RECURSIVE up(oid) AS (SELECT t.oid UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid) SELECT count(*)::int FROM up)
		FROM unnest($1::oid[]) WITH ORDINALITY t(oid, n) LEFT JOIN pg_class c ON c.oid = t.oid`, oids)
	_, err := pgx.ForEachRow(rows, []any{&n, &found.Bytes, &found.Partitioned, &found.depth}, func() error {
		t := tables[n-1]
		t.Bytes, t.Partitioned, t.depth = found.Bytes, found.Partitioned, found.depth
		return nil
	})
	return err
}

func (c *copier) work(ctx context.Context) (err error) {
	w := &worker{copier: c, refused: map[*Table]bool{}}
	defer w.close()
	for t, first := w.next(); t != nil; t, first = w.next() {
		err := w.copy(ctx, t, first)
		if errors.Is(err, errGone) {
			err = c.sink.Gone(ctx, t, t.namesake)
		}
		if err != nil && !errors.Is(err, ErrStale) {
			return explain(t, err)
		}
	}
	return ctx.Err()
}

func explain(t *Table, err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "row-level security"):
		err = fmt.Errorf("%w; it would hide rows, so give the role BYPASSRLS", err)
	case strings.Contains(text, "Snapshot too old"):
		err = fmt.Errorf("%w; raise timestamp_history_retention_interval_sec above the time that the table takes, and start again", err)
	case session.Code(err) == session.InsufficientPrivilege:
		err = fmt.Errorf("%w; the role needs SELECT on it, and USAGE on its schema", err)
	}
	return fmt.Errorf("loading %s: %w", t.Name, err)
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
