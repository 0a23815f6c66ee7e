package replicat

import (
	"context"
	"errors"
	"sort"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// maxStatements bounds what the target session keeps prepared.
const maxStatements = 2000

// applier applies batches over one connection.
type applier struct {
	target   *postgres.Target
	drafter  *drafter
	options  paramfile.Apply
	progress *tracker
	log      hclog.Logger

	pieceChanges int // of the open transaction; 0 if there is none
}

func (a *applier) consume(ctx context.Context, b *batch) error {
	if a.target.Statements() > maxStatements {
		if err := a.forget(ctx); err != nil {
			return err
		}
	}
	start := time.Now()
	apply := a.applyWhole
	if b.piece {
		apply = a.applyPiece
	}
	err := apply(ctx, b)
	if a.options.Trace && err == nil {
		a.log.Info("batch", "transactions", len(b.transactions), "changes", len(b.changes), "took", time.Since(start))
	}
	return err
}

func (a *applier) forget(ctx context.Context) error {
	a.drafter.forget()
	return a.target.Forget(ctx)
}

func (a *applier) applyWhole(ctx context.Context, b *batch) error {
	if len(b.transactions) == 0 {
		return nil
	}
	err := a.attempt(ctx, b, b.transactions, true)
	if !isRejection(err) {
		return err
	}
	if err := a.reconsider(ctx, err); err != nil {
		return err
	}
	return a.narrow(ctx, b, b.transactions)
}

// narrow applies transactions in source order. If one is rejected, it commits
// all before it, so that the checkpoint stands right before that one.
func (a *applier) narrow(ctx context.Context, b *batch, transactions []transaction) error {
	err := a.attempt(ctx, b, transactions, false)
	if !isRejection(err) {
		return err
	}
	if len(transactions) == 1 {
		return &rejection{&transactions[0].commit, transactions[0].position, err}
	}
	cut := len(transactions) / 2 // a fault at COMMIT names no change
	if index, known := changeOf(err); known {
		cut = max(1, sort.Search(len(transactions), func(i int) bool { return transactions[i].end > index }))
	}
	if err := a.narrow(ctx, b, transactions[:cut]); err != nil {
		return err
	}
	return a.narrow(ctx, b, transactions[cut:])
}

// attempt applies source transactions as one, or not at all.
func (a *applier) attempt(ctx context.Context, b *batch, transactions []transaction, fold bool) error {
	last := &transactions[len(transactions)-1]
	steps, err := a.drafter.steps(ctx, b, transactions[0].start, last.end, fold)
	if err != nil {
		return err
	}
	mark := &postgres.Mark{Commit: last.commit, Position: last.position}
	for i := range transactions {
		if transactions[i].skipped {
			mark.Skipped = append(mark.Skipped, transactions[i].commit.ID.String())
		}
	}
	if err := a.target.Begin(ctx, mark); err != nil {
		return err
	}
	if err = a.target.Apply(ctx, steps); err == nil {
		err = a.target.Commit(ctx, mark)
	}
	if err == nil {
		a.progress.committed(transactions, 0)
	} else if isRejection(err) {
		if err := a.target.Rollback(ctx); err != nil {
			return err
		}
	}
	return err
}

func (a *applier) tryPiece(ctx context.Context, b *batch, fold bool) error {
	steps, err := a.drafter.steps(ctx, b, 0, len(b.changes), fold)
	if err != nil {
		return err
	}
	return a.target.Try(ctx, steps)
}

// applyPiece applies part of a large transaction, which has a target
// transaction to itself.
func (a *applier) applyPiece(ctx context.Context, b *batch) error {
	if b.abandoned {
		a.pieceChanges = 0
		return a.target.Rollback(ctx)
	}
	if a.pieceChanges == 0 {
		if err := a.target.Begin(ctx, nil); err != nil {
			return err
		}
	}
	err := a.tryPiece(ctx, b, true)
	if isRejection(err) {
		if err = a.reconsider(ctx, err); err == nil {
			err = a.tryPiece(ctx, b, false)
		}
	}
	if err == nil && len(b.transactions) > 0 {
		b.upcoming = &b.transactions[0].commit
		err = a.target.Commit(ctx, &postgres.Mark{Commit: *b.upcoming, Position: b.transactions[0].position})
	}
	switch {
	case isRejection(err):
		return &rejection{b.upcoming, b.position, err}
	case err != nil:
		return err
	case len(b.transactions) > 0:
		a.progress.committed(b.transactions, a.pieceChanges)
		a.pieceChanges = 0
	default:
		a.pieceChanges += len(b.changes)
		a.progress.pending(a.pieceChanges, b.position)
	}
	return nil
}

// isRejection reports whether the target, over a sound connection, refused the
// changes themselves.
func isRejection(err error) bool {
	_, ofChange := changeOf(err)
	return (ofChange || session.Code(err) != "") && !session.Transient(err) && !errors.Is(err, context.Canceled)
}

// changeOf returns the index in the batch of the change that err is about.
func changeOf(err error) (index int, known bool) {
	if failure, ok := errors.AsType[*postgres.Failure](err); ok {
		return failure.Change.Index, true
	}
	if failure, ok := errors.AsType[*unroutable](err); ok {
		return failure.index, true
	}
	return 0, false
}

// reconsider prepares for a second attempt. The first may have failed on a
// table that was altered since it was looked up.
func (a *applier) reconsider(ctx context.Context, cause error) error {
	if failure, ok := errors.AsType[*postgres.Failure](cause); ok && failure.Set {
		a.log.Info("applying a batch again, in source order", "table", failure.Change.Route.Target.Name, "cause", failure.Err)
		if code := session.Code(cause); code == session.UniqueViolation || code == session.ExclusionViolation {
			a.drafter.stopFolding(failure.Change.Route.Target.Root())
		}
	}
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
