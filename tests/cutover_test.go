package tests

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
)

func TestACutoverSetsEverySequenceExactly(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE SEQUENCE unowned CACHE 20; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE fresh START 7; CREATE SEQUENCE reset;
		CREATE TABLE t (a serial PRIMARY KEY, b int GENERATED ALWAYS AS IDENTITY UNIQUE, c int DEFAULT nextval('unowned') UNIQUE, d int DEFAULT nextval('down') UNIQUE);
		INSERT INTO t DEFAULT VALUES; SELECT setval('reset', 90)`)
	p.syncOnce("--no-compare")
	p.sql(p.Source, `INSERT INTO t SELECT FROM generate_series(1, 500); SELECT setval('reset', 40, false); CREATE SEQUENCE later; SELECT nextval('later')`)
	p.wantAll(p.run("cutover"), "The target equals the source", "the exact state of 7 sequences")
	p.verify()
	p.wantNoTrace(p.Source)
	const next = `INSERT INTO t DEFAULT VALUES RETURNING *; SELECT nextval('fresh'), nextval('reset'), nextval('later')`
	p.wantSQL(p.Target, next, strings.TrimSpace(p.sql(p.Source, next)))
	p.wantAll(p.run("cutover"), "has been made already")
	if files, _ := filepath.Glob(filepath.Join(p.Home, "dirdat/*")); len(files) > 0 {
		t.Errorf("these files are left: %v", files)
	}
}

func TestACutoverRefusesAConstraintThatHasNotFollowed(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE DOMAIN amount AS int; CREATE TABLE t (id int PRIMARY KEY, n amount)`)
	p.syncOnce()
	p.sql(p.Source, `ALTER DOMAIN amount ADD CHECK (VALUE > 0); ALTER TABLE t SET (fillfactor = 50); SELECT lo_create(0)`)
	p.refused("--accept-schema:\n    DOMAIN public.amount\nThe cutover has not been made", "cutover", "--quiet-for=0s")
	p.wantAll(p.run("cutover", "--quiet-for=0s", "--accept-schema"), "how:\n    DOMAIN public.amount\n    TABLE public.t\n", "large objects are not copied", "The cutover is made")
}

func TestACutoverTellsOfTheTargetsOwnDefinitions(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id serial PRIMARY KEY, n int NOT NULL); INSERT INTO t (n) VALUES (1); CREATE SEQUENCE s;
		CREATE TABLE alike (a int NOT NULL, b int); CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t`)
	p.sql(p.Target, `CREATE TABLE t (id int PRIMARY KEY, n int); CREATE SEQUENCE s INCREMENT 5;
		CREATE TABLE alike (b int, a int CONSTRAINT named NOT NULL) WITH (fillfactor = 50); CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t WITH NO DATA`)
	for _, out := range []string{p.syncOnce(), p.run("cutover", "--quiet-for=0s")} {
		if p.wantAll(out, "TABLE public.t", "SEQUENCE public.s", "DEFAULT public.t id, which the target lacks"); strings.Contains(out, "TABLE public.alike\n") || strings.Contains(out, "alike.") {
			t.Error(out)
		}
	}
	p.wantSQL(p.Target, "TABLE total; SELECT increment_by FROM pg_sequences WHERE sequencename = 's'", "1\n5")
}

func TestASyncFollowsASequencePastItsOldBounds(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY); CREATE SEQUENCE s MAXVALUE 10`)
	p.syncOnce()
	p.sql(p.Source, `ALTER SEQUENCE s MINVALUE 100 START 100 RESTART MAXVALUE 1000 INCREMENT 3; SELECT setval('s', 500)`)
	p.run("extract", "emove", "--once") // it takes a sample
	p.syncOnce()
	p.wantSQL(p.Target, "SELECT last_value FROM s", "500")
	p.sql(p.Source, `ALTER SEQUENCE s MAXVALUE 9000; SELECT setval('s', 5000); ALTER SEQUENCE t_id_seq INCREMENT 2 CYCLE`)
	p.run("cutover", "--quiet-for=0s")
	p.wantSchema(p.Target, p.schemaOf(p.Source))
	p.wantSQL(p.Target, "SELECT nextval('s')", "5003")
}

