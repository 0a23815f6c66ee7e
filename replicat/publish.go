package replicat

import (
	"context"
	"errors"
	"time"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/replicat/internal/kafka"
	"github.com/trailgate/trailgate/replicat/internal/message"
	"github.com/trailgate/trailgate/trail"
)

// publisher sends batches over one connection to Kafka, each change in its turn. A batch of whole
// transactions is one of Kafka's, and so are the pieces of a large one together.
type publisher struct {
	job      *job
	producer *kafka.Producer
	topics   *topics

	memory  mapping.Memory
	outputs []mapping.Output

	// These are about the open transaction. Discards are only the present batch's.
	open     bool // pieces are sent, and not committed
	counts   map[*outlet]*stats.Counts
	outcomes report.Tally
	discards []report.Entry
}

func (p *publisher) consume(ctx context.Context, b *batch) (err error) {
	live, begun := p.job.live, time.Now()
	if !p.open {
		if err := live.Gate.Enter(ctx); err != nil {
			return err
		}
	}
	switch b.trace(live); {
	case b.abandoned:
		p.job.progress.pending(0, b.position)
		err = p.abort(ctx)
	case len(b.transactions) > 0:
		err = p.sendWhole(ctx, b, b.transactions)
	case b.piece:
		err = p.sendPiece(ctx, b)
	}
	if err != nil {
		return err
	}
	if !p.open {
		live.Gate.Leave()
	}
	p.job.showHeartbeat(b.heartbeat)
	b.log(live, begun)
	return nil
}

