package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/rig"
)

const byKey = "MAP public.*, TARGET public.*, FILTER (@RANGE (#));"

// shard is a Replicat in a home of its own, as if on another machine.
type shard struct {
	*pipeline
	group string
}

func (p *pipeline) addShard(group, trail string, part, of int, maps string) shard {
	p.t.Helper()
	s := shard{&pipeline{t: p.t, Rig: p.Rig}, group}
	s.Home = p.t.TempDir()
	must(p.t, os.Mkdir(filepath.Join(s.Home, "dirprm"), 0o750))
	s.take(part, of, maps)
	s.admin(fmt.Sprintf("ADD REPLICAT %s, EXTTRAIL '%s'", group, filepath.Join(p.Home, trail)))
	return s
}

func (p *pipeline) addShards(n int, maps string) (all []shard) {
	for i := 1; i <= n; i++ {
		all = append(all, p.addShard(fmt.Sprint("r", i), rig.Trail, i, n, maps))
	}
	return all
}

// take writes the statements, with the part in place of each #.
func (s shard) take(part, of int, maps string) {
	s.write(s.group, "REPLICAT %s\nTARGETDB '%s'\nGETTRUNCATES\n%s\n", s.group, s.Target, strings.ReplaceAll(maps, "#", fmt.Sprintf("%d, %d", part, of)))
}

func (s shard) once() string {
	s.t.Helper()
	return s.run("replicat", s.group, "--once")
}

func (s shard) stopsWith(want string) {
	s.t.Helper()
	s.refused(want, "replicat", s.group, "--once")
}

// capture runs statements on the source, and brings them into the trail.
func (p *pipeline) capture(sql string) {
	p.t.Helper()
	p.sql(p.Source, sql)
	p.run("extract", rig.Extract, "--once")
}

// inTurn lets each shard do all its work before the next does any: they cannot be further apart.
func inTurn(shards []shard) {
	for _, s := range shards {
		s.t.Helper()
		s.once()
	}
}

func newShardedPipeline(t *testing.T, schema string, edits ...string) *pipeline {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.Program = plainProgram
	p.onBoth(schema)
	p.setUp(edits...)
	return p
}

func TestFourShardsEqualTheSourceAcrossKills(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth(`
		CREATE TABLE items (id int PRIMARY KEY, n int, body text);
		ALTER TABLE items ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;
		CREATE TABLE scratch (id bigint PRIMARY KEY);
		CREATE TABLE ledger (account int, amount int);`)
	p.setUp("TABLE public.*;", "DDL INCLUDE MAPPED\nTABLE public.*;")
	shards := p.addShards(4, byKey)
	running := []*child.Process{p.start("extract", rig.Extract)}
	for _, s := range shards {
		running = append(running, s.start("replicat", s.group))
	}

	t.Log("seed", seed)
	ctx, quit := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	var steps atomic.Int64
	stop := func() { quit(); writer.Wait() }
	defer stop()
	writer.Go(func() {
		random := rand.New(rand.NewPCG(seed, 1))
		(&client{address: p.Source}).run(ctx, 10*time.Millisecond, func(conn *pgx.Conn) error {
			step := steps.Add(1)
			sql := fmt.Sprintf(`
				INSERT INTO items (id, n, body) VALUES (%d, 0, repeat('b', 2100)) ON CONFLICT (id) DO UPDATE SET n = items.n + 1;
				UPDATE items SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM items WHERE id = %[2]d);
				DELETE FROM items WHERE id = %[4]d;
				INSERT INTO ledger VALUES (%[1]d, 1);
				INSERT INTO scratch VALUES (%[5]d);`, random.IntN(40), random.IntN(40), random.IntN(40), random.IntN(120), step)
			switch {
			case step%50 == 20:
				sql += "TRUNCATE scratch"
			case step == 40, step == 90:
				sql += fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY); INSERT INTO t%[1]d SELECT generate_series(1, 9)", step)
			case step == 10, step == 75:
				sql += fmt.Sprintf("ALTER TABLE items ADD c%d int; UPDATE items SET c%[1]d = id WHERE id < 20", step)
			}
			// A step that is cut short could commit after the last comparison.
			_, err := conn.Exec(context.WithoutCancel(ctx), sql)
			if err != nil {
				t.Error(err)
			}
			return err
		})
	})

	kills := 8
	if soaking {
		kills = 100
	}
	for kill := range kills {
		i := kill % len(shards)
		position := fmt.Sprintf("coalesce((SELECT commit_position FROM trailgate.checkpoint WHERE group_name = '%s'), '')", shards[i].group)
		p.eventually(p.holds(p.Target, "SELECT "+position+" <> ''"), running...)
		before := strings.TrimSpace(p.sql(p.Target, "SELECT "+position))
		p.eventually(p.holds(p.Target, fmt.Sprintf("SELECT %s <> '%s'", position, before)), running...)
		_ = running[1+i].Stop(syscall.SIGKILL)
		until := steps.Load() + 15 // it falls behind
		p.eventually(func() error {
			if steps.Load() < until {
				return errors.New("the writer has stalled")
			}
			return nil
		})
		running[1+i] = shards[i].start("replicat", shards[i].group)
	}
	stop()
	p.eventually(p.equal, running...)
	p.wantSQL(p.Target, "SELECT count(*) FROM trailgate.shards WHERE source_table = 'items'", "4")
}

