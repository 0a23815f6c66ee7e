package replicat

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// maxStatements bounds what the target session keeps prepared.
const maxStatements = 2000

// applier applies batches over one connection. This file decides which source
// transactions share one of the target's; settle.go, what happens inside it.
type applier struct {
	target   *postgres.Target
	drafter  *drafter
	live     *live.Process
	orders   *live.Orders // that the routes were made under
	progress *tracker
	discards *report.Discards
	verdict  *verdict
	writer   conflict.Writer
	log      hclog.Logger

	// badRows counts the run's, for MAXBADROWS.
	badRows *int

	altered       bool // the open transaction may have changed a table's definition
	ledger        ledger
	alone         bool // the target's transaction holds one of the source's
	reconsidered  bool // the target's tables have been looked up anew for this batch
	open          bool // pieces are applied, and not committed
	pieceChanges  int
	pieceTables   tableSet
	forgetAnswers func() // of the look-ups in the open transaction
}

func (a *applier) consume(ctx context.Context, b *batch) error {
	if err := a.enter(ctx); err != nil {
		return err
	}
	if a.reconsidered = false; a.target.Statements() > maxStatements {
		if err := a.forget(ctx); err != nil {
			return err
		}
	}
	b.trace(a.live)
	start := time.Now()
	apply := a.applyWhole
	if b.piece {
		apply = a.applyPiece
	}
	err := apply(ctx, b)
	if !a.open {
		a.live.Gate.Leave()
	}
	if err == nil {
		b.log(a.live, start)
	}
	return err
}

// enter waits while the group is suspended, which is only ever between the
// target's transactions, and takes in new orders.
func (a *applier) enter(ctx context.Context) error {
	if a.open {
		return nil
	}
	if err := a.live.Gate.Enter(ctx); err != nil || a.orders == a.live.Orders() {
		return err
	}
	a.orders = a.live.Orders()
	return a.forget(ctx)
}

func (a *applier) forget(ctx context.Context) error {
	a.drafter.forget()
	return a.target.Forget(ctx)
}

func (a *applier) applyWhole(ctx context.Context, b *batch) error {
	if len(b.transactions) == 0 {
		return nil
	}
	// Most batches need no savepoint.
	err := a.attempt(ctx, b, b.transactions, a.run)
	if !isRejection(err) {
		return err
	}
	if err := a.reconsider(ctx, err); err != nil {
		return err
	}
	return a.narrow(ctx, b)
}

// narrow commits all before a transaction that fails, so that this one is
// judged alone, and the checkpoint stands right before it. Its attempts grow
// again from there, which keeps the work for many such in proportion.
func (a *applier) narrow(ctx context.Context, b *batch) error {
	for left, span := b.transactions, len(b.transactions); len(left) > 0; {
		span = min(span, len(left))
		switch err := a.attempt(ctx, b, left[:span], a.settle); {
		case err == nil:
			left, span = left[span:], 2*span
		case !isRejection(err):
			return err
		case span > 1:
			span /= 2 // a fault at COMMIT names no change
			if index, known := changeOf(err); known {
				span = max(1, transactionOf(left, index))
			}
		default:
			tx := &left[0]
			if err := a.judge(ctx, tableSet{}.with(b.changes[tx.start:tx.end]), &rejection{&tx.commit, tx.position, err}); !errors.Is(err, errAgain) {
				return err
			}
		}
	}
	return nil
}

// applyFunc applies b.changes[start:end] in the open transaction.
type applyFunc func(ctx context.Context, b *batch, start, end int) error

// attempt applies source transactions as one, or not at all.
func (a *applier) attempt(ctx context.Context, b *batch, transactions []transaction, apply applyFunc) error {
	last, mark := &transactions[len(transactions)-1], markOf(transactions)
	if a.alone = len(transactions) == 1; a.alone && a.verdict.voids(&last.commit) {
		apply = a.void
	}
	if err := a.begin(ctx, mark); err != nil {
		return err
	}
	err := apply(ctx, b, transactions[0].start, last.end)
	if err == nil {
		err = a.commit(ctx, a.target, b, mark)
	}
	if err == nil {
		a.progress.committed(transactions, 0)
		return a.heedEvents()
	}
	if isRejection(err) {
		if err := a.rollback(ctx); err != nil {
			return err
		}
	}
	return err
}

