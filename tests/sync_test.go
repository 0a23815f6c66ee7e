package tests

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
)

// newMove is a pipeline without the example: sync writes its own files.
func newMove(t *testing.T, servers rig.Servers, source string) *pipeline {
	p := newPipeline(t, servers, "pgoutput")
	p.sql(p.Source, source)
	return p
}

func (p *pipeline) syncArgs(more ...string) []string {
	return append([]string{"sync", "--from", p.Source, "--to", p.Target}, more...)
}

func (p *pipeline) syncOnce(more ...string) string {
	p.t.Helper()
	return p.run(p.syncArgs(append(more, "--once")...)...)
}

const following = "The target follows the source"

func (p *pipeline) wantAll(out string, parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			p.t.Errorf("no %q in:\n%s", part, out)
		}
	}
}

func (p *pipeline) wantSQL(address, script, want string) {
	p.t.Helper()
	if got := strings.TrimSpace(p.sql(address, script)); got != want {
		p.t.Errorf("%s gives\n%s\nwant\n%s", script, got, want)
	}
}

// wantNoTrace checks that a database has nothing of Trailgate's.
func (p *pipeline) wantNoTrace(address string) {
	p.t.Helper()
	p.wantSQL(address, `SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication
		UNION SELECT evtname FROM pg_event_trigger WHERE evtname ~ 'trailgate' UNION SELECT nspname FROM pg_namespace WHERE nspname ~ 'trailgate'`, "")
}

