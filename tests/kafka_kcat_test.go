//go:build integration

package tests

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// kcat is a client that shares no code with Trailgate's.
func (s *stream) kcat(input string, args ...string) string {
	s.t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(s.t.Context(), "kcat", append([]string{"-b", s.broker}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("kcat: %v\n%s", err, &complaints)
	}
	return string(out)
}

// lines returns a topic's committed messages in one of kcat's formats, sorted.
func (s *stream) lines(table, format string) []string {
	out := s.kcat("", "-C", "-e", "-q", "-X", "isolation.level=read_committed", "-t", s.topic(table), "-f", format+`\n`)
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(out, "\n"), "\n")))
}

func TestIntegrationKcatSeesOnlyWhatIsCommittedWhereJavaWouldPutIt(t *testing.T) {
	s := newStream(t, `CREATE TABLE t (id int PRIMARY KEY, n numeric)`)
	s.configure("FORMAT DEBEZIUM, NOSCHEMAS")
	s.capture("INSERT INTO t SELECT generate_series(1, 30); BEGIN; INSERT INTO t VALUES (31, 1); INSERT INTO t VALUES (32, 'NaN'); COMMIT")
	s.refused("NaN", sendOnce...) // which leaves an aborted transaction in the topic
	var want, got []string
	for id := 1; id <= 30; id++ {
		want = append(want, fmt.Sprintf(`c {"id":%d,"n":null}`, id))
	}
	for _, line := range s.lines("t", "%s") {
		var e event
		must(t, json.Unmarshal([]byte(line), &e))
		got = append(got, fmt.Sprintf("%s %s", e.Op, e.After))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}

	_, err := s.admin.CreateTopic(t.Context(), 3, -1, nil, s.topic("peer"))
	must(t, err)
	s.kcat(strings.Join(s.lines("t", "%k|x"), "\n")+"\n", "-P", "-K", "|", "-X", "partitioner=murmur2", "-t", s.topic("peer"))
	if diff := cmp.Diff(s.lines("peer", "%k %p"), s.lines("t", "%k %p")); diff != "" {
		t.Errorf("partitions (-kcat's +ours):\n%s", diff)
	}
}

func TestIntegrationKcatReadsXMLAndRemovesACheckpoint(t *testing.T) {
	s := newStream(t, `CREATE TABLE t (id int PRIMARY KEY, a text, b text)`)
	s.configure("FORMAT XML")
	s.capture(`INSERT INTO t VALUES (1, E'<é>\n', NULL)`)
	s.send()
	type value struct {
		Text string `xml:",chardata"`
		Nil  bool   `xml:"http://www.w3.org/2001/XMLSchema-instance nil,attr"`
	}
	var got struct {
		After []value `xml:"col>after"`
	}
	must(t, xml.Unmarshal([]byte(s.lines("t", "%s")[0]), &got))
	if diff := cmp.Diff([]value{{Text: "1"}, {Text: "<é>\n"}, {Nil: true}}, got.After); diff != "" {
		t.Error(diff)
	}

	replay := []string{"replay", "dirdat/sa", "--params", "dirprm/rshop.prm", "--tables", "public.t"}
	out, _ := s.Run(t.Context(), replay...) // it would repeat the Replicat's work
	advice := regexp.MustCompile(`run there: (printf .*)BROKER`).FindStringSubmatch(out)
	if advice == nil {
		t.Fatalf("no advice in:\n%s", out)
	}
	must(t, exec.CommandContext(t.Context(), "sh", "-c", advice[1]+s.broker).Run())
	s.mentions(s.run(replay...), "Applied 1 transactions")
}