func TestShardsHandOverRows(t *testing.T) {
	withEachPlugin(t, sharedServers, func(_ *testing.T, p *pipeline) {
		p.Program = plainProgram
		p.onBoth(`
			CREATE TABLE by_default (id int PRIMARY KEY, body text, none text);
			CREATE TABLE by_index (id int NOT NULL UNIQUE, body text, none text);
			CREATE TABLE by_all (LIKE by_default INCLUDING ALL);
			CREATE TABLE no_key (LIKE by_default);
			ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_id_key;
			ALTER TABLE by_all ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;
			ALTER TABLE no_key ALTER body SET STORAGE EXTERNAL;
			CREATE TABLE scaled (id numeric PRIMARY KEY);
			CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
			CREATE TABLE high PARTITION OF parted DEFAULT;`)
		p.setUp()
		shards := p.addShards(2, byKey)
		var workload string
		for table, size := range map[string]int{"by_default": 1, "by_index": 1, "by_all": 2100, "no_key": 2100} {
			workload += fmt.Sprintf(`INSERT INTO %s SELECT n, repeat('b', %d) FROM generate_series(1, 12) n;
				UPDATE %[1]s SET id = id + 100; UPDATE %[1]s SET id = id - 99; DELETE FROM %[1]s WHERE id = 5;`, table, size)
		}
		p.capture(workload + `
			INSERT INTO parted SELECT generate_series(1, 12); UPDATE parted SET id = id + 95;
			INSERT INTO scaled SELECT generate_series(1.0, 12); UPDATE scaled SET id = id * 1.0;
			DELETE FROM scaled; INSERT INTO scaled SELECT generate_series(1, 12);`)
		inTurn(shards)
		p.verify()
	})
}

func TestNoShardLosesARowThatTheTrailCannotMove(t *testing.T) {
	withEachPlugin(t, sharedServers, func(_ *testing.T, p *pipeline) {
		p.Program = plainProgram
		p.onBoth(`CREATE TABLE docs (id int PRIMARY KEY, body text); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;`)
		p.setUp()
		shards := p.addShards(2, byKey)
		// Of two parts, the documented hash gives these keys different ones.
		const partOf = "1 + get_byte(sha256(n::text::bytea || '\\x00'), 7) % 2"
		p.capture(`INSERT INTO docs SELECT min(n), repeat('b', 2100) FROM generate_series(1, 20) n WHERE ` + partOf + ` = 1;
			UPDATE docs SET id = (SELECT min(n) FROM generate_series(1, 20) n WHERE ` + partOf + ` = 2);`)
		shards[0].stopsWith("the row moves to another shard, and the change lacks its value of body")
		shards[1].stopsWith("needs a value of body")
		p.wantSQL(p.Target, "SELECT length(body) FROM docs", "2100")

		p.admin("DBLOGIN SOURCEDB '"+p.Source+"'", "ADD TRANDATA public.docs ALLCOLS", "RELOAD TABLE public.docs")
		p.capture("")
		for i, s := range shards {
			s.take(i+1, 2, "REPERROR (DEFAULT, DISCARD)\n"+byKey)
		}
		inTurn([]shard{shards[1], shards[0]})
		p.verify()
	})
}

