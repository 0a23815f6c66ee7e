package replicat

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// run applies changes, and fails at any that does. A look-up sees all that precedes its change.
func (a *applier) run(ctx context.Context, b *batch, start, end int) error {
	for start < end {
		if b.changes[start].directive != nil {
			if err := a.direct(ctx, b, start); err != nil {
				return err
			}
			start++
			continue
		}
		cut := b.nextDirective(start, a.drafter.nextAsking(b, start+1, end))
		steps, err := a.drafter.steps(ctx, b, start, cut)
		if err == nil {
			err = a.noteEvents(b.draft.events...)
		}
		if err == nil {
			err = a.runSteps(ctx, a.target, b, steps)
		}
		if err != nil {
			return err
		}
		start = cut
	}
	return nil
}

// runSteps ends with the last of the batch's present draft, and counts that.
func (a *applier) runSteps(ctx context.Context, target *postgres.Target, b *batch, steps []plan.Step) error {
	if err := target.Apply(ctx, steps); err != nil {
		return err
	}
	for _, c := range target.Collisions() {
		a.ledger.addCollision(c)
	}
	a.ledger.addConflicts(target.Conflicts()...)
	a.ledger.counts = append(a.ledger.counts, b.draft.counts...)
	return nil
}

// try leaves no trace of work that is rejected.
func (a *applier) try(ctx context.Context, work func() error) error {
	notes, counts, forgetAnswers := len(a.ledger.notes), len(a.ledger.counts), a.drafter.savepoint()
	err := a.target.Try(ctx, isRejection, work)
	if err != nil {
		a.ledger.notes, a.ledger.counts = a.ledger.notes[:notes], a.ledger.counts[:counts]
		forgetAnswers()
	}
	if a.altered && isRejection(err) {
		return cmp.Or(a.forget(ctx), err)
	}
	return err
}

// settle is run for changes of which some may fail. It applies them in windows
// that halve after a failure and double after a success, so only a change that
// fails goes by itself, and those around it stay folded.
func (a *applier) settle(ctx context.Context, b *batch, start, end int) error {
	// A table is suspect until it is known whether one of its changes or their folding failed.
	var suspect *trail.Name
	var suspectUntil int
	for window := end - start; start < end; {
		window = min(window, end-start)
		var err error
		notes := len(a.ledger.notes)
		if window == 1 && a.reconsidered {
			if err := a.resolve(ctx, b, start); err != nil {
				return err
			}
			if len(a.ledger.notes) > notes { // such changes often come in runs
				start, suspect = start+1, nil
				continue
			}
		} else {
			err = a.try(ctx, func() error { return a.run(ctx, b, start, start+window) })
		}
		switch _, isEvent := errors.AsType[*interruption](err); {
		case err == nil:
			start, window = start+window, 2*window
			if slices.ContainsFunc(a.ledger.notes[notes:], func(n note) bool { return n.conflict != nil }) {
				suspect = nil
			} else if suspect != nil && start >= suspectUntil {
				a.drafter.stopFolding(*suspect)
				suspect = nil
			}
			continue
		case !isRejection(err) || isEvent:
			return err
		}
		if failure, ok := errors.AsType[*postgres.Failure](err); ok && failure.Route != nil {
			suspect, suspectUntil = new(failure.Route.Target.Root()), start+window
		}
		if a.reconsidered {
			window /= 2
		} else if err := a.reconsider(ctx, err); err != nil {
			return err
		}
	}
	return nil
}
