package tests

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/trailgate/trailgate/internal/rig"
)

// loading is the edits with which the example loads its tables under the given options.
func loading(options string) []string {
	return []string{"\nEXTTRAIL dirdat/sa", "\nEXTTRAIL dirdat/sa\nINITIALLOADOPTIONS USESNAPSHOT " + options}
}

// loadStatus returns a check of what INFO says of the Extract.
func (p *pipeline) loadStatus(pattern string) func() error {
	return func() error {
		if out := p.run("admin", "-c", "INFO "+rig.Extract); !regexp.MustCompile(pattern).MatchString(out) {
			return errors.New(out)
		}
		return nil
	}
}

// The history table has no key, so a row that is loaded and streamed as well would be there twice.
func TestALoadUnderWritesHasEachRowOnce(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		must(t, pgbench(t.Context(), p.Source, "--initialize", "--quiet").Run())
		must(t, pgbench(t.Context(), p.Target, "--initialize", "--init-steps=dtp").Run())
		p.setUp(loading("FETCHSIZE 1000")...)
		writing, stop := context.WithCancel(t.Context())
		writers := pgbench(writing, p.Source, "--time=600", "--client=2", "--rate=300", "--no-vacuum")
		must(t, writers.Start())
		defer stop()
		older := p.session(p.Source)
		older("BEGIN; INSERT INTO pgbench_history (tid) VALUES (-1)")
		extract, replicat := p.start("extract", rig.Extract), p.start("replicat", rig.Replicat)
		p.eventually(p.loadStatus("4 tables to load, waiting for a snapshot"), extract)
		older("INSERT INTO pgbench_history (tid) VALUES (-2); COMMIT")
		p.eventually(says(extract, "all tables are loaded"), extract, replicat)
		stop()
		_ = writers.Wait() // it was killed
		p.eventually(p.equal, extract, replicat)
	})
}

func TestAnInterruptedLoadKeepsItsFinishedTables(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.onBoth(`CREATE TABLE quick (id int PRIMARY KEY); CREATE TABLE slow (id int PRIMARY KEY, filler text)`)
	p.sql(p.Source, `INSERT INTO quick VALUES (1); INSERT INTO slow SELECT n, repeat('x', 1000) FROM generate_series(1, 60000) n;
		ALTER ROLE postgres SET idle_in_transaction_session_timeout = '1s'; ALTER ROLE postgres SET statement_timeout = '1s'`)
	p.setUp(loading("FETCHSIZE 100, MAXMEGABYTESPERSEC 1")...)
	p.Source += "&options=-cstatement_timeout%3D0" // the limits are for the Extract, whose file is written
	extract, replicat := p.start("extract", rig.Extract), p.start("replicat", rig.Replicat)
	p.eventually(p.loadStatus(`\[#+ +\] +\d+%, \d+ rows read, 1 tables and about \w+s left\s+public.slow: \d+ of about`), extract)

	// Changes to a finished table flow meanwhile.
	p.sql(p.Source, `INSERT INTO quick VALUES (2); DELETE FROM slow WHERE id = 1`)
	p.eventually(p.holds(p.Target, `SELECT (SELECT count(*) FROM public.quick) = 2 AND count(*) BETWEEN 1 AND 50000 FROM public.slow`), extract, replicat)
	p.sql(p.Source, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_xmin IS NOT NULL AND backend_type = 'client backend' AND pid <> pg_backend_pid()`)
	p.eventually(says(extract, "the load goes on from a new snapshot"), extract)
	_ = extract.Stop(syscall.SIGKILL)
	p.sql(p.Source, `DELETE FROM slow WHERE id > 2500`)
	if out := p.run("extract", rig.Extract, "--once"); strings.Contains(out, "table=public.quick") || !strings.Contains(out, "table=public.slow rows=2499") {
		t.Error(out)
	}
	p.eventually(p.equal, replicat)
}

func TestAReloadWaitsForAWriterThatIsOlderThanThePublishing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.onBoth(`CREATE TABLE first (id int PRIMARY KEY)`)
	p.setUp()
	p.onBoth(`CREATE TABLE late (id int PRIMARY KEY)`)
	p.refused("RELOAD TABLE public.late", "extract", rig.Extract, "--once")
	older := p.session(p.Source)
	older("BEGIN; INSERT INTO late VALUES (1)")
	p.run("admin", "-c", "RELOAD TABLE public.late")
	extract, replicat := p.start("extract", rig.Extract), p.start("replicat", rig.Replicat)
	// Since May 2025 the publishing does not wait for the writer, and the snapshot still does.
	p.eventually(p.holds(p.Source, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)`), extract)
	older("INSERT INTO late VALUES (2); COMMIT")
	p.sql(p.Source, "INSERT INTO late VALUES (3)")
	p.eventually(p.equal, extract, replicat)

	// A running Extract takes the request up, and the target's own rows go.
	p.sql(p.Target, "INSERT INTO late VALUES (9); DELETE FROM late WHERE id = 1")
	p.run("admin", "-c", "RELOAD TABLE public.late, EXTRACT eshop")
	p.sql(p.Source, "INSERT INTO late VALUES (4); INSERT INTO first VALUES (1)")
	p.eventually(p.equal, extract, replicat)
}