func TestShardsTruncateAndReloadOnlyTheirOwnRows(t *testing.T) {
	const fill = `
		INSERT INTO typed SELECT n, n / 4.0, n * 10, 'é\' || n, 'c', n % 2 = 0, '2024-01-01 00:00+03'::timestamptz + n * interval '1.5 s', md5(n::text)::uuid, int4send(n), 'b' FROM generate_series(@) n;
		INSERT INTO parted SELECT generate_series(@);
		INSERT INTO no_key SELECT generate_series(@);
		INSERT INTO nullable SELECT nullif(n % 7, 0) FROM generate_series(@) n;
		INSERT INTO whole SELECT generate_series(@);`
	p := newShardedPipeline(t, `
		CREATE TYPE mood AS ENUM ('a', 'b');
		CREATE TABLE typed (i int, n numeric, m numeric(8, 2), "T'" text, c char(3), b bool, at timestamptz, u uuid, raw bytea, e mood, PRIMARY KEY (i, n, m, "T'", c, b, at, u, raw, e));
		CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (30);
		CREATE TABLE high PARTITION OF parted DEFAULT;
		CREATE TABLE no_key (id int);
		CREATE TABLE nullable (id int);
		CREATE TABLE whole (id int PRIMARY KEY);`)
	const maps = byKey + "\nMAP public.nullable, TARGET public.nullable, FILTER (@RANGE (#, id));\nMAP public.parted, TARGET public.parted, FILTER (@RANGE (#));\n"
	shards := p.addShards(3, maps+"MAPEXCLUDE public.whole")
	shards[0].take(1, 3, maps+"MAP public.whole, TARGET public.whole;")
	p.capture(strings.ReplaceAll(fill, "@", "1, 40") + "TRUNCATE typed, parted, no_key, nullable, whole;" + strings.ReplaceAll(fill, "@", "20, 50"))
	inTurn(shards)
	p.verify()

	p.sql(p.Target, "INSERT INTO parted SELECT generate_series(1, 9); DELETE FROM typed WHERE b")
	p.admin("DBLOGIN SOURCEDB '"+p.Source+"'", "RELOAD TABLE public.*")
	p.capture("")
	p.capture(strings.ReplaceAll(fill, "@", "60, 70"))
	inTurn(shards)
	p.verify()
}

func TestShardsStopAtATruncateThatIsNotTheirsAlone(t *testing.T) {
	p := newShardedPipeline(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0)")
	p.capture("TRUNCATE t")
	s := p.addShard("r1", rig.Trail, 1, 2, byKey)
	s.stopsWith("no change has shown yet which columns are hashed. Wait until every shard has stopped here")
	s.take(1, 2, "MAP public.t, TARGET public.t, FILTER (@RANGE (#) AND id > 0);")
	s.stopsWith("more than its @RANGE decides which they are")
	p.wantSQL(p.Target, "TABLE t", "0")
}

func TestShardsLoadAndFollowTheSchema(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.Program = plainProgram
	p.sql(p.Source, `
		CREATE TYPE mood AS ENUM ('a');
		CREATE TABLE users (id serial PRIMARY KEY, email text UNIQUE, mood mood);
		INSERT INTO users (email) SELECT generate_series(1, 20);
		CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (30);
		INSERT INTO parted SELECT generate_series(1, 20);`)
	p.sql(p.Target, "CREATE SEQUENCE users_id_seq")
	p.setUp("TABLE public.*;", "DDL INCLUDE MAPPED\nINITIALLOADOPTIONS USESNAPSHOT\nSEQUENCE public.*;\nTABLE public.*;")
	shards := p.addShards(2, byKey)
	p.capture("")
	p.capture(`
		UPDATE users SET email = NULL WHERE id = 1; ALTER TABLE users ADD note text; UPDATE users SET note = id WHERE id > 10;
		ALTER TYPE mood ADD VALUE 'b'; UPDATE users SET mood = 'b';
		CREATE TABLE high PARTITION OF parted DEFAULT; INSERT INTO parted SELECT generate_series(31, 40); INSERT INTO users DEFAULT VALUES;`)
	inTurn(shards)
	p.verify()
	p.wantSQL(p.Target, "SELECT string_agg(indexrelid::regclass::text, ' ') FROM pg_index WHERE indrelid = 'users'::regclass", "users_pkey")
	p.wantSQL(p.Target, "SELECT last_value FROM users_id_seq", "21")

	p.capture("ALTER TABLE parted DETACH PARTITION high")
	shards[0].stopsWith("it is attached or detached, and other Replicats apply to its target. Wait until every shard has stopped here")
	p.capture("ALTER TYPE mood RENAME VALUE 'b' TO 'c'")
	shards[0].take(1, 2, "DDL INCLUDE MAPPED EXCLUDE OBJNAME public.high\n"+byKey)
	shards[0].stopsWith("one of its enums or labels is renamed")
}

