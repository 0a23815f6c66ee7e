package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/rig"
)

var kafkaFormats = []string{"DEBEZIUM", "DEBEZIUM, NOSCHEMAS", "JSON", "XML"}

// kafka replays the standard backlogs, each change of which is one message.
func (s *suite) kafka(ctx context.Context) error {
	title := "Changes a second into kfake"
	if os.Getenv("TRAILGATE_TEST_KAFKA") != "" {
		title = "Changes a second into Kafka"
	}
	header(append([]string{title}, kafkaFormats...)...)
	for _, w := range s.workloads {
		if !w.standard {
			continue
		}
		if err := s.onStage(ctx, w.tables, func(st *stage) error { return st.intoKafka(ctx, w) }); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func (st *stage) intoKafka(ctx context.Context, w workload) error {
	r := st.rig("kafka")
	if err := errors.Join(st.register(ctx, "kafka"), st.writeBacklog(ctx, w.change)); err != nil {
		return err
	}
	if _, err := r.Run(ctx, "extract", rig.Extract, "--once"); err != nil {
		return err
	}
	row := "| " + w.name
	for _, format := range kafkaFormats {
		rates := make([]float64, st.runs)
		for i := range rates {
			var err error
			if rates[i], err = rateIntoKafka(ctx, r, format); err != nil {
				return err
			}
		}
		row += fmt.Sprintf(" | %.0f", median(rates))
	}
	fmt.Println(row, "|")
	return nil
}

var appliedChanges = regexp.MustCompile(`with (\d+) changes`)

// rateIntoKafka has a cluster of its own in this process, unless a real one is named.
func rateIntoKafka(ctx context.Context, r rig.Rig, format string) (float64, error) {
	broker, prefix := os.Getenv("TRAILGATE_TEST_KAFKA"), "bench"+strings.ToLower(rand.Text()[:8])
	if broker == "" {
		fake, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			return 0, err
		}
		defer fake.Close()
		broker = fake.ListenAddrs()[0]
	}
	params := fmt.Sprintf("FORMAT %s\nKAFKAOPTIONS PARTITIONS 4\nCHECKPOINTTABLE %s.checkpoint\nTOPIC '%[2]s.changes'\n%s", format, prefix, plain)
	if err := os.WriteFile(filepath.Join(r.Home, "replay.prm"), []byte(params), 0o600); err != nil {
		return 0, err
	}
	start := time.Now()
	out, err := r.Run(ctx, "replay", rig.Trail, "--to", "kafka://"+broker, "--params", "replay.prm")
	took, summary := time.Since(start), appliedChanges.FindStringSubmatch(out)
	if err != nil || summary == nil {
		return 0, errors.Join(err, errors.New("the replay gave no summary"))
	}
	changes, _ := strconv.Atoi(summary[1]) // it is digits
	return float64(changes) / took.Seconds(), drain(ctx, broker, prefix, changes)
}

// drain checks that a read-committed consumer gets so many messages, and deletes the topics.
func drain(ctx context.Context, broker, prefix string, want int) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(prefix+".changes"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	got := 0
	for got < want && err == nil {
		fetches := consumer.PollFetches(ctx)
		got, err = got+fetches.NumRecords(), fetches.Err()
	}
	if got != want {
		return errors.Join(fmt.Errorf("a consumer got %d messages for %d changes", got, want), err)
	}
	_, err = kadm.NewClient(consumer).DeleteTopics(ctx, prefix+".changes", prefix+".checkpoint")
	return err
}