// schemaOf is all that pg_dump says, with owners, grants and replica identities.
func (p *pipeline) schemaOf(address string) string {
	p.t.Helper()
	out, err := exec.Command(shared.Source.Program("pg_dump"), "--schema-only", address).Output()
	must(p.t, err)
	return regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`).ReplaceAllString(string(out), "")
}

func (p *pipeline) wantSchema(address, want string) {
	p.t.Helper()
	if diff := cmp.Diff(want, p.schemaOf(address)); diff != "" {
		p.t.Errorf("the schema differs (-want +got):\n%s", diff)
	}
}

func (p *pipeline) readFile(name string) string {
	p.t.Helper()
	text, err := os.ReadFile(name)
	must(p.t, err)
	return string(text)
}

// kill also waits for the groups, which end a moment after the sync that has started them.
func (p *pipeline) kill(sync *child.Process) {
	p.t.Helper()
	_ = sync.Stop(syscall.SIGKILL)
	killStarted(p.Home)
	p.eventually(func() error {
		if out := p.run("admin", "-c", "INFO ALL"); strings.Contains(out, "RUNNING") {
			return errors.New(out)
		}
		return nil
	})
}

// alterAllAlong changes the schema and the rows at random, until stop is called.
func (p *pipeline) alterAllAlong() (stop func()) {
	random := rand.New(rand.NewPCG(seed, 9))
	p.t.Log("RAPID_SEED", seed)
	conn, err := pgx.Connect(p.t.Context(), p.Source)
	must(p.t, err)
	var altering sync.WaitGroup
	ctx, cancel := context.WithCancel(p.t.Context())
	altering.Go(func() {
		defer session.Close(conn)
		for retry.Pause(ctx, 100*time.Millisecond) == nil {
			_, _ = conn.Exec(context.Background(), randomTransaction(random)) // many do not suit the tables
			_, _ = conn.Exec(context.Background(), "INSERT INTO numbered DEFAULT VALUES")
		}
	})
	stop = func() { cancel(); altering.Wait() }
	p.t.Cleanup(stop)
	return stop
}

func TestASyncUnderWritesAndSchemaChangesOutlastsKills(t *testing.T) {
	t.Parallel()
	p := newMove(t, ownServers()(t), `CREATE TABLE t0 (id int PRIMARY KEY, c1 int); CREATE TABLE t1 (LIKE t0 INCLUDING ALL); CREATE TABLE t2 (LIKE t0);
		CREATE TABLE parts (LIKE t0 INCLUDING ALL) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (50); CREATE TABLE high PARTITION OF parts DEFAULT;
		INSERT INTO t0 SELECT n, n FROM generate_series(1, 3000) n; INSERT INTO t1 TABLE t0; INSERT INTO t2 TABLE t0 LIMIT 200; INSERT INTO parts TABLE t0;
		CREATE TABLE numbered (id serial PRIMARY KEY, other bigint GENERATED ALWAYS AS IDENTITY UNIQUE)`)
	must(t, pgbench(t.Context(), p.Source, "--initialize", "--quiet", "--foreign-keys").Run())
	writing, stopWriting := context.WithCancel(t.Context())
	defer stopWriting()
	writers := pgbench(writing, p.Source, "--time=600", "--client=2", "--rate=100", "--no-vacuum")
	must(t, writers.Start())
	stopAltering := p.alterAllAlong()

	sync := p.start(p.syncArgs("--max-mb-per-sec=1")...)
	p.eventually(p.holds(p.Target, `SELECT count(*) BETWEEN 1 AND 90000 FROM pgbench_accounts`), sync)
	p.kill(sync)
	sync = p.start(p.syncArgs("--max-mb-per-sec=1000")...)
	// On a slow machine, some table would always be altered again before its load has ended.
	respite := time.AfterFunc(20*time.Second, stopAltering)
	p.eventually(says(sync, following), sync)
	if !respite.Stop() {
		stopAltering = p.alterAllAlong()
	}
	p.refused("the source is still being written to", "cutover")
	p.kill(sync)
	p.sql(p.Source, "ALTER TABLE numbered ADD missed serial")
	sync = p.start("sync")
	p.eventually(p.holds(p.Target, `SELECT count(missed) > 0 FROM numbered`), sync)

	stopAltering()
	stopWriting()
	_ = writers.Wait() // it was killed
	p.run("cutover")
	if err := sync.Wait(); err != nil {
		t.Errorf("%v: %s", err, sync.Output())
	}
	p.verify()
	must(t, sameSchema(p.Source, p.Target))
	p.wantNoTrace(p.Source)
	p.wantNoTrace(p.Target)
	const insert = "INSERT INTO numbered DEFAULT VALUES RETURNING *"
	p.wantSQL(p.Target, insert, strings.TrimSpace(p.sql(p.Source, insert)))
}

// The source is left as it was found, too.
func TestASyncCopiesEveryKindOfObject(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, "")
	p.sql(p.Source, p.readFile("testdata/sync/objects.sql"))
	before := p.schemaOf(p.Source)
	p.wantAll(p.syncOnce(), `ALTER TABLE public.audit REPLICA IDENTITY FULL`, "The target equals the source", "replication slot emove_")
	p.wantSQL(p.Target, `SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND convalidated; TABLE totals; SELECT count(*) > 0 FROM pg_stats WHERE tablename = 'orders'`, "3\n2\nt")

	// Each trigger and cascade has acted on the source, and must not again.
	p.sql(p.Source, `INSERT INTO customers VALUES (3, 'c'); INSERT INTO orders (customer, amount) VALUES (3, 5), (3, 6); DELETE FROM customers WHERE id = 1`)
	p.syncOnce()
	p.verify()
	if out := p.run("cutover", "--quiet-for=0s"); strings.Contains(out, "not defined") {
		t.Error(out)
	}
	p.wantSchema(p.Source, before)
	p.wantSchema(p.Target, before)
	p.wantSQL(p.Target, "TABLE totals", "3")
}

func TestASyncFollowsWhatIsBuiltOnItsTables(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id int PRIMARY KEY, n int, gone int); INSERT INTO t VALUES (1, 1, 1);
		CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2 * $1'; ALTER TABLE t ADD CHECK (twice(id) > 0);
		CREATE VIEW v AS SELECT id, n FROM t; CREATE VIEW w AS TABLE v; COMMENT ON VIEW w IS 'on v'; CREATE VIEW doomed AS SELECT gone FROM t;
		CREATE TRIGGER old BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); CREATE SEQUENCE free`)
	sync := p.start(p.syncArgs()...)
	p.eventually(says(sync, following), sync)
	p.sql(p.Target, "CREATE VIEW mine AS SELECT id FROM t")
	p.sql(p.Source, `BEGIN; DROP VIEW w, v; ALTER TABLE t ALTER n TYPE bigint, DROP gone CASCADE;
		CREATE VIEW v AS SELECT id, n FROM t; CREATE VIEW w AS TABLE v; COMMENT ON VIEW w IS 'on v'; COMMIT; INSERT INTO t VALUES (2, 1e10)`)
	p.eventually(p.holds(p.Target, `SELECT max(n) = 1e10 FROM w`), sync)
	p.sql(p.Source, `CREATE DOMAIN code AS text CHECK (VALUE <> ''); CREATE TABLE u (c code PRIMARY KEY, id int REFERENCES t); INSERT INTO u VALUES ('a', 1)`)
	p.eventually(p.holds(p.Target, `SELECT count(*) = 1 FROM u`), sync)

	// No stream tells of these.
	p.sql(p.Source, `CREATE OR REPLACE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + $1'; DROP TRIGGER old ON t; COMMENT ON VIEW w IS 'new';
		CREATE OR REPLACE VIEW v AS SELECT id, n, 1 AS one FROM t; GRANT SELECT ON u TO PUBLIC; ALTER TABLE t CLUSTER ON t_pkey; ALTER SEQUENCE free INCREMENT 2`)
	p.wantAll(p.run("cutover", "--quiet-for=0s"), "1 sequence.\nReplication slot")
	p.sql(p.Target, "DROP VIEW mine")
	p.sql(p.Source, "ALTER TABLE u REPLICA IDENTITY DEFAULT")
	p.wantSchema(p.Target, p.schemaOf(p.Source))
}