// The first shard may have a target to itself, so it is the second that is refused.
func TestShardsAreRefusedATableInWhichTheyCouldMeet(t *testing.T) {
	const table = "CREATE TABLE t (id int PRIMARY KEY, tenant int, email text);"
	for name, c := range map[string]struct{ schema, target, maps, want string }{
		"outside the key": {maps: "MAP public.t, TARGET public.t, FILTER (@RANGE (#, tenant));", want: "(tenant) is not within the key"},
		"an expression":   {maps: "MAP public.t, TARGET public.t, FILTER (@RANGE (#, id / 2));", want: "does not have (id / 2) as they are hashed"},
		"a unique index":  {target: "CREATE UNIQUE INDEX mail ON t (lower(email)) WHERE id > 0", want: "can collide in public.mail"},
		"a loose type":    {schema: "CREATE TABLE t (id float8 PRIMARY KEY, tenant int, email text);", want: "under the type double precision, equal values can have different texts"},
		"a collation": {
			schema: "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false); CREATE TABLE t (id text COLLATE loose PRIMARY KEY, tenant int, email text);",
			want:   "under the collation loose",
		},
		"a foreign key": {target: "ALTER TABLE t ADD FOREIGN KEY (tenant) REFERENCES t", maps: "DBOPTIONS NOSUPPRESSTRIGGERS\n" + byKey, want: "its foreign keys are checked"},
		"nothing": {
			target: "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, tenant), ADD n serial UNIQUE, ADD UNIQUE (email, tenant)",
			maps:   "MAP public.t, TARGET public.t, KEYCOLS (id, tenant), FILTER (@RANGE (#, tenant));",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newShardedPipeline(t, cmp.Or(c.schema, table)+"ALTER TABLE t REPLICA IDENTITY FULL")
			p.sql(p.Target, c.target)
			shards := p.addShards(2, cmp.Or(c.maps, byKey))
			p.capture("INSERT INTO t SELECT n, n, n FROM generate_series(1, 12) n")
			if shards[0].once(); c.want == "" {
				p.capture("UPDATE t SET tenant = tenant + 1")
				inTurn([]shard{shards[1], shards[0]})
				p.verify()
				return
			}
			before := strings.TrimSpace(p.sql(p.Target, "SELECT count(*) FROM t"))
			shards[1].stopsWith(c.want)
			p.wantSQL(p.Target, "SELECT count(*) FROM t", before)
		})
	}
}

func TestShardsMustDivideRowsAlike(t *testing.T) {
	p := newShardedPipeline(t, "CREATE TABLE t (id int PRIMARY KEY, n int)")
	shards := p.addShards(2, byKey)
	p.capture("INSERT INTO t SELECT generate_series(1, 30)")
	inTurn(shards)

	const applied = ", and a group called r1 has been applying part 1 of 2 by (id) there"
	late := p.addShard("r3", rig.Trail, 1, 2, byKey)
	late.stopsWith("takes part 1 of 2 of public.t to public.t" + applied)
	late.take(3, 3, byKey)
	late.stopsWith("takes part 3 of 3 of public.t to public.t" + applied)
	p.refused("takes all rows of public.t to public.t"+applied, "replicat", rig.Replicat, "--once")
	p.refused("takes all rows of public.t to public.t"+applied, "replay", rig.Trail, "--to", p.Target)
	// Under the first one's name, it would start at the first one's checkpoint.
	namesake := p.addShard("r1", rig.Trail, 2, 2, byKey)
	namesake.stopsWith(applied)
	namesake.take(1, 2, "MAP public.t, TARGET public.t, FILTER (@RANGE (1, 2)); MAP public.t, TARGET public.t, FILTER (@RANGE (2, 2));")
	namesake.stopsWith("make them one statement")

	// The way to another n, as the refusal tells it.
	out, _ := late.Run(t.Context(), "replicat", "r3", "--once")
	told := regexp.MustCompile(`r1 is at (\S+), r2 is at (\S+)\), and run on the target: (DELETE .*')`).FindStringSubmatch(out)
	if told == nil || told[1] != told[2] {
		t.Fatalf("no common position in:\n%s", out)
	}
	p.sql(p.Target, told[3])
	shards[0].take(1, 4, byKey)
	shards[1].take(2, 4, byKey)
	late.take(3, 4, "MAP public.*, TARGET public.*, FILTER (@RANGE (3, 4) OR @RANGE (4, 4));")
	p.capture("UPDATE t SET id = id + 100, n = 1")
	inTurn(shards)
	p.wantAll(shards[0].once(), "no Replicat has applied the other parts", "part 1 and 2 of 4")
	t.Cleanup(func() { killStarted(late.Home) })
	late.admin("START REPLICAT r3, AFTERCSN " + told[1])
	p.eventually(p.equal)
}

