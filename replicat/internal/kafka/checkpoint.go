package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/trail"
)

// Checkpoints lie in the first partition of a compacted topic, since a consumer
// group's offsets would expire. It has messages of four kinds:
//
//	checkpoint/TRAIL/GROUP   a stored, as JSON, in the transaction of the changes that it covers
//	shares/TRAIL/GROUP       a storedShares, as JSON, if the group has @RANGE
//	owner/TRAIL/GROUP        the name of the run that began last
//	end                      nothing; a reader writes it, to know when it has read all before
//
// A message without a value removes its key.
const (
	checkpointKey = "checkpoint/"
	sharesKey     = "shares/"
	ownerKey      = "owner/"
	endKey        = "end"

	version = 1
)

type stored struct {
	Version int `json:"version"`
	checkpoint.Row
}

func keyOf(kind string, row checkpoint.Row) string { return kind + row.Trail + "/" + row.Group }

// TopicOf returns the topic that stands in for a checkpoint table.
func TopicOf(table trail.Name) string { return table.Schema + "." + table.Table }

func encode(row checkpoint.Row) ([]byte, error) { return json.Marshal(stored{version, row}) }

func decode(value []byte) (checkpoint.Row, error) {
	var s stored
	err := unmarshal(value, &s, &s.Version)
	return s.Row, err
}

// unmarshal checks the version, which it finds in the field that stated points to.
func unmarshal(value []byte, into any, stated *int) error {
	switch err := json.Unmarshal(value, into); {
	case *stated > version:
		return fmt.Errorf("has version %d, from a newer Trailgate: upgrade to use this target", *stated)
	case err != nil || *stated < 1:
		return errors.New("is not a checkpoint of Trailgate's: remove it, or name another topic with CHECKPOINTTABLE")
	}
	return nil
}

// FindCheckpoints is Find for that topic, which must not let them expire.
func (c *Cluster) FindCheckpoints(ctx context.Context, table trail.Name) (*Topic, error) {
	t, err := c.find(ctx, TopicOf(table), " with cleanup.policy=compact")
	if t != nil && t.policy != "compact" {
		return nil, fmt.Errorf("topic %s has cleanup.policy=%s, under which checkpoints expire: set that to compact, or name another topic with CHECKPOINTTABLE", t.Name, t.policy)
	}
	return t, err
}

func (c *Cluster) ensureCheckpoints(ctx context.Context, table trail.Name) (*Topic, error) {
	if t, err := c.FindCheckpoints(ctx, table); t != nil || err != nil {
		return t, err
	}
	// The newest segment is never compacted, and each start reads it. Confluent Cloud refuses a smaller one.
	if _, err := c.create(ctx, TopicOf(table), 1, map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("52428800")}); err != nil {
		return nil, err
	}
	return c.FindCheckpoints(ctx, table) // another may have been faster
}

// Run tells one copy of a group from all others, over all its connections. Its zero value is a new one.
type Run struct{ name string }

// ErrFenced ends the earlier of two copies.
var ErrFenced = errors.New("another copy of the group has since begun to send this trail to the same cluster, and has fenced this one: run only one")

// Claim fences the group's earlier producers, which settles the transaction that they have left open, and only
// then reads the checkpoints of all groups. A run that has itself been replaced gets ErrFenced, and fences nobody.
func (c *Cluster) Claim(ctx context.Context, run *Run, own checkpoint.Row, statements []Statement) (_ *Producer, all []checkpoint.Row, err error) {
	topic, err := c.ensureCheckpoints(ctx, own.Table)
	if err != nil {
		return nil, nil, err
	}
	l := &ledger{client: c.client, topic: topic.Name, values: map[string][]byte{}, open: map[int64][]*kgo.Record{}}
	c.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{l.topic: {0: kgo.NewOffset().AtStart()}})
	defer c.client.RemoveConsumePartitions(map[string][]int32{l.topic: {0}})
	if err := l.own(ctx, run, own); err != nil {
		return nil, nil, err
	}
	if err := l.recordShares(ctx, own, statements); err != nil {
		return nil, nil, err
	}
	p, err := c.newProducer(ctx, topic, own)
	if err != nil {
		return nil, nil, err
	}
	if err = l.own(ctx, run, own); err == nil {
		err = l.checkShares(own, statements)
	}
	if err == nil {
		all, err = l.checkpoints(own.Table)
	}
	if err != nil {
		p.Close()
		return nil, nil, err
	}
	if i := slices.IndexFunc(all, func(r checkpoint.Row) bool { return r.Group == own.Group && r.Trail == own.Trail }); i >= 0 {
		p.row = all[i]
		p.row.Sources, p.row.Targets = own.Sources, own.Targets
	}
	return p, all, nil
}

