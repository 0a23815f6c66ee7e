package tests

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/trail"
)

// written is how far a table's topic has got, whether that is committed or not.
func (s *stream) written(table string) (total int64) {
	ends, _ := s.admin.ListEndOffsets(s.t.Context(), s.topic(table)) // it may not exist yet
	for _, end := range ends[s.topic(table)] {
		total += max(end.Offset, 0)
	}
	return total
}

// awaitWrite returns as soon as the topic has grown, which is mostly inside a transaction.
func (s *stream) awaitWrite(table string, before int64, process *child.Process) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); s.written(table) == before; time.Sleep(2 * time.Millisecond) {
		if !process.Running() || time.Now().After(deadline) {
			s.t.Fatalf("nothing was sent:\n%s", process.Output())
		}
	}
}

func TestKafkaConsumerSeesEachChangeOnceAcrossKills(t *testing.T) {
	const accounts = 40
	s := newStream(t, fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, %d), 0`, accounts))
	rounds, random := 12, rand.New(rand.NewPCG(seed, 2))
	if soaking {
		rounds = 200
	}
	t.Log("seed", seed)
	extract := s.start("extract", rig.Extract)
	var want []string
	for round, n := 0, 0; round < rounds; round++ {
		// A transaction is then one batch, pieces, or parts that commit one by one.
		s.configure([]string{"GROUPTRANSOPS 10", "BATCHSQL BYTESPERQUEUE 2000", "MAXTRANSOPS 7"}[random.IntN(3)])
		before := s.written("t")
		for range 3 {
			n++
			s.sql(s.Source, fmt.Sprintf("DO $$BEGIN FOR i IN 1..%d LOOP UPDATE t SET n = n + 1 WHERE id = i; END LOOP; END$$", accounts))
			for id := 1; id <= accounts; id++ {
				want = append(want, fmt.Sprintf(`u null {"id":%d,"n":%d}`, id, n))
			}
		}
		replicat := s.start("replicat", rig.Replicat)
		s.awaitWrite("t", before, replicat)
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		_ = replicat.Stop(syscall.SIGKILL) // that it was killed is no news
	}
	s.stop(extract)
	s.capture("")
	s.send()
	s.expect("t", want...)
}

func TestKafkaGetsNothingOfALargeTransactionBeforeItsCommit(t *testing.T) {
	s := newStream(t, numbered)
	s.configure("BATCHSQL BYTESPERQUEUE 1000")
	must(t, os.MkdirAll(filepath.Join(s.Home, "dirdat"), 0o750))
	w, err := trail.OpenWriter(trail.At(filepath.Join(s.Home, rig.Trail)), trail.WriterOptions{ID: "made", FileSize: 1 << 20})
	must(t, err)
	must(t, w.Start(trail.Source{}))
	table := &trail.Table{Name: trail.Name{Schema: "public", Table: "t"}, Columns: []trail.Column{{Name: "id", Type: "integer", Key: true}}}
	insert := func(from, to int) {
		for id := from; id <= to; id++ {
			must(t, w.Write(&trail.Record{Op: trail.OpInsert, Table: table, New: []trail.Value{{Kind: trail.Text, Text: fmt.Append(nil, id)}}}))
		}
	}
	commit := func(lsn uint64) {
		must(t, w.Write(&trail.Record{Op: trail.OpCommit, Commit: &trail.Commit{ID: trail.CommitID{Epoch: 1, LSN: lsn}, Time: time.Now()}}))
	}
	insert(1, 1)
	commit(1)
	insert(1000, 1100)
	must(t, w.Flush())
	replicat := s.start("replicat", rig.Replicat)
	s.awaitIDs(1, replicat)
	must(t, w.Abandon())
	insert(2, 100)
	commit(2)
	must(t, w.Close())
	s.awaitIDs(100, replicat)
}

func (s *stream) awaitIDs(n int, running ...*child.Process) {
	s.t.Helper()
	s.eventually(func() error {
		if s.written("t") == 0 || len(s.changes("t")) < n {
			return errors.New("the topic lacks changes")
		}
		return nil
	}, running...)
	s.expectIDs("t", n)
}

func TestKafkaFencesTheEarlierCopyForGood(t *testing.T) {
	s := newStream(t, numbered)
	s.capture("INSERT INTO t VALUES (1)")
	elsewhere := *s.pipeline
	elsewhere.Home = t.TempDir()
	must(t, os.CopyFS(elsewhere.Home, os.DirFS(s.Home)))
	must(t, errors.Join(os.RemoveAll(filepath.Join(elsewhere.Home, "dirdat")), os.Symlink(filepath.Join(s.Home, "dirdat"), filepath.Join(elsewhere.Home, "dirdat"))))

	first := s.start("replicat", rig.Replicat)
	s.awaitIDs(1, first)
	second := elsewhere.start("replicat", rig.Replicat)
	s.eventually(says(second, "applying"), second)
	s.capture("INSERT INTO t VALUES (2)")
	s.eventually(func() error {
		if first.Running() {
			return errors.New("the first copy still runs")
		}
		return nil
	}, second)
	must(t, says(first, "has fenced this one")())
	s.capture("INSERT INTO t VALUES (3)")
	s.awaitIDs(3, second)
}

func TestKafkaPassingFaultsAreRiddenOut(t *testing.T) {
	s := newStream(t, numbered, faked)
	s.run("admin", "-c", "DBLOGIN SOURCEDB '"+s.Source+"'", "-c", "ADD HEARTBEATTABLE, FREQUENCY 1")
	extract, replicat := s.start("extract", rig.Extract), s.start("replicat", rig.Replicat)
	fail := func(key kmsg.Key, err *kerr.Error) func() {
		return func() { s.fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: err}) }
	}
	faults := []func(){
		func() {},
		fail(kmsg.Produce, kerr.NotEnoughReplicas),
		fail(kmsg.Produce, kerr.InvalidProducerEpoch), // as after a transaction has timed out
		fail(kmsg.EndTxn, kerr.ProducerFenced),
		func() { s.fake.ShufflePartitionLeaders(); s.fake.RehashCoordinators() },
		func() {
			s.fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("cut"), true })
		},
	}
	for i, fault := range faults {
		fault()
		s.sql(s.Source, fmt.Sprintf("INSERT INTO t VALUES (%d)", i+1))
		s.awaitIDs(i+1, extract, replicat)
	}
	must(t, says(replicat, "trying again")())
	s.eventually(func() error {
		out := s.run("admin", "-c", "INFO REPLICAT rshop", "-c", "LAG REPLICAT rshop", "-c", "STATS REPLICAT rshop, TOTAL")
		if !strings.Contains(out, "Last heartbeat took") || !strings.Contains(out, "public.t") {
			return errors.New(out)
		}
		return nil
	}, extract, replicat)
	s.stop(replicat)
}

func TestKafkaTransactionThatOutlastsTheTimeout(t *testing.T) {
	s := newStream(t, numbered, faked)
	s.capture("INSERT INTO t SELECT generate_series(1, 60)")
	s.configure("MAXRATE 10\nBATCHSQL BYTESPERQUEUE 1000\nKAFKAOPTIONS TRANSACTIONTIMEOUT 1 SECOND")
	s.refused("or let MAXTRANSOPS commit it in parts", sendOnce...)
	s.configure("KAFKAOPTIONS TRANSACTIONTIMEOUT 1 HOUR")
	s.refused("transaction.max.timeout.ms", sendOnce...)
	s.configure("MAXTRANSOPS 25")
	s.send()
	s.expectIDs("t", 60)
}

func TestKafkaOverTLSWithALogin(t *testing.T) {
	// It lends its certificate, which is good for 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	const password = "open/sesame@1+"
	s := newStream(t, numbered, kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("SCRAM-SHA-512", "ann", password), kfake.Superuser("SCRAM-SHA-256", "bob", password), kfake.Superuser("PLAIN", "cat", password))
	s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	s.capture("INSERT INTO t VALUES (1)")
	s.run("admin", "-c", "ALTER CREDENTIALSTORE ADD USER cat PASSWORD '"+password+"' ALIAS stream")
	const escaped = "open%2Fsesame%401+"
	for _, c := range []struct{ target, want string }{
		{"'kafka://ann:" + escaped + "@BROKER?sslrootcert=ca.pem'", "changes=1"},
		{"'kafka://BROKER?sslrootcert=ca.pem&sasl=scram-sha-256' USERID bob, PASSWORD '" + password + "'", "changes=0"},
		{"'kafka://BROKER?sslrootcert=ca.pem&sasl=plain' USERIDALIAS stream", "changes=0"},
		{"'kafka://ann:" + escaped + "@BROKER'", "certificate signed by unknown authority"},
		{"'kafka://ann:" + password + "@BROKER'", "malformed"},
		{"'kafka://ann:wrong-sesame@BROKER?sslrootcert=ca.pem'", "check the address, its sslmode and sasl, and the login"},
		{"'kafka://BROKER'", "check the address, its sslmode and sasl, and the login"},
	} {
		s.configure("TARGETDB " + strings.Replace(c.target, "BROKER", s.broker, 1))
		out, _ := s.Run(t.Context(), sendOnce...) // what it says tells
		s.mentions(out, c.want)
		out += s.run("admin", "-c", "VIEW PARAMS rshop", "-c", "VIEW REPORT rshop", "-c", "INFO REPLICAT rshop, DETAIL")
		if strings.Contains(out, "sesame") {
			t.Errorf("the password is shown:\n%s", out)
		}
	}
}

func TestKafkaCheckpointIsLostUnderARunThatWasToldWhereToBegin(t *testing.T) {
	s := newStream(t, numbered, faked)
	s.capture("INSERT INTO t VALUES (1)")
	position := regexp.MustCompile(`position=(\S+)`).FindStringSubmatch(s.send())[1]
	s.capture("INSERT INTO t VALUES (2)")
	s.run("admin", "-c", "START REPLICAT rshop, AFTERCSN "+position+" !")
	s.awaitIDs(2)
	must(t, s.fake.DeleteTopic(s.topic("checkpoint")))
	s.capture("INSERT INTO t VALUES (3)")
	s.eventually(func() error {
		if len(s.changes("t")) > 3 {
			t.Fatalf("the topic has %q", s.changes("t"))
		}
		return matches(s.run("admin", "-c", "VIEW REPORT rshop"), "so all would be sent again")
	})
	s.expectIDs("t", 2)
}
