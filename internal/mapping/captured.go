package mapping

import (
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/trail"
)

// Captured returns the way by which a TABLE statement writes a table to its trail.
func (m Match) Captured(table trail.Name, ancestors []trail.Name) Way {
	if m.Rule.Target.IsZero() {
		return Way{Rule: m.Rule, Via: table, Target: table, Above: ancestors}
	}
	way := Way{Rule: m.Rule, Via: m.Names[0], Target: Target(m.Rule, m.Names[0])}
	for _, name := range m.Names[1:] {
		if above := Target(m.Rule, name); above != way.Target {
			way.Above = append(way.Above, above)
		}
	}
	return way
}

// DestinationOf is nil for a table that is missing, or whose columns are not known.
func DestinationOf(table *catalog.Table) *Destination {
	if table == nil || table.Columns == nil {
		return nil
	}
	to := &Destination{Keys: table.Keys}
	for _, c := range table.Columns {
		if to.Columns = append(to.Columns, c.Name); c.NotNull {
			to.NotNull = append(to.NotNull, c.Name)
		}
	}
	return to
}
