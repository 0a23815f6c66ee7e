package compare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/session"
)

// A table has about one range for each rowsPerRange rows, up to maxRanges.
const (
	rowsPerRange = 2048
	maxRanges    = 1 << 15
	// leastPages is the size below which a part is not worth a query of its own.
	leastPages = 2048
)

// ranges divides a table's rows alike on both sides, and by no order that a collation could change.
// They are ranges of an integer key if that is dense, since an index then finds their rows. Otherwise they are ranges of the key's hash.
type ranges struct {
	// place is the SQL for a row's position, of which all but the last shift bits are its range.
	place   string
	shift   int
	indexed bool
}

func (r ranges) number() string { return fmt.Sprintf("%s >> %d", r.place, r.shift) }

// condition selects the rows of the ranges with the given numbers, which are sorted.
func (r ranges) condition(numbers []int64) string {
	const maxStretches = 200
	var stretches []string
	for i := 0; i < len(numbers); i++ {
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		stretches = append(stretches, fmt.Sprintf("%s BETWEEN '%d'::bigint AND '%d'::bigint", r.place, first<<r.shift, numbers[i]<<r.shift|(1<<r.shift-1)))
	}
	if r.indexed && len(stretches) <= maxStretches {
		return "(" + strings.Join(stretches, " OR ") + ")"
	}
	return r.number() + " IN (SELECT unnest('{" + join(numbers, ",", func(_ int, n int64) string { return strconv.FormatInt(n, 10) }) + "}'::bigint[]))"
}

// extent is how large a relation is.
type extent struct {
	relation
	rows, pages int64
}

func (j *job) measure(ctx context.Context, w *worker, r relation) (e extent, err error) {
	table := j.table
	if e.relation = r; r.feed != nil && j.source.foreign {
		return e, nil
	} else if r.feed != nil {
		table = r.feed.table
	}
	err = w.on(ctx, r.side(), func(conn *pgx.Conn) error {
		var plans []struct {
			Plan struct {
				Rows float64 `json:"Plan Rows"`
			}
		}
		if err := conn.QueryRow(ctx, "EXPLAIN (FORMAT JSON) SELECT"+j.stored(r), pgx.QueryExecModeDescribeExec).Scan(&plans); err != nil {
			return err
		}
		if e.rows = int64(plans[0].Plan.Rows); !j.server(r.side()).scansPages() {
			return nil
		}
		// A range of pages applies to each partition.
		return conn.QueryRow(ctx, `
			SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int FROM pg_class
			WHERE oid = $1 OR oid IN (SELECT relid FROM pg_partition_tree($1::oid))`, table.OID).Scan(&e.pages)
	})
	return e, err
}

// parts divides the relations by their pages, and lets the sides take turns.
func (j *job) parts(extents []extent) (parts []relation) {
	for i := range int64(j.Workers) {
		for _, e := range extents {
			n := max(min(e.pages/leastPages, int64(j.Workers)), 1)
			if j.ParallelQuery > 0 && !e.relayed() {
				n = 1
			}
			var bounds []string
			if i > 0 {
				bounds = append(bounds, fmt.Sprintf("ctid >= '(%d,0)'", e.pages*i/n))
			}
			if i < n-1 {
				bounds = append(bounds, fmt.Sprintf("ctid < '(%d,0)'", e.pages*(i+1)/n))
			}
			if i < n {
				parts = append(parts, relation{e.feed, strings.Join(bounds, " AND ")})
			}
		}
	}
	return parts
}

func (j *job) divide(ctx context.Context, w *worker, extents []extent) (ranges, error) {
	var rows int64
	for _, e := range extents[1:] {
		rows += e.rows
	}
	rows = max(rows, extents[0].rows)
	rangeBits := bits.Len64(uint64(min(rows/rowsPerRange, maxRanges-1)) | 0xFF)
	if span, err := j.span(ctx, w); err != nil || span > 0 && span/16 < uint64(rows) {
		return ranges{place: j.key[0].ref() + "::bigint", shift: max(bits.Len64(span)-rangeBits, 0), indexed: true}, err
	}
	hashed := j.key
	if hashed == nil {
		hashed = j.compared
	}
	return ranges{place: j.hasher.of(hashed), shift: 64 - rangeBits}, nil
}