func TestASyncTakesOnlyItsTablesAndWhatTheyNeed(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE SCHEMA "a.b"; CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE unused AS ENUM (); CREATE SEQUENCE shared; CREATE SEQUENCE other;
		CREATE TABLE parent (id serial PRIMARY KEY); INSERT INTO parent DEFAULT VALUES; SELECT nextval('other');
		CREATE TABLE "a.b"."Or'der; --" (id int DEFAULT nextval('shared') PRIMARY KEY, "select" mood, parent int REFERENCES parent);
		CREATE TABLE "a.b".secret (id int); CREATE VIEW "a.b".peek AS TABLE "a.b".secret; CREATE UNLOGGED TABLE scratch (id int);
		INSERT INTO "a.b"."Or'der; --" ("select", parent) VALUES ('ok', 1)`)
	p.sql(p.Target, "CREATE TABLE parent (mine text); INSERT INTO parent VALUES ('stays'); CREATE SEQUENCE other")
	p.wantAll(p.syncOnce("--tables", `"a.b".*`, "--exclude", "*.secret"), "_parent_fkey is not copied")
	p.sql(p.Source, `INSERT INTO "a.b"."Or'der; --" DEFAULT VALUES; INSERT INTO parent DEFAULT VALUES`)
	p.run("cutover", "--quiet-for=0s")
	p.wantSQL(p.Target, `SELECT count(*), nextval('shared'), nextval('other') FROM "a.b"."Or'der; --"; TABLE parent;
		SELECT to_regtype('unused'), to_regclass('"a.b".secret'), to_regclass('"a.b".peek'), to_regclass('scratch')`, "2|3|1\nstays\n|||")
}

func TestARefusedSyncCreatesNothing(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE t (id int); INSERT INTO t VALUES (1); "
	for name, c := range map[string]struct {
		source, target, want string
		flags                []string
	}{
		"no tables":          {want: "the source has no tables"},
		"no match":           {source: table, flags: []string{"--tables=public.t", "--tables=public.x*"}, want: "--tables public.x* matches no table"},
		"no excluded match":  {source: table, flags: []string{"--exclude=public.x"}, want: "--exclude public.x matches nothing"},
		"all excluded":       {source: table, flags: []string{"--exclude=*.t"}, want: "also left out"},
		"two in one pattern": {source: table, flags: []string{"--tables=public.t; TABLE x"}, want: "is no pattern"},
		"unlogged":           {source: table + "CREATE UNLOGGED TABLE u ()", want: "leave it out with --exclude public.u"},
		"rows":               {source: table, target: table, want: "--replace deletes those rows"},
		"no table":           {source: table, flags: []string{"--data-only"}, want: "needs these tables on the target"},
		"referred to": {source: table, target: table + "ALTER TABLE t ADD UNIQUE (id); CREATE TABLE mine (id int REFERENCES t (id))",
			flags: []string{"--replace"}, want: `Table "mine" references "t"`},
		"an extension": {source: table + "CREATE EXTENSION citext; UPDATE pg_extension SET extname = 'rare' WHERE extname = 'citext'", want: "Install the extension"},
		"a type":       {source: table + "CREATE DOMAIN information_schema.rare AS int; ALTER TABLE t ADD r information_schema.rare", want: `"information_schema.rare" does not exist`},
		"a role":       {source: table + "CREATE ROLE only_on_the_source; ALTER TABLE t OWNER TO only_on_the_source", want: "--no-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newMove(t, shared, c.source)
			p.sql(p.Target, c.target)
			source, target := p.schemaOf(p.Source), p.schemaOf(p.Target)
			p.refused(c.want, p.syncArgs(c.flags...)...)
			p.wantUntouched(source, target)
		})
	}
	t.Run("others", func(t *testing.T) {
		t.Parallel()
		p := newMove(t, shared, table)
		source, target := p.schemaOf(p.Source), p.schemaOf(p.Target)
		p.refused("name the same database", "sync", "--replace", "--from", p.Source, "--to", strings.Replace(p.Source, "127.0.0.1", "localhost", 1))
		p.refused("has no sync to resume", "sync")
		p.refused("has no sync", "cutover")
		p.refused("give both", "sync", "--from", p.Source)
		programs := t.TempDir()
		for _, want := range []string{"is not on PATH", "is of PostgreSQL 12, which is too old"} {
			cmd := p.Command(t.Context(), p.syncArgs()...)
			cmd.Env = append(cmd.Env, "PATH="+programs, "PG_BIN=")
			out, _ := cmd.CombinedOutput()
			p.wantAll(string(out), want)
			must(t, os.WriteFile(filepath.Join(programs, "pg_dump"), []byte("#!/bin/sh\necho 'pg_dump (PostgreSQL) 12.4'\n"), 0o700))
		}
		p.wantAll(p.run(p.syncArgs("--dry-run")...), "ALTER TABLE public.t REPLICA IDENTITY FULL", "The target gets: table (1).")
		p.wantUntouched(source, target)
	})
}

func (p *pipeline) wantUntouched(source, target string) {
	p.t.Helper()
	p.wantSchema(p.Source, source)
	p.wantSchema(p.Target, target)
	p.wantNoTrace(p.Source)
	if files, err := os.ReadDir(p.Home); err != nil || len(files) > 0 {
		p.t.Errorf("the home has %v, %v", files, err)
	}
}

func TestASyncIntoTablesThatExist(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-owner", "--data-only"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			p := newMove(t, shared, `CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (id int REFERENCES t); INSERT INTO t DEFAULT VALUES; INSERT INTO u VALUES (1)`)
			p.sql(p.Target, `CREATE TABLE old (id serial PRIMARY KEY); ALTER TABLE old RENAME TO t; INSERT INTO t VALUES (7); CREATE TABLE u (id int REFERENCES t)`)
			p.wantAll(p.syncOnce("--replace", flag), "The target loses its rows of:\n    public.t\n")
			p.sql(p.Source, "INSERT INTO t DEFAULT VALUES")
			p.syncOnce("--replace", flag) // it empties nothing a second time
			p.run("cutover", "--quiet-for=0s")
			p.verify()
			p.wantSQL(p.Target, "INSERT INTO t DEFAULT VALUES RETURNING id", "3")
		})
	}
}

// The cancelling stands for a deadlock with the Replicat, which goes on meanwhile.
func TestASyncAnalyzesAgainIfThatIsUpset(t *testing.T) {
	t.Parallel()
	p := newMove(t, ownServers()(t), `CREATE TABLE t (id int); INSERT INTO t VALUES (1)`)
	p.sql(p.Target, `CREATE TABLE t (id int)`)
	inTheWay := p.session(p.Target)
	inTheWay("BEGIN; LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
	sync := p.start(p.syncArgs("--data-only")...)
	p.eventually(p.holds(p.Target, `SELECT count(pg_cancel_backend(pid)) > 0 FROM pg_stat_activity WHERE query LIKE 'ANALYZE%' AND wait_event_type = 'Lock'`), sync)
	inTheWay("ROLLBACK")
	p.eventually(says(sync, following), sync)
	p.wantSQL(p.Target, "SELECT count(*) FROM pg_stats WHERE tablename = 't'", "1")
}

func TestASyncKilledInItsSetUpBeginsAgain(t *testing.T) {
	t.Parallel()
	p := newMove(t, ownServers()(t), `CREATE TABLE a (id int, old int); CREATE TABLE b (id int); INSERT INTO a VALUES (1, 2)`)
	// The slot waits for the one transaction, and the target's second table for the other.
	onSource, onTarget := p.session(p.Source), p.session(p.Target)
	onSource("BEGIN; SELECT txid_current()")
	sync := p.start(p.syncArgs()...)
	p.eventually(says(sync, "only when these transactions end"), sync)
	onTarget("BEGIN; CREATE TABLE b ()")
	onSource("COMMIT")
	p.eventually(p.holds(p.Target, `SELECT to_regclass('a') IS NOT NULL AND EXISTS (SELECT FROM pg_locks WHERE NOT granted)`), sync)
	p.kill(sync)
	p.sql(p.Target, `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted`)
	onTarget("ROLLBACK")
	p.refused("has not begun to load", "cutover")
	p.sql(p.Source, "ALTER TABLE a RENAME old TO new")
	p.syncOnce()
	p.wantSQL(p.Source, "SELECT count(*) FROM pg_replication_slots", "1")
	p.run("cutover", "--quiet-for=0s")
	p.verify()
	p.wantSchema(p.Target, p.schemaOf(p.Source))
}

func TestAFailedSyncNamesItsSlotAndCanBeAbandoned(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id int); INSERT INTO t VALUES (1)`)
	before := p.schemaOf(p.Source)
	sync := p.start(p.syncArgs()...)
	p.eventually(says(sync, following), sync)
	p.refused("a sync is running", "sync")
	p.refused("a sync is running", "sync", "--abandon")
	p.refused("has another sync", p.syncArgs("--tables=public.t")...)

	// The admin client manages its groups.
	p.run("admin", "-c", "STOP rmove")
	p.eventually(says(sync, "RMOVE has been stopped"), sync)
	p.run("admin", "-c", "START rmove")
	p.sql(p.Target, "DELETE FROM t")
	p.sql(p.Source, "UPDATE t SET id = 2")
	if sync.Wait() == nil {
		t.Error("the sync has not failed")
	}
	slot := strings.TrimSpace(p.sql(p.Source, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
	p.wantAll(sync.Output(), "RMOVE has abended", "replication slot "+slot, "`trailgate sync --abandon` removes")
	must(t, filepath.WalkDir(p.Home, func(path string, entry fs.DirEntry, err error) error {
		if entry.Type().IsRegular() && strings.Contains(p.readFile(path), shared.Source.Password) != (entry.Name() == "credentials.json") {
			t.Errorf("the password is not kept to the store: %s", path)
		}
		return err
	}))

	p.run("sync", "--abandon")
	p.wantNoTrace(p.Source)
	p.wantNoTrace(p.Target)
	p.wantSchema(p.Source, before)
	p.syncOnce()
	p.verify()
}

func TestASyncKeepsItsTrailSmallAndShowsBars(t *testing.T) {
	t.Parallel()
	p := newMove(t, ownServers()(t), `CREATE TABLE t AS SELECT n, (SELECT string_agg(md5(n || ' ' || i), '') FROM generate_series(1, 30) i) FROM generate_series(1, 20000) n; ANALYZE t`)
	p.sql(p.Target, "CREATE TABLE t (n int, string_agg text)")
	k, wait := p.sitDown(p.syncArgs("--max-trail-mb=4", "--max-mb-per-sec=1", "--workers=1", "--once")...)
	p.eventually(p.holds(p.Target, "SELECT count(*) > 0 FROM t"))
	inTheWay := p.session(p.Target)
	inTheWay("BEGIN; LOCK t")
	k.press("", "the Extract pauses")
	p.eventually(func() error {
		if out := p.run("admin", "-c", "SEND emove, STATUS"); !strings.Contains(strings.ToLower(out), "suspended") {
			return errors.New(out)
		}
		return nil
	})
	inTheWay("COMMIT")
	k.press("", `reading +\[=+>-+\] \d+%, \d+ rows, 1 table to go, about \w+s left`, `public.t +\[`, "The target has caught up")
	must(t, wait())
	p.verify()
	if files, _ := filepath.Glob(filepath.Join(p.Home, "dirdat/*")); len(files) > 3 || strings.HasSuffix(files[0], "00000000") {
		t.Errorf("these files are left: %v", files)
	}
}

func TestAResumedSyncTakesUpASmallerTrail(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (n int, digits text)`)
	p.syncOnce("--no-compare")
	// The trail is full before the transaction ends. The Extract must go on, since the Replicat can commit none of it.
	path := filepath.Join(p.Home, "dirprm/emove.prm")
	must(t, os.WriteFile(path, []byte(p.readFile(path)+"MAXMEGABYTESPERSEC 3\n"), 0o600))
	p.sql(p.Source, `INSERT INTO t SELECT n, (SELECT string_agg(md5(n || ' ' || i), '') FROM generate_series(1, 30) i) FROM generate_series(1, 15000) n`)
	p.syncOnce("--no-compare", "--max-trail-mb=4")
	files, _ := filepath.Glob(filepath.Join(p.Home, "dirdat/*"))
	for _, file := range files {
		if size := len(p.readFile(file)); size > 3e6 {
			t.Errorf("%s has %d bytes", file, size)
		}
	}
}

// Neither role is a superuser, so there are no event triggers, and the target's triggers cannot be suppressed.
func TestASyncBetweenOwners(t *testing.T) {
	t.Parallel()
	p := newMove(t, ownServers()(t), "CREATE SCHEMA closed; CREATE TABLE closed.t ()")
	p.onBoth(`CREATE ROLE app LOGIN REPLICATION PASSWORD 'p@ss''word'; GRANT ALL ON SCHEMA public TO app;
		SELECT format('ALTER DATABASE %I OWNER TO app', current_database()) \gexec`)
	p.sql(p.Source, `SET ROLE app; CREATE TABLE parent (id serial PRIMARY KEY); CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE);
		INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1), (2); ALTER TABLE child ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`)
	asApp := func(address string) string {
		return regexp.MustCompile(`//.*@`).ReplaceAllString(address, "//app:p%40ss'word@")
	}
	args := []string{"sync", "--once", "--from", asApp(p.Source), "--to", asApp(p.Target)}
	p.refused("only its owner may publish closed.t", args...)
	args = append(args, "--tables=public.*")
	p.refused("row-level security would hide rows", args...)
	p.sql(p.Source, "ALTER TABLE child NO FORCE ROW LEVEL SECURITY")
	p.wantAll(p.run(args...), "added columns are the only schema changes")
	p.sql(p.Source, "ALTER TABLE parent ADD more int; UPDATE parent SET more = 1; DELETE FROM parent WHERE id = 1; CREATE INDEX ON child (id)")
	p.run("cutover", "--quiet-for=0s")
	p.sql(p.Source, "DROP SCHEMA closed CASCADE")
	p.verify()
	p.wantSchema(p.Target, p.schemaOf(p.Source))
}
