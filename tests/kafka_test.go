package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/rig"
)

const numbered = `CREATE TABLE t (id int PRIMARY KEY);`

func TestKafkaGetsEachKindOfChange(t *testing.T) {
	s := newStream(t, `
		CREATE TABLE notes (id int PRIMARY KEY, n int, body text); ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
		CREATE TABLE log (line text);
		CREATE TABLE sales (id int, region int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
		CREATE TABLE sales1 PARTITION OF sales FOR VALUES IN (1); CREATE TABLE sales2 PARTITION OF sales FOR VALUES IN (2);`)
	s.configure("GETTRUNCATES")
	s.capture(`
		INSERT INTO notes VALUES (1, 1, repeat('x', 2100)), (2, NULL, '');
		UPDATE notes SET n = 2 WHERE id = 1; UPDATE notes SET n = 3 WHERE id = 1; UPDATE notes SET id = 3 WHERE id = 2; DELETE FROM notes WHERE id = 1;
		ALTER TABLE notes ADD extra bool; INSERT INTO notes VALUES (4, 4, 'new', true);
		INSERT INTO log VALUES ('a'), ('a'); DELETE FROM log;
		INSERT INTO sales VALUES (1, 1); UPDATE sales SET region = 2; TRUNCATE sales;`)
	s.send()
	s.send()
	s.expect("notes", `c null {"id":1,"n":1,"body":"`+strings.Repeat("x", 2100)+`"}`, `c null {"id":2,"n":null,"body":""}`,
		`u null {"id":1,"n":2,"body":"__debezium_unavailable_value"}`, `u null {"id":1,"n":3,"body":"__debezium_unavailable_value"}`,
		`d {"id":2} null`, `c null {"id":3,"n":null,"body":""}`, `d {"id":1} null`, `c null {"id":4,"n":4,"body":"new","extra":true}`)
	s.expect("log", `c null {"line":"a"}`, `c null {"line":"a"}`, `d {"line":"a"} null`, `d {"line":"a"} null`)
	s.expect("sales", `c null {"id":1,"region":1}`, `d {"id":1,"region":1} null`, `c null {"id":1,"region":2}`, "t null null", "t null null", "t null null")
	if all := len(s.read("notes")); all != 10 {
		t.Errorf("got %d messages, want 8 and a tombstone for each delete", all)
	}

	s.capture(`INSERT INTO sales VALUES (5, 1); TRUNCATE sales1`)
	s.refused("may stand for other rows too", sendOnce...)
	s.configure("")
	s.mentions(s.send(), "TRUNCATE is not sent")
}

func TestKafkaGetsValuesAsDebeziumTypesThem(t *testing.T) {
	columns := [][3]string{
		{"smallint", "-3", "-3"}, {"bigint", "9007199254740993", "9007199254740993"}, {"float8", "1e100", "1e+100"}, {"real", "-Infinity", `"-Infinity"`},
		{"numeric(10,2)", "-1.29", `"/38="`}, {"numeric", "1.28", `{"scale":2,"value":"AIA="}`}, {"money", "-1234.56", `"/h3A"`},
		{"date", "2018-06-20", "17702"}, {"date", "0001-12-31 BC", "-719163"},
		{"timestamp", "2018-06-20 15:13:16.945104", "1529507596945104"}, {"timestamp(3)", "1969-12-31 23:59:59.999", "-1"},
		{"timestamptz", "2018-06-20 15:13:16.5+02", `"2018-06-20T13:13:16.500000Z"`}, {"timestamptz", "infinity", `"infinity"`},
		{"time", "24:00", "86400000000"}, {"time(0)", "00:01", "60000"}, {"timetz", "01:00:00.25+05:30", `"19:30:00.25Z"`},
		{"interval", "1 mon -1 day 1.5 seconds", "2543401500000"}, {"interval day to second(1)", "-1 second", "-1000000"},
		{"bytea", `\x00ff`, `"AP8="`}, {"bit(1)", "1", "true"}, {"varbit", "100000010", `"AgE="`}, {"jsonb", `{"a": 1}`, `"{\"a\": 1}"`},
		{"point", "(1.5,-2)", `{"x":1.5,"y":-2,"wkb":null,"srid":null}`}, {"int4range", "[1,3)", `"[1,3)"`}, {"char(3)", "é\x01", `"é\u0001 "`},
		{"int[]", "{1,NULL}", "[1,null]"}, {"text[]", `{"NULL","","a,\"b\\",c}`, `["NULL","","a,\"b\\","c"]`}, {"numeric(4,1)[]", "{0}", `["AA=="]`}, {"date[]", "{}", "[]"},
	}
	var definitions, values, want []string
	for i, c := range columns {
		definitions, values, want = append(definitions, fmt.Sprintf("c%d %s", i, c[0])), append(values, "'"+c[1]+"'"), append(want, fmt.Sprintf(`"c%d":%s`, i, c[2]))
	}
	s := newStream(t, "CREATE TABLE t ("+strings.Join(definitions, ", ")+"); CREATE TABLE odd (n numeric, grid int[])")
	s.capture("SET lc_monetary = 'C'; INSERT INTO t VALUES (" + strings.Join(values, ", ") + "); INSERT INTO odd VALUES ('NaN', '{{1},{2}}')")
	s.refused("DECIMALSTRINGS", sendOnce...)
	s.expect("t", "c null {"+strings.Join(want, ",")+"}")
	s.configure("FORMAT DEBEZIUM, DECIMALSTRINGS")
	s.refused(`COLMAP (USEDEFAULTS, "grid" = @STRCAT ("grid", ''))`, sendOnce...)
	s.configure("FORMAT DEBEZIUM, DECIMALSTRINGS\nMAP public.odd, TARGET public.odd, COLMAP (USEDEFAULTS, \"grid\" = @STRCAT (\"grid\", ''));")
	s.send()
	s.expect("odd", `c null {"n":"NaN","grid":"{{1},{2}}"}`)
}

