package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
)

// delivery is one source change on its way through one statement.
type delivery struct {
	batch  *batch
	index  int
	fan    *fan
	output mapping.Output
	// refused is the target's last answer to it.
	refused error
}

func (d *delivery) branch() *mapping.Branch { return d.fan.branches[d.output.Branch] }

// deliveries maps a row change. The results are valid until the batch is routed again.
func (a *applier) deliveries(ctx context.Context, b *batch, index int) (all []delivery, err error) {
	err = a.drafter.routing(b, func(r *router) error {
		r.begin(b)
		f, err := r.fanOf(ctx, b.changes[index].table)
		if err == nil {
			all, err = r.deliver(ctx, b, index, f, nil)
		}
		return err
	})
	return all, at(index, err)
}

func (r *router) deliver(ctx context.Context, b *batch, index int, f *fan, failure *mapping.Error) (all []delivery, err error) {
	r.turnTo(b, index, failure)
	outputs, err := r.env.Map(ctx, f.branches, nil)
	for _, out := range outputs {
		all = append(all, delivery{batch: b, index: index, fan: f, output: out})
	}
	return all, err
}

func at(index int, err error) error {
	if err == nil {
		return nil
	}
	return &atChange{index, err}
}

// resolve applies one change to each of its targets in turn, and does about a
// failure what the parameters say.
func (a *applier) resolve(ctx context.Context, b *batch, index int) error {
	if !b.changes[index].isRow() {
		return a.run(ctx, b, index, index+1)
	}
	all, err := a.deliveries(ctx, b, index)
	for i := 0; i < len(all) && err == nil; i++ {
		err = a.resolveDelivery(ctx, &all[i])
	}
	return err
}

func (a *applier) resolveDelivery(ctx context.Context, d *delivery) error {
	if err := a.noteEventsOf(d); err != nil {
		return err
	}
	for tries := 0; ; tries++ {
		failure, err := a.applyDelivery(ctx, d)
		if failure == nil {
			return err
		}
		response := d.branch().Rule.Options.Responses.To(failure.Code, rule.Default)
		if response.Action != rule.RetryOp || failure.Fatal || !a.alone || tries == response.Retries || d.output.Err != nil {
			a.ledger.addUnresolved(d.refused, "REPERROR "+response.Action.String(), conflict.Existing)
			return a.respond(ctx, d, failure, response)
		}
		a.log.Warn("trying a change again", "in", response.Delay, "cause", failure)
		if err := retry.Pause(ctx, response.Delay); err != nil {
			return err
		}
	}
}

func (a *applier) noteEventsOf(d *delivery) error {
	if taken := d.output.Err == nil; !taken || d.output.Events == 0 {
		return nil
	}
	return a.noteEvents(d.fan.eventOf(d.batch, d.index, &d.output))
}

// refusal is a failure that the change's transaction must answer for.
type refusal struct {
	failure  *mapping.Error
	response rule.Response
}

func (r *refusal) Error() string { return r.failure.Message }

func (a *applier) respond(ctx context.Context, d *delivery, failure *mapping.Error, response rule.Response) error {
	switch {
	case failure.Fatal:
		response = rule.Response{}
	case response.Action == rule.Ignore:
		a.ledger.add(note{index: d.index, how: report.Ignored})
		return nil
	case response.Action == rule.Discard:
		a.ledger.add(note{index: d.index, to: d.branch().Target, how: report.Discarded, cause: failure.Message})
		return nil
	case response.Action == rule.Exception:
		return a.except(ctx, d, failure)
	case response.Action == rule.Abend:
		if number, spared := a.spares(d); spared {
			a.ledger.add(note{index: d.index, to: d.branch().Target, how: report.Discarded, cause: failure.Message, badRow: number})
			return nil
		}
	}
	return at(d.index, &refusal{failure, response})
}

// except sends a failed change to its statement's exceptions mapping.
func (a *applier) except(ctx context.Context, d *delivery, failure *mapping.Error) error {
	statement := d.branch().Rule
	if statement.Exception == nil {
		return at(d.index, fmt.Errorf("%w; REPERROR makes that an exception, but %s has no MAPEXCEPTION, and no MAP with EXCEPTIONSONLY after it", failure, statement.Where))
	}
	var all []delivery
	err := a.drafter.routing(d.batch, func(r *router) error {
		f, err := r.exceptionsOf(ctx, d.batch.changes[d.index].table, d.fan, d.output.Branch)
		if err == nil {
			all, err = r.deliver(ctx, d.batch, d.index, f, failure)
		}
		return err
	})
	if err != nil {
		return at(d.index, err)
	}
	outcome := note{index: d.index, to: d.branch().Target, how: report.Discarded, cause: failure.Message + "; the exceptions mapping does not take it"}
	for i := range all {
		if err := a.noteEventsOf(&all[i]); err != nil {
			return err
		}
		second, err := a.applyDelivery(ctx, &all[i])
		if second != nil {
			both := *second
			both.Message = fmt.Sprintf("%s; and then, as an exception, %s", failure.Message, second.Message)
			return a.respond(ctx, d, &both, slices.Concat(statement.Options.Responses, statement.Exception.Options.Responses).To(rule.Default2, rule.Default2))
		}
		if err != nil {
			return err
		}
		if all[i].output.Op != 0 {
			outcome = note{index: d.index, how: report.Excepted}
		}
	}
	a.ledger.add(outcome)
	return nil
}

// applyDelivery returns either a failure that REPERROR may deal with, or another error.
func (a *applier) applyDelivery(ctx context.Context, d *delivery) (*mapping.Error, error) {
	if d.output.Err != nil || d.output.Op == 0 {
		return d.output.Err, nil
	}
	c := d.fan.changeOf(d.index, &d.output)
	err := a.applyAlone(ctx, c)
	// No lock keeps a missing row from being inserted by someone else. The next look finds it.
	for tries := 0; tries < 3 && c.Watched() && session.Code(err) == session.UniqueViolation; tries++ {
		err = a.applyAlone(ctx, c)
	}
	if isRejection(err) {
		err = a.collide(ctx, d, c, err)
	}
	d.refused = err
	failure, ofTarget := errors.AsType[*postgres.Failure](err)
	unmapped, ofMapping := errors.AsType[*mapping.Error](err)
	switch {
	case ofMapping:
		return unmapped, nil
	case !ofTarget || !isRejection(err):
		return nil, err
	case failure.Stale: // no fault of the row's
		return nil, fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	}
	return &mapping.Error{Code: failure.Code(), Message: failure.Error(), OfDatabase: true}, nil
}

// applyAlone applies all of the changes or none.
func (a *applier) applyAlone(ctx context.Context, changes ...plan.Change) error {
	err := a.target.Try(ctx, isRejection, func() error { return a.target.Apply(ctx, plan.InOrder(changes)) })
	if err == nil {
		a.ledger.addConflicts(a.target.Conflicts()...)
		a.ledger.counts = countRouted(a.ledger.counts, changes)
	}
	return err
}
