package postgres

import (
	"context"
	"fmt"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// dialect is what must be said differently to different kinds of target.
type dialect interface {
	settings() []session.Setting
	begin(context.Context, *queue) error
	defaultLanes() int
	// prepareLane bounds how long the session waits for a lock.
	prepareLane(context.Context, *Target) error
	// hasRowAddresses reports whether a ctid tells equal rows apart.
	hasRowAddresses() bool
	// changeOne updates or deletes one of the equal rows for which match holds,
	// and reports one row if there was any.
	changeOne(r rowSQL, match string) string
	// empty removes all rows of the tables, as part of the transaction.
	empty(*plan.Truncate) string
}

func dialectOf(version session.Version) dialect {
	if version.IsYugabyte() {
		return yugabyteDB{}
	}
	return postgreSQL{}
}

type postgreSQL struct{}

func (postgreSQL) settings() []session.Setting { return nil }

func (postgreSQL) begin(_ context.Context, q *queue) error {
	q.command("BEGIN")
	return nil
}

func (postgreSQL) hasRowAddresses() bool { return true }

// changeOne names the table too: a ctid repeats across partitions.
func (postgreSQL) changeOne(r rowSQL, match string) string {
	return r.change(fmt.Sprintf("(t.tableoid, t.ctid) = (SELECT t.tableoid, t.ctid FROM %s WHERE %s LIMIT 1)", r.table(), match))
}

type yugabyteDB struct{}

// settings keep COPY from committing on its way.
func (yugabyteDB) settings() []session.Setting {
	return []session.Setting{{Name: "yb_default_copy_from_rows_per_transaction", Value: "0"}}
}

// begin keeps the server from retrying by itself, which could redo part of a
// pipeline. It retries any statement under READ COMMITTED, and otherwise only
// until the transaction has had a result.
func (yugabyteDB) begin(ctx context.Context, q *queue) error {
	q.command("BEGIN ISOLATION LEVEL REPEATABLE READ")
	q.command("SELECT 1")
	return q.flush(ctx)
}

func (yugabyteDB) hasRowAddresses() bool { return false }

// changeOne has no ctid to tell equal rows apart. Where there are several, it
// deletes them all and inserts again those that stay.
func (yugabyteDB) changeOne(r rowSQL, match string) string {
	gone := func(where string) string {
		return fmt.Sprintf("%s, others AS (%s OFFSET 1)", r.gone(where), r.reinsert(false))
	}
	if r.Op == trail.OpDelete {
		return fmt.Sprintf("WITH %s SELECT FROM gone LIMIT 1", gone(match))
	}
	inPlace := fmt.Sprintf("(SELECT count(*) FROM %s WHERE %s) = 1", r.table(), match)
	if same := r.sameIdentities(written(r.Change)); same != "" {
		inPlace += " AND " + same
	}
	return fmt.Sprintf("WITH kept AS (%s), %s, back AS (%s LIMIT 1 RETURNING 1) SELECT FROM kept UNION ALL SELECT FROM back",
		r.update(match+" AND "+inPlace, " RETURNING 1"), gone(fmt.Sprintf("%s AND NOT (%s)", match, inPlace)), r.reinsert(true))
}

// empty deletes, because a TRUNCATE would stay even if its transaction rolled
// back.
func (yugabyteDB) empty(t *plan.Truncate) string { return deleteSQL(t) }