func TestAReloadIsOfTheTableThatHasTheNameNow(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.sql(p.Source, `CREATE TABLE t (id int PRIMARY KEY)`)
	p.setUp(carryAll("")...)
	p.catchUp()
	p.sql(p.Source, `INSERT INTO t VALUES (1); ALTER TABLE t RENAME TO former; CREATE TABLE t (other int); INSERT INTO t VALUES (2)`)
	p.run("admin", "-c", "RELOAD TABLE public.t")
	p.catchUp()
	p.verify()
}

// The Extract's checks of its publication must not queue behind the statement.
func TestAnAlterThatWaitsForALoadDoesNotHoldItUp(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.sql(p.Source, `CREATE TABLE quick (id int PRIMARY KEY); CREATE TABLE slow AS SELECT n, repeat('x', 1000) FROM generate_series(1, 15000) n`)
	p.setUp(carryAll("FETCHSIZE 100, MAXMEGABYTESPERSEC 1")...)
	extract, replicat := p.start("extract", rig.Extract), p.start("replicat", rig.Replicat)
	p.eventually(p.loadStatus(`1 tables and about \d+s left\s+public.slow`), extract)
	altered := make(chan error)
	go func() { altered <- rig.Exec(t.Context(), p.Source, `ALTER TABLE slow ADD added int DEFAULT 7`) }()
	p.eventually(p.holds(p.Source, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)`), extract)
	p.run("admin", "-c", "RELOAD TABLE public.quick") // which makes it connect, and check, at once
	p.sql(p.Source, `INSERT INTO quick VALUES (1)`)
	must(t, <-altered)
	p.eventually(p.equal, extract, replicat)
	if strings.Count(extract.Output(), "loaded: table=public.slow") != 1 || strings.Contains(extract.Output(), "altered after the snapshot") {
		t.Error(extract.Output())
	}
}

func TestATableThatIsDroppedWhileItIsBeingPublishedStopsNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.onBoth(`CREATE TABLE first (id int PRIMARY KEY)`)
	p.setUp()
	p.sql(p.Source, `CREATE TABLE late (id int PRIMARY KEY)`)
	p.run("admin", "-c", "RELOAD TABLE public.late")
	dropper := p.session(p.Source)
	dropper("BEGIN; DROP TABLE late")
	extract, replicat := p.start("extract", rig.Extract), p.start("replicat", rig.Replicat)
	p.eventually(p.holds(p.Source, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%ALTER PUBLICATION%')`), extract)
	dropper("INSERT INTO first VALUES (1); COMMIT")
	p.eventually(p.equal, extract, replicat)
}
