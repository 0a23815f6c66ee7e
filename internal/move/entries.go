package move

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// These say when each entry of the source's schema reaches the target, and through whom.

func isTable(e *dump.Entry) bool { return e.Kind == dump.Table }

// isCarried reports whether the Replicat keeps the entry up to date. While it runs, no one else may.
func isCarried(e *dump.Entry) bool {
	return e.Is(dump.Table, dump.TableAttach) ||
		e.Is(dump.Index, dump.IndexAttach, dump.Constraint, dump.Check, dump.Default, dump.Sequence, dump.SequenceOwner) && e.NeedsAny(isCarried)
}

// isDisposable reports whether dropping the entry loses nothing that the source's schema cannot give again.
func isDisposable(e *dump.Entry) bool {
	return e.IsRemark() || !isCarried(e) && e.Is(dump.Function, dump.Procedure, dump.Aggregate, dump.Type, dump.Domain, dump.View, dump.MaterializedView,
		dump.Index, dump.Statistics, dump.ForeignKey, dump.Trigger, dump.Rule, dump.Policy, dump.EventTrigger)
}

// late returns what would slow the load down or be in its way.
func (b blueprint) late() dump.Set {
	// No load builds the indexes of a partitioned table that has no partitions.
	childless := map[trail.Name]bool{}
	for _, r := range b.scope.tables {
		childless[r.Name] = r.Partitioned
	}
	for _, r := range b.scope.tables {
		for i := 0; i < len(r.Ancestors) && !r.Partitioned; i++ {
			childless[r.Ancestors[i]] = false
		}
	}
	needed := b.Below(isTable)
	late := b.Above(func(e *dump.Entry) bool {
		return e.Is(dump.Index, dump.Constraint) && !e.NeedsAny(func(t *dump.Entry) bool { return isTable(t) && childless[nameOf(t)] }) ||
			e.Is(dump.IndexAttach, dump.Check, dump.ForeignKey, dump.Trigger, dump.Rule, dump.Policy, dump.RowSecurity, dump.EventTrigger,
				dump.View, dump.MaterializedView, dump.Statistics, dump.DefaultGrants)
	})
	maps.DeleteFunc(late, func(e *dump.Entry, _ bool) bool { return needed[e] })
	return late
}

// powers are those of the target's role that let rows be applied as they are.
type powers struct {
	Suppresses bool `json:"suppresses"`
	Bypasses   bool `json:"bypasses"`
}

func powersOf(ctx context.Context, conn *pgx.Conn) (p powers, err error) {
	if _, err := conn.Exec(ctx, "SET session_replication_role = replica"); err != nil && session.Code(err) != session.InsufficientPrivilege {
		return p, err
	}
	err = conn.QueryRow(ctx, `SELECT current_setting('session_replication_role') = 'replica', rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user`).
		Scan(&p.Suppresses, &p.Bypasses)
	return p, err
}

var firesOnReplicas = regexp.MustCompile(`^ALTER TABLE (?s:.*) ENABLE (ALWAYS|REPLICA) `)

// held returns what would act on the Replicat's rows a second time, and so waits for the cutover.
func (p powers) held(s *dump.Schema) dump.Set {
	return s.Above(func(e *dump.Entry) bool {
		switch {
		case e.Is(dump.Trigger, dump.Rule) && e.NeedsAny(isTable) && !e.IsRemark():
			return !p.Suppresses || slices.ContainsFunc(e.Statements[1:], firesOnReplicas.MatchString)
		case e.Kind == dump.ForeignKey:
			return !p.Suppresses
		case e.Kind == dump.RowSecurity:
			return !p.Bypasses
		}
		return e.Kind == dump.EventTrigger
	})
}

// lacking returns the entries that the target does not have. An object that it had beforehand gets no
// grants or comments, and such a table gets only the indexes that the Replicat finds it to lack.
func (m *mover) lacking(wanted, have *dump.Schema) *dump.Schema {
	has, spared := have.ByKey(), dump.Set{}
	return wanted.Only(func(e *dump.Entry) bool {
		if has[e.Key] != nil {
			return false
		}
		spared[e] = e.NeedsAny(func(needed *dump.Entry) bool {
			theirs := m.Theirs[needed.Key]
			return e.IsRemark() && (theirs || spared[needed]) || isCarried(e) && !e.Is(dump.Table, dump.TableAttach) && (theirs && isTable(needed) || spared[needed])
		})
		return !spared[e]
	})
}

func without(s *dump.Schema, set dump.Set) *dump.Schema {
	return s.Only(func(e *dump.Entry) bool { return !set[e] })
}
