package snapshot

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// describe works in the snapshot.
func (r *reader) describe(ctx context.Context, conn *pgx.Conn, t *load.Table, found *catalog.Table) (parts []string, err error) {
	var relation catalog.Relation
	if relation.Name = t.Name; found != nil {
		relation = found.Relation
	}
	matches, reading, err := r.Reading(relation)
	if err != nil {
		return nil, err
	}
	from := "ONLY " + session.Table(t.Name)
	if found == nil {
		from = "(\n" + reading.Query + "\n) AS query"
		t.Layout, err = layoutOfQuery(ctx, conn, t.Name, from)
	} else {
		t.Layout = found.Layout(r.Stored)
		err = r.define(ctx, conn, t)
	}
	if err != nil || t.Partitioned {
		return nil, err
	}
	t.Layout.Loaded = true
	where := " WHERE true"
	if reading.Predicate != "" {
		where = " WHERE (\n" + reading.Predicate + "\n)"
	}
	t.Query = "SELECT " + selectList(t.Layout, matches) + " FROM " + from + where
	var plans []struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	if err := conn.QueryRow(ctx, "EXPLAIN (FORMAT JSON) "+t.Query, pgx.QueryExecModeDescribeExec).Scan(&plans); err != nil {
		return nil, err
	}
	if t.Estimate = int64(plans[0].Plan.Rows); reading.SplitColumn != "" {
		return r.splitByValues(ctx, conn, t, from+where, reading.SplitColumn)
	}
	return r.splitByPages(ctx, conn, t)
}

func layoutOfQuery(ctx context.Context, conn *pgx.Conn, name trail.Name, from string) (*trail.Table, error) {
	described, err := conn.PgConn().Prepare(ctx, "", "SELECT * FROM "+from, nil)
	if err != nil {
		return nil, err
	}
	layout := &trail.Table{Name: name, Identity: trail.IdentityFull}
	for _, field := range described.Fields {
		column := trail.Column{Name: field.Name, InIdentity: true}
		if err := conn.QueryRow(ctx, "SELECT format_type($1, $2)", field.DataTypeOID, field.TypeModifier).Scan(&column.Type); err != nil {
			return nil, err
		}
		layout.Columns = append(layout.Columns, column)
	}
	return layout, nil
}

// selectList reads no column that every statement leaves out unseen: the role may lack the right to it.
func selectList(layout *trail.Table, matches []mapping.Match) string {
	list := make([]string, len(layout.Columns))
	for i, c := range layout.Columns {
		if list[i] = "NULL"; slices.ContainsFunc(matches, func(m mapping.Match) bool { return mapping.MayRead(m.Rule, c.Name) }) {
			list[i] = session.Identifier(c.Name)
		}
	}
	return strings.Join(list, ", ")
}

// splitByPages needs the range scans of PostgreSQL 14.
func (r *reader) splitByPages(ctx context.Context, conn *pgx.Conn, t *load.Table) ([]string, error) {
	const leastPages = 512
	if t.OID == 0 || r.version.IsYugabyte() || r.version.Postgres < 14 {
		return []string{"true"}, nil
	}
	var pages int64
	err := conn.QueryRow(ctx, `SELECT pg_relation_size($1::oid) / current_setting('block_size')::int`, t.OID).Scan(&pages)
	var bounds []string
	for i, n := int64(1), min(pages/leastPages, r.MostParts()); i < n; i++ {
		bounds = append(bounds, fmt.Sprintf("'(%d,0)'", pages*i/n))
	}
	return load.Ranges("ctid", bounds), err
}

func (r *reader) splitByValues(ctx context.Context, conn *pgx.Conn, t *load.Table, from, name string) ([]string, error) {
	i := slices.IndexFunc(t.Layout.Columns, func(c trail.Column) bool { return c.Name == name })
	if i < 0 || !slices.Contains([]string{"smallint", "integer", "bigint"}, t.Layout.Columns[i].Type) {
		return nil, fmt.Errorf("SPLITPK needs a smallint, integer or bigint column, and there is none called %q", name)
	}
	column := session.Identifier(name)
	var low, high int64
	err := conn.QueryRow(ctx, fmt.Sprintf("SELECT coalesce(min(%s), 0), coalesce(max(%[1]s), 0) FROM %s", column, from), pgx.QueryExecModeDescribeExec).Scan(&low, &high)
	return r.Split(column, big.NewInt(low), big.NewInt(high), t.Layout.Columns[i].NotNull), err
}
