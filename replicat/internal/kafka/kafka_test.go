package kafka

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/message"
	"github.com/trailgate/trailgate/trail"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheckpointOfVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/checkpoint-v1.json")
	must(t, err)
	want := checkpoint.Row{
		Table: checkpoint.Default, Group: "rshop", Trail: "9f1c", Sources: []string{"public.*"}, Targets: []string{"shop.*"},
		Position: trail.CommitID{Epoch: 2, LSN: 0x1A2B, Step: 3}, Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC),
		At: trail.Position{Seq: 4, Offset: 567}, Partial: 8, Skipped: []string{"0/1A00"},
	}
	got, err := decode(fixture)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
	if written, err := encode(want); err != nil || !bytes.Equal(written, bytes.TrimSpace(fixture)) {
		t.Errorf("got %s, %v", written, err)
	}
	for value, want := range map[string]string{`{"version":2,"position":7}`: "newer Trailgate", `{}`: "not a checkpoint", `text`: "not a checkpoint"} {
		if _, err := decode([]byte(value)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func TestFaultyAddressesAreNotRepeated(t *testing.T) {
	for text, want := range map[string]string{
		"kafka://":                                     "malformed",
		"kafka://host:9092/topic":                      "malformed",
		"kafka://ann:sesame":                           "malformed",
		"kafka://ann:1?sesame@host":                    "malformed",
		"kafka://ann:%sesame@host":                     "malformed",
		"kafka://host?password=a&sesame":               "unknown setting",
		"kafka://host?password=sesame":                 "needs a user and a password",
		"kafka://ann:sesame@host?sasl=gssapi":          "sasl is one of",
		"kafka://ann:sesame@host?sslmode=require":      "verify-full or disable",
		"kafka://host?sslmode=disable&sslrootcert=a":   "remove one of the two",
		"kafka://host?sslrootcert=kafka_test.go":       "holds no certificate",
		"kafka://[::1]:9092,host?sslcert=no-such-file": "no such file",
	} {
		a, err := parseAddress(text)
		if err == nil {
			_, err = a.options(strings.Clone)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

var group = checkpoint.Row{Table: checkpoint.Default, Group: "g", Trail: "t"}

func startCluster(t *testing.T, options ...kfake.Opt) (broker string) {
	fake, err := kfake.NewCluster(options...)
	must(t, err)
	t.Cleanup(fake.Close)
	return fake.ListenAddrs()[0]
}

func claim(t *testing.T, address string, run *Run) (*Cluster, *Producer, error) {
	c, err := Connect(t.Context(), address, rule.Kafka{}, strings.Clone)
	must(t, err)
	t.Cleanup(c.Close)
	p, _, err := c.Claim(t.Context(), run, group, nil)
	if err == nil {
		t.Cleanup(p.Close)
	}
	return c, p, err
}

func at(lsn uint64) *checkpoint.Mark {
	return &checkpoint.Mark{Commit: trail.Commit{ID: trail.CommitID{Epoch: 1, LSN: lsn}}}
}

func TestCopyThatIsFencedBeforeItsCommit(t *testing.T) {
	address := "kafka://" + startCluster(t)
	var earlier, later Run
	_, first, err := claim(t, address, &earlier)
	must(t, err)
	must(t, first.Pass(t.Context(), at(1)))
	uncommitted := group
	uncommitted.Position = at(2).Commit.ID
	value, err := encode(uncommitted)
	must(t, err)
	must(t, first.Send(t.Context(), first.checkpoints, 0, &message.Message{Key: []byte(keyOf(checkpointKey, group)), Value: value}))
	must(t, first.flush(t.Context()))

	_, second, err := claim(t, address, &later)
	must(t, err)
	if got := second.Checkpoint().Position; got != at(1).Commit.ID {
		t.Fatalf("the later copy starts after %s", got)
	}
	if err := first.Pass(t.Context(), at(2)); !session.Transient(err) {
		t.Fatalf("the earlier copy's commit gave %v", err)
	}
	if _, _, err := claim(t, address, &earlier); !errors.Is(err, ErrFenced) || session.Transient(err) {
		t.Fatalf("its next connection gave %v", err)
	}
	must(t, second.Pass(t.Context(), at(3)))
	must(t, second.Forget(t.Context()))
	if _, third, err := claim(t, address, &later); err != nil || !third.Checkpoint().Position.IsZero() {
		t.Fatalf("after Forget: %v", err)
	}
}

func TestMemoryIsUsedAgainOnlyOnceTheBrokersHaveItsMessages(t *testing.T) {
	broker := startCluster(t)
	c, p, err := claim(t, "kafka://"+broker, &Run{})
	must(t, err)
	topic, err := c.Ensure(t.Context(), "t")
	must(t, err)
	const size, messages = 2048, 5 * maxUnanswered / 2 / 2048
	value := func(n int64) []byte { return bytes.Repeat(fmt.Appendf(nil, "%8d", n), size/8) }
	for n := range int64(messages) {
		must(t, p.Send(t.Context(), topic, 0, &message.Message{Value: value(n)}))
	}
	must(t, p.Pass(t.Context(), at(1)))
	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(t, err)
	defer consumer.Close()
	for n := int64(0); n < messages; {
		fetches := consumer.PollFetches(t.Context())
		must(t, fetches.Err())
		for _, r := range fetches.Records() {
			if !bytes.Equal(r.Value, value(n)) {
				t.Fatalf("message %d is %.20s", n, r.Value)
			}
			n++
		}
	}
}

func TestClientCertificate(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	address := "kafka://" + startCluster(t, kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert})) + "?sslrootcert=ca"
	for settings, admitted := range map[string]bool{"": false, "&sslcert=cert&sslkey=key": true} {
		c, err := Connect(t.Context(), address+settings, rule.Kafka{}, func(string) string { return file })
		if err == nil {
			c.Close()
		}
		if (err == nil) != admitted {
			t.Errorf("with %q: %v", settings, err)
		}
	}
}

func TestTheManualsRightsAreEnough(t *testing.T) {
	grant := func(resource kmsg.ACLResourceType, prefix string, operations ...kmsg.ACLOperation) (acls []kfake.ACL) {
		for _, operation := range operations {
			acls = append(acls, kfake.ACL{Resource: resource, Name: prefix, Pattern: kmsg.ACLResourcePatternTypePrefixed, Operation: operation, Allow: true})
		}
		return acls
	}
	acls := grant(kmsg.ACLResourceTypeTransactionalId, "trailgate.checkpoint", kmsg.ACLOperationWrite)
	acls = append(acls, grant(kmsg.ACLResourceTypeTopic, "trailgate.checkpoint", kmsg.ACLOperationCreate, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationWrite, kmsg.ACLOperationRead)...)
	acls = append(acls, grant(kmsg.ACLResourceTypeTopic, "public.", kmsg.ACLOperationCreate, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationWrite)...)
	broker := startCluster(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "ann", "secret", acls...))
	c, p, err := claim(t, "kafka://ann:secret@"+broker+"?sasl=plain&sslmode=disable", &Run{})
	must(t, err)
	topic, err := c.Ensure(t.Context(), "public.t")
	must(t, err)
	must(t, p.Send(t.Context(), topic, 0, &message.Message{Value: []byte("v")}))
	must(t, p.Pass(t.Context(), at(1)))
	if _, err := c.Ensure(t.Context(), "private.t"); err == nil || session.Transient(err) || !strings.Contains(err.Error(), "The user needs") {
		t.Errorf("got %v", err)
	}
}

func TestSharesOfVersion1(t *testing.T) {
	const record = `{"version":1,"statements":[{"flow":"f","parts":[1,2],"of":4,"hashed":["id"],"other_conditions":"a = 1"}]}`
	own := checkpoint.Row{Group: "r2", Trail: "9f1c"}
	statements := []Statement{{Flow: "f", Share: mapping.Share{Parts: []int{2}, Of: 4, Hashed: []string{"id"}, Rest: "a = 1"}}}
	for value, want := range map[string]string{record: "r1 has been sending part 1 and 2 of 4 by (id)", `{"version":2}`: "newer Trailgate"} {
		l := &ledger{values: map[string][]byte{"shares/9f1c/r1": []byte(value)}}
		if err := l.checkShares(own, statements); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}
