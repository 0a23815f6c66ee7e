package tests

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/trailgate/trailgate/internal/rig"
)

func TestOpenTransactionsAreSpooled(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	if p.servers.Source.Version() < 14 {
		t.Skip("this server sends no open transaction")
	}
	const rows = "INSERT INTO t SELECT n, repeat('x', 100) FROM generate_series(1, 3000) n;"
	const streamed = "SELECT stream_bytes > 1000000 FROM pg_stat_replication_slots JOIN pg_replication_slots USING (slot_name) WHERE database = current_database()"
	p.onBoth("CREATE TABLE t (n int, note text)")
	p.sql(p.Source, decodingMemory("64kB"))
	p.setUp("GETTRUNCATES\nTABLE", "CACHEMGR CACHESIZE 100KB\nTRANLOGOPTIONS NOCATCHUP\nTABLE")
	running := p.startGroups()

	// Others pass them, nothing of them shows, and a kill loses none of it.
	kept, dropped := p.session(p.Source), p.session(p.Source)
	kept("BEGIN;" + rows + "SAVEPOINT s;" + rows + "SAVEPOINT nested;" + rows + "RELEASE nested")
	dropped("BEGIN;" + rows)
	p.sql(p.Source, "INSERT INTO t VALUES (-1)")
	p.eventually(p.equal, running...)
	p.eventually(p.holds(p.Source, streamed), running...)
	_ = running[0].Stop(syscall.SIGKILL)
	if left, err := os.ReadDir(p.Home + "/dirtmp"); err != nil || len(left) > 0 {
		t.Errorf("dirtmp has %v: %v", left, err)
	}
	running[0] = p.start(groups[0]...)
	kept("ROLLBACK TO s;" + rows)
	dropped("ROLLBACK")
	kept("COMMIT")
	p.eventually(p.equal, running...)
	p.stop(running[0])

	// Without room, or on request, the source keeps them.
	for params, warns := range map[string]bool{"": true, "TRANLOGOPTIONS NOSPOOL": false} {
		must(t, p.Install("GETTRUNCATES\nTABLE", "CACHEMGR CACHESIZE 1, CACHEDIRECTORY elsewhere 100 KB\n"+params+"\nTABLE"))
		p.sql(p.Source, rows)
		out := p.run("extract", rig.Extract, "--once")
		if strings.Contains(out, "elsewhere: it has reached its limit of 102400 bytes") != warns || !strings.Contains(out, "changes=") {
			t.Errorf("%q gave:\n%s", params, out)
		}
		p.eventually(p.equal, running[1])
	}
}

// The server reports no rollback of a subtransaction whose changes it has read back from its own disk.
func TestSpooledRowsThatWereRolledBackStayOut(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth("CREATE TABLE t (n int, note text)")
	p.sql(p.Source, decodingMemory("64kB"))
	p.setUp("GETTRUNCATES\nTABLE", "TRANLOGOPTIONS NOCATCHUP\nTABLE")
	const rows = "INSERT INTO t SELECT generate_series(1, 20000);"
	open := p.session(p.Source)
	open("BEGIN; INSERT INTO t VALUES (0); SAVEPOINT a;" + rows)
	p.catchUp() // the next connection finds that before its start, and so spills it
	running := p.startGroups()
	open("SAVEPOINT b;" + rows)
	p.sql(p.Source, "INSERT INTO t VALUES (-1)")
	p.eventually(p.equal, running...)
	open("ROLLBACK TO a; INSERT INTO t VALUES (-2); COMMIT")
	p.eventually(p.holds(p.Target, "SELECT EXISTS (SELECT FROM t WHERE n = -2)"), running...)
	p.verify()
}
