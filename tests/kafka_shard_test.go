package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
)

var secondOnce = []string{"replicat", "second", "--once"}

func ranged(arguments string) string { return strings.ReplaceAll(byKey, "#", arguments) }

func (s *stream) addSecond(lines string) {
	s.configureGroup("second", lines)
	s.run("admin", "-c", "ADD REPLICAT second, EXTTRAIL dirdat/sa")
}

func TestKafkaShardsSendEachChangeOfAnEncryptedTrailOnce(t *testing.T) {
	s := newStream(t, numbered)
	s.run("admin", "-c", "ADD MASTERKEY shop")
	file, err := os.ReadFile(filepath.Join(s.Home, "dirprm/eshop.prm"))
	must(t, err)
	s.write("dirprm/eshop.prm", strings.Replace(string(file), "EXTTRAIL", "ENCRYPTTRAIL KEYNAME shop\nEXTTRAIL", 1))
	s.configure("DECRYPTTRAIL\nGETTRUNCATES\n" + ranged("1, 2"))
	s.addSecond("DECRYPTTRAIL\n" + ranged("2, 2"))
	s.capture("INSERT INTO t SELECT generate_series(1, 12); UPDATE t SET id = id + 100; TRUNCATE t")
	s.refused("may stand for other rows too", sendOnce...)
	s.run(secondOnce...)

	want, got := map[int][]string{}, map[int][]string{}
	for id := 1; id <= 12; id++ {
		want[id], want[id+100] = []string{"c", "d"}, []string{"c"}
	}
	for _, r := range slices.DeleteFunc(s.read("t"), func(r *kgo.Record) bool { return r.Value == nil }) {
		var key struct{ Payload struct{ ID int } }
		must(t, json.Unmarshal(r.Key, &key))
		got[key.Payload.ID] = append(got[key.Payload.ID], s.eventOf(r).Op)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestKafkaShardsHashWithinTheKey(t *testing.T) {
	s := newStream(t, "CREATE TABLE t (id int PRIMARY KEY, tenant int); ALTER TABLE t REPLICA IDENTITY FULL")
	s.capture("INSERT INTO t VALUES (1, 1)")
	for _, options := range []string{"FILTER (@RANGE (1, 2, tenant))", "FILTER (@RANGE (1, 2, id + tenant))", "KEYCOLS (tenant), FILTER (@RANGE (1, 2))"} {
		s.configure("MAP public.t, TARGET public.t, " + options + ";")
		s.refused("is not within the key of the messages", sendOnce...)
		s.run("admin", "-c", "DECOMMISSION REPLICAT rshop !", "-c", "ADD REPLICAT rshop, EXTTRAIL dirdat/sa")
	}
	s.configure("MAP public.t, TARGET public.t, KEYCOLS (id, tenant), FILTER (@RANGE (1, 2, tenant) OR @RANGE (2, 2, tenant));")
	s.send()
	s.expect("t", `c null {"id":1,"tenant":1}`)
}

func TestKafkaShardsMustDivideRowsAlike(t *testing.T) {
	s := newStream(t, numbered)
	s.capture("INSERT INTO t SELECT generate_series(1, 12)")
	s.configure(ranged("1, 2"))
	s.send()
	const sending = "a group called rshop has been sending part 1 of 2 by (the key)"
	s.addSecond("")
	for _, lines := range []string{"", ranged("1, 2"), ranged("2, 3"), ranged("2, 2, id")} {
		s.configureGroup("second", lines)
		s.refused(sending, secondOnce...)
	}
	s.configure(ranged("2, 2"))
	s.refused(sending, sendOnce...)
	s.configureGroup("second", ranged("2, 2"))
	s.run(secondOnce...)

	// The way back to one Replicat: a group takes its record with it, and the refusal names the other's.
	s.run("admin", "-c", "DECOMMISSION REPLICAT second !")
	s.configure("")
	out, _ := s.Run(t.Context(), sendOnce...) // what it says tells
	key := regexp.MustCompile(`'(shares/\S+/rshop)'`).FindStringSubmatch(out)
	if key == nil {
		t.Fatalf("no key in:\n%s", out)
	}
	must(t, s.client().ProduceSync(t.Context(), &kgo.Record{Topic: s.topic("checkpoint"), Key: []byte(key[1])}).FirstErr())
	s.capture("INSERT INTO t SELECT generate_series(13, 24)")
	s.send()
	records, keys := s.read("t"), map[string]bool{}
	for _, r := range records {
		keys[string(r.Key)] = true
	}
	if len(records) != 24 || len(keys) != 24 {
		t.Errorf("got %d messages with %d keys, want 24 of each", len(records), len(keys))
	}
}
