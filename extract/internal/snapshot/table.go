package snapshot

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Table is one to be copied. The first worker that takes it fills in all but its OID and name.
type Table struct {
	// OID is zero for a query.
	OID  uint32
	Name trail.Name

	Layout *trail.Table
	// Partitioned is set if it has no rows of its own, and is only to be described.
	Partitioned bool
	// Definitions are those of the tables that it descends from, the topmost first, and then its own.
	Definitions []*trail.Definition
	// Bytes is its size on the source, and Estimate the planner's count of its rows.
	Bytes, Estimate int64

	query    string
	depth    int
	namesake uint32
	// These belong to the copy's mutex.
	state   state
	parts   []string // conditions that divide its rows, which no worker has taken
	readers int
}

// describe works in the snapshot.
func (c *copier) describe(ctx context.Context, conn *pgx.Conn, t *Table, found *catalog.Table) (parts []string, err error) {
	var relation catalog.Relation
	if relation.Name = t.Name; found != nil {
		relation = found.Relation
	}
	matches := c.Selection.MatchesOf(relation)
	if len(matches) == 0 {
		return nil, errGone
	}
	reading := matches[0].Rule.Options.Reading
	if i := slices.IndexFunc(matches, func(m mapping.Match) bool { return m.Rule.Options.Reading != rule.Reading{} }); i >= 0 {
		if reading = matches[i].Rule.Options.Reading; slices.ContainsFunc(matches, differsFrom(matches[i])) {
			return nil, fmt.Errorf("%s: a table is read once for all its statements, and another has a different SQLPREDICATE or SPLITPK: make them the same, and tell their rows apart with FILTER", matches[i].Rule.Where)
		}
	}
	from := "ONLY " + session.Table(t.Name)
	if found == nil {
		from = "(\n" + reading.Query + "\n) AS query"
		t.Layout, err = layoutOfQuery(ctx, conn, t.Name, from)
	} else {
		t.Layout = found.Layout(c.Stored)
		err = c.define(ctx, conn, t)
	}
	if err != nil || t.Partitioned {
		return nil, err
	}
	t.Layout.Loaded = true
	where := " WHERE true"
	if reading.Predicate != "" {
		where = " WHERE (\n" + reading.Predicate + "\n)"
	}
	t.query = "SELECT " + selectList(t.Layout, matches) + " FROM " + from + where
	var plans []struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	if err := conn.QueryRow(ctx, "EXPLAIN (FORMAT JSON) "+t.query, pgx.QueryExecModeDescribeExec).Scan(&plans); err != nil {
		return nil, err
	}
	if t.Estimate = int64(plans[0].Plan.Rows); reading.SplitColumn != "" {
		return c.splitByValues(ctx, conn, t, from+where, reading.SplitColumn)
	}
	return c.splitByPages(ctx, conn, t)
}

// differsFrom spares a wildcard's statement that gives way to the table's own.
func differsFrom(own mapping.Match) func(mapping.Match) bool {
	return func(m mapping.Match) bool {
		givesWay := m.Rule.Trail == own.Rule.Trail && !own.Rule.Options.AllowDuplicate && !m.Rule.Options.AllowDuplicate &&
			mapping.Target(m.Rule, m.Names[0]) == mapping.Target(own.Rule, own.Names[0]) && m.Rule.Source.IsWildcard() && !own.Rule.Source.IsWildcard()
		return m.Rule.Options.Reading != own.Rule.Options.Reading && !givesWay
	}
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

// partsPerWorker lets workers that are done with other tables join in.
const partsPerWorker = 4

// splitByPages needs the range scans of PostgreSQL 14.
func (c *copier) splitByPages(ctx context.Context, conn *pgx.Conn, t *Table) ([]string, error) {
	const leastPages = 512
	if t.OID == 0 || c.version.IsYugabyte() || c.version.Postgres < 14 {
		return []string{"true"}, nil
	}
	var pages int64
	err := conn.QueryRow(ctx, `SELECT pg_relation_size($1::oid) / current_setting('block_size')::int`, t.OID).Scan(&pages)
	var bounds []string
	for i, n := int64(1), min(pages/leastPages, int64(c.Workers*partsPerWorker)); i < n; i++ {
		bounds = append(bounds, fmt.Sprintf("'(%d,0)'", pages*i/n))
	}
	return ranges("ctid", bounds), err
}

func (c *copier) splitByValues(ctx context.Context, conn *pgx.Conn, t *Table, from, name string) ([]string, error) {
	i := slices.IndexFunc(t.Layout.Columns, func(c trail.Column) bool { return c.Name == name })
	if i < 0 || !slices.Contains([]string{"smallint", "integer", "bigint"}, t.Layout.Columns[i].Type) {
		return nil, fmt.Errorf("SPLITPK needs a smallint, integer or bigint column, and there is none called %q", name)
	}
	column := session.Identifier(name)
	var low, high int64
	err := conn.QueryRow(ctx, fmt.Sprintf("SELECT coalesce(min(%s), 0), coalesce(max(%[1]s), 0) FROM %s", column, from), pgx.QueryExecModeDescribeExec).Scan(&low, &high)
	var bounds []string
	n, span := int64(c.Workers*partsPerWorker), new(big.Int).Sub(big.NewInt(high), big.NewInt(low))
	for i := int64(1); i < n && low < high; i++ {
		bound := new(big.Int).Mul(span, big.NewInt(i))
		bounds = append(bounds, bound.Add(bound.Div(bound, big.NewInt(n)), big.NewInt(low)).String())
	}
	parts := ranges(column, slices.Compact(bounds))
	if len(bounds) > 0 && !t.Layout.Columns[i].NotNull {
		parts = append(parts, column+" IS NULL")
	}
	return parts, err
}

// ranges returns conditions of which each value meets exactly one.
func ranges(column string, bounds []string) (parts []string) {
	from := "true"
	for _, bound := range bounds {
		parts, from = append(parts, fmt.Sprintf("%s AND %s < %s", from, column, bound)), column+" >= "+bound
	}
	return append(parts, from)
}
