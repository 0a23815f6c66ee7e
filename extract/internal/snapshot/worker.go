package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
)

// worker reads over one connection, in one transaction for each table.
type worker struct {
	*copier
	conn    *pgx.Conn
	refused map[*Table]bool
	chunk   Chunk
}

func (w *worker) close() {
	if w.conn != nil {
		session.Close(w.conn)
	}
}

func (w *worker) copy(ctx context.Context, t *Table, first bool) (err error) {
	defer func() {
		if err != nil {
			w.update(func() { t.state = over })
		}
		if w.conn != nil {
			_, ended := w.conn.Exec(ctx, "ROLLBACK")
			if ended != nil && (err == nil || errors.Is(err, ErrStale)) {
				err = ended
			}
		}
	}()
	if w.conn == nil {
		if w.conn, err = session.Connect(ctx, w.address); err != nil {
			return err
		}
	}
	if err = w.enter(ctx, w.conn); err != nil {
		return err
	}
	if first {
		err = w.open(ctx, t)
	} else if err = w.lock(ctx, t, "SET LOCAL lock_timeout = '10ms'; "); session.Code(err) == session.LockNotAvailable {
		// It would wait behind a statement that waits for the first worker, and keep that from ending the table.
		w.refused[t] = true
		return nil
	}
	if err != nil {
		return err
	}
	return w.readParts(ctx, t)
}

// lock needs no more than the right to one column, unlike LOCK.
func (w *worker) lock(ctx context.Context, t *Table, before string) error {
	if t.OID == 0 {
		return nil
	}
	_, err := w.conn.Exec(ctx, before+"SELECT FROM ONLY "+session.Table(t.Name)+" LIMIT 0; SET LOCAL lock_timeout = 0")
	if code := session.Code(err); code == session.UndefinedTable || code == session.UndefinedSchema { // it has been renamed
		return ErrStale
	}
	return err
}

func (w *worker) open(ctx context.Context, t *Table) error {
	var found *catalog.Table
	if t.OID != 0 {
		var err error
		if found, err = w.lockUnchanged(ctx, t); err != nil {
			return err
		}
	}
	parts, err := w.describe(ctx, w.conn, t, found)
	if err == nil {
		err = w.sink.Begin(ctx, t)
	}
	if err == nil {
		w.update(func() { t.state, t.parts = reading, parts })
	}
	return err
}

// lockUnchanged returns the table as the snapshot has it. A query goes by the catalog as it is now, and
// a rewrite hides rows from earlier snapshots, so the two must agree.
func (w *worker) lockUnchanged(ctx context.Context, t *Table) (*catalog.Table, error) {
	err := w.conn.QueryRow(ctx, `SELECT nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1`, t.OID).Scan(&t.Name.Schema, &t.Name.Table)
	if errors.Is(err, pgx.ErrNoRows) {
		namesake, err := catalog.Named(ctx, w.conn, t.Name)
		if namesake != nil && !namesake.Partitioned {
			t.namesake = namesake.OID
		}
		return nil, cmp.Or(err, errGone)
	}
	if err == nil {
		err = w.lock(ctx, t, "")
	}
	if err != nil {
		return nil, err
	}
	now, err := w.lookUpNow(ctx, t.OID)
	if err != nil || now == nil || now.Name != t.Name {
		return nil, cmp.Or(err, ErrStale)
	}
	then, err := catalog.ByOID(ctx, w.conn, t.OID)
	if err == nil && (then.Storage != now.Storage || !slices.Equal(then.Columns, now.Columns) || !slices.Equal(then.Ancestors, now.Ancestors)) {
		err = ErrStale
	}
	return then, err
}

// readParts ends the table if this worker is the last to leave it.
func (w *worker) readParts(ctx context.Context, t *Table) (err error) {
	var part string
	var last bool
	take := func() {
		if part = ""; t.state == reading && len(t.parts) > 0 {
			part, t.parts = t.parts[0], t.parts[1:]
			t.readers++
		} else if last = t.state == reading && t.readers == 0; last {
			t.state = over
		}
	}
	for w.update(take); part != ""; w.update(func() { t.readers--; take() }) {
		if err := w.read(ctx, t, part); err != nil {
			return err
		}
	}
	if last {
		return w.sink.End(ctx, t)
	}
	return nil
}

func (w *worker) read(ctx context.Context, t *Table, part string) (err error) {
	const chunkBytes = 2 << 20
	query, cancel := context.WithCancel(ctx)
	defer cancel()
	w.chunk.reset(len(t.Layout.Columns))
	rows := w.conn.PgConn().ExecParams(query, t.query+" AND "+part, nil, nil, nil, nil)
	for err == nil && rows.NextRow() {
		if w.chunk.add(rows.Values()); w.chunk.Len() == w.FetchSize || w.chunk.Bytes >= chunkBytes {
			err = w.sink.Rows(ctx, t, &w.chunk)
			w.chunk.reset(w.chunk.width)
		}
	}
	if err != nil { // reading the rest could take long
		cancel()
		_, _ = rows.Close()
		w.close()
		w.conn = nil
		return err
	}
	if _, err = rows.Close(); err != nil || w.chunk.Len() == 0 {
		return err
	}
	return w.sink.Rows(ctx, t, &w.chunk)
}
