package replicat

import (
	"context"
	"errors"
	"io"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// print writes the job's transactions as a script instead of applying them.
func (j *job) print(ctx context.Context, w io.Writer) error {
	if len(j.running.Scripts) > 0 || j.scope.any(func(o *rule.Options) bool { return len(o.Lookups) > 0 || o.Events&^rule.IgnoreRecord != 0 }) {
		return errors.New("a script cannot do what SQLEXEC and EVENTACTIONS ask: replay with --to, or with a file that has neither")
	}
	if j.scope.watches() || j.running.Loops.Tag != "" {
		return errors.New("a script cannot do what COMPARECOLS, RESOLVECONFLICT and SETTAG ask: replay with --to, or with a file that has none of them")
	}
	if j.scope.any(func(o *rule.Options) bool {
		return len(o.Responses) > 0 || o.HandleCollisions || o.OverrideDuplicates || o.InsertMissingUpdates
	}) {
		j.log.Warn("a script stops at the first change that fails, whatever REPERROR, HANDLECOLLISIONS and their kin say")
	}
	if info, err := j.files.Describe(); err == nil {
		j.env.Learn(info.Source, nil)
	}
	j.running.MaxTransOps = 0
	j.findEnd()
	script := postgres.NewScript(w, j.live.Params().Apply.FireTriggers)
	p := &printer{script: script, router: newRouter(j.scope, j.env, script, j.live), progress: j.progress}
	err := j.read(ctx, checkpoint.Row{}, 1, nil, func(in inbox) error {
		return in.each(func(b *batch) error { return p.consume(ctx, b) })
	})
	return errors.Join(err, script.Flush())
}

type printer struct {
	script   *postgres.Script
	router   *router
	progress *tracker

	begun        bool // BEGIN is printed, and COMMIT is not
	pieceChanges int
}

func (p *printer) consume(ctx context.Context, b *batch) error {
	if len(b.transactions) == 0 {
		p.pieceChanges += len(b.changes)
		return p.write(ctx, b, 0, len(b.changes), b.upcoming)
	}
	for i := range b.transactions {
		tx := &b.transactions[i]
		if err := p.write(ctx, b, tx.start, tx.end, &tx.commit); err != nil {
			return err
		}
		if p.begun {
			p.script.Commit()
			p.begun = false
		}
	}
	if err := p.script.Flush(); err != nil {
		return err
	}
	p.progress.committed(b.transactions, p.pieceChanges)
	p.pieceChanges = 0
	return nil
}

func (p *printer) write(ctx context.Context, b *batch, start, end int, commit *trail.Commit) error {
	begin := func() {
		if !p.begun {
			p.script.Begin(commit)
			p.begun = true
		}
	}
	for ; start < end; start++ {
		cut := b.nextDirective(start, end)
		changes, err := p.router.route(ctx, b, start, cut)
		for i := 0; i < len(changes) && err == nil; i++ {
			begin()
			err = p.script.Write(&changes[i])
		}
		if start = cut; err == nil && start < end {
			begin()
			_, err = p.router.direct(ctx, &b.changes[start], p.script)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
