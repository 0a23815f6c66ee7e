package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// layout returns a relation's layout for the trail, or nil if it is not
// selected. The stream decides the columns: the catalog may be ahead of it, and
// only adds what the stream does not tell.
func (s *stream) layout(ctx context.Context, rel *pgoutput.Relation) (*trail.Table, error) {
	now, err := s.lookUp(ctx, rel.OID)
	if err != nil {
		return nil, err
	}
	dropped := now == nil
	if dropped {
		now = &catalog.Table{}
	}
	if len(s.selection.Matches(rel.Name, now.Ancestors)) == 0 {
		if dropped {
			s.log.Warn("skipping a published table that has since been dropped; no TABLE statement names it", "table", rel.Name)
		}
		return nil, nil
	}
	types, err := s.typeNames(ctx, rel.Columns)
	if err != nil {
		return nil, err
	}
	table := &trail.Table{Name: rel.Name, Identity: rel.Identity}
	for i, c := range rel.Columns {
		table.Columns = append(table.Columns, trail.Column{Name: c.Name, Type: types[i], InIdentity: c.InIdentity})
	}
	complete(table, now)
	return table, nil
}

// complete adds what the catalog knows to a layout from the stream.
func complete(table *trail.Table, now *catalog.Table) {
	table.Ancestors, table.Bound, table.Inherited = now.Ancestors, now.Bound, now.Inherited
	sent := func(name string) bool {
		return slices.ContainsFunc(table.Columns, func(c trail.Column) bool { return c.Name == name })
	}
	// Under FULL the stream flags every column, so the key is the catalog's.
	var key []string
	for _, columns := range now.Keys {
		if key == nil && !slices.ContainsFunc(columns, func(name string) bool { return !sent(name) || !now.Column(name).NotNull }) {
			key = columns
		}
	}
	for i := range table.Columns {
		c := &table.Columns[i]
		if c.Key = c.InIdentity; table.Identity == trail.IdentityFull {
			c.Key = slices.Contains(key, c.Name)
		}
		if known := now.Column(c.Name); known != nil {
			c.NotNull, c.Generated, c.AlwaysIdentity = known.NotNull, known.Generated, known.AlwaysIdentity
		}
	}
	for _, c := range now.Columns {
		if c.Generated && !sent(c.Name) {
			table.Unsent = append(table.Unsent, c.Name)
		}
	}
}

// lookUp reads a table from the catalog. The stream can be a moment ahead of
// it: a transaction is sent once it is logged, and visible only after that.
func (s *stream) lookUp(ctx context.Context, oid uint32) (*catalog.Table, error) {
	transaction, _ := s.decoder.Transaction()
	committing := true
	for deadline := time.Now().Add(2 * time.Second); committing && time.Now().Before(deadline); {
		err := s.sql.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE transactionid::text = $1)`, fmt.Sprint(transaction.XID)).Scan(&committing)
		if err != nil {
			return nil, err
		}
		if committing {
			time.Sleep(5 * time.Millisecond)
		}
	}
	table, err := catalog.ByOID(ctx, s.sql, oid)
	if err == nil && table == nil && committing {
		err = fmt.Errorf("%w: transaction %d has made a table, and still waits to become visible", session.ErrInterrupted, transaction.XID)
	}
	return table, err
}

func (s *stream) typeNames(ctx context.Context, columns []pgoutput.Column) ([]string, error) {
	types, modifiers := make([]uint32, len(columns)), make([]int32, len(columns))
	for i, c := range columns {
		types[i], modifiers[i] = c.Type, c.Modifier
	}
	rows, _ := s.sql.Query(ctx, `SELECT format_type(t, m) FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY u(t, m, n) ORDER BY n`, types, modifiers)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for i, name := range names {
		if name == "???" { // it has been dropped
			names[i] = columns[i].TypeName.String()
		}
	}
	return names, err
}

// finishTruncate drops the tables whose truncates are not wanted. It adds each
// partitioned table that was emptied as a whole, which the stream leaves unsaid.
func (s *stream) finishTruncate(ctx context.Context, truncate *trail.Truncate) error {
	emptied := map[trail.Name]bool{}
	var ancestors []trail.Name
	truncate.Tables = slices.DeleteFunc(truncate.Tables, func(table *trail.Table) bool {
		if !carriesTruncates(s.selection.Matches(table.Name, table.Ancestors)) {
			s.log.Warn("TRUNCATE is not captured, because of IGNORETRUNCATES", "table", table.Name)
			return true
		}
		emptied[table.Name] = true
		for _, ancestor := range table.Ancestors {
			if !slices.Contains(ancestors, ancestor) {
				ancestors = append(ancestors, ancestor)
			}
		}
		return false
	})
	if len(ancestors) == 0 {
		return nil
	}
	inv, err := s.inventory(ctx, s.selection)
	leaves := inv.selected()
	for _, ancestor := range ancestors {
		if !slices.ContainsFunc(leaves, func(leaf catalog.Relation) bool { return leaf.Within(ancestor) && !emptied[leaf.Name] }) {
			truncate.Tables = append(truncate.Tables, &trail.Table{Name: ancestor, Identity: trail.IdentityNothing})
		}
	}
	return err
}
