package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rule"
)

// A batch lies within these bounds of the client's, whatever its topic allows.
const (
	smallestBatch = 512
	largestBatch  = 96 << 20
	// framing is more than a batch adds to its only message.
	framing = 160
)

// Topic is a topic as it was when a connection first needed it.
type Topic struct {
	Name       string
	Partitions int
	policy     string
	maxBatch   int
	hash       kgo.TopicPartitioner
	probe      kgo.Record // for hash, which would otherwise cost an allocation for each message
}

// Compacted reports whether the topic keeps only each key's last message, and so takes none without a key.
func (t *Topic) Compacted() bool { return strings.Contains(t.policy, "compact") }

// CheckSize refuses a message that the brokers would.
func (t *Topic) CheckSize(size int) error {
	switch {
	case size+framing > largestBatch:
		return fmt.Errorf("its message has %d bytes, and none may have more than %d MB: leave a column out with COLSEXCEPT", size, largestBatch>>20)
	case size+framing > t.maxBatch:
		return fmt.Errorf("its message needs %d bytes, and topic %s takes %d: raise the topic's max.message.bytes, or leave a column out with COLSEXCEPT", size+framing, t.Name, t.maxBatch)
	}
	return nil
}

// PartitionOf is the choice of Kafka's Java client. Messages without a key share a partition, and so keep their order.
func (t *Topic) PartitionOf(key []byte) int {
	if key == nil {
		return 0
	}
	t.probe.Key = key
	return t.hash.Partition(&t.probe, t.Partitions)
}

// topicSet is read by the client's goroutines too.
type topicSet struct {
	mu     sync.Mutex
	byName map[string]*Topic
}

func (s *topicSet) get(name string) *Topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
}

func (s *topicSet) put(t *Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byName[t.Name] = t
}

func (s *topicSet) maxBatch(name string) int32 {
	if t := s.get(name); t != nil {
		return int32(max(t.maxBatch, smallestBatch))
	}
	return smallestBatch
}

// Find returns nil for a topic that is missing and may be created.
func (c *Cluster) Find(ctx context.Context, name string) (*Topic, error) {
	return c.find(ctx, name, "")
}

// find gives advice on how to make the topic, if that is left to the user.
func (c *Cluster) find(ctx context.Context, name, advice string) (t *Topic, err error) {
	if !rule.IsTopicName(name) {
		return nil, fmt.Errorf("%q cannot be a topic: %s. Name another with TOPIC or, for checkpoints, with CHECKPOINTTABLE", name, rule.TopicSyntax)
	}
	if t = c.topics.get(name); t != nil {
		return t, nil
	}
	err = step(ctx, "looking at topic "+name, func(ctx context.Context) (err error) {
		t, err = c.describe(ctx, name)
		return err
	})
	if t == nil && err == nil && c.settings.NoCreate {
		err = fmt.Errorf("there is no topic %s: create it%s, or remove NOCREATETOPICS", name, advice)
	}
	return t, err
}

func (c *Cluster) describe(ctx context.Context, name string) (*Topic, error) {
	admin := kadm.NewClient(c.client)
	all, err := admin.ListTopicsWithInternal(ctx, name)
	if err = cmp.Or(err, all[name].Err); err != nil || len(all[name].Partitions) == 0 {
		return nil, unlessMissing(err)
	}
	configs, err := admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	described, err := configs.On(name, nil)
	if err = cmp.Or(err, described.Err); err != nil {
		return nil, unlessMissing(err)
	}
	t := &Topic{Name: name, Partitions: len(all[name].Partitions), maxBatch: 1e6, hash: kgo.StickyKeyPartitioner(nil).ForTopic(name)}
	for _, config := range described.Configs {
		if config.Key == "cleanup.policy" {
			t.policy = config.MaybeValue()
		} else if n, err := strconv.Atoi(config.MaybeValue()); err == nil && config.Key == "max.message.bytes" {
			t.maxBatch = min(n, largestBatch)
		}
	}
	c.topics.put(t)
	return t, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return err
}

// Ensure creates a topic that is missing.
func (c *Cluster) Ensure(ctx context.Context, name string) (*Topic, error) {
	if t, err := c.Find(ctx, name); t != nil || err != nil {
		return t, err
	}
	return c.create(ctx, name, c.settings.Partitions, nil)
}

func (c *Cluster) create(ctx context.Context, name string, partitions int, configs map[string]*string) (t *Topic, err error) {
	const brokersChoice = -1
	err = step(ctx, "creating topic "+name, func(ctx context.Context) error {
		answer, err := kadm.NewClient(c.client).CreateTopic(ctx, int32(cmp.Or(partitions, brokersChoice)), int16(cmp.Or(c.settings.Replicas, brokersChoice)), configs, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("%w %s", err, answer.ErrMessage)
		}
		for { // until the brokers have heard of it
			if t, err = c.describe(ctx, name); t != nil || err != nil {
				return err
			}
			if err := retry.Pause(ctx, 50*time.Millisecond); err != nil {
				return err
			}
		}
	})
	return t, err
}
