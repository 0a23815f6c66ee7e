package replicat

import (
	"cmp"
	"context"
	"errors"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// errAgain asks for a transaction to be applied once more, from its start.
var errAgain = errors.New("again")

// verdict is what has been decided about the transaction that failed last. It
// outlives a connection, since a large one must be read again.
type verdict struct {
	id trail.CommitID
	// action is Ignore for an event's, and otherwise one of REPERROR's on a transaction.
	action  rule.Action
	event   report.Event
	failure *mapping.Error
	tries   int
}

// voids reports whether none of a transaction's changes is to reach its table.
func (v *verdict) voids(commit *trail.Commit) bool {
	return commit != nil && v.id == commit.ID && v.action != rule.TransAbort
}

// tableSet is the tables of a transaction, in the order of their first changes.
type tableSet []*trail.Table

func (s tableSet) with(changes []change) tableSet {
	seen := map[*trail.Table]bool{nil: true}
	for _, table := range s {
		seen[table] = true
	}
	for i, c := range changes {
		if (i == 0 || c.table != changes[i-1].table) && !seen[c.table] {
			seen[c.table], s = true, append(s, c.table)
		}
	}
	return s
}

// judge returns errAgain, or the rejection if nothing is to be done about it.
// The transaction has been rolled back.
func (a *applier) judge(ctx context.Context, tables tableSet, r *rejection) error {
	if r.commit == nil || a.verdict.voids(r.commit) {
		return r
	}
	if a.verdict.id != r.commit.ID {
		*a.verdict = verdict{}
	}
	if i, ok := errors.AsType[*interruption](r.err); ok && i.event.Actions&rule.Abort == 0 {
		*a.verdict = verdict{id: r.commit.ID, action: rule.Ignore, event: i.event}
		return errAgain
	}
	refused, ok := errors.AsType[*refusal](r.err)
	if _, ofChange := changeOf(r.err); !ofChange {
		refused, ok = a.refusalAtCommit(tables, r.err)
	}
	if !ok || !refused.response.Action.OnTransaction() {
		return r
	}
	*a.verdict = verdict{id: r.commit.ID, action: refused.response.Action, failure: refused.failure, tries: a.verdict.tries + 1}
	if a.verdict.action != rule.TransAbort {
		a.log.Warn("leaving a transaction out, as "+a.verdict.action.String()+" says", "transaction", r.commit.ID, "cause", r.err)
		return errAgain
	}
	if a.verdict.tries > refused.response.Retries {
		return r
	}
	a.log.Warn("trying a transaction again", "transaction", r.commit.ID, "in", refused.response.Delay, "cause", r.err)
	if err := retry.Pause(ctx, refused.response.Delay); err != nil {
		return err
	}
	return errAgain
}

// refusalAtCommit asks the statements of the transaction's tables, since a
// deferred constraint names no change.
func (a *applier) refusalAtCommit(tables tableSet, err error) (*refusal, bool) {
	for _, table := range tables {
		for _, match := range a.drafter.router.scope.matches(table) {
			if response := match.Rule.Options.Responses.To(session.Code(err), rule.Default); response.Action.OnTransaction() {
				return &refusal{&mapping.Error{Code: session.Code(err), Message: "at COMMIT: " + err.Error(), OfDatabase: true}, response}, true
			}
		}
	}
	return nil, false
}

// void is the applyFunc for a transaction that the verdict voids.
func (a *applier) void(ctx context.Context, b *batch, start, end int) error {
	v := a.verdict
	if v.action == rule.Ignore {
		if b.changes[start].first {
			a.ledger.addEvent(note{index: start, event: v.event})
		}
		return nil
	}
	cause := "its transaction failed: " + v.failure.Message
	for i := start; i < end; i++ {
		if v.action == rule.TransDiscard || !b.changes[i].isRow() {
			a.ledger.add(note{index: i, how: report.Discarded, cause: cause})
		} else if err := a.exceptAll(ctx, b, i, cause); err != nil {
			return err
		}
	}
	return nil
}

var errUndo = errors.New("undo")

// exceptAll discards a change where its statement has no exceptions mapping.
func (a *applier) exceptAll(ctx context.Context, b *batch, index int, cause string) error {
	var all []delivery
	// What the look-ups change is part of the transaction.
	err := a.try(ctx, func() (err error) {
		all, err = a.deliveries(ctx, b, index)
		return cmp.Or(err, at(index, errUndo))
	})
	if !errors.Is(err, errUndo) {
		return err
	}
	for i := range all {
		switch d := &all[i]; {
		case d.output.Op == 0 && d.output.Err == nil, i > 0 && all[i-1].output.Branch == d.output.Branch:
		case d.branch().Rule.Exception == nil:
			a.ledger.add(note{index: index, how: report.Discarded, cause: cause})
		default:
			if err := a.except(ctx, d, a.verdict.failure); err != nil {
				return err
			}
		}
	}
	return nil
}
