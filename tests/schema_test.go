package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
)

// carryAll is the edits with which the example loads its tables, and follows their schemas and sequences.
func carryAll(loadOptions string) []string {
	return append(loading(loadOptions+"\nDDL INCLUDE MAPPED\nSEQUENCE *.*;"),
		"\nTABLE public.*;", "\nTABLE *.*;", "MAP public.*, TARGET public.*;", "MAP *.*, TARGET *.*;", "TRANDATA public.*", "TRANDATA *.*")
}

// notCarried matches what a dump has that is no part of a table's definition.
var notCarried = regexp.MustCompile(`(?m)^(--.*|\\.*|ALTER TABLE .* REPLICA IDENTITY .*|CREATE SCHEMA .*|ALTER (SCHEMA|TYPE) .* OWNER TO .*|)\n|(CONSTRAINT \S+ )NOT NULL|(?s:CREATE EVENT TRIGGER.*)`)

// sameSchema asks pg_dump, which shares nothing with the code that carries a schema.
func sameSchema(source, target string) error {
	var dumps [2][]string
	for i, address := range []string{source, target} {
		out, err := exec.Command(shared.Source.Program("pg_dump"), "--schema-only", "--no-publications", "--no-privileges", "--exclude-schema=trailgate*", address).Output()
		if err != nil {
			return err
		}
		text := notCarried.ReplaceAllStringFunc(string(out), func(part string) string {
			return map[bool]string{true: "NOT NULL"}[strings.HasPrefix(part, "CONSTRAINT")]
		})
		dumps[i] = strings.Split(text, ";\n")
		slices.Sort(dumps[i])
	}
	if diff := cmp.Diff(dumps[0], dumps[1]); diff != "" {
		return fmt.Errorf("the schemas differ (-source +target):\n%s", diff)
	}
	return nil
}

// TestAlterations runs each file of testdata/alterations. Its sections are SQL:
//
//	before   for the source, which is then loaded into an empty target
//	target   for that target afterwards
//	changes  for the source, while the groups are stopped
//	check    for the target at the end: it must print only t
//
// The rows must then be equal, and so must the schemas. The
// section "loads" lists the tables that the changes have to load, and "script" says that replay --sql can do them.
func TestAlterations(t *testing.T) {
	t.Parallel()
	for name, sections := range archives(t, "testdata/alterations") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, shared, "pgoutput")
			p.Program = plainProgram
			p.sql(p.Source, sections["before"])
			p.setUp(carryAll("")...)
			p.catchUp()
			loaded := strings.TrimSpace(p.sql(p.Source, "SELECT pg_current_wal_lsn()"))
			p.sql(p.Target, sections["target"])
			p.sql(p.Source, sections["changes"])
			var reloaded []string
			for _, match := range regexp.MustCompile(`loaded: table=(\S+)`).FindAllStringSubmatch(p.run("extract", rig.Extract, "--once"), -1) {
				reloaded = append(reloaded, match[1])
			}
			if slices.Sort(reloaded); !slices.Equal(reloaded, strings.Fields(sections["loads"])) {
				t.Errorf("these were loaded: %v", reloaded)
			}
			p.run("replicat", rig.Replicat, "--once")
			checkAltered(p, sections)
			if _, has := sections["script"]; has {
				p.Target = newDatabase(t, shared.Target)
				p.sql(p.Target, sections["before"])
				script, err := p.Command(t.Context(), "replay", rig.Trail, "--sql", "--after", loaded).Output()
				must(t, err)
				p.sql(p.Target, string(script))
				checkAltered(p, sections)
			}
		})
	}
}

func checkAltered(p *pipeline, sections map[string]string) {
	p.t.Helper()
	p.verify()
	must(p.t, sameSchema(p.Source, p.Target))
	p.check(sections)
}

