package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/compare"
	"github.com/trailgate/trailgate/internal/rig"
)

func TestCompareScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/compare", "pgoutput", nil)
}

// compared runs the command, and checks that its exit status goes with its verdict.
func (p *pipeline) compared(args ...string) (report compare.Report) {
	p.t.Helper()
	if !strings.Contains(strings.Join(args, " "), "--replicat") {
		args = append(args, "--from", p.Source, "--to", p.Target)
	}
	var log strings.Builder
	cmd := p.Command(p.t.Context(), append([]string{"compare", "--json"}, args...)...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if json.Unmarshal(out, &report) != nil || report.Equal != (err == nil) {
		p.t.Fatalf("compare gave %v:\n%s%s", err, out, &log)
	}
	return report
}

// finds fails unless a comparison gets through all tables, and finds just so many differences.
func (p *pipeline) finds(want compare.Tally, args ...string) {
	p.t.Helper()
	report := p.compared(args...)
	var got compare.Tally
	failed := false
	for _, t := range report.Tables {
		got.Missing, got.Extra, got.Different = got.Missing+t.Found.Missing, got.Extra+t.Found.Extra, got.Different+t.Found.Different
		failed = failed || t.Problem+t.Skipped != "" || report.Repair && t.Repaired != t.Found
	}
	if got != want || failed {
		p.t.Fatalf("%v: want %+v, got:\n%s", args, want, strings.Join(report.Lines(), "\n"))
	}
}

// The scenarios have every type, odd names, and tables that differ in all but their rows.
func TestARepairLeavesEachScenarioEqual(t *testing.T) {
	t.Parallel()
	for name, sections := range archives(t, "testdata/scenarios") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, shared, "")
			p.Program = plainProgram
			p.sql(p.Source, sections["schema"]+sections["source"])
			p.sql(p.Target, sections["schema"]+sections["target"])
			for _, section := range []string{"seed", "workload"} {
				p.sql(p.Source, sections[section])
				equal := p.equal() == nil
				if report := p.compared(); report.Equal != equal {
					t.Errorf("after the %s, equal is %v, and compare says:\n%s", section, equal, strings.Join(report.Lines(), "\n"))
				}
				if report := p.compared("--repair"); !report.Equal {
					t.Fatal(strings.Join(report.Lines(), "\n"))
				}
				p.verify()
				p.finds(compare.Tally{})
				p.finds(compare.Tally{}, "--exact")
			}
		})
	}
}

// Each pair is equal to the type's = or its own hash function, or is easily taken for equal.
func TestCompareTellsNearValuesApart(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "")
	pairs := [][3]string{
		{"bigint", "'0'", "'4294967297'"}, {"bigint", "0", "NULL"}, {"boolean", "false", "NULL"},
		{"numeric", "1.5", "-1.5"}, {"numeric", "1.0", "1.00"}, {"numeric", "0", "NULL"}, {"numeric", "'NaN'", "NULL"},
		{"float8", "'0'", "'-0'"}, {"float8", "0.3", "0.30000000000000004"}, {"real", "'NaN'", "'Infinity'"},
		{"timestamptz", "'2000-01-01 00:00:00Z'", "'2000-01-01 01:11:34.967297Z'"}, {"timestamp", "'infinity'", "'-infinity'"}, {"date", "'2000-01-01'", "NULL"},
		{"interval", "'1 mon'", "'30 days'"}, {"box", "'(2,2),(0,0)'", "'(4,1),(0,0)'"},
		{"text", "''", "NULL"}, {"text", "'NULL'", "NULL"}, {"text", `'\N'`, "NULL"}, {"varchar", "'a'", "'a '"}, {"char(3)", "''", "NULL"},
		{"jsonb", "'null'", "NULL"}, {"jsonb", `'{"n":12345678901234567890}'`, `'{"n":12345678901234567891}'`}, {"json", `'{"a":1}'`, `'{"a": 1}'`},
		{"bytea", "''", "NULL"}, {"int[]", "'{1}'", "'[2:2]={1}'"}, {"int[]", "'{}'", "NULL"}, {"uuid", "'00000000-0000-0000-0000-000000000000'", "NULL"},
	}
	var scripts [2]string
	for i, pair := range pairs {
		for side := range scripts {
			scripts[side] += fmt.Sprintf(`CREATE TABLE keyed%d (id int PRIMARY KEY, v %s); CREATE TABLE keyless%[1]d (v %[2]s);
				INSERT INTO keyed%[1]d VALUES (1, %[3]s); INSERT INTO keyless%[1]d VALUES (%[3]s);`, i, pair[0], pair[1+side])
		}
	}
	// Values that have changed places, between columns or between rows, leave a careless sum as it was.
	const swapped = `CREATE TABLE swapped (id int PRIMARY KEY, a int, b int, c date, d date); INSERT INTO swapped VALUES `
	p.sql(p.Source, scripts[0]+swapped+`(1, 1, 2, NULL, NULL), (2, 0, 0, '2001-01-01', NULL), (3, 3, 0, NULL, NULL), (4, 4, 0, NULL, NULL)`)
	p.sql(p.Target, scripts[1]+swapped+`(1, 2, 1, NULL, NULL), (2, 0, 0, NULL, '2001-01-01'), (3, 4, 0, NULL, NULL), (4, 3, 0, NULL, NULL)`)
	n := int64(len(pairs))
	for _, args := range [][]string{nil, {"--exact"}, {"--repair"}} {
		p.finds(compare.Tally{Missing: n, Extra: n, Different: n + 4}, args...)
	}
	p.verify()
}

