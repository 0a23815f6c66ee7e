package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// routeTruncate empties a target table only if all its rows come from the
// tables that were truncated, and none from a table that is out of scope. A shard removes its own rows.
func (r *router) routeTruncate(ctx context.Context, c *change) (*plan.Truncate, error) {
	truncate := &plan.Truncate{RestartIdentity: c.truncate.RestartIdentity, Shares: map[*catalog.Table]*plan.Share{}}
	tables, emptied := r.emptiedBy(c.truncate)
	for _, table := range tables {
		ways, err := r.waysOf(ctx, table)
		if errors.Is(err, errNoTable) && len(r.scope.matches(table)) == 1 { // a load may be about to make it
			r.env.WarnOnce("TRUNCATE is not applied to a table that the target lacks", "table", table.Name.String())
		} else if err != nil {
			return nil, err
		}
		for _, way := range ways {
			switch {
			case way.table == nil:
			case way.Rule.Truncates != paramfile.Get:
				if !c.warned {
					r.live.Log.Warn("TRUNCATE is not applied, because no GETTRUNCATES precedes the MAP", "table", table.Name, "map", way.Rule.Where)
				}
			case way.Rule.Options.KeepsDeleted():
				return nil, fmt.Errorf("%s was truncated, and %s keeps deleted rows in %s, but the trail does not say which rows there were: put IGNORETRUNCATES before that MAP",
					table.Name, way.Rule.Where, way.Target)
			case r.shards.divides(way):
				if err := r.truncateShare(ctx, truncate, table, way, emptied[way.Via]); err != nil {
					return nil, err
				}
			case table.Partial || !way.Owns(table, describe(way.table)):
				return nil, fmt.Errorf("%s was truncated, but its changes are filtered or merged on their way, so target table %s may hold others too: delete its rows there, and run past this transaction with IGNORETRUNCATES before that MAP",
					table.Name, way.Target)
			case !emptied[way.Via] || r.scope.applying().Shared(way.Via, way.Target):
				return nil, fmt.Errorf("%s was truncated, but target table %s also holds rows of other tables: delete its rows there, and run past this transaction with IGNORETRUNCATES before that MAP",
					table.Name, way.Target)
			default:
				truncate.Tables, truncate.Sources = append(truncate.Tables, way.table), append(truncate.Sources, table.Name)
			}
		}
	}
	c.warned = true
	for _, table := range truncate.Tables {
		if len(truncate.Shares) > 0 && !r.shards.target.DeletesQuietly(table) {
			return nil, fmt.Errorf("%s was truncated together with a table that is divided by @RANGE, so its rows must be deleted, which would set off triggers or cascades: "+
				"empty it there, and run past this transaction with IGNORETRUNCATES before its MAP", table.Name)
		}
	}
	return truncate, nil
}

func (r *router) truncateShare(ctx context.Context, truncate *plan.Truncate, table *trail.Table, w way, whole bool) error {
	share, err := r.ownRows(ctx, table, w, whole)
	if errors.Is(err, errRowsUnknown) {
		return fmt.Errorf("%s was truncated, but %w. Wait until every shard has stopped here, delete the table's rows from %s, and run past this transaction with IGNORETRUNCATES before %s",
			table.Name, err, w.Target, w.Rule.Where)
	}
	if share != nil {
		truncate.Tables, truncate.Sources, truncate.Shares[w.table] = append(truncate.Tables, w.table), append(truncate.Sources, table.Name), share
	}
	return err
}

// emptiedBy returns the tables that held the rows, and the names of those whose
// rows are all gone and all in scope. A partitioned table is listed only to say
// that all its partitions are.
func (r *router) emptiedBy(truncate *trail.Truncate) (tables []*trail.Table, emptied map[trail.Name]bool) {
	emptied, parents := map[trail.Name]bool{}, map[trail.Name]bool{}
	for _, table := range truncate.Tables {
		emptied[table.Name] = true
		for _, ancestor := range table.Ancestors {
			parents[ancestor] = true
		}
	}
	tables = slices.DeleteFunc(slices.Clone(truncate.Tables), func(table *trail.Table) bool { return parents[table.Name] })
	for _, table := range tables {
		for _, ancestor := range table.Ancestors {
			emptied[ancestor] = emptied[ancestor] && len(r.scope.matches(table)) > 0
		}
	}
	return tables, emptied
}