// Most of these suit the tables as they are at any moment. @ is a table, # a column, and ? a number.
var randomStatements = strings.Split(strings.TrimSpace(`
INSERT INTO @ (id) SELECT n FROM generate_series(?0, ?0 + 30) n ON CONFLICT DO NOTHING
INSERT INTO parts (id, c1) SELECT n, n FROM generate_series(?, ? + 3) n ON CONFLICT DO NOTHING
UPDATE @ SET # = ? WHERE id % 7 = ? % 7
UPDATE @ SET id = -id WHERE id % 11 = ? % 11
DELETE FROM @ WHERE id % 13 = ? % 13
TRUNCATE @
ALTER TABLE @ ADD # int DEFAULT ?
ALTER TABLE @ ADD # int
ALTER TABLE @ ADD # int DEFAULT (random() * 100)::int
ALTER TABLE @ DROP #
ALTER TABLE @ RENAME # TO #
ALTER TABLE @ ALTER # TYPE bigint USING id * 2
ALTER TABLE @ ALTER # SET DEFAULT ?
ALTER TABLE @ ALTER # SET NOT NULL
ALTER TABLE @ RENAME TO @
CREATE INDEX i? ON @ (#)
CREATE TABLE @ (id int PRIMARY KEY, c1 int)
CREATE TABLE @ AS SELECT n AS id, n AS c2 FROM generate_series(1, 300) n
DROP TABLE @`), "\n")

// The statements come in transactions of one to three. One that fails takes its transaction along.
func TestLoadsAndSchemaChangesOutlastKilledGroups(t *testing.T) {
	t.Parallel()
	rounds := 12
	if soaking {
		rounds = 150
	}
	random, p := rand.New(rand.NewPCG(seed, 8)), newPipeline(t, ownServers()(t), "pgoutput")
	t.Log("RAPID_SEED", seed)
	p.sql(p.Source, `CREATE TABLE t0 (id int PRIMARY KEY, c1 int); CREATE TABLE t1 (LIKE t0 INCLUDING ALL); CREATE TABLE t2 (LIKE t0);
		CREATE TABLE parts (LIKE t0 INCLUDING ALL) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (50); CREATE TABLE high PARTITION OF parts DEFAULT;
		INSERT INTO t0 SELECT n, n FROM generate_series(1, 3000) n; INSERT INTO t1 TABLE t0; INSERT INTO t2 TABLE t0 LIMIT 200; INSERT INTO parts TABLE t0`)
	p.setUp(carryAll("FETCHSIZE 50")...)
	conn, err := pgx.Connect(t.Context(), p.Source)
	must(t, err)
	defer session.Close(conn)
	commands := [][]string{{"extract", rig.Extract}, {"replicat", rig.Replicat}}
	groups := []*child.Process{p.start(commands[0]...), p.start(commands[1]...)}
	for range rounds {
		for range 40 {
			_, _ = conn.Exec(t.Context(), randomTransaction(random))
			time.Sleep(10 * time.Millisecond)
		}
		p.eventually(func() error { return nil }, groups...)
		if i := random.IntN(4); i < len(groups) {
			_ = groups[i].Stop(syscall.SIGKILL)
			groups[i] = p.start(commands[i]...)
		} else {
			p.run("admin", "-c", "RELOAD TABLE public."+[]string{"parts", "*"}[i%2])
		}
	}
	p.eventually(func() error { return errors.Join(p.equal(), sameSchema(p.Source, p.Target)) }, groups...)
}

func randomTransaction(random *rand.Rand) string {
	var statements []string
	for range 1 + random.IntN(3) {
		pool := randomStatements
		if random.IntN(2) == 0 {
			pool = pool[:5] // the changes to rows
		}
		statement := pool[random.IntN(len(pool))]
		tables := []string{"t0", "t1", "t2", "t3", "t4", "parts"}
		if strings.HasPrefix(statement, "DROP") || strings.Contains(statement, "RENAME TO") {
			tables = tables[1:5]
		}
		statements = append(statements, regexp.MustCompile(`[@#?]`).ReplaceAllStringFunc(statement, func(hole string) string {
			return map[string]string{"@": tables[random.IntN(len(tables))], "#": fmt.Sprint("c", random.IntN(3)), "?": fmt.Sprint(random.IntN(300))}[hole]
		}))
	}
	return strings.Join(statements, "; ")
}