// The tables are large enough to be read in parts, and have each kind of range.
func TestCompareFindsTheSameHoweverItReads(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "")
	p.Program = plainProgram
	p.onBoth(`CREATE UNLOGGED TABLE dense (id int PRIMARY KEY, filler char(900)); INSERT INTO dense SELECT n, '' FROM generate_series(-20000, 20000) n;
		CREATE TABLE sparse (id bigint PRIMARY KEY, n int); INSERT INTO sparse SELECT n * 3074457345618258, n FROM generate_series(-3000, 3000) n;
		CREATE TABLE named (a text, b int, n int, PRIMARY KEY (b, a)); INSERT INTO named SELECT md5(n::text), n % 7, n FROM generate_series(1, 5000) n;
		CREATE TABLE keyless (n int); INSERT INTO keyless SELECT n / 2 FROM generate_series(1, 5000) n; ANALYZE`)
	p.sql(p.Target, `DELETE FROM dense WHERE id IN (-20000, -1, 0); UPDATE dense SET filler = 'x' WHERE id = 20000; INSERT INTO dense VALUES (20001, '');
		DELETE FROM sparse WHERE n = -3000; UPDATE sparse SET n = 0 WHERE n = 3000; INSERT INTO sparse VALUES (-9223372036854775808, 0), (9223372036854775807, 0);
		UPDATE named SET n = -n WHERE n % 5 = 0; INSERT INTO keyless VALUES (7), (7); DELETE FROM keyless WHERE n = 8`)
	for _, args := range []string{"", "--workers 1", "--workers 7", "--parallel-query 2", "--fetch-size 100", "--exact", "--exact --fetch-size 1000", "--repair --dry-run", "--repair --batch-size 99"} {
		p.finds(compare.Tally{Missing: 6, Extra: 5, Different: 1002}, strings.Fields(args)...)
	}
	p.verify()
	must(t, p.holds(p.Target, `SELECT count(DISTINCT xmin::text) = 11 FROM public.named WHERE n % 5 = 0`)())
}

