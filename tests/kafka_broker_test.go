package tests

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/rig"
)

// realKafka is host:port of a broker that takes no login, if the tests are to use one.
var realKafka = os.Getenv("TRAILGATE_TEST_KAFKA")

// stream is a pipeline whose Replicat sends to Kafka.
type stream struct {
	*pipeline
	// fake is nil for a real broker.
	fake   *kfake.Cluster
	broker string
	// prefix begins the names of the test's topics.
	prefix string
	admin  *kadm.Client
}

// newStream captures a source with the given schema. With options, it always has a fake cluster.
func newStream(t *testing.T, schema string, options ...kfake.Opt) *stream {
	t.Parallel()
	s := &stream{pipeline: newPipeline(t, shared, "pgoutput"), broker: realKafka, prefix: "t" + strings.ToLower(rand.Text()[:8])}
	if realKafka == "" || len(options) > 0 {
		var err error
		s.fake, err = kfake.NewCluster(options...)
		must(t, err)
		t.Cleanup(s.fake.Close)
		s.broker = s.fake.ListenAddrs()[0]
	}
	s.admin = kadm.NewClient(s.client())
	s.sql(s.Source, schema)
	s.setUp()
	s.configure("")
	return s
}

// faked asks for a cluster that the test can steer.
var faked = kfake.NumBrokers(3)

func (s *stream) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.broker))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// configure writes the Replicat's file. It maps all tables unless the lines have a MAP.
func (s *stream) configure(lines string) { s.configureGroup(rig.Replicat, lines) }

func (s *stream) configureGroup(group, lines string) {
	if !strings.Contains(lines, "MAP ") {
		lines += "\nMAP public.*, TARGET public.*;"
	}
	s.write("dirprm/"+group+".prm", "REPLICAT "+group+fmt.Sprintf("\nTARGETDB 'kafka://%s'\nCHECKPOINTTABLE %s.checkpoint\nKAFKAOPTIONS PARTITIONS 3\nTOPIC '%[2]s.${tableName}'\n%s\n", s.broker, s.prefix, lines))
}

func (s *stream) write(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.Home, name), []byte(text), 0o600))
}

func (s *stream) topic(table string) string { return s.prefix + "." + table }

var sendOnce = []string{"replicat", rig.Replicat, "--once"}

func (s *stream) send() string {
	s.t.Helper()
	return s.run(sendOnce...)
}

// read returns what a read-committed consumer gets, up to the end. No transaction may stay open.
func (s *stream) read(table string) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	// A test that waits calls this again and again, so its client must not be left to fetch.
	consumer := s.client(kgo.ConsumeTopics(s.topic(table)), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer consumer.Close()
	ends, err := kadm.NewClient(consumer).ListEndOffsets(ctx, s.topic(table))
	must(s.t, err)
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[end.Partition] = end.Offset - 1
		}
	})
	for len(left) > 0 {
		fetches := consumer.PollFetches(ctx)
		must(s.t, fetches.Err())
		for _, r := range fetches.Records() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset >= left[r.Partition] {
				delete(left, r.Partition)
			}
		}
	}
	return records
}

// event is the payload of one of Debezium's messages.
type event struct {
	Op            string
	Before, After json.RawMessage
	Source        struct{ Position string }
}

func (s *stream) eventOf(r *kgo.Record) event {
	var value struct{ Payload event }
	must(s.t, json.Unmarshal(r.Value, &value))
	return value.Payload
}

// changes returns a line for each of a table's changes, in the order of the source. It checks that each
// key keeps to one partition, and that no partition has a change before an earlier one.
func (s *stream) changes(table string) []string {
	s.t.Helper()
	lines, homes, last := map[string]string{}, map[string]int32{}, map[int32]string{}
	for n, r := range s.read(table) {
		if home, known := homes[string(r.Key)]; known && r.Key != nil && home != r.Partition {
			s.t.Fatalf("the key %s is in two partitions", r.Key)
		}
		if homes[string(r.Key)] = r.Partition; r.Value == nil {
			continue
		}
		e := s.eventOf(r)
		if e.Source.Position < last[r.Partition] {
			s.t.Fatalf("partition %d has %s after %s", r.Partition, e.Source.Position, last[r.Partition])
		}
		last[r.Partition] = e.Source.Position
		lines[fmt.Sprint(e.Source.Position, e.Op != "d", n)] = fmt.Sprintf("%s %s %s", e.Op, e.Before, e.After)
	}
	var all []string
	for _, key := range slices.Sorted(maps.Keys(lines)) {
		all = append(all, lines[key])
	}
	return all
}

func (s *stream) expect(table string, want ...string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.changes(table)); diff != "" {
		s.t.Fatalf("topic of %s (-want +got):\n%s", table, diff)
	}
}

// expectIDs checks that a table with only an id has had the inserts of 1 to n, and nothing else.
func (s *stream) expectIDs(table string, n int) {
	s.t.Helper()
	var want []string
	for id := range n {
		want = append(want, fmt.Sprintf(`c null {"id":%d}`, id+1))
	}
	s.expect(table, want...)
}

func (s *stream) mentions(out string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			s.t.Fatalf("no %q in:\n%s", text, out)
		}
	}
}
