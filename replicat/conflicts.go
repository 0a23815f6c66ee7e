package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

func (s scope) watches() bool {
	return s.any(func(o *rule.Options) bool { return o.Conflicts.Stated() })
}

// watchRoute makes a route look for conflicts, if its statement says so. The finding is what will keep it from seeing them.
// A load's rows are no changes, and meet an empty table.
func watchRoute(route *plan.Route, branch *mapping.Branch) (finding.Finding, error) {
	statement, none := &branch.Rule, finding.Finding{}
	if !statement.Options.Conflicts.Stated() || route.Source.Loaded {
		return none, nil
	}
	switch err := route.WatchFor(&statement.Options.Conflicts, statement.Source.IsWildcard(), branch.Computed); {
	case errors.Is(err, plan.ErrNoUniqueKey):
		return finding.Warn("", "%s: in %s, %v: give it a primary key that is not deferrable", statement.Where, route.Target.Name, err), nil
	case err != nil:
		return none, fmt.Errorf("%s: %w", statement.Where, err)
	}
	names := branch.Unlogged(func(column int) bool { return route.Watch.Columns[column].Compared() })
	if len(names) == 0 {
		return none, nil
	}
	return finding.New("", "%s: conflicts are told by the old values of %s, which the source does not log: there, run ADD TRANDATA %s ALLCOLS or %s",
		statement.Where, strings.Join(names, ", "), route.Source.Name, catalog.IdentitySQL(route.Source.Name, trail.IdentityFull)), nil
}

func (l *ledger) addConflicts(all ...*plan.Conflict) {
	for _, c := range all {
		n := note{index: c.Index, to: c.Table, conflict: c}
		if c.Discards {
			n.how, n.cause = report.Discarded, c.Error()
		}
		l.add(n)
	}
}

// addUnresolved is for a conflict, if cause is one, that a parameter other than RESOLVECONFLICT lets pass.
func (l *ledger) addUnresolved(cause error, parameter string, winner conflict.Winner) {
	if c, is := errors.AsType[*plan.Conflict](cause); is {
		c.Resolution, c.Winner, c.Discards = []string{parameter}, winner, false
		l.addConflicts(c)
	}
}

// logConflicts writes the batch's notes of them, which are final now, in the open transaction.
func (a *applier) logConflicts(ctx context.Context, target *postgres.Target, b *batch) error {
	var entries []*conflict.Entry
	for _, n := range a.ledger.notes {
		c := n.conflict
		if c == nil {
			continue
		}
		counted := stats.Entry{Flow: stats.Flow{From: c.Route.Source.Name, To: c.Table}}
		counted.CountConflict(c.Type, c.Resolved)
		c.Commit = *b.row(n.index).Commit
		entries, a.ledger.counts = append(entries, &c.Entry), append(a.ledger.counts, counted)
	}
	for some := range slices.Chunk(entries, 1000) {
		if err := target.LogConflicts(ctx, a.writer, some); err != nil {
			return err
		}
	}
	return nil
}