func TestARefusedCutoverLeavesTheSyncFollowing(t *testing.T) {
	t.Parallel()
	p := newMove(t, ownServers()(t), `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE audit (id int); CREATE SEQUENCE s;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit VALUES (new.id); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE t ENABLE ALWAYS TRIGGER note`)
	sync := p.start(p.syncArgs()...)
	p.eventually(says(sync, following), sync)
	cutover := []string{"cutover", "--quiet-for=0s"}

	writer := p.session(p.Source)
	writer("BEGIN; INSERT INTO t VALUES (2)")
	p.refused("that are not committed yet", cutover...)
	writer("COMMIT")
	writer("BEGIN; CREATE TABLE unseen AS SELECT 1 AS id")
	p.refused("has changes to the schema that are not committed yet", cutover...)
	writer("ROLLBACK")

	p.sql(p.Target, "DELETE FROM t WHERE id = 1")
	p.refused("the target differs from the source", cutover...)
	p.run("admin", "-c", "REPAIR rmove")

	// These come at the last moment: the groups are stopped, and the target is getting its trigger.
	for _, late := range [][2]string{{"INSERT INTO t VALUES (3)", "public.t has just been changed"}, {"SELECT nextval('s')", "public.s has just moved"}} {
		closing, resume := p.holdUpClosing(cutover...)
		p.sql(p.Source, late[0])
		if resume(); closing.Wait() == nil {
			t.Fatal(closing.Output())
		}
		p.wantAll(closing.Output(), late[1], "The cutover has not been made")
		p.sql(p.Source, "INSERT INTO t SELECT max(id) + 1 FROM t")
		p.eventually(p.equal, sync)
	}

	closing, resume := p.holdUpClosing(cutover...)
	_ = closing.Stop(syscall.SIGKILL)
	p.sql(p.Target, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
	resume()
	p.sql(p.Source, "INSERT INTO t VALUES (99)")
	p.eventually(p.equal, sync)
	p.run(cutover...)
	must(t, sync.Wait())
	p.wantNoTrace(p.Source)
	p.wantSchema(p.Target, p.schemaOf(p.Source))
}

// holdUpClosing starts a cutover, and returns when that waits to create a trigger on t.
func (p *pipeline) holdUpClosing(args ...string) (cutover *child.Process, resume func()) {
	p.t.Helper()
	inTheWay := p.session(p.Target)
	inTheWay("BEGIN; LOCK t IN ROW EXCLUSIVE MODE")
	cutover = p.start(args...)
	p.eventually(p.holds(p.Target, `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query ~ 'CREATE TRIGGER'`), cutover)
	return cutover, func() { inTheWay("ROLLBACK") }
}

func TestAReversedCutoverIsTheWayBack(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE keyless (id int REFERENCES t ON DELETE CASCADE);
		INSERT INTO t SELECT FROM generate_series(1, 3); INSERT INTO keyless TABLE t;
		CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE VIEW doomed AS SELECT 1; CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t`)
	p.sql(p.Target, "CREATE TABLE stranger (id int)")
	p.syncOnce()
	const place = "SELECT xmin, pg_relation_filenode('t') FROM t WHERE id = 3"
	untouched := strings.TrimSpace(p.sql(p.Source, place))
	p.wantAll(p.run("cutover", "--reverse", "--quiet-for=0s"), "The old source now follows")
	p.wantSQL(p.Source, "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0")

	p.sql(p.Target, `INSERT INTO stranger VALUES (1); UPDATE stranger SET id = 2; DROP TABLE stranger;
		INSERT INTO t DEFAULT VALUES; DELETE FROM t WHERE id = 1; ALTER TABLE keyless ADD more int; UPDATE keyless SET more = id`)
	p.Source, p.Target = p.Target, p.Source
	p.eventually(p.equal)
	p.wantSQL(p.Target, place, untouched)

	p.syncOnce() // the same two addresses, the other way round
	p.sql(p.Source, `INSERT INTO t DEFAULT VALUES; CREATE VIEW newer AS TABLE t; DROP VIEW doomed;
		CREATE OR REPLACE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 2'`)
	p.run("cutover", "--quiet-for=0s")
	p.verify()
	p.wantNoTrace(p.Source)
	p.wantNoTrace(p.Target)
	p.wantSchema(p.Target, p.schemaOf(p.Source))
	p.wantSQL(p.Target, "INSERT INTO t DEFAULT VALUES RETURNING id; TABLE total", "6\n4")
}

func TestAWayBackThatCannotBeLeavesTheSync(t *testing.T) {
	t.Parallel()
	servers := ownServers()(t)
	p := newMove(t, servers, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`)
	p.syncOnce()
	path := filepath.Join(p.Home, "dirprm/rmove.prm")
	plain := p.readFile(path)
	must(t, os.WriteFile(path, []byte(strings.Replace(plain, "TARGET *.*;", "TARGET *.*, FILTER (id > 0);", 1)), 0o600))
	p.refused("renames, filters or changes rows", "cutover", "--reverse")
	must(t, os.WriteFile(path, []byte(plain), 0o600))
	p.sql(p.Target, `SELECT pg_create_physical_replication_slot('taken' || n) FROM generate_series(1, current_setting('max_replication_slots')::int) n`)
	p.refused("there can be no way back", "cutover", "--reverse")
	p.sql(p.Source, "INSERT INTO t VALUES (2)")
	p.run("cutover", "--quiet-for=0s")
	p.verify()
}

func TestACutoverTellsOfTypesThatRound(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id int PRIMARY KEY, price numeric); INSERT INTO t VALUES (1, 1.25)`)
	p.sql(p.Target, `CREATE TABLE t (id bigint PRIMARY KEY, price numeric(5, 1))`)
	for _, out := range []string{p.syncOnce("--data-only"), p.run("cutover", "--quiet-for=0s")} {
		p.wantAll(out, "With these limits:\n    public.t: price is numeric on the source, and is compared as the target's numeric(5,1) would hold it\n")
	}
}

func TestACutoverRefusesARowThatItCannotJudge(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)`)
	p.syncOnce()
	p.sql(p.Target, "UPDATE t SET n = 1")
	conn, err := pgx.Connect(t.Context(), p.Target)
	must(t, err)
	defer session.Close(conn)
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writing.Go(func() {
		for retry.Pause(ctx, time.Millisecond) == nil {
			_, _ = conn.Exec(context.Background(), "UPDATE t SET n = n + 1") // the row differs even if none succeeds
		}
	})
	p.refused("Stop whatever else writes to it", "cutover", "--quiet-for=0s")
}

func TestACutoverRefusesTablesThatHaveLeftTheSelection(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE renamed (id int PRIMARY KEY); CREATE TABLE unwanted (id int PRIMARY KEY); CREATE TABLE never (id int PRIMARY KEY);
		CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE detached PARTITION OF whole DEFAULT`)
	p.sql(p.Target, "CREATE TABLE never (id int PRIMARY KEY)")
	p.syncOnce("--tables=public.renamed", "--tables=public.unwanted", "--tables=public.whole")
	p.sql(p.Source, `ALTER TABLE renamed RENAME TO stale; INSERT INTO stale VALUES (1); ALTER TABLE whole DETACH PARTITION detached; ALTER TABLE unwanted RENAME TO dropped`)
	p.run("sync", "--once")
	for range 2 { // the stream passes the old names, and they are forgotten
		p.sql(p.Source, "INSERT INTO never SELECT count(*) FROM never")
		p.run("extract", "emove", "--once")
	}
	p.admin("VALIDATE emove")
	p.sql(p.Target, "DROP TABLE dropped")
	const tables = ":\n    public.detached\n    public.stale\n"
	p.refused("--accept-schema"+tables+"The cutover has not been made", "cutover", "--quiet-for=0s")
	p.wantAll(p.run("cutover", "--quiet-for=0s", "--accept-schema"), "may be out of date"+tables, "The cutover is made")
}

