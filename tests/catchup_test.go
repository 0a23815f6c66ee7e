package tests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/rig"
)

// These have servers to themselves, since all of a server's log counts towards a backlog.
func TestCatchingUpGivesWayToStreamingAndComesBack(t *testing.T) {
	withEachPlugin(t, ownServers("temp_file_limit=0", "work_mem=1MB"), func(t *testing.T, p *pipeline) {
		p.onBoth("CREATE TABLE t (n int, note text); ALTER TABLE t ALTER note SET STORAGE PLAIN")
		fill := func(transactions int) {
			p.sql(p.Source, fmt.Sprintf("DO $$BEGIN FOR i IN 1..%d LOOP INSERT INTO t SELECT i, repeat('x', 5000) FROM generate_series(1, 20); COMMIT; END LOOP; END$$", transactions))
		}
		p.setUp()
		for _, c := range []struct{ options, want, not string }{
			{"CATCHUPBYTES 1000000", "catching up failed, so the Extract streams for now", "trying again"},
			{"CATCHUPBYTES 1000000, NOCATCHUP", "changes=300", "catching up"},
			{"CATCHUPBYTES 1000000, MAXCATCHUPBYTES 1000", "changes=300", "catching up"},
		} {
			must(t, p.Install("GETTRUNCATES\nTABLE", "TRANLOGOPTIONS "+c.options+"\nTABLE"))
			fill(15)
			if out := p.run("extract", rig.Extract, "--once"); !strings.Contains(out, c.want) || strings.Contains(out, c.not) {
				t.Errorf("%s gave:\n%s", c.options, out)
			}
		}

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