// sendWhole commits all before a transaction that cannot be sent, so that the checkpoint stands right before it.
func (p *publisher) sendWhole(ctx context.Context, b *batch, transactions []transaction) error {
	for i := range transactions {
		tx := &transactions[i]
		err := p.send(ctx, b, tx.start, tx.end, &tx.commit)
		if _, rejected := errors.AsType[*rejection](err); rejected && i > 0 {
			if err := p.abort(ctx); err != nil {
				return err
			}
			if err := p.sendWhole(ctx, b, transactions[:i]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	if err := p.commit(ctx, markOf(transactions)); err != nil {
		return err
	}
	p.job.progress.committed(transactions, int(p.job.progress.get().Pending))
	return nil
}

// sendPiece is for all but the last of a large transaction. The feed has looked ahead for its commit.
func (p *publisher) sendPiece(ctx context.Context, b *batch) error {
	if err := p.send(ctx, b, 0, len(b.changes), b.upcoming); err != nil {
		return err
	}
	p.open = true
	p.job.progress.pending(int(p.job.progress.get().Pending)+len(b.changes), b.position)
	if b.part == 0 {
		return p.record()
	}
	own := p.producer.Checkpoint()
	return p.commit(ctx, &checkpoint.Mark{Commit: trail.Commit{ID: p.job.startFrom(own), Time: own.Time}, Position: own.At, Partial: b.part})
}

// send returns a rejection for each fault that will not pass.
func (p *publisher) send(ctx context.Context, b *batch, start, end int, commit *trail.Commit) (err error) {
	now, i := time.Now(), start
	for ; i < end && err == nil; i++ {
		c := message.Change{Commit: commit, Number: b.changes[i].number, Now: now}
		if b.changes[i].isRow() {
			err = p.sendRow(ctx, b, i, c)
		} else {
			err = p.sendOther(ctx, &b.changes[i], c)
		}
	}
	// The time that a transaction in one batch loses is lost to some fault, and it may do better next time.
	if overdue := p.producer.Overdue(); overdue != nil && b.piece && !errors.Is(err, kafka.ErrSilent) {
		err = overdue
	}
	if err == nil || session.Transient(err) || ctx.Err() != nil {
		return err
	}
	return &rejection{commit, b.changes[max(i, 1)-1].position, err}
}

func (p *publisher) sendRow(ctx context.Context, b *batch, index int, c message.Change) error {
	table, env := b.changes[index].table, p.job.env
	f, err := p.topics.fanOf(ctx, table)
	if err != nil {
		return err
	}
	p.memory.Reset()
	env.Memory, env.Row = &p.memory, b.row(index)
	if p.outputs, err = env.Map(ctx, f.branches, p.outputs[:0]); err != nil {
		return err
	}
	for i := 0; i < len(p.outputs) && err == nil; i++ {
		out := &p.outputs[i]
		o, failure := f.outlets[out.Branch], out.Err
		var messages []message.Message
		if c.Op, c.Old, c.New = out.Op, out.Old, out.New; failure == nil && c.Op != 0 {
			messages, failure = p.encode(table, o, c)
		}
		if failure != nil {
			err = p.respond(table, o, f.branches[out.Branch].Rule.Options.Responses, failure)
		} else if len(messages) > 0 {
			p.countsOf(o).Count(c.Op, c.Old, c.New)
			err = p.deliver(ctx, o.topic, messages)
		}
	}
	return err
}

// encode returns messages that the brokers will take, or none: a key change must not arrive by half.
func (p *publisher) encode(table *trail.Table, o *outlet, c message.Change) ([]message.Message, *mapping.Error) {
	code := rule.Unwritable
	messages, err := o.encoder.Encode(c)
	for i := 0; i < len(messages) && err == nil; i++ {
		code, err = rule.TooLarge, o.topic.CheckSize(messages[i].Size())
	}
	if row := &p.job.env.Row; err != nil {
		return nil, &mapping.Error{Code: code, Message: mapping.Describe(table, row.Op, row.Old, row.New) + ": " + err.Error()}
	}
	if messages[0].Header != "" && o.encoder.Partial() {
		p.job.env.WarnOnce("a row has changed its key, and the source has not logged all of its values, so its insert under the new key lacks some: run ADD TRANDATA " + table.Name.String() + " ALLCOLS")
	}
	return messages, nil
}

func (p *publisher) deliver(ctx context.Context, to *kafka.Topic, messages []message.Message) (err error) {
	for i := 0; i < len(messages) && err == nil; i++ {
		err = p.producer.Send(ctx, to, to.PartitionOf(messages[i].Key), &messages[i])
	}
	return err
}

// respond does what REPERROR says about the change that is being mapped.
func (p *publisher) respond(table *trail.Table, o *outlet, responses rule.Responses, failure *mapping.Error) error {
	switch action := responses.To(failure.Code, rule.Default).Action; {
	case failure.Fatal || action == rule.Abend:
		return failure
	case action == rule.Ignore:
		p.outcomes[report.Outcome{Table: table.Name, How: report.Ignored}]++
	default:
		p.outcomes[report.Outcome{Table: table.Name, How: report.Discarded}]++
		p.countsOf(o).Discards++
		p.discards = append(p.discards, report.Entry{Table: table, Row: p.job.env.Row, Cause: failure.Message})
	}
	return nil
}

// sendOther deals with a truncate or a directive.
func (p *publisher) sendOther(ctx context.Context, from *change, c message.Change) (err error) {
	var emptied []*outlet
	switch d := from.directive; {
	case from.op == trail.OpTruncate:
		emptied, err = p.topics.emptied(ctx, from.truncate)
	case from.op == trail.OpSequence:
		p.job.env.WarnOnce("sequences are not sent to Kafka")
	case from.op == trail.OpSchema && d.Schema.Cause == "":
		p.job.log.Info("a schema change is not sent to Kafka; later messages have the new columns", "table", from.table.Name)
	case from.op == trail.OpLoad && d.Load.End:
		p.job.log.Info("loaded", "table", from.table.Name, "rows", d.Load.Rows)
	case from.op == trail.OpLoad && d.Load.Replaces:
		emptied, err = p.topics.reloaded(ctx, from.table)
	}
	c.Op = trail.OpTruncate
	for i := 0; i < len(emptied) && err == nil; i++ {
		err = p.sendTruncate(ctx, emptied[i], c)
	}
	return err
}

// sendTruncate tells every partition, since only there does it have a place among the rows' changes.
func (p *publisher) sendTruncate(ctx context.Context, o *outlet, c message.Change) error {
	messages, err := o.encoder.Encode(c)
	if err == nil {
		err = o.topic.CheckSize(messages[0].Size())
	}
	for partition := 0; partition < o.topic.Partitions && err == nil; partition++ {
		err = p.producer.Send(ctx, o.topic, partition, &messages[0])
	}
	p.countsOf(o).Truncates++
	return err
}

func (p *publisher) countsOf(o *outlet) *stats.Counts {
	counts := p.counts[o]
	if counts == nil {
		counts = &stats.Counts{}
		p.counts[o] = counts
	}
	return counts
}

// record precedes the commit, so a crash can repeat an entry of the discard file, and never lose one.
func (p *publisher) record() error {
	for _, entry := range p.discards {
		if err := p.job.discards.Write(entry); err != nil {
			return err
		}
	}
	p.discards = nil
	return p.job.discards.Sync()
}

func (p *publisher) commit(ctx context.Context, mark *checkpoint.Mark) error {
	if err := p.record(); err != nil {
		return err
	}
	if err := p.producer.Pass(ctx, mark); err != nil {
		return err
	}
	var entries []stats.Entry
	for o, counts := range p.counts {
		entries = append(entries, stats.Entry{Flow: o.flow, Counts: *counts})
	}
	p.job.live.Stats.Add(time.Now(), entries)
	p.job.progress.count(p.outcomes)
	p.reset()
	return nil
}

func (p *publisher) abort(ctx context.Context) error {
	p.reset()
	return p.producer.Abort(ctx)
}

func (p *publisher) reset() {
	p.open, p.counts, p.outcomes, p.discards = false, map[*outlet]*stats.Counts{}, report.Tally{}, nil
}
