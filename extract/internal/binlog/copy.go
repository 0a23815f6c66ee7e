package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"sync"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// worker is a session that sees a snapshot.
type worker struct {
	*mysql.Conn
	values *mysql.Values
}

// described has the tables that have been opened.
type described struct {
	sync.Mutex
	tables map[*load.Table]*mysql.Table
}

// copier implements load.Reader. It has a worker from Open or Join until Leave.
type copier struct {
	load.Options
	snapshot *snapshot
	*worker
}

// NewReader implements load.Snapshot.
func (s *snapshot) NewReader(o load.Options) load.Reader { return &copier{Options: o, snapshot: s} }

// Open implements load.Reader.
func (c *copier) Open(ctx context.Context, t *load.Table) (parts []string, err error) {
	select {
	case c.worker = <-c.snapshot.idle:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	_, reading, err := c.Reading(catalog.Relation{Name: t.Name})
	if err != nil {
		return nil, err
	}
	var table *mysql.Table
	from := mysql.Quoted(t.Name) + c.snapshot.asOf
	if reading.Query != "" {
		from = "(\n" + reading.Query + "\n) AS query"
		table, err = c.Describe(ctx, t.Name, from)
	} else {
		table, err = c.hold(ctx, t.Name)
	}
	if err != nil {
		return nil, staleOr(err)
	}
	if reading.Predicate != "" {
		from += " WHERE (\n" + reading.Predicate + "\n)"
	} else {
		from += " WHERE true"
	}
	c.describe(t, table, from)
	parts, err = c.split(ctx, t, table, from, reading.SplitColumn)
	if err != nil {
		return nil, c.unlessAltered(ctx, t.Name, err)
	}
	return parts, nil
}

// hold returns a table that stays as it is. If it has been altered since the snapshot, the stream has said so by then.
func (c *copier) hold(ctx context.Context, name trail.Name) (t *mysql.Table, err error) {
	s := c.snapshot
	if err = c.Exec(ctx, pinning(name)); err == nil {
		t, err = c.Table(ctx, name)
	}
	if err == nil {
		err = c.CheckWhole(ctx, name)
	}
	if err != nil && !mysql.IsAbsent(err) {
		return nil, err
	}
	if c.OceanBase && !reflect.DeepEqual(t, s.before.Table(name)) {
		return nil, load.ErrStale
	}
	if s.joined && !c.OceanBase {
		end, err := present(ctx, c.Conn, s.byGTID)
		if err == nil {
			err = c.Await(ctx, end)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case t == nil:
		return nil, load.ErrGone
	case t.Unknown != "":
		return nil, fmt.Errorf("%s. Leave the table out with TABLEEXCLUDE", t.Unknown)
	case !s.rough:
		return t, checkEngine(c.Conn, name, s.standings[name])
	}
	return t, nil
}

// describe reads no column that every statement leaves out unseen.
func (c *copier) describe(t *load.Table, table *mysql.Table, from string) {
	t.Layout = c.Layout(table)
	if t.Layout.Loaded = true; c.Define {
		t.Definitions = []*trail.Definition{c.Definition(table)}
	}
	matches := c.Selection.Matches(t.Name, nil)
	list := table.SelectList(func(column string) bool {
		return slices.ContainsFunc(matches, func(m mapping.Match) bool { return mapping.MayRead(m.Rule, column) })
	})
	t.Query = "SELECT " + list + " FROM " + from
	d := &c.snapshot.described
	d.Lock()
	defer d.Unlock()
	d.tables[t] = table
}

// split divides a large table by the first column of its primary key, unless SPLITPK names one.
func (c *copier) split(ctx context.Context, t *load.Table, table *mysql.Table, from, name string) ([]string, error) {
	const leastBytes = 8 << 20
	asked := name != ""
	if i := table.Index(mysql.Primary); !asked && i >= 0 && t.Bytes >= leastBytes {
		name = table.Indexes[i].Columns[0]
	}
	i := table.Column(name)
	if i < 0 || table.Columns[i].Family() != mysql.Integers {
		if asked {
			return nil, fmt.Errorf("SPLITPK needs a column of an integer type, and there is none called %q", name)
		}
		return []string{"true"}, nil
	}
	// OceanBase scans the whole table if it is asked for both ends at once.
	column := mysql.Identifier(table.Columns[i].Name)
	row, err := c.Row(ctx, fmt.Sprintf("SELECT (SELECT MIN(%s) FROM %s), (SELECT MAX(%[1]s) FROM %[2]s)", column, from))
	if err != nil {
		return nil, err
	}
	low, _ := new(big.Int).SetString(cmp.Or(row[0], "0"), 10)
	high, _ := new(big.Int).SetString(cmp.Or(row[1], "0"), 10)
	if low == nil || high == nil {
		return nil, fmt.Errorf("the server gives %q and %q as the ends of %s", row[0], row[1], name)
	}
	return c.Split(column, low, high, table.Columns[i].NotNull), nil
}

// Join implements load.Reader.
func (c *copier) Join(ctx context.Context, t *load.Table) (bool, error) {
	select {
	case c.worker = <-c.snapshot.idle:
	default:
		return false, nil
	}
	if c.OceanBase {
		return true, nil
	}
	err := c.Exec(ctx, "SET lock_wait_timeout = 1", t.Query+" LIMIT 0")
	if mysql.Code(err) == wire.ER_LOCK_WAIT_TIMEOUT {
		return false, c.Exec(ctx, "SET lock_wait_timeout = DEFAULT")
	}
	err = cmp.Or(staleOr(err), c.Exec(ctx, "SET lock_wait_timeout = DEFAULT"))
	return err == nil, err
}

// Read implements load.Reader.
func (c *copier) Read(ctx context.Context, t *load.Table, part string, take func(row [][]byte, fault error) error) error {
	d := &c.snapshot.described
	d.Lock()
	table := d.tables[t]
	d.Unlock()
	// A result can be left unread only by closing the session, and with it the snapshot that other tables need.
	var stale bool
	err := c.Conn.Read(ctx, c.values, table, t.Query+" AND "+part, func(row [][]byte, fault error) (err error) {
		if !stale {
			if err = take(row, fault); errors.Is(err, load.ErrStale) {
				stale, err = true, nil
			}
		}
		return err
	})
	if stale && err == nil {
		return load.ErrStale
	}
	return c.unlessAltered(ctx, t.Name, err)
}

// unlessAltered returns a query's outcome, or ErrStale. In OceanBase no lock keeps a table as it was
// described, so a change to it may be behind any error, and may have spoiled a result that had none.
func (c *copier) unlessAltered(ctx context.Context, name trail.Name, outcome error) error {
	if !c.OceanBase || c.snapshot.before.Table(name) == nil || ctx.Err() != nil {
		return staleOr(outcome)
	}
	conn, err := c.Another(ctx) // an error may have closed its own
	if err != nil {
		return err
	}
	defer conn.Close()
	now, err := conn.Table(ctx, name)
	if err == nil && !reflect.DeepEqual(now, c.snapshot.before.Table(name)) {
		return load.ErrStale
	}
	return cmp.Or(err, staleOr(outcome))
}

func staleOr(err error) error {
	const versionDiscarded, definitionChanged = 4138, 5386 // OceanBase's
	switch mysql.Code(err) {
	case wire.ER_TABLE_DEF_CHANGED, definitionChanged:
		return load.ErrStale
	case versionDiscarded:
		return fmt.Errorf("%w: the snapshot has outlasted undo_retention, which must be longer than the largest table takes to load: %w", session.ErrInterrupted, err)
	}
	return err
}

// Leave implements load.Reader.
func (c *copier) Leave(ctx context.Context) (err error) {
	if c.worker == nil {
		return nil
	}
	if !c.OceanBase {
		err = c.Exec(ctx, "ROLLBACK TO SAVEPOINT unlocked")
	}
	c.snapshot.idle <- c.worker
	c.worker = nil
	return err
}

// Close implements load.Reader.
func (*copier) Close() {}
