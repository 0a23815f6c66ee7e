package paramfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trailgate/trailgate/internal/syntax"
)

// homeWith writes pairs of name and text, and returns the folder.
func homeWith(t *testing.T, files ...string) string {
	home := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(home, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

// check returns a line for each finding on x.prm.
func check(t *testing.T, files ...string) (lines []string) {
	home := homeWith(t, files...)
	findings, err := Check(home, filepath.Join(home, "x.prm"))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%s:%d:%d %s %s", f.File, f.Line, f.Column, f.Kind, f.Message), home+"/", ""))
	}
	return lines
}

func TestAllFindingsComeAtOnce(t *testing.T) {
	got := check(t, "GLOBALS", "GGSCHEMA ogg", "lib", "BATCHSQL OPSPERBACTH 5, TRACE", "x.prm", `REPLICAT r
GROUPTRANSOP 5
INCLUDE lib
CUSEREXIT x.so CUSEREXIT
ASSUMETARGETDEFS
EXTTRAIL aa
DISCARDFILE 'a
MAP a.b, TARGET c.d, COLMAP (x = @STRCATT (y)),
  FILTR (x), THREAD (1), FETCHCOLS (z);
REPERROR (-54, DISCARD)
MAP pdb.a.b, TARGET c.e, MAPEXCEPTION (TARGET c.x);
IGNOREDELETES`)
	want := []string{
		"GLOBALS:1:1 ignored GGSCHEMA has no effect",
		"lib:1:10 unknown OPSPERBACTH is not an option of BATCHSQL; did you mean OPSPERBATCH?",
		"x.prm:2:1 unknown GROUPTRANSOP is not a parameter; did you mean GROUPTRANSOPS?",
		"x.prm:4:1 unsupported CUSEREXIT is refused",
		"x.prm:5:1 ignored ASSUMETARGETDEFS has no effect",
		"x.prm:6:1 invalid a Replicat gets its trail from ADD REPLICAT",
		"x.prm:7:13 syntax this quote is not closed",
		"x.prm:8:34 unknown @STRCATT is not a function; did you mean @STRCAT?",
		"x.prm:9:3 unknown FILTR is not an option of MAP; did you mean FILTER?",
		"x.prm:9:14 ignored THREAD has no effect",
		"x.prm:9:26 unsupported FETCHCOLS is refused",
		"x.prm:10:11 ignored REPERROR 54 has no effect",
		"x.prm:11:1 ignored the exceptions mapping has no effect",
		"x.prm:11:5 ignored the first of the name's parts has no effect",
	}
	for i := range min(len(got), len(want)) {
		got[i] = got[i][:min(len(got[i]), len(want[i]))]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEachFaultIsNamed(t *testing.T) {
	const mapped = "MAP a.b, TARGET c.d, "
	for text, want := range map[string]string{
		"EXTRACT e\nTABLE a.b;": "invalid the file needs a line such as: SOURCEDB",
		"EXTRACT e\nSOURCEDB s\nEXTTRAIL a\nEXTTRAIL b\nTABLE a.b;": "invalid the file needs a TABLE statement after EXTTRAIL a",
		"TABLE a.b;\nEXTTRAIL a\nEXTTRAIL b":                        "invalid a TABLE belongs to the trail named before it",
		"-- empty":                                                  "invalid the file names no group",
		"NUMFILES 5 &\nIGNOREDELETES\nTABLE a.b;":                   "invalid IGNOREDELETES is not expected here",
		"TRANLOGOPTIONS BUFSIZE 10 IGNOREDIRECTLOADINSERTS":         "unsupported IGNOREDIRECTLOADINSERTS is refused",
		"MAP p1.a.b, TARGET p3.a.b;\nMAPEXCLUDE p2.a.b":             "unsupported the file names tables of several databases",
		"INCLUDE x.prm":                                             "invalid the files include each other",
		"OBEY nowhere":                                              "invalid nowhere cannot be included",
		"INCLUDE /dev/null":                                         "invalid /dev/null cannot be included",
		"MACRO #a BEGIN #a() END;\n#a()":                            "invalid macros and included files nest deeper than 32",
		"MACRO #a PARAMS (#x) BEGIN #x #x #x #x END;\n" + strings.Repeat("#a(", 20) + "x" + strings.Repeat(")", 20): "invalid the macros expand to more",
		"MACRO #a PARAMS (#x) BEGIN #x END;\n#a(1, 2)":                                                              "invalid #a takes 1 arguments, not 2",
		"#lost()":                                  "invalid there is no macro",
		"# a comment":                              "invalid # starts a macro's name",
		"EXTTRAIL ?TRAILGATE_UNSET":                "invalid the environment variable TRAILGATE_UNSET is not set",
		"DEFERAPPLYINTERVAL 8 DAYS":                "invalid the longest interval is 7 days",
		"REPERROR (DEFALT, IGNORE)":                "invalid expected a SQLSTATE",
		"REPERROR (DEFAULT, DISCRAD)":              "did you mean DISCARD?",
		"EXTRACT e\nREPERROR (DEFAULT, EXCEPTION)": "invalid an Extract has only",
		"MAXTRANSOPS 5\n" + mapped + "REPERROR (-1, TRANSDISCARD);":  "invalid under MAXTRANSOPS",
		mapped + "INSERTAPPEND, SIEVE (a);":                          "SIEVE is not an option",
		mapped + "FIRSTMATCH, FILTER (IGNORE DELETE, a);":            "invalid under FIRSTMATCH",
		mapped + "EXCEPTIONSONLY;":                                   "invalid a MAP with EXCEPTIONSONLY must directly follow",
		mapped + "COLMAP (a = 1, A = 2);":                            "invalid A is given a value twice",
		mapped + "FILTER (ON UPDATE);":                               "invalid the FILTER lacks its condition",
		mapped + "FILTER (a, b);":                                    "invalid a FILTER has one condition",
		mapped + "WHERE (a = “b”);":                                  "syntax “ is a typographic quote",
		mapped + "WHERE (" + strings.Repeat("1 + ", 2000) + "1);":    "invalid the expression has more than 2000 parts",
		mapped + "EVENTACTIONS (SHELL 'rm');":                        "unsupported SHELL is refused",
		mapped + "SQLEXEC (ID a, QUERY 'select :x::int, ''?''');":    "invalid PARAMS has no value for the query's :x",
		mapped + "SQLEXEC (ID a, QUERY 'select 1', PARAMS (p = 1));": "invalid the query does not use all of PARAMS",
		mapped + "TOKENS (a = 1);":                                   "invalid TOKENS belongs in the file of a process of kind EXTRACT",
		"REPLICAT r\nTABLE a.b;":                                     "invalid in a Replicat, TABLE takes EVENTACTIONS",
		"TABLE a.b, COLMAP (c = @GETENV ('TRANSACTION', 'CSN'));":    "unsupported an Extract learns of the commit only after the rows",
		"SOURCEDEFS x OVERRIDE":                                      "unsupported OVERRIDE is refused",
		"CHARSET ISO-8859-1":                                         "unsupported CHARSET ISO-8859-1 is refused",
		"TRANLOGOPTIONS SOMETHINGELSE 5":                             "unsupported SOMETHINGELSE is refused",
	} {
		if got := slices.DeleteFunc(check(t, "x.prm", text), func(line string) bool { return strings.Fields(line)[1] == "ignored" }); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%.70q:\n got %.300q\nwant %s", text, got, want)
		}
	}
}

// Each pair must mean the same.
func TestSpellings(t *testing.T) {
	t.Setenv("TRAILGATE_TEST", "5")
	const plain = "MAP s.t, TARGET d.t, KEYCOLS (a, comment), COLMAP (USEDEFAULTS, x = a * 5, y = 'z');"
	for _, pair := range [][2]string{
		{plain, "map S.T target D.T keycols(A COMMENT)colmap(usedefaults x=a*5 Y='z') ;"},
		{plain, "COMMENT it's this\nMAP s.t, & -- one\n TARGET d.t, COMMENT two\n KEYCOLS (a,\n \"comment\"), COLMAP (USEDEFAULTS, x = a * ?TRAILGATE_TEST, y = 'z');"},
		{plain, "SETENV (V = z)\nMAP s.t, TARGET d.t, KEYCOLS (a, comment), COLMAP (USEDEFAULTS, x = a * 5, y = ?V);"},
		{plain, "INCLUDE lib\n#Copy (s, {a, comment})"},
		{plain, "MACROCHAR $\nMACRO $t\nBEGIN\nd.t\nEND;\nMAP s.t, TARGET $t(), KEYCOLS (a, comment), COLMAP (USEDEFAULTS, x = a * 5, y = 'z');"},
		{plain, "NOUSEANSISQLQUOTES\n" + strings.ReplaceAll(plain, "'", `"`)},
		{"REPERROR (23505, DISCARD)\nREPERROR (02000, IGNORE)\n" + plain, "reperror(-1,discard)\nreperror ORA-01403 ignore\n" + plain},
		{plain, "REPERROR (DEFAULT, IGNORE)\nREPERROR RESET\nCOLMATCH PREFIX p\nCOLMATCH RESET\nIGNOREDELETES\nGETDELETES\n" + plain},
		{"HANDLECOLLISIONS\n" + plain + "\nNOHANDLECOLLISIONS\n" + plain, strings.Replace(plain, ";", ", HANDLECOLLISIONS;\n", 1) + plain},
		{"MAP a.b, TARGET c.d, SQLEXEC (ID q, QUERY 'select $1', PARAMS (p = 1));", `MAP a.b, TARGET c.d, SQLEXEC (ID Q QUERY "select :P" PARAMS (p = 1));`},
	} {
		var got [2][]Rule
		for i, text := range pair {
			home := homeWith(t, "x.prm", text, "lib", "MACRO #rest BEGIN COLMAP (USEDEFAULTS, x = a * 5, y = 'z') END;\n"+
				"MACRO #copy PARAMS (#schema, #key) BEGIN MAP #schema.t, TARGET d.t, KEYCOLS (#key), #rest(); END;")
			f, err := Load(home, filepath.Join(home, "x.prm"))
			if err != nil {
				t.Fatal(err)
			}
			got[i] = f.Rules
		}
		sameExpr := cmp.Comparer(func(a, b *syntax.Expr) bool { return a.String() == b.String() })
		anywhere := cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".Where" }, cmp.Ignore())
		if diff := cmp.Diff(got[0], got[1], cmp.Comparer(Pattern.same), sameExpr, anywhere, asTyped); diff != "" {
			t.Errorf("%q:\n%s", pair[1], diff)
		}
	}
}

func TestUserIDJoinsEachFormOfAddress(t *testing.T) {
	for address, want := range map[string]string{
		"'postgres://h/db'":     "postgres://h/db?user=u&password=it%27s%20%40",
		"'postgres://h/db?a=b'": "postgres://h/db?a=b&user=u&password=it%27s%20%40",
		"'host=h'":              `host=h user='u' password='it\'s @'`,
		"shop":                  `service=shop user='u' password='it\'s @'`,
	} {
		if got := parse(t, "SOURCEDB "+address+" userid u password 'it''s @'").Database.Address; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Files for other databases cannot run, and must still be told exactly why not.
func TestFilesForOracleAreUnderstood(t *testing.T) {
	paths, _ := filepath.Glob("testdata/oracle/*.prm")
	if len(paths) == 0 {
		t.Fatal("no files")
	}
	for _, path := range paths {
		findings, err := Check("testdata", path)
		if err != nil || len(findings) == 0 {
			t.Errorf("%s: %d findings, %v", path, len(findings), err)
		}
		for _, f := range findings {
			if f.Kind == syntax.Syntax || f.Kind == syntax.Unknown {
				t.Error(f)
			}
		}
	}
}