// span returns how far the least and the greatest key lie apart, or zero unless that is an integer which all sides have an index for.
func (j *job) span(ctx context.Context, w *worker) (uint64, error) {
	if len(j.key) != 1 || j.key[0].family != integers || j.source.IsYugabyte() || j.target.IsYugabyte() { // whose keys are hashed
		return 0, nil
	}
	var ends []int64
	for _, r := range j.relations() {
		table, key := j.table, j.key[0].Column
		if r.feed != nil {
			table, key = r.feed.table, r.feed.origins[key.Name].copies
		}
		if !key.NotNull || !slices.Contains(table.Leading, key.Name) {
			return 0, nil
		}
		_, err := w.query(ctx, r.side(), fmt.Sprintf("SELECT min(%s), max(%[1]s)", session.Identifier(key.Name))+j.stored(r), nil, func(row [][]byte) error {
			if row[0] != nil {
				ends = append(ends, integer(row[0]), integer(row[1]))
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	if ends == nil {
		return 0, nil
	}
	return uint64(slices.Max(ends) - slices.Min(ends)), nil
}

// integer reads one of any length that a server has printed, modulo 2 to the 64th.
func integer(text []byte) (n int64) {
	for _, digit := range text {
		if digit != '-' {
			n = 10*n + int64(digit-'0')
		}
	}
	if len(text) > 0 && text[0] == '-' {
		return -n
	}
	return n
}

// scan returns the rows that the sums could not clear, or nil if there are none.
func (j *job) scan(ctx context.Context) (*ledger, error) {
	// A relay brings all rows here anyway, and so would only do its work twice.
	summed := !j.Exact && !slices.ContainsFunc(j.feeds, func(f *feed) bool { return f.relayed })
	var extents []extent
	var by ranges
	err := j.crew.do(ctx, func(w *worker) (err error) {
		for _, r := range j.relations() {
			e, err := j.measure(ctx, w, r)
			if extents = append(extents, e); err != nil {
				return err
			}
		}
		if summed {
			by, err = j.divide(ctx, w, extents)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if rows := extents[0].rows; rows > 1_000_000 {
		j.Log.Info("comparing", "table", j.table.Name, "estimated_rows", rows)
	}
	parts := j.parts(extents)
	if !summed {
		return j.list(ctx, parts, "")
	}
	differing, err := j.sum(ctx, parts, by)
	if len(differing) == 0 || err != nil {
		return nil, err
	}
	if by.indexed && int64(len(differing))<<by.shift < extents[0].rows/10 {
		parts = j.relations()
	}
	return j.list(ctx, parts, by.condition(differing))
}

func (j *job) eachPart(ctx context.Context, parts []relation, work func(context.Context, *worker, relation) error) error {
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(j.Workers)
	for _, r := range parts {
		all.Go(func() error { return j.crew.do(ctx, func(w *worker) error { return work(ctx, w, r) }) })
	}
	return all.Wait()
}

// sum returns the ranges in which the sides differ. A sum needs no order, can be
// made in parts and, unlike an exclusive or, tells one row from three equal ones.
func (j *job) sum(ctx context.Context, parts []relation, by ranges) ([]int64, error) {
	balances := map[int64]struct{ rows, hash int64 }{}
	err := j.eachPart(ctx, parts, func(ctx context.Context, w *worker, r relation) error {
		// Behind the union, the planner has no statistics from which to expect as many groups as keys, and then to sort.
		sql := fmt.Sprintf("SELECT range, count(*), sum(hash) FROM (SELECT %s AS range, %s AS hash%s UNION ALL SELECT 0::bigint, 0::bigint WHERE false) AS hashed GROUP BY 1",
			by.number(), j.hasher.of(j.compared), j.from(r))
		_, err := w.query(ctx, r.side(), sql, nil, func(row [][]byte) error {
			j.mu.Lock()
			defer j.mu.Unlock()
			number, rows := integer(row[0]), integer(row[1])
			b, sign := balances[number], j.count(r, rows)
			b.rows, b.hash = b.rows+sign*rows, b.hash+sign*integer(row[2])
			if balances[number] = b; b.rows == 0 && b.hash == 0 {
				delete(balances, number)
			}
			return nil
		})
		return err
	})
	return slices.Sorted(maps.Keys(balances)), err
}

// count adds to a side's rows, and returns that side's sign.
func (j *job) count(r relation, rows int64) int64 {
	if r.side() == atSource {
		j.result.SourceRows += rows
		return 1
	}
	j.result.TargetRows += rows
	return -1
}

// list enters each row for which a condition holds. Without one, it also counts them.
func (j *job) list(ctx context.Context, parts []relation, condition string) (*ledger, error) {
	selected := j.rowKey()
	width := len(selected)
	if j.Exact {
		selected = append(selected, textsOf(j.compared)...)
	} else if j.key != nil {
		selected = append(selected, j.hasher.of(j.compared))
	}
	counted := int64(0)
	if condition == "" {
		condition, counted = "true", 1
	}
	l := newLedger(ledgerMemory)
	err := j.eachPart(ctx, parts, func(ctx context.Context, w *worker, r relation) error {
		var key, rest []byte
		return j.read(ctx, w, r, selected, condition, func(row [][]byte) error {
			if slices.ContainsFunc(row[:width], func(v []byte) bool { return v == nil }) {
				j.learn(func() { j.nullKeys = true })
				return errLearnt
			}
			key, rest = pack(key[:0], row[:width]), pack(rest[:0], row[width:])
			j.mu.Lock()
			defer j.mu.Unlock()
			return l.enter(key, rest, int8(j.count(r, counted)))
		})
	})
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}