// ledger is the committed contents of the checkpoints' topic. It follows the transactions itself: a
// read-committed consumer would stop at one that another group has left open, until that times out.
type ledger struct {
	client *kgo.Client
	topic  string
	values map[string][]byte
	open   map[int64][]*kgo.Record // by producer
}

// own makes a new run the group's owner, reads to the end, and checks that the run still is.
func (l *ledger) own(ctx context.Context, run *Run, row checkpoint.Row) error {
	name, last := run.name, &kgo.Record{Key: []byte(endKey)}
	if name == "" {
		name = rand.Text()
		last.Key, last.Value = []byte(keyOf(ownerKey, row)), []byte(name)
	}
	err := l.write(ctx, last)
	if err != nil {
		return err
	}
	run.name = name
	for offset := int64(-1); offset < last.Offset && err == nil; {
		err = step(ctx, "reading topic "+l.topic, func(ctx context.Context) error {
			fetches := l.client.PollFetches(ctx)
			fetches.EachRecord(func(r *kgo.Record) { offset = r.Offset; l.take(r) })
			return fetches.Err()
		})
	}
	// There is no owner if the topic has been made anew.
	if owner := l.values[keyOf(ownerKey, row)]; err == nil && owner != nil && string(owner) != name {
		return ErrFenced
	}
	return err
}

// write, unlike the client's ProduceSync, gives up on a message that is on its way.
func (l *ledger) write(ctx context.Context, r *kgo.Record) error {
	r.Topic = l.topic
	return step(ctx, "writing to topic "+l.topic, func(ctx context.Context) error {
		done := make(chan error, 1)
		l.client.Produce(ctx, r, func(_ *kgo.Record, err error) { done <- err })
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (l *ledger) take(r *kgo.Record) {
	const commitMarker = "\x00\x00\x00\x01" // the key's version, and its type
	switch {
	case r.Attrs.IsControl():
		for _, pending := range l.open[r.ProducerID] {
			if string(r.Key) == commitMarker {
				l.values[string(pending.Key)] = pending.Value
			}
		}
		delete(l.open, r.ProducerID)
	case r.Attrs.IsTransactional():
		l.open[r.ProducerID] = append(l.open[r.ProducerID], r)
	default:
		l.values[string(r.Key)] = r.Value
	}
}

func (l *ledger) checkpoints(table trail.Name) (all []checkpoint.Row, err error) {
	for _, key := range slices.Sorted(maps.Keys(l.values)) {
		if !strings.HasPrefix(key, checkpointKey) || len(l.values[key]) == 0 {
			continue
		}
		row, fault := decode(l.values[key])
		if fault != nil {
			err = cmp.Or(err, fmt.Errorf("the message %q in topic %s %w", key, l.topic, fault))
		}
		row.Table, row.Removal = table, removal(l.topic, key)
		all = append(all, row)
	}
	return all, err
}

// removal returns a shell command that writes a key's tombstone.
func removal(topic, key string) string {
	return fmt.Sprintf(`printf '%%s\t\n' '%s' | kcat -P -Z -K '\t' -t %s -p 0 -b BROKER`, strings.ReplaceAll(key, "'", `'\''`), topic)
}
