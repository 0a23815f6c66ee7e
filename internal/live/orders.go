package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Orders are what SEND has asked about tables. They are replaced, and never changed.
type Orders struct {
	traced     []paramfile.Pattern
	collisions []collisionOrder
}

type collisionOrder struct {
	tables paramfile.Pattern
	handle bool
}

// Orders returns those in force.
func (p *Process) Orders() *Orders { return p.orders.Load() }

// HandlesCollisions returns the latest order on a target table, or else what the file says.
func (o *Orders) HandlesCollisions(table trail.Name, byFile bool) bool {
	for _, order := range slices.Backward(o.collisions) {
		if order.tables.Match(table.Schema, table.Table) {
			return order.handle
		}
	}
	return byFile
}

// Tracing reports whether any table is traced.
func (o *Orders) Tracing() bool { return len(o.traced) > 0 }

func (o *Orders) traces(table trail.Name) bool {
	return slices.ContainsFunc(o.traced, func(p paramfile.Pattern) bool { return p.Match(table.Schema, table.Table) })
}

func (o *Orders) describe() (lines []string) {
	for _, pattern := range o.traced {
		lines = append(lines, "TRACE TABLE "+pattern.String())
	}
	for _, order := range o.collisions {
		lines = append(lines, map[bool]string{false: "NO"}[order.handle]+"HANDLECOLLISIONS "+order.tables.String())
	}
	return lines
}

// order changes a copy of the orders. An empty pattern is every table.
func (p *Process) order(pattern string, change func(*Orders, paramfile.Pattern)) error {
	tables, err := paramfile.ParsePattern(cmp.Or(pattern, "*.*"))
	if err != nil {
		return err
	}
	orders := Orders{traced: slices.Clip(p.Orders().traced), collisions: slices.Clip(p.Orders().collisions)}
	change(&orders, tables)
	p.orders.Store(&orders)
	return nil
}

// Change is a line of TRACE TABLE.
type Change struct {
	XID      uint64
	Op       trail.Op
	Table    *trail.Table
	Truncate *trail.Truncate
	Position trail.CommitID
	Time     time.Time
}

// Trace writes a line to the report for each of the change's tables that is traced.
func (p *Process) Trace(c Change) {
	orders, tables := p.Orders(), []*trail.Table{c.Table}
	if c.Op == trail.OpTruncate {
		tables = c.Truncate.Tables
	}
	for _, table := range tables {
		if orders.traces(table.Name) || slices.ContainsFunc(table.Ancestors, orders.traces) {
			p.Log.Report("trace", "transaction", c.XID, "operation", c.Op.String(), "table", table.Name.String(),
				"position", c.Position.String(), "time", c.Time.UTC().Format(time.RFC3339Nano))
		}
	}
}
