package tests

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/rig"
)

// noise is rows that fill several trail files of a megabyte.
const noise = `INSERT INTO t SELECT n, string_agg(md5(random()::text), '') FROM generate_series(1, 4000) n, generate_series(1, 50) GROUP BY n`

func TestATransactionIsAppliedOnceThoughItsCommitGoesUnanswered(t *testing.T) {
	withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) {
		p.useProxies()
		p.onBoth("CREATE TABLE t (n int, filler text)")
		p.setUp("MEGABYTES 500", "MEGABYTES 1")
		for _, transaction := range []string{noise, "INSERT INTO t VALUES (0)"} {
			p.sql(p.Source, transaction)
			lost := p.toTarget.LoseCommitReply()
			if p.catchUp(); !lost() {
				t.Error("no reply was lost")
			}
		}
		_, err := os.Stat(filepath.Join(p.Home, rig.Trail+"000000003"))
		must(t, err)
	})
}

// The target's end of the dead link holds the checkpoint's lock, and the
// source's end holds the slot.
func TestLinksThatDieWithoutClosingAreReplaced(t *testing.T) {
	withEachPlugin(t, ownServers("wal_sender_timeout=2s"), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		running := p.startGroups()
		holder := p.session(p.Target)
		holder("BEGIN; LOCK t")
		p.sql(p.Source, "INSERT INTO t VALUES (2)")
		p.eventually(p.holds(p.Target, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"), running...)
		p.toSource.Stall(true)
		p.toTarget.Stall(true)
		holder("COMMIT")
		p.sql(p.Source, "INSERT INTO t VALUES (3)")
		p.eventually(p.equal, running...)
		must(t, errors.Join(says(running[0], "trying again")(), says(running[1], "each waiting for the other")()))
	})
}

func TestALongWaitIsNoDeadLink(t *testing.T) {
	withEachPlugin(t, ownServers("wal_sender_timeout=10s"), func(t *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int, filler text)")
		p.setUp("MEGABYTES 500", "MEGABYTES 1", "GETTRUNCATES\nTABLE", "TRANLOGOPTIONS NOCATCHUP\nTABLE") // only a stream has a timeout
		// The Replicat waits for a lock, and the Extract for a disk: opening a pipe blocks.
		holder := p.session(p.Target)
		holder("BEGIN; LOCK t")
		pipe := filepath.Join(p.Home, rig.Trail+"000000001.tmp")
		must(t, errors.Join(os.Mkdir(filepath.Dir(pipe), 0o750), syscall.Mkfifo(pipe, 0o600)))
		p.sql(p.Source, "INSERT INTO t VALUES (0); "+strings.Repeat(noise+";", 3))
		running := p.startGroups()
		p.eventually(p.holds(p.Target, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"), running...)
		time.Sleep(23 * time.Second) // two looks at the silent connection
		must(t, p.holds(p.Source, "SELECT active FROM pg_replication_slots")())

		_ = running[0].Stop(syscall.SIGKILL)
		must(t, os.Remove(pipe))
		holder("COMMIT")
		running[0] = p.start(groups[0]...)
		p.eventually(p.equal, running...)
		if out := running[1].Output(); strings.Contains(out, "trying again") {
			t.Error(out)
		}
	})
}

func TestASlotThatIsStillInUseIsWaitedFor(t *testing.T) {
	withEachPlugin(t, sharedServers, func(_ *testing.T, p *pipeline) {
		p.withOneTable()
		running := p.startGroups()
		p.eventually(p.holds(p.Source, "SELECT active FROM pg_replication_slots WHERE database = current_database()"), running...)
		p.toSource.Stall(true)
		_ = running[0].Stop(syscall.SIGKILL)
		running[0] = p.start(groups[0]...)
		p.eventually(says(running[0], "is active for PID"), running...)
		p.toSource.Cut()
		p.sql(p.Source, "INSERT INTO t VALUES (2)")
		p.eventually(p.equal, running...)
	})
}

// Trail files may be deleted on the strength of the checkpoint, so it must be
// durable even where the target's own commits are not.
func TestAnAppliedCommitSurvivesACrashOfAnAsynchronousTarget(t *testing.T) {
	withEachPlugin(t, ownServers("synchronous_commit=off", "wal_writer_delay=10s"), func(t *testing.T, p *pipeline) {
		p.withOneTable()
		must(t, p.servers.Target.Crash())
		must(t, p.servers.Target.Start(t.Context()))
		p.verify()
	})
}

// The rows of one COPY share their positions in the log.
func TestCopiedRowsArriveOnceThoughBothProcessesAreKilled(t *testing.T) {
	withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int)")
		p.setUp("BATCHSQL", "BATCHSQL BYTESPERQUEUE 100000")
		p.sql(p.Source, "COPY t FROM STDIN;\n"+strings.Repeat("1\n", 100_000))
		for kill := range 6 {
			running := p.startGroups()
			time.Sleep(time.Duration(100+kill*150) * time.Millisecond)
			for _, process := range running {
				_ = process.Stop(syscall.SIGKILL)
			}
			must(t, p.holds(p.Target, "SELECT count(*) IN (0, 100000) FROM t")())
		}
		p.catchUp()
	})
}
