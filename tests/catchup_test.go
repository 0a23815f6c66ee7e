package tests

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/rig"
)

// These tests have servers to themselves, since all of a server's log counts towards a backlog.

func TestABacklogIsReadInStretches(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		const fill = "DO $$BEGIN FOR i IN 1..100 LOOP INSERT INTO t SELECT i, repeat('é', 500) FROM generate_series(1, 10); COMMIT; END LOOP; END$$;"
		p.Program = plainProgram
		p.onBoth("CREATE TABLE t (n int, note text)")
		p.setUp("GETTRUNCATES\nTABLE", "TRANLOGOPTIONS CATCHUPBYTES 20001\nTABLE")

		// They end anywhere, even inside a record. One transaction is open across them all.
		open := p.session(p.Source)
		open("BEGIN; INSERT INTO t VALUES (-1)")
		p.sql(p.Source, fill)
		open("COMMIT")
		out := p.run("extract", rig.Extract, "--once")
		must(t, matches(out, `\A(.*INFO.*\n)+\z`, `(catching up(?s:.*)){4}transactions=101 changes=1001`))
		position := regexp.MustCompile(`stopped: position=(\S+)`).FindStringSubmatch(out)[1]
		must(t, p.holds(p.Source, "SELECT confirmed_flush_lsn > '"+position+"' FROM pg_replication_slots")())
		p.catchUp()

		// What is skipped stays so, though a query would send it. The position lies inside its commit record.
		p.sql(p.Source, "SELECT pg_create_logical_replication_slot('scout', 'test_decoding'); INSERT INTO t VALUES (-2)")
		skipped := p.sql(p.Source, "SELECT '0/' || to_hex((max(lsn::text)::pg_lsn - '0/1')::int8) FROM pg_logical_slot_get_changes('scout', NULL, NULL) WHERE data LIKE 'COMMIT%'")
		p.sql(p.Source, fill+fill)
		p.admin("ALTER EXTRACT eshop, LSN " + skipped)
		must(t, matches(p.run("extract", rig.Extract, "--once"), "transactions=200 changes=2000"))
	})
}

func TestCatchingUpGivesWayToStreamingAndComesBack(t *testing.T) {
	withEachPlugin(t, ownServers("temp_file_limit=0", "work_mem=1MB"), func(t *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int, note text); ALTER TABLE t ALTER note SET STORAGE PLAIN")
		fill := func(transactions int) {
			p.sql(p.Source, fmt.Sprintf("DO $$BEGIN FOR i IN 1..%d LOOP INSERT INTO t SELECT i, repeat('x', 5000) FROM generate_series(1, 20); COMMIT; END LOOP; END$$", transactions))
		}
		p.setUp()
		// This holds the slot's restart point back. Otherwise the server may put it so close that a stretch keeps within any limit.
		open := p.session(p.Source)
		open("BEGIN; INSERT INTO t VALUES (0)")
		for _, c := range []struct{ options, want, not string }{
			{"CATCHUPBYTES 1000000", "catching up failed, so the Extract streams for now", "trying again"},
			{"CATCHUPBYTES 1000000, NOCATCHUP", "changes=300", "catching up"},
			{"CATCHUPBYTES 1000000, MAXCATCHUPBYTES 1000000", "changes=300", "catching up"},
		} {
			must(t, p.Install("GETTRUNCATES\nTABLE", "TRANLOGOPTIONS "+c.options+"\nTABLE"))
			fill(15)
			if out := p.run("extract", rig.Extract, "--once"); !strings.Contains(out, c.want) || strings.Contains(out, c.not) {
				t.Errorf("%s gave:\n%s", c.options, out)
			}
		}
		open("ROLLBACK")

		p.sql(p.Source, "CREATE ROLE plain LOGIN REPLICATION PASSWORD 'p'; ALTER ROLE plain SET temp_file_limit = -1")
		must(t, p.Install("GETTRUNCATES\nTABLE", "USERID plain, PASSWORD p\nTRANLOGOPTIONS CATCHUPBYTES 1000000\nTABLE"))
		fill(30)
		if out := p.run("extract", rig.Extract, "--once"); !strings.Contains(out, "SET temp_file_limit") || strings.Contains(out, "catching up") {
			t.Errorf("a role without a limit gave:\n%s", out)
		}

		// A stream that falls behind goes over to stretches, and back.
		p.sql(p.Source, "ALTER ROLE postgres SET work_mem = '200MB'")
		must(t, p.Install("GETTRUNCATES\nTABLE", "TRANLOGOPTIONS CATCHUPBYTES 2000000\nTABLE"))
		extract := p.start("extract", rig.Extract)
		p.eventually(says(extract, "capturing"), extract)
		p.admin("SEND eshop, SUSPEND")
		fill(300)
		time.Sleep(2500 * time.Millisecond)
		p.admin("SEND eshop, RESUME")
		p.eventually(says(extract, "catching up"), extract)
		p.eventually(p.holds(p.Source, "SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming')"), extract)
		fill(1)
		p.eventually(func() error { return matches(p.admin("SEND eshop, LOGEND"), "^YES") }, extract)
		p.stop(extract)
		p.catchUp()

		// An Extract that is suspended in a stretch holds no snapshot, and keeps its slot in use.
		must(t, p.Install("TABLE public.*;", "TRANLOGOPTIONS CATCHUPBYTES 2000000\nTABLE public.*, FILTER (ON INSERT, n = -1), EVENTACTIONS (SUSPEND);"))
		p.sql(p.Source, "CHECKPOINT; INSERT INTO t VALUES (-1)")
		fill(300)
		extract = p.start("extract", rig.Extract)
		p.eventually(func() error {
			return matches(extract.Output(), `catching up.*\n.*\n.*an event suspends.*\n(?s:.*)capturing.*\n\z`)
		}, extract)
		p.eventually(p.holds(p.Source, "SELECT bool_and(active) AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE query LIKE 'COPY%') FROM pg_replication_slots"), extract)
	})
}

// The lock is on a catalog that only decoding reads, and lasts for longer than a link may be silent.
func TestASlowStretchIsNotTakenForADeadLink(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.onBoth("CREATE TABLE t (n int)")
	p.setUp("GETTRUNCATES\nTABLE", "TRANLOGOPTIONS CATCHUPBYTES 20000\nTABLE")
	p.sql(p.Source, "SELECT pg_replication_origin_create('o'); SELECT pg_replication_origin_session_setup('o'); INSERT INTO t SELECT generate_series(1, 1000)")
	locker := p.session(p.Source)
	locker("BEGIN; LOCK pg_replication_origin")
	extract := p.start("extract", rig.Extract)
	p.eventually(p.holds(p.Source, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE query LIKE 'COPY%' AND now() - query_start > '33s')"), extract)
	locker("COMMIT")
	p.eventually(p.equal, extract, p.start("replicat", rig.Replicat))
	must(t, matches(extract.Output(), `\A(.*INFO.*\n)+\z`))
}
