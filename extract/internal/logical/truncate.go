package logical

import (
	"context"
	"slices"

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
	inv, err := s.inventory(ctx, s.selection, s.start.Plugin)
	leaves := inv.selected()
	for _, ancestor := range ancestors {
		if !slices.ContainsFunc(leaves, func(leaf Selected) bool { return leaf.Within(ancestor) && !emptied[leaf.Name] }) {
			truncate.Tables = append(truncate.Tables, &trail.Table{Name: ancestor, Identity: trail.IdentityNothing})
		}
	}
	return err
}