func markOf(transactions []transaction) *checkpoint.Mark {
	last := &transactions[len(transactions)-1]
	mark := &checkpoint.Mark{Commit: last.commit, Position: last.position}
	for i := range transactions {
		if transactions[i].skipped {
			mark.Skipped = append(mark.Skipped, transactions[i].commit.ID.String())
		}
	}
	return mark
}

func (a *applier) begin(ctx context.Context, mark *checkpoint.Mark) error {
	if err := a.enter(ctx); err != nil {
		return err
	}
	a.forgetAnswers = a.drafter.savepoint()
	return a.target.Begin(ctx, mark)
}

func (a *applier) commit(ctx context.Context, target *postgres.Target, b *batch, mark *checkpoint.Mark) error {
	if err := a.record(ctx, target, b); err != nil {
		return err
	}
	if err := target.Commit(ctx, mark); err != nil {
		return err
	}
	a.progress.count(a.ledger.outcomes)
	a.live.Stats.Add(time.Now(), a.ledger.counts)
	a.ledger.counts = a.ledger.counts[:0]
	a.open, a.altered, a.forgetAnswers = false, false, func() {}
	return nil
}

func (a *applier) rollback(ctx context.Context) error {
	a.ledger, a.open, a.pieceChanges = ledger{}, false, 0
	a.forgetAnswers()
	if err := a.target.Rollback(ctx); err != nil || !a.altered {
		return err
	}
	a.altered = false
	return a.forget(ctx)
}

// applyPiece applies part of a large transaction, which has a target
// transaction to itself.
func (a *applier) applyPiece(ctx context.Context, b *batch) error {
	if b.abandoned {
		a.progress.pending(0, b.position)
		return a.rollback(ctx)
	}
	if !a.open {
		if err := a.begin(ctx, nil); err != nil {
			return err
		}
		a.open, a.alone, a.pieceTables = true, true, nil
	}
	a.pieceTables = a.pieceTables.with(b.changes)
	if len(b.transactions) > 0 {
		b.upcoming = &b.transactions[0].commit
	}
	apply := a.settle
	if a.verdict.voids(b.upcoming) {
		apply = a.void
	}
	err := apply(ctx, b, 0, len(b.changes))
	if err == nil {
		err = a.endPiece(ctx, b)
	}
	if !isRejection(err) {
		return err
	}
	if err := a.rollback(ctx); err != nil {
		return err
	}
	return a.judge(ctx, a.pieceTables, &rejection{b.upcoming, b.position, err})
}

func (a *applier) endPiece(ctx context.Context, b *batch) error {
	if len(b.transactions) > 0 {
		if err := a.commit(ctx, a.target, b, &checkpoint.Mark{Commit: *b.upcoming, Position: b.transactions[0].position}); err != nil {
			return err
		}
		a.progress.committed(b.transactions, a.pieceChanges)
		a.pieceChanges = 0
		return a.heedEvents()
	}
	a.pieceChanges += len(b.changes)
	a.progress.pending(a.pieceChanges, b.position)
	if b.part > 0 {
		return a.commit(ctx, a.target, b, &checkpoint.Mark{Partial: b.part})
	}
	return a.record(ctx, a.target, b)
}

// isRejection reports whether, over a sound connection, the changes themselves were refused.
func isRejection(err error) bool {
	_, ofChange := changeOf(err)
	return (ofChange || session.Code(err) != "") && !session.Transient(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, postgres.ErrOvertaken)
}

// changeOf returns the index in the batch of the change that err is about.
func changeOf(err error) (index int, known bool) {
	if failure, ok := errors.AsType[*atChange](err); ok {
		return failure.index, true
	}
	if failure, ok := errors.AsType[*postgres.Failure](err); ok {
		return failure.Index, true
	}
	return 0, false
}

// reconsider prepares for a second attempt. The first may have failed on a
// table that was altered since it was looked up.
func (a *applier) reconsider(ctx context.Context, cause error) error {
	if a.reconsidered {
		return nil
	}
	if failure, ok := errors.AsType[*postgres.Failure](cause); ok && failure.Set {
		a.log.Info("applying a batch again, in parts", "table", failure.Route.Target.Name, "cause", failure.Err)
	}
	a.reconsidered = true
	a.live.Update(func(s *control.Status) { s.Fallbacks++ })
	return a.forget(ctx)
}

// rejection is a transaction that cannot be applied.
type rejection struct {
	commit *trail.Commit // nil if the trail did not have it yet
	at     trail.Position
	err    error
}

func (r *rejection) Error() string { return r.err.Error() }
func (r *rejection) Unwrap() error { return r.err }