func TestKafkaGetsWhatTheStatementsMap(t *testing.T) {
	s := newStream(t, `CREATE TABLE people (id int PRIMARY KEY, country text, secret text); CREATE TABLE "order lines" (id int PRIMARY KEY);`)
	s.run("admin", "-c", "DBLOGIN SOURCEDB '"+s.Source+"'", "-c", "ADD TRANDATA public.people ALLCOLS")
	s.capture(`INSERT INTO people VALUES (1, 'fr', 's'); UPDATE people SET country = 'de'; INSERT INTO "order lines" VALUES (1)`)
	statements := `FILTERSYNC
		MAP public.people, TARGET public.french, COLSEXCEPT (secret), WHERE (country = 'fr');
		MAP public."order lines", TARGET public."order lines"`
	s.configure(statements + ";")
	s.refused(`order lines" cannot be a topic`, sendOnce...)
	s.configure(statements + ", TOPIC '" + s.topic("lines") + "';")
	s.send()
	s.expect("french", `c null {"id":1,"country":"fr"}`, `d {"id":1} null`)
	s.expectIDs("lines", 1)
}

func TestKafkaGetsLoadsAsReads(t *testing.T) {
	s := newStream(t, numbered+"INSERT INTO t VALUES (1)")
	s.configure("GETTRUNCATES")
	s.capture("INSERT INTO t VALUES (2)")
	s.run("admin", "-c", "RELOAD TABLE public.t !")
	s.capture("")
	s.send()
	s.expect("t", `c null {"id":2}`, "t null null", "t null null", "t null null", `r null {"id":1}`, `r null {"id":2}`)
	keys := map[string]bool{}
	for _, r := range s.read("t") {
		keys[string(r.Key)] = true
	}
	if delete(keys, ""); len(keys) != 2 {
		t.Errorf("a row has one key when it is loaded, and another when it is changed: %v", keys)
	}
}

func TestKafkaMessageAboveTheLimitLosesNothing(t *testing.T) {
	s := newStream(t, `CREATE TABLE t (id int PRIMARY KEY, body text)`)
	limit := func(bytes string) {
		_, err := s.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}, s.topic("t"))
		must(t, err)
	}
	row := func(id, size int) string {
		return fmt.Sprintf(`c null {"id":%d,"body":"%s"}`, id, strings.Repeat("x", size))
	}
	insert := func(id, size int) string { return fmt.Sprintf("INSERT INTO t VALUES (%d, repeat('x', %d));", id, size) }

	s.capture(insert(1, 1) + "BEGIN;" + insert(2, 1) + insert(3, 1_100_000) + "COMMIT;" + insert(4, 1))
	s.refused(`INSERT on public.t (id = "3"): its message needs`, sendOnce...)
	s.expect("t", row(1, 1))
	limit("2000000")
	s.send()
	sent := []string{row(1, 1), row(2, 1), row(3, 1_100_000), row(4, 1)}
	s.expect("t", sent...)

	limit("10000")
	s.capture(insert(5, 20_000) + insert(6, 1))
	s.refused("SKIPTRANSACTION", sendOnce...)
	s.mentions(s.run("admin", "-c", "START REPLICAT rshop, SKIPTRANSACTION !", "-c", "STOP REPLICAT rshop"), "started")
	s.capture("BEGIN;" + insert(7, 20_000) + insert(8, 1) + "COMMIT;")
	s.configure("REPERROR (54000, DISCARD)")
	s.send()
	s.expect("t", append(sent, row(6, 1), row(8, 1))...)
	discards, err := os.ReadFile(filepath.Join(s.Home, "dirrpt", "rshop.dsc"))
	must(t, err)
	s.mentions(string(discards), "SKIPTRANSACTION", "max.message.bytes")
}