func TestCompareLoadsTheServersAsItIsTold(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers("shared_preload_libraries=auto_explain", "auto_explain.log_min_duration=0", "log_statement=all", "min_parallel_table_scan_size=0")(t), "")
	p.onBoth(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, n FROM generate_series(1, 5000) n; ANALYZE t`)
	p.sql(p.Target, `UPDATE t SET n = -1 WHERE id = 1`)
	signs := map[string]string{"--parallel-query 3": "Workers Planned: 3", "--fetch-size 77": "FETCH 77 FROM"}
	for _, args := range []string{"", "--parallel-query 3", "--fetch-size 77"} {
		source, target := len(p.servers.Source.Log()), len(p.servers.Target.Log())
		p.finds(compare.Tally{Different: 1}, strings.Fields(args)...)
		for _, log := range []string{p.servers.Source.Log()[source:], p.servers.Target.Log()[target:]} {
			for option, sign := range signs {
				if got := strings.Contains(log, sign); got != (option == args) {
					t.Errorf("with the options %q, it is %v that a server logs %q:\n%s", args, got, sign, log)
				}
			}
		}
	}
}

// churn keeps inserting, changing and deleting the same few rows, so that any look at both sides finds them apart.
const churn = `DO $$DECLARE k int; BEGIN LOOP
	k := random() * 30;
	DELETE FROM hot WHERE id = k AND random() < 0.5;
	IF NOT FOUND THEN INSERT INTO hot VALUES (k, 0) ON CONFLICT (id) DO UPDATE SET n = 1 - hot.n; END IF;
	DELETE FROM bag WHERE ctid = (SELECT ctid FROM bag WHERE n = k LIMIT 1) AND random() < 0.6;
	IF NOT FOUND THEN INSERT INTO bag VALUES (k); END IF;
	UPDATE wide SET n = n + 1 WHERE id = (SELECT 10 + (random() * 1000)::int);
	COMMIT; PERFORM pg_sleep(0.01);
END LOOP; END$$`

func TestCompareAndRepairBesideARunningPipeline(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]string{
		"late":   {"BATCHSQL", "BATCHSQL\nDEFERAPPLYINTERVAL 1 SECOND"},
		"mapped": {"MAP public.*", "MAP public.wide, TARGET public.wide, FILTER (id > 0), COLMAP (USEDEFAULTS, n = @COMPUTE (n * 1));\nMAP public.*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, ownServers()(t), "pgoutput")
			p.onBoth(`CREATE TABLE hot (id int PRIMARY KEY, n int); CREATE TABLE bag (n int); INSERT INTO bag VALUES (-1), (-1), (-2);
				CREATE TABLE wide (id int PRIMARY KEY, n int); INSERT INTO wide SELECT n, 0 FROM generate_series(1, 1010) n`)
			p.setUp(edits...)
			extract, replicat := p.start("extract", rig.Extract), p.start("replicat", rig.Replicat)
			writing, stop := context.WithCancel(t.Context())
			stopped := make(chan error)
			go func() { stopped <- rig.Exec(writing, p.Source, churn) }()
			defer func() { stop(); <-stopped }()
			p.eventually(p.holds(p.Target, `SELECT count(*) > 5 FROM public.hot`), extract, replicat)

			p.finds(compare.Tally{})
			p.finds(compare.Tally{}, "--home", t.TempDir())
			p.sql(p.Target, `INSERT INTO hot VALUES (-1, 0); DELETE FROM bag WHERE n = -2; INSERT INTO bag VALUES (-1); DELETE FROM wide WHERE id = 1; UPDATE wide SET n = 9 WHERE id = 2`)
			p.finds(compare.Tally{Missing: 2, Extra: 2, Different: 1}, "--replicat", rig.Replicat, "--repair")
			p.finds(compare.Tally{}, "--replicat", rig.Replicat, "--repair", "--exact")

			p.sql(p.Source, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'DO %'`)
			p.eventually(p.equal, extract, replicat)
		})
	}
}

// The repair is held up after its rows are confirmed, and they change before it goes on.
func TestARepairWritesNoRowThatHasChangedSinceItWasConfirmed(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers()(t), "pgoutput")
	p.onBoth(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)`)
	p.setUp("BATCHSQL", "DEFERAPPLYINTERVAL 2 SECONDS")
	p.run("admin", "-c", "START ER *")
	p.sql(p.Target, `UPDATE t SET n = 9`)
	blocker := p.session(p.Target)
	blocker("BEGIN; LOCK TABLE t IN ROW EXCLUSIVE MODE")
	repair := p.start("compare", "--replicat", rig.Replicat, "--repair")
	p.eventually(p.holds(p.Target, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND mode = 'ShareRowExclusiveLock')`), repair)
	p.sql(p.Source, `DELETE FROM t WHERE id = 1; UPDATE t SET n = 5 WHERE id = 2`)
	blocker("COMMIT")
	p.eventually(says(repair, "1 difference, 1 repaired"))
	p.verify()
}
