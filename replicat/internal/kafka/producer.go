package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/slab"
	"github.com/trailgate/trailgate/replicat/internal/message"
)

const (
	defaultTimeout = 5 * time.Minute
	// maxUnanswered bounds the memory of the messages that are on their way, and recordBytes is what each takes beyond its contents.
	maxUnanswered = 8 << 20
	recordBytes   = 200
)

// Producer sends one group's messages. A transaction begins with the first that is sent.
type Producer struct {
	client      *kgo.Client
	checkpoints *Topic
	row         checkpoint.Row // as it is committed
	timeout     time.Duration
	begun       time.Time // zero between transactions

	answered func(*kgo.Record, error)
	fault    atomic.Pointer[error] // the first among the answers

	unanswered int
	text       slab.Slab[byte]
	records    slab.Slab[kgo.Record]
}

func (c *Cluster) newProducer(ctx context.Context, checkpoints *Topic, own checkpoint.Row) (p *Producer, err error) {
	p = &Producer{checkpoints: checkpoints, row: own, timeout: cmp.Or(c.settings.Timeout, defaultTimeout)}
	p.answered = func(r *kgo.Record, err error) {
		if err != nil {
			p.fault.CompareAndSwap(nil, new(fmt.Errorf("topic %s: %w", r.Topic, err)))
		}
	}
	// With the trail in it, the ID spares another home's group of the same name.
	p.client, err = c.newClient(kgo.TransactionalID(checkpoints.Name+"/"+own.Trail+"/"+own.Group), kgo.TransactionTimeout(p.timeout),
		kgo.ProducerBatchMaxBytesFn(c.topics.maxBatch), kgo.MaxBufferedRecords(math.MaxInt32))
	if err != nil {
		return nil, err
	}
	err = step(ctx, "beginning to use Kafka's transactions", func(ctx context.Context) error {
		_, _, err := p.client.ProducerID(ctx)
		return err
	})
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Checkpoint returns the group's.
func (p *Producer) Checkpoint() checkpoint.Row { return p.row }

// Close aborts an open transaction if that is quickly done, since consumers wait for it.
func (p *Producer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if !p.begun.IsZero() && p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort) // or the next Claim does it
	}
	p.client.Close()
}

// Send copies the message. An error may be about an earlier one.
func (p *Producer) Send(ctx context.Context, to *Topic, partition int, m *message.Message) error {
	if p.begun.IsZero() {
		if err := step(ctx, "beginning a transaction", func(context.Context) error { return p.client.BeginTransaction() }); err != nil {
			return err
		}
		p.begun = time.Now()
	}
	r := &p.records.Take(1)[0]
	*r = kgo.Record{Topic: to.Name, Partition: int32(partition), Key: p.keep(m.Key), Value: p.keep(m.Value)}
	if m.Header != "" {
		r.Headers = []kgo.RecordHeader{{Key: m.Header, Value: p.keep(m.OtherKey)}}
	}
	p.client.Produce(ctx, r, p.answered)
	if p.unanswered += m.Size() + recordBytes; p.unanswered < maxUnanswered {
		return nil
	}
	return p.flush(ctx)
}

func (p *Producer) keep(text []byte) []byte {
	if text == nil {
		return nil
	}
	return append(p.text.Take(len(text))[:0], text...)
}

// flush waits until the brokers have all that was sent.
func (p *Producer) flush(ctx context.Context) error {
	return step(ctx, "sending to Kafka", func(ctx context.Context) error {
		err := p.client.Flush(ctx)
		if fault := p.fault.Load(); fault != nil {
			return *fault
		}
		if err == nil {
			p.unanswered = 0
			p.text.Reset()
			p.records.Reset()
		}
		return err
	})
}

// Overdue returns an error if the open transaction is so old that the brokers abort it.
func (p *Producer) Overdue() error {
	if p.begun.IsZero() || time.Since(p.begun) < p.timeout {
		return nil
	}
	return fmt.Errorf("sending it takes longer than the %s that a Kafka transaction may last: raise KAFKAOPTIONS TRANSACTIONTIMEOUT, or let MAXTRANSOPS commit it in parts", p.timeout)
}

// Pass commits what has been sent, if anything, together with the checkpoint.
func (p *Producer) Pass(ctx context.Context, to *checkpoint.Mark) error {
	row := p.row
	row.Position, row.Time, row.At, row.Partial, row.Skipped = to.Commit.ID, to.Commit.Time, to.Position, to.Partial, slices.Concat(row.Skipped, to.Skipped)
	value, err := encode(row)
	if err == nil {
		err = p.Send(ctx, p.checkpoints, 0, &message.Message{Key: []byte(keyOf(checkpointKey, row)), Value: value})
	}
	if err == nil {
		err = p.end(ctx, "committing to Kafka", kgo.TryCommit)
	}
	if err == nil {
		p.row = row
	}
	return err
}

// Abort takes back what has been sent since the last commit.
func (p *Producer) Abort(ctx context.Context) error {
	if p.begun.IsZero() {
		return nil
	}
	return p.end(ctx, "aborting a transaction", kgo.TryAbort)
}

// end must flush first: the client would commit a transaction that lacks the messages which failed.
func (p *Producer) end(ctx context.Context, doing string, how kgo.TransactionEndTry) error {
	err := p.flush(ctx)
	if err == nil {
		err = step(ctx, doing, func(ctx context.Context) error { return p.client.EndTransaction(ctx, how) })
	}
	if err == nil {
		p.begun = time.Time{}
	}
	return err
}

// Forget removes the checkpoint, and the record of the group's shares.
func (p *Producer) Forget(ctx context.Context) error {
	for _, kind := range []string{checkpointKey, sharesKey} {
		if err := p.Send(ctx, p.checkpoints, 0, &message.Message{Key: []byte(keyOf(kind, p.row))}); err != nil {
			return err
		}
	}
	return p.end(ctx, "committing to Kafka", kgo.TryCommit)
}
