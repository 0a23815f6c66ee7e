package mysql

import (
	"context"
	"math"
	"strconv"

	"github.com/trailgate/trailgate/trail"
)

// Standing is what the server estimates of a table, and how it keeps it.
type Standing struct {
	Engine                  string
	Rows, Bytes, IndexBytes int64
	// Next is what AUTO_INCREMENT gives next, or zero.
	Next uint64
}

// Standings returns those of all tables.
func (c *Conn) Standings(ctx context.Context) (map[trail.Name]Standing, error) {
	rows, err := c.Rows(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, ENGINE, TABLE_ROWS, DATA_LENGTH, AUTO_INCREMENT, INDEX_LENGTH FROM information_schema.TABLES"+
		scope("TABLE_SCHEMA", trail.Name{})+" AND TABLE_TYPE = 'BASE TABLE'")
	all := map[trail.Name]Standing{}
	for _, row := range rows {
		s := Standing{Engine: row[2]}
		s.Rows, _ = strconv.ParseInt(row[3], 10, 64) // each may be NULL
		s.Bytes, _ = strconv.ParseInt(row[4], 10, 64)
		s.Next, _ = strconv.ParseUint(row[5], 10, 64)
		s.IndexBytes, _ = strconv.ParseInt(row[6], 10, 64)
		all[trail.Name{Schema: row[0], Table: row[1]}] = s
	}
	return all, err
}

// Counter is a column's AUTO_INCREMENT, as the sequence that stands for it.
type Counter struct {
	Name, Table trail.Name
	Column      string
	trail.Sequence
}

// Counters returns those of some tables.
func (c *Conn) Counters(ctx context.Context, tables []*Table) (all []Counter, err error) {
	standings, err := c.Standings(ctx)
	for _, t := range tables {
		for _, column := range t.Columns {
			if s, exists := standings[t.Name]; exists && column.AutoIncrement && column.Family() == Integers {
				state := trail.Sequence{Value: int64(min(max(s.Next, 2)-1, math.MaxInt64)), Called: s.Next > 1}
				all = append(all, Counter{t.Sequence(column), t.Name, column.Name, state})
			}
		}
	}
	return all, err
}
