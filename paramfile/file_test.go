package paramfile

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/trailgate/trailgate/internal/rule"
)

func parse(t *testing.T, text string) *File {
	t.Helper()
	f, err := Parse("x.prm", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func pattern(t *testing.T, text string) Pattern {
	t.Helper()
	p, err := ParsePattern(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// asTyped leaves out the statements' own text, which has a test of its own.
var asTyped = cmpopts.IgnoreFields(rule.Process{}, "Statements", "Outputs", "SourceOnly")

var byText = cmp.Options{cmp.Comparer(func(a, b Pattern) bool { return a.text == b.text }), asTyped}

const extractFile = `-- it's the shop's Extract
extract EShop
SourceDB 'postgres://u:it''s@h/db?a=1&b=2' -- a comment
EXTTRAIL ./dirdat/sa
TRANLOGOPTIONS &
  STREAMINGOPTIONS (publication_names="my*123,my_publication2,123 pub";)
TABLE table.map ;
IGNORETRUNCATES
TABLE
  shop."Order; Lines"--why not
  ;
TABLEEXCLUDE shop.tmp_*;`

func TestExtractFileInEveryWayItIsSaved(t *testing.T) {
	want := &File{
		Name: "x.prm", Process: Extract, Group: "eshop",
		Database:     Database{Address: "postgres://u:it's@h/db?a=1&b=2"},
		Trails:       []string{"./dirdat/sa"},
		Publications: []string{"my*123", "my_publication2", "123 pub"},
		Rules: []Rule{
			{Source: pattern(t, "table.map"), Where: "x.prm:7"},
			{Source: pattern(t, `shop."Order; Lines"`), Truncates: Ignore, Where: "x.prm:9"},
		},
		Excludes: []Pattern{pattern(t, "shop.tmp_*")},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(extractFile)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":           extractFile,
		"Windows":         "\uFEFF" + strings.ReplaceAll(extractFile, "\n", " \t\r\n") + "\r\n",
		"UTF-16":          utf16,
		"Latin-1 comment": extractFile + " -- gr\xf6\xdfe",
	} {
		if diff := cmp.Diff(want, parse(t, text), byText); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestReplicatFile(t *testing.T) {
	got := parse(t, `REPLICAT r
TARGETDB warehouse
NOBATCHSQL
BATCHSQL BATCHTRANSOPS 5, BYTESPERQUEUE 6 OPSPERQUEUE 7, OPSPERBATCH 8, TRACE, BATCHESPERQUEUE 50
GROUPTRANSOPS 9
DBOPTIONS NOSUPPRESSTRIGGERS, _BATCHMECHANISM 2
MAP source.* TARGET target.old_*;
MAPEXCLUDE source.x
GETTRUNCATES`)
	want := &File{
		Name: "x.prm", Process: Replicat, Group: "r", Database: Database{Address: "warehouse"},
		Rules:    []Rule{{Source: pattern(t, "source.*"), Target: pattern(t, "target.old_*"), Where: "x.prm:7"}},
		Excludes: []Pattern{pattern(t, "source.x")},
		Apply:    Apply{BatchTransOps: 5, BytesPerQueue: 6, OpsPerQueue: 7, OpsPerBatch: 8, Trace: true, GroupTransOps: 9, FireTriggers: true},
		Notices: []string{
			"x.prm:4: BATCHESPERQUEUE has no effect: a batch may hold any number of statements",
			"x.prm:6: _BATCHMECHANISM has no effect: BATCHSQL chooses its statements itself",
			"x.prm:9: GETTRUNCATES has no effect: it applies only to the TABLE or MAP statements after it",
		},
	}
	if diff := cmp.Diff(want, got, byText); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestErrorsSayWhereAndWhy(t *testing.T) {
	for text, want := range map[string]string{
		"EXTRACT e\n  FROB 1":                    "x.prm:2:3: FROB is not a parameter\n    FROB 1",
		"EXTRACT e\nMAP a.b, TARGET a.b;":        "x.prm:2:1: MAP belongs in the file of a process of kind REPLICAT",
		"TABLE a.b":                              "x.prm:1:1: TABLE must end with a semicolon",
		"TABLE a.b\nTABLE a.c;":                  "x.prm:2:1: the TABLE statement before TABLE lacks its semicolon",
		"TABLE orders;":                          "x.prm:1:7: a table is named in two parts",
		"MAP a.b;":                               "x.prm:1:1: MAP needs a TARGET",
		"MAP a.b, TARGET a.b?;":                  "x.prm:1:17: a target takes only the wildcard *",
		"GROUPTRANSOPS 0":                        "x.prm:1:15: expected a whole number from 1 to 1000000000, not 0",
		"DBOPTIONS":                              "x.prm:1:1: expected an option after DBOPTIONS",
		"NOBATCHSQL please":                      "x.prm:1:12: please is not expected here",
		"EXTRACT ../e":                           "x.prm:1:9: expected a group name",
		"SOURCEDB 'x":                            "x.prm:1:10: this quote is not closed",
		"SOURCEDB ‘x’":                           "x.prm:1:10: ‘ is a typographic quote",
		"TABLE\u00a0a.b;":                        "x.prm:1:6: U+00A0 is an invisible character",
		"TABLE a.gr\xf6\xdfe;":                   "x.prm:1:11: byte 0xF6 is not UTF-8",
		"TRANLOGOPTIONS STREAMINGOPTIONS (a\n":   "x.prm:1:33: this ( is never closed",
		"batchtransops 5":                        "x.prm:1:1: batchtransops is an option of BATCHSQL",
		"TRANLOGOPTIONS STREAMINGOPTIONS (a=b;)": "x.prm:1:34: expected publication_names, not a",
		"X " + strings.Repeat("(", 1000):         "nest deeper than 64",
		strings.Repeat("\n", 1<<20+1):            "larger than 1 MiB",
	} {
		if _, err := Parse("x.prm", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, text := range []string{
		"SOURCEDB 'postgres://u:sesame@h/db' extra",
		"SOURCEDB postgres://u:open,sesame@h/db",
		"SOURCEDB 'postgres://u:open'sesame@h/db'",
		"SOURCEDB 'postgres://h/db?password=sesame",
		"SOURCEDB host=h password=sesame",
		"SOURCEDB x USERID u, PASSWORD sesame, ENCRYPTKEY DEFAULT",
		"USERID u, PASSWORD &\n sesame extra",
		"SETENV (PGPASSWORD = 'sesame)",
		"postgres://u:sesame@h/db",
		"USERID u, PASSWORD\nsesame",
		"USERID u, sesame",
		"TRANLOGOPTIONS EXCLUDEUSER u, ASMUSER sys/sesame@asm",
		"SETENV (ORA_PWD = 'sesame') extra",
		"SQLEXEC 'ALTER USER u IDENTIFIED BY sesame' extra",
	} {
		if _, err := Parse("x.prm", strings.NewReader(text)); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, schema, table string
		want                   bool
	}{
		{"Shop.ORDERS", "shop", "orders", true},
		{"shop.orders", "shop", "Orders", false},
		{"*.*", "a.b", "line\nbreak", true},
		{"shop.ord?r*", "shop", "ordér_lines", true},
		{`"a.b"."We""ird"`, "a.b", `We"ird`, true},
		{`"a.b".x`, "axb", "x", false},
		{`s."Order*"`, "s", "OrderLines", true},
		{`s."a\*"`, "s", "ab", false},
		{`s."a\*"`, "s", "a*", true},
	} {
		if got := pattern(t, c.pattern).Match(c.schema, c.table); got != c.want {
			t.Errorf("%s matches %q.%q: %v", c.pattern, c.schema, c.table, got)
		}
	}
	if schema, table := pattern(t, "dw.old_*").Expand("shop", "Orders"); schema != "dw" || table != "old_Orders" {
		t.Errorf("Expand = %s.%s", schema, table)
	}
}

func TestTheManagersFile(t *testing.T) {
	got := parse(t, `PORT 7900
		AUTOSTART extract E*
		AUTORESTART ER *, RETRIES 5, WAITSECONDS 30
		PURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS, MINKEEPDAYS 30, MINKEEPFILES 4
		LAGCRITICALMINUTES 5
		USERID u, PASSWORD sesame`)
	want := rule.Manager{
		Host: "127.0.0.1", Port: 7900, Starts: []rule.Groups{{Kind: "EXTRACT", Pattern: "e*"}},
		Restarts: []rule.Restart{{Groups: rule.Groups{Pattern: "*"}, Retries: 5, Wait: 30 * time.Second, Reset: 2 * time.Hour}},
		Purges:   []rule.Purge{{Trails: "./dirdat/*", KeepFor: 720 * time.Hour, ByAge: true, KeepFiles: 4}}, PurgeEvery: 10 * time.Minute,
		Lag: rule.LagRule{Every: time.Minute, Info: -1, Critical: 5 * time.Minute},
	}
	if diff := cmp.Diff(want, got.Running.Manager); diff != "" || len(got.Notices) != 1 || got.Running.Statements[5] != "USERID u, ***" {
		t.Errorf("%s%q\n%q", diff, got.Notices, got.Running.Statements)
	}
}