func TestThereIsNoWayBackToATableOfWhichAPartitionIsLeftOut(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
		CREATE TABLE taken PARTITION OF t FOR VALUES IN (1); CREATE TABLE archive PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2)`)
	p.syncOnce("--exclude=public.archive")
	p.refused("cut over without --reverse:\n    public.archive\n", "cutover", "--reverse", "--quiet-for=0s")
	p.sql(p.Source, "ALTER TABLE t DETACH PARTITION archive")
	p.run("cutover", "--reverse", "--quiet-for=0s")
	p.run("cutover", "--quiet-for=0s")
	p.wantSQL(p.Source, "TABLE archive", "2")
}

func TestAWayBackSaysWhichStatementIsForATableThatHasGone(t *testing.T) {
	t.Parallel()
	p := newMove(t, shared, `CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE gone (id int PRIMARY KEY)`)
	p.syncOnce("--tables=public.kept", "--tables=public.gone")
	p.sql(p.Source, "DROP TABLE gone")
	p.run("sync", "--once")
	p.refused("TABLE public.gone matches no table of the target: remove that statement", "cutover", "--reverse", "--quiet-for=0s")
	const params = "dirprm/emove.prm"
	p.put(params, strings.Replace(p.readFile(filepath.Join(p.Home, params)), "TABLE public.gone;\n", "", 1))
	p.run("cutover", "--reverse", "--quiet-for=0s")
	p.run("cutover", "--quiet-for=0s")
}
