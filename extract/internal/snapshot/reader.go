package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
)

// reader has one transaction for each table.
type reader struct {
	*Snapshot
	load.Options
	conn *pgx.Conn
}

// NewReader implements load.Snapshot.
func (s *Snapshot) NewReader(o load.Options) load.Reader { return &reader{Snapshot: s, Options: o} }

func (r *reader) Close() {
	if r.conn != nil {
		session.Close(r.conn)
	}
	r.conn = nil
}

func (r *reader) begin(ctx context.Context) (err error) {
	if r.conn == nil {
		if r.conn, err = session.Connect(ctx, r.address); err != nil {
			return err
		}
	}
	return r.enter(ctx, r.conn)
}

func (r *reader) Leave(ctx context.Context) (err error) {
	if r.conn != nil {
		_, err = r.conn.Exec(ctx, "ROLLBACK")
	}
	return err
}

func (r *reader) Join(ctx context.Context, t *load.Table) (bool, error) {
	err := r.begin(ctx)
	if err == nil {
		err = r.lock(ctx, t, "SET LOCAL lock_timeout = '10ms'; ")
	}
	if session.Code(err) == session.LockNotAvailable {
		return false, nil
	}
	return err == nil, err
}

// lock needs no more than the right to one column, unlike LOCK.
func (r *reader) lock(ctx context.Context, t *load.Table, before string) error {
	if t.OID == 0 {
		return nil
	}
	_, err := r.conn.Exec(ctx, before+"SELECT FROM ONLY "+session.Table(t.Name)+" LIMIT 0; SET LOCAL lock_timeout = 0")
	if code := session.Code(err); code == session.UndefinedTable || code == session.UndefinedSchema { // it has been renamed
		return load.ErrStale
	}
	return err
}

func (r *reader) Open(ctx context.Context, t *load.Table) (parts []string, err error) {
	var found *catalog.Table
	if err = r.begin(ctx); err == nil && t.OID != 0 {
		found, err = r.lockUnchanged(ctx, t)
	}
	if err == nil {
		parts, err = r.describe(ctx, r.conn, t, found)
	}
	return parts, explain(err)
}

// lockUnchanged returns the table as the snapshot has it. A query goes by the catalog as it is now, and
// a rewrite hides rows from earlier snapshots, so the two must agree.
func (r *reader) lockUnchanged(ctx context.Context, t *load.Table) (*catalog.Table, error) {
	err := r.conn.QueryRow(ctx, `SELECT nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1`, t.OID).Scan(&t.Name.Schema, &t.Name.Table)
	if errors.Is(err, pgx.ErrNoRows) {
		namesake, err := catalog.Named(ctx, r.conn, t.Name)
		if namesake != nil && !namesake.Partitioned {
			t.Namesake = namesake.OID
		}
		return nil, cmp.Or(err, load.ErrGone)
	}
	if err == nil {
		err = r.lock(ctx, t, "")
	}
	if err != nil {
		return nil, err
	}
	now, err := r.lookUpNow(ctx, t.OID)
	if err != nil || now == nil || now.Name != t.Name {
		return nil, cmp.Or(err, load.ErrStale)
	}
	then, err := catalog.ByOID(ctx, r.conn, t.OID)
	if err == nil && (then.Storage != now.Storage || !slices.Equal(then.Columns, now.Columns) || !slices.Equal(then.Ancestors, now.Ancestors)) {
		err = load.ErrStale
	}
	return then, err
}

func (r *reader) Read(ctx context.Context, t *load.Table, part string, take func([][]byte, error) error) (err error) {
	query, cancel := context.WithCancel(ctx)
	defer cancel()
	rows := r.conn.PgConn().ExecParams(query, t.Query+" AND "+part, nil, nil, nil, nil)
	for err == nil && rows.NextRow() {
		err = take(rows.Values(), nil)
	}
	if err != nil { // reading the rest could take long
		cancel()
		_, _ = rows.Close()
		r.Close()
		return err
	}
	_, err = rows.Close()
	return explain(err)
}

func explain(err error) error {
	switch text := fmt.Sprint(err); {
	case strings.Contains(text, "row-level security"):
		err = fmt.Errorf("%w; it would hide rows, so give the role BYPASSRLS", err)
	case strings.Contains(text, "Snapshot too old"):
		err = fmt.Errorf("%w; raise timestamp_history_retention_interval_sec above the time that the table takes, and start again", err)
	case session.Code(err) == session.InsufficientPrivilege:
		err = fmt.Errorf("%w; the role needs SELECT on it, and USAGE on its schema", err)
	}
	return err
}
