package snapshot

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// define fills in the table's Definitions. The server prints some of their text from the catalog
// as it is now, so they count only if they are the same now. A lock that is needed for that
// is not waited for: whoever has it may be waiting for this table.
func (r *reader) define(ctx context.Context, conn *pgx.Conn, t *load.Table) error {
	if !r.Define {
		return nil
	}
	then, err := lineage(ctx, conn, t.OID)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		err = pgx.BeginFunc(ctx, r.present, func(pgx.Tx) (err error) {
			t.Definitions, err = lineage(ctx, r.present, t.OID)
			return err
		})
	}
	if code := session.Code(err); code == session.LockNotAvailable || code == session.InternalError || err == nil && !reflect.DeepEqual(then, t.Definitions) {
		return load.ErrStale
	}
	return err
}

// lineage works in a transaction.
func lineage(ctx context.Context, conn *pgx.Conn, oid uint32) ([]*trail.Definition, error) {
	if _, err := conn.Exec(ctx, "SET LOCAL lock_timeout = '200ms'"); err != nil {
		return nil, err
	}
	own, err := catalog.Define(ctx, conn, oid)
	if own == nil {
		return nil, cmp.Or(err, load.ErrStale)
	}
	all := []*trail.Definition{own}
	for names := slices.Concat(own.Ancestors, own.Inherits); len(names) > 0; names = names[1:] {
		d, err := catalog.DefineNamed(ctx, conn, names[0])
		if d == nil {
			return nil, cmp.Or(err, load.ErrStale)
		}
		// A check that is not valid is for the parent's own load to take away and put back.
		d.Parts = slices.DeleteFunc(d.Parts, func(p trail.Part) bool { return strings.HasSuffix(p.SQL, " NOT VALID") })
		all, names = slices.Insert(all, 0, d), append(names, d.Inherits...)
	}
	_, err = conn.Exec(ctx, "SET LOCAL lock_timeout = 0")
	return all, err
}
