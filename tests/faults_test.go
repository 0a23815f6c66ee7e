package tests

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
)

var groups = [][]string{{"extract", rig.Extract}, {"replicat", rig.Replicat}}

func (p *pipeline) startGroups() []*child.Process {
	return []*child.Process{p.start(groups[0]...), p.start(groups[1]...)}
}

// balanced holds after each pgbench transaction, and not in the middle of one.
const balanced = `SELECT coalesce((SELECT sum(abalance) FROM pgbench_accounts), 0) = ALL (ARRAY[
	coalesce((SELECT sum(bbalance) FROM pgbench_branches), 0), coalesce((SELECT sum(delta) FROM pgbench_history), 0)])`

func TestKilledProcessesLoseAndRepeatNothing(t *testing.T) {
	withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) {
		for _, address := range []string{p.Source, p.Target} {
			must(t, pgbench(t.Context(), address, "--initialize", "--init-steps=dtp").Run())
		}
		p.setUp("MEGABYTES 500", "MEGABYTES 1")
		must(t, pgbench(t.Context(), p.Source, "--initialize", "--init-steps=g").Run())
		running := p.startGroups()
		p.eventually(p.equal, running...)

		ctx, stopLoad := context.WithCancel(t.Context())
		defer stopLoad()
		load := pgbench(ctx, p.Source, "--no-vacuum", "--client=2", "--rate=500", "--time=3600")
		must(t, load.Start())
		random := rand.New(rand.NewPCG(1, 2))
		kills := 50 // half for each process
		if soaking {
			kills = 200
		}
		for kill := range kills {
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			if kill%7 == 0 {
				time.Sleep(time.Second) // long enough for a checkpoint
			}
			victim := kill % 2
			if !running[victim].Running() {
				t.Fatalf("%s ended by itself:\n%s", groups[victim][0], running[victim].Output())
			}
			_ = running[victim].Stop(syscall.SIGKILL)
			running[victim] = p.start(groups[victim]...)
			must(t, p.holds(p.Target, balanced)())
		}
		stopLoad()
		_ = load.Wait()
		p.eventually(p.equal, running...)
		must(t, p.holds(p.Target, "SELECT count(*) > 1000 FROM pgbench_history")())
		p.stop(running[0])
		p.stop(running[1])
	})
}

func TestServersMayRestartAndACopyReplaysWithoutTheSource(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int); CREATE SCHEMA other; CREATE TABLE other.t (n int)")
		p.setUp()
		running := p.startGroups()
		for i, server := range []*pgserver.Server{p.servers.Source, p.servers.Target, p.servers.Source, p.servers.Target} {
			end := server.Crash
			if i >= 2 {
				end = server.Stop
			}
			p.sql(p.Source, strings.Repeat("INSERT INTO t VALUES (1);", 50))
			p.eventually(p.equal, running...)
			// A source waits for its readers to confirm even what they do not capture.
			p.sql(p.Source, "INSERT INTO t VALUES (2); INSERT INTO other.t VALUES (1); TRUNCATE other.t")
			must(t, end())
			must(t, server.Start(t.Context()))
		}
		p.eventually(p.equal, running...)
		p.stop(running[0])

		must(t, p.servers.Source.Stop())
		elsewhere := &pipeline{t: t, Rig: rig.Rig{Program: program, Home: t.TempDir(), Source: p.Target, Target: newDatabase(t, p.servers.Target)}}
		must(t, os.CopyFS(filepath.Join(elsewhere.Home, "copy"), os.DirFS(filepath.Join(p.Home, "dirdat"))))
		elsewhere.sql(elsewhere.Target, "CREATE TABLE t (n int); CREATE SCHEMA other; CREATE TABLE other.t (n int)")
		if out := elsewhere.run("replay", "copy", "--to", elsewhere.Target); !strings.Contains(out, "Applied 204 transactions") {
			t.Error(out)
		}
		elsewhere.verify()
	})
}

func TestALargeTransactionIsSeenWholeDespiteCutConnections(t *testing.T) {
	withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int, filler text)")
		p.setUp("MEGABYTES 500", "MEGABYTES 1", "BATCHSQL", "BATCHSQL BYTESPERQUEUE 100000")
		running := p.startGroups()
		const rows = 200_000
		p.sql(p.Source, fmt.Sprintf("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, %d) n", rows))
		for _, address := range []string{p.Source, p.Target} {
			p.eventually(p.holds(p.Target, `SELECT EXISTS (TABLE t) OR pg_relation_size('t') > 0`), running...)
			p.sql(address, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'trailgate'")
		}
		p.eventually(func() error {
			must(t, p.holds(p.Target, fmt.Sprintf("SELECT count(*) IN (0, %d) FROM t", rows))())
			return p.equal()
		}, running...)
	})
}

func TestTransactionsArriveInCommitOrderAcrossARestart(t *testing.T) {
	// An open transaction would hold up other tests' REGISTER.
	withEachPlugin(t, ownServers(), func(_ *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int)")
		p.setUp()
		long := p.session(p.Source)
		for _, step := range []string{"BEGIN; INSERT INTO t VALUES (1)", "COMMIT"} {
			long(step)
			p.sql(p.Source, "INSERT INTO t VALUES (2)")
			p.catchUp()
		}
	})
}

func TestAnIdleSlotAdvances(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.sql(p.Source, "CREATE TABLE t (n int)")
		p.setUp()
		extract := p.start(groups[0]...)
		for _, database := range []string{p.Source, newDatabase(t, p.servers.Source)} {
			written := strings.TrimSpace(p.sql(database, "CREATE SCHEMA other; CREATE TABLE other.t AS SELECT generate_series(1, 10000); SELECT pg_current_wal_lsn()"))
			p.eventually(func() error {
				p.sql(p.Source, "CHECKPOINT") // decoding can restart only at one
				return p.holds(p.Source, "SELECT least(confirmed_flush_lsn, restart_lsn) >= '"+written+"' FROM pg_replication_slots")()
			}, extract)
		}
		_ = extract.Stop(syscall.SIGKILL)
		p.run("extract", rig.Extract, "--once") // the slot is ahead of the last commit, and that is no gap
	})
}

func TestDemo(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	must(t, errors.Join(os.Chmod(filepath.Dir(scratch), 0o755), os.Chmod(scratch, 0o755))) // as root, the servers run as nobody
	cmd := rig.Rig{Program: program, Home: scratch}.Command(t.Context(), "demo")
	cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "The target equals the source") {
		t.Fatalf("%v\n%s", err, out)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
