package logical

import (
	"context"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/trail"
)

// finishTruncate drops the tables whose truncates are not wanted. It adds each
// partitioned table that was emptied as a whole, which the stream leaves unsaid.
func (s *stream) finishTruncate(ctx context.Context, truncate *trail.Truncate) error {
	emptied := map[trail.Name]bool{}
	var ancestors []trail.Name
	truncate.Tables = slices.DeleteFunc(truncate.Tables, func(table *trail.Table) bool {
		if !carriesTruncates(s.selection.Matches(table.Name, table.Ancestors)) {
			s.Log.Warn("TRUNCATE is not captured, because of IGNORETRUNCATES", "table", table.Name)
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
	// A partition that is not captured counts too: a target may hold its rows.
	all, err := catalog.Relations(ctx, s.SQL)
	truncate.Tables = slices.DeleteFunc(truncate.Tables, func(table *trail.Table) bool { return slices.Contains(ancestors, table.Name) })
	for _, ancestor := range ancestors {
		// test_decoding names the partitioned table, so a partition that it leaves out is newer.
		kept := func(r catalog.Relation) bool {
			return !r.Partitioned && r.Within(ancestor) && !emptied[r.Name] && (!emptied[ancestor] || !carriesTruncates(s.selection.Matches(r.Name, r.Ancestors)))
		}
		if !slices.ContainsFunc(all, kept) {
			truncate.Tables = append(truncate.Tables, &trail.Table{Name: ancestor, Identity: trail.IdentityNothing})
		}
	}
	return err
}