func TestKafkaTopicsAreChecked(t *testing.T) {
	s := newStream(t, numbered+"CREATE TABLE log (line text)")
	s.capture("INSERT INTO t VALUES (1); INSERT INTO log VALUES ('a')")
	create := func(table, policy string) {
		_, err := s.admin.CreateTopic(t.Context(), 1, -1, map[string]*string{"cleanup.policy": &policy}, s.topic(table))
		must(t, err)
	}
	validate := []string{"admin", "-c", "VALIDATE REPLICAT rshop"}
	s.mentions(s.run(validate...), "no topic "+s.topic("t")+" yet")
	s.configure("KAFKAOPTIONS NOCREATETOPICS")
	s.refused("create it with cleanup.policy=compact", sendOnce...)
	create("expiring", "delete")
	s.configure("CHECKPOINTTABLE " + s.topic("expiring"))
	s.refused("under which checkpoints expire", sendOnce...)
	create("checkpoint", "compact")
	s.configure("KAFKAOPTIONS NOCREATETOPICS")
	s.refused("there is no topic "+s.topic("t"), validate...)
	s.refused("there is no topic "+s.topic("t"), sendOnce...)
	create("t", "compact")
	create("log", "compact")
	s.refused("public.log has no key", sendOnce...)
	s.configure("TOPIC '" + s.topic("t") + "'")
	s.refused("the compacted topic", validate...)
	s.configure("TOPIC '" + s.topic("checkpoint") + "'")
	s.refused("the topic of the checkpoints", sendOnce...)
	s.expectIDs("t", 1)
}

func TestKafkaReplay(t *testing.T) {
	s := newStream(t, numbered)
	s.capture("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
	replay := []string{"replay", rig.Trail, "--to", "kafka://" + s.broker, "--params", "replay.prm"}
	file := fmt.Sprintf("FORMAT JSON\nCHECKPOINTTABLE %s.checkpoint\nMAP public.*, TARGET %[1]s.*;\n", s.prefix)
	s.write("replay.prm", file+"SQLEXEC 'SELECT 1'")
	s.refused("SQLEXEC is refused for a Kafka target", replay...)
	s.write("replay.prm", file)
	s.mentions(s.run(replay...), "Applied 2 transactions")
	s.mentions(s.run(replay...), "Applied 0 transactions")
	got := map[string]string{}
	for _, r := range s.read("t") {
		var value struct {
			OpType string `json:"op_type"`
			After  json.RawMessage
		}
		must(t, json.Unmarshal(r.Value, &value))
		got[string(r.Key)] += value.OpType + string(value.After)
	}
	if diff := cmp.Diff(map[string]string{`{"id":1}`: `I{"id":1}`, `{"id":2}`: `I{"id":2}`}, got); diff != "" {
		t.Error(diff)
	}
	s.configure("MAP public.*, TARGET " + s.prefix + ".*;")
	s.refused("has already applied this trail", sendOnce...)
}

func TestKafkaGetsChangesAgainOnlyOnRequest(t *testing.T) {
	s := newStream(t, numbered)
	s.capture("INSERT INTO t VALUES (1)")
	position := regexp.MustCompile(`position=(\S+)`).FindStringSubmatch(s.send())[1]
	s.capture("INSERT INTO t VALUES (2)")
	s.send()
	for _, c := range []struct {
		option   string
		messages int
	}{{"", 2}, {", NOFILTERDUPTRANSACTIONS", 3}} {
		s.run("admin", "-c", "START REPLICAT rshop, AFTERCSN "+position+c.option+" !", "-c", "STOP REPLICAT rshop")
		if s.send(); len(s.read("t")) != c.messages {
			t.Fatalf("after AFTERCSN%s the topic has %q", c.option, s.changes("t"))
		}
	}
}

func TestKafkaCheckpointOutlivesCompactionAndOthersTransactions(t *testing.T) {
	s := newStream(t, numbered, faked)
	for id := 1; id <= 2; id++ {
		s.capture(fmt.Sprintf("INSERT INTO t VALUES (%d)", id))
		s.send()
		s.fake.Compact()
	}
	// As a group leaves it that is killed right before its commit.
	other := s.client(kgo.TransactionalID("other"), kgo.TransactionTimeout(2*patience))
	must(t, other.BeginTransaction())
	must(t, other.ProduceSync(t.Context(), &kgo.Record{Topic: s.topic("checkpoint"), Key: []byte("checkpoint/x/other"), Value: []byte("unfinished")}).FirstErr())
	for id := 3; id <= 4; id++ {
		s.capture(fmt.Sprintf("INSERT INTO t VALUES (%d)", id))
		s.send()
	}
	s.expectIDs("t", 4)

	must(t, s.fake.DeleteTopic(s.topic("checkpoint")))
	s.refused("so all would be sent again", sendOnce...)
	s.expectIDs("t", 4)
}
