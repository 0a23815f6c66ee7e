package compare

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
)

// side is one of the two databases.
type side int

const (
	atSource side = iota
	atTarget
)

func (s side) String() string { return [...]string{"the source", "the target"}[s] }

// crew bounds the work in hand. A task takes one worker and never a second, so none can starve another.
type crew struct {
	idle chan *worker
}

// worker has a connection to each database, once it has needed it.
type worker struct {
	configs  [2]*pgx.ConnConfig
	settings []session.Setting
	conns    [2]*pgx.Conn
	// These take the place of the source's, if it is MySQL or OceanBase.
	address *mysql.Address
	mysql   *mysql.Conn
}

func newCrew(p Pipeline, opts Options) *crew {
	settings := []session.Setting{
		{Name: "max_parallel_workers_per_gather", Value: strconv.Itoa(opts.ParallelQuery)},
		{Name: "parallel_setup_cost", Value: "10"},
		{Name: "parallel_tuple_cost", Value: "0.001"},
		{Name: "work_mem", Value: "32MB"}, // for the sums of all ranges
		{Name: "cursor_tuple_fraction", Value: "1"},
	}
	c := &crew{idle: make(chan *worker, opts.Workers)}
	for range opts.Workers {
		c.idle <- &worker{configs: [2]*pgx.ConnConfig{p.Source, p.Target}, settings: settings, address: p.MySQL}
	}
	return c
}

func (c *crew) do(ctx context.Context, task func(*worker) error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case w := <-c.idle:
		defer func() { c.idle <- w }()
		err := task(w)
		if err != nil { // it may have left a transaction open
			w.close()
		}
		return err
	}
}

func (c *crew) close() {
	for range cap(c.idle) {
		(<-c.idle).close()
	}
}

func (w *worker) close() {
	if w.mysql != nil {
		w.mysql.Close()
		w.mysql = nil
	}
	for i, conn := range w.conns {
		if w.conns[i] = nil; conn != nil {
			session.Close(conn)
		}
	}
}

// on runs work with a connection, and says where it failed.
func (w *worker) on(ctx context.Context, s side, work func(*pgx.Conn) error) (err error) {
	if w.conns[s] == nil {
		if w.conns[s], err = pgx.ConnectConfig(ctx, w.configs[s]); err == nil {
			_, err = w.conns[s].Exec(ctx, session.Set(w.settings))
		}
	}
	if err == nil {
		err = work(w.conns[s])
	}
	if err != nil {
		return fmt.Errorf("on %s: %w", s, err)
	}
	return nil
}

// visitor is given each row as text, with nil for NULL. The bytes are valid until it returns.
type visitor func(row [][]byte) error

// query runs a statement whose parameters are the arrays. It returns how many rows that gave or changed.
func (w *worker) query(ctx context.Context, s side, sql string, arrays textArrays, visit visitor) (rows int64, err error) {
	var refused error
	err = w.on(ctx, s, func(conn *pgx.Conn) error {
		oids := make([]uint32, len(arrays))
		for i := range oids {
			oids[i] = pgtype.TextArrayOID
		}
		formats := []int16{pgx.BinaryFormatCode}[:min(len(arrays), 1)]
		result := conn.PgConn().ExecParams(ctx, sql, arrays, oids, formats, nil)
		for result.NextRow() {
			if refused = visit(result.Values()); refused != nil {
				return conn.PgConn().Conn().Close() // rather than read the rest of a table
			}
		}
		tag, err := result.Close()
		rows = tag.RowsAffected()
		return err
	})
	if refused != nil {
		return rows, refused
	}
	return rows, err
}

func (w *worker) exec(ctx context.Context, s side, sql string) error {
	return w.on(ctx, s, func(conn *pgx.Conn) error { return conn.PgConn().Exec(ctx, sql).Close() })
}

// fetch is query through a cursor, unless size is zero.
func (w *worker) fetch(ctx context.Context, s side, sql string, size int, visit visitor) error {
	if size == 0 {
		_, err := w.query(ctx, s, sql, nil, visit)
		return err
	}
	err := w.exec(ctx, s, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; DECLARE compared NO SCROLL CURSOR FOR "+sql)
	for rows := int64(size); err == nil && rows == int64(size); {
		rows, err = w.query(ctx, s, fmt.Sprintf("FETCH %d FROM compared", size), nil, visit)
	}
	if err != nil {
		return err
	}
	return w.exec(ctx, s, "COMMIT")
}

// textArrays holds rows as one text[] for each column, in the binary format, which needs no escaping.
type textArrays [][]byte

// An array begins with its dimensions, a flag for NULLs, its elements' type, its length and its lower bound.
const lengthAt = 12

func (a *textArrays) add(row ...[]byte) {
	for len(*a) < len(row) {
		*a = append(*a, []byte{0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, pgtype.TextOID, 0, 0, 0, 0, 0, 0, 0, 1})
	}
	for i, value := range row {
		array, length := (*a)[i], int32(len(value))
		if value == nil {
			length = -1
		}
		binary.BigEndian.PutUint32(array[lengthAt:], binary.BigEndian.Uint32(array[lengthAt:])+1)
		(*a)[i] = append(binary.BigEndian.AppendUint32(array, uint32(length)), value...)
	}
}

// unnested returns a FROM item called u, whose columns v0, v1 and so on are the arrays, cast to the types.
func unnested(types []string) string {
	return "(SELECT " + join(types, ", ", func(i int, t string) string { return fmt.Sprintf("v%d::%s AS v%[1]d", i, t) }) +
		" FROM (SELECT " + join(types, ", ", func(i int, _ string) string { return fmt.Sprintf("unnest($%d) AS v%d", i+1, i) }) + ") AS texts) AS u"
}

func join[T any](items []T, separator string, sql func(int, T) string) (joined string) {
	for i, item := range items {
		if i > 0 {
			joined += separator
		}
		joined += sql(i, item)
	}
	return joined
}