func TestAnExtractDividesRowsAmongTrails(t *testing.T) {
	p := newShardedPipeline(t, "CREATE TABLE t (id int PRIMARY KEY)",
		"TABLE public.*;", "TABLE public.*, FILTER (@RANGE (1, 2));\nEXTTRAIL dirdat/sb\nTABLE public.*, FILTER (@RANGE (2, 2));",
		"ADD REPLICAT", "ADD EXTTRAIL dirdat/sb, EXTRACT eshop\nADD REPLICAT")
	const bare = "MAP public.*, TARGET public.*;"
	shards := []shard{p.addShard("r1", "dirdat/sa", 1, 2, bare), p.addShard("r2", "dirdat/sb", 2, 2, bare)}
	p.capture("INSERT INTO t SELECT generate_series(1, 20); UPDATE t SET id = id + 100")
	shards[0].once()
	shards[1].stopsWith("give each MAP the FILTER (@RANGE (...)) that its trail's TABLE has")
	for i, s := range shards {
		s.take(i+1, 2, byKey)
	}
	p.capture("UPDATE t SET id = id - 99")
	inTurn(shards)
	p.verify()
}

func TestShardsReadSharesOfVersion1(t *testing.T) {
	p := newShardedPipeline(t, "CREATE TABLE t (id int PRIMARY KEY)")
	p.capture("INSERT INTO t VALUES (1)")
	p.run("replicat", rig.Replicat, "--once")
	p.sql(p.Target, `
		CREATE TABLE trailgate.shards (version int, group_name text, trail_id text, source_schema text, source_table text, target_schema text, target_table text,
			parts bigint[], of_parts bigint, hashed text[], target_columns text[], other_conditions text);
		INSERT INTO trailgate.shards SELECT 1, group_name, trail_id, 'public', 't', 'public', 't', '{1,2}', 3, '{id}', '{id}', '' FROM trailgate.checkpoint`)
	p.refused("has been applying part 1 and 2 of 3 by (id)", "replicat", rig.Replicat, "--once")
	p.sql(p.Target, "UPDATE trailgate.shards SET version = 2")
	p.refused("has version 2, from a newer Trailgate", "replicat", rig.Replicat, "--once")
	p.sql(p.Target, "UPDATE trailgate.shards SET version = 1")

	// A decommissioned group's shares are not those of the next one of its name.
	p.admin("DECOMMISSION rshop", "ADD REPLICAT rshop, EXTTRAIL dirdat/sa")
	p.sql(p.Target, "TRUNCATE t")
	p.catchUp()
	p.wantSQL(p.Target, "SELECT count(*) FROM trailgate.shards", "0")
}

func TestShardsWithTargetsOfTheirOwnAreDividedAnewByAReload(t *testing.T) {
	p := newShardedPipeline(t, "CREATE TABLE t (id int PRIMARY KEY, email text UNIQUE)")
	s := p.addShard("r1", rig.Trail, 1, 2, byKey)
	p.capture("INSERT INTO t SELECT n, n FROM generate_series(1, 30) n")
	s.once()
	p.sql(p.Source, "UPDATE t SET email = email || '@'")
	p.sql(p.Target, "DELETE FROM trailgate.shards; TRUNCATE t")
	s.take(2, 4, byKey)
	p.admin("DBLOGIN SOURCEDB '"+p.Source+"'", "RELOAD TABLE public.t")
	p.capture("")
	s.once()
	want := p.sql(p.Source, `SELECT * FROM t WHERE 1 + get_byte(sha256(id::text::bytea || '\x00'), 7) % 4 = 2 ORDER BY id`)
	p.wantSQL(p.Target, "TABLE t ORDER BY id", strings.TrimSpace(want))
}
