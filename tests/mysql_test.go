//go:build integration

package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/tests/mysqld"
	"github.com/trailgate/trailgate/tests/oceanbase"
)

// blankMySQL is a stopped server that the others are copied from.
var blankMySQL = sync.OnceValues(func() (*mysqld.Server, error) {
	s, err := mysqld.New(context.Background())
	if err == nil {
		afterAll = append(afterAll, s.Remove)
	}
	return s, err
})

var withGTIDs = []string{"gtid-mode=ON", "enforce-gtid-consistency=ON"}

func startMySQL(options ...string) (*mysqld.Server, error) {
	blank, err := blankMySQL()
	if err != nil {
		return nil, err
	}
	return blank.Copy(context.Background(), options...)
}

func ownMySQL(t *testing.T, options ...string) *mysqld.Server {
	t.Helper()
	s, err := startMySQL(options...)
	must(t, err)
	t.Cleanup(func() { must(t, s.Remove()) })
	return s
}

// mysqlDatabase is the one that the tests make anew, also on the server of TRAILGATE_TEST_OB_URL.
const mysqlDatabase = "trailgate_test"

// emptyDatabase returns the address of that, on a server whose address has no path.
func emptyDatabase(server string) (address string, err error) {
	_, err = mysqld.Run(context.Background(), server, "DROP DATABASE IF EXISTS "+mysqlDatabase+"; CREATE DATABASE "+mysqlDatabase+" CHARSET utf8mb4")
	return server + "/" + mysqlDatabase, err
}

// installForMySQL turns the shop example into one that creates its tables on the target, loads them and follows.
func installForMySQL(r rig.Rig) error {
	return r.Install("ADD TRANDATA public.*\n", "", " PGPLUGINTYPE pgoutput", "", "TABLE public.*", "DDL INCLUDE MAPPED\nINITIALLOADOPTIONS USESNAPSHOT\nTABLE "+mysqlDatabase+".*",
		"MAP public.*, TARGET public.*", "DDL INCLUDE MAPPED\nMAP *.*, TARGET *.*")
}

// starter starts a server with some of mysqld's options, and returns its address. One that is not MySQL's own is nil.
type starter func(ts *testscript.TestScript, options ...string) (*mysqld.Server, string)

func plainMySQL(ts *testscript.TestScript, options ...string) (*mysqld.Server, string) {
	s, err := startMySQL(options...)
	ts.Check(err)
	ts.Defer(func() { ts.Check(s.Remove()) })
	return s, s.URL()
}

func mysqlWithGTIDs(ts *testscript.TestScript, options ...string) (*mysqld.Server, string) {
	return plainMySQL(ts, append(options, withGTIDs...)...)
}

func scriptedOceanBase(ts *testscript.TestScript, options ...string) (*mysqld.Server, string) {
	s, address := mysqlWithGTIDs(ts, append(options, "information-schema-stats-expiry=0")...)
	front, err := oceanbase.Start(address)
	ts.Check(err)
	ts.Defer(func() { ts.Check(front.Close()) })
	ts.Setenv("BEHIND", address+"/"+mysqlDatabase)
	return s, front.URL()
}

// TestIntegrationMySQLScripts runs each file with a server of its own. Those in the folder any suit every kind.
func TestIntegrationMySQLScripts(t *testing.T) {
	t.Parallel()
	for _, kind := range []struct {
		name  string
		start starter
		dirs  []string
	}{{"positions", plainMySQL, []string{"", "any"}}, {"gtids", mysqlWithGTIDs, []string{"any"}}, {"oceanbase", scriptedOceanBase, []string{"oceanbase", "any"}}} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			var files []string
			for _, dir := range kind.dirs {
				files = append(files, mysqlScripts(t, dir)...)
			}
			runMySQLScripts(t, kind.start, files...)
		})
	}
}

func mysqlScripts(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("testdata/mysql", dir, "*.txtar"))
	must(t, err)
	return files
}

// runMySQLScripts is runScripts with these commands too:
//
//	mysqld [NAME] [option...]  starts a server, and sets $NAME, $NAME_AT and $NAME_PORT. Without a name it is SOURCE, and the example is made to suit.
//	my [ADDRESS] STATEMENT...  runs them in one session, by default on the source.
//	same [soon]                checks that the target has the source's tables, columns and rows.
//	crash NAME, restart NAME   do that to a server.
func runMySQLScripts(t *testing.T, start starter, files ...string) {
	params := scriptParams("", "", func(env *testscript.Env) error {
		env.Values["mysqld"] = map[string]*mysqld.Server{}
		return nil
	})
	servers := func(ts *testscript.TestScript) map[string]*mysqld.Server {
		return ts.Value("mysqld").(map[string]*mysqld.Server)
	}
	params.Cmds["mysqld"] = func(ts *testscript.TestScript, _ bool, args []string) {
		name := "SOURCE"
		if len(args) > 0 && args[0] == strings.ToUpper(args[0]) {
			name, args = args[0], args[1:]
		}
		s, address := start(ts, args...)
		if servers(ts)[name] = s; s != nil {
			ts.Setenv(name+"_PORT", fmt.Sprint(s.Port))
		}
		ts.Setenv(name+"_AT", address[strings.LastIndexByte(address, '@')+1:])
		if ts.Setenv(name, address); name == "SOURCE" {
			_, err := emptyDatabase(cmp.Or(strings.TrimSuffix(ts.Getenv("BEHIND"), "/"+mysqlDatabase), address))
			address += "/" + mysqlDatabase
			ts.Check(errors.Join(err, installForMySQL(rig.Rig{Home: ts.Getenv("WORK"), Source: address, Target: ts.Getenv("TARGET")})))
			ts.Setenv(name, address)
			ts.Setenv("LOGIN", "DBLOGIN SOURCEDB '"+address+"'")
		}
	}
	params.Cmds["crash"] = func(ts *testscript.TestScript, _ bool, args []string) { servers(ts)[args[0]].Crash() }
	params.Cmds["restart"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(servers(ts)[args[0]].Start(t.Context()))
	}
	params.Cmds["my"], params.Cmds["same"] = myCommand, sameCommand
	params.Files = files
	testscript.Run(t, params)
}

// direct is the address at which the test itself reaches the source.
func direct(ts *testscript.TestScript) string {
	return cmp.Or(ts.Getenv("BEHIND"), ts.Getenv("SOURCE"))
}

func myCommand(ts *testscript.TestScript, negated bool, args []string) {
	address := direct(ts)
	if strings.Contains(args[0], "://") {
		address, args = args[0], args[1:]
	}
	cmd, err := mysqld.Client(context.Background(), address, strings.Join(args, ";\n"))
	ts.Check(err)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
	if err := cmd.Run(); (err != nil) != negated {
		ts.Fatalf("mysql gave: %v", err)
	}
}

func sameCommand(ts *testscript.TestScript, negated bool, args []string) {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		err := sameTables(direct(ts), ts.Getenv("TARGET"))
		if (err != nil) == negated {
			return
		}
		if len(args) == 0 || time.Now().After(deadline) {
			ts.Fatalf("comparing gave: %v", err)
		}
	}
}

// sameTables goes by what the two servers' own clients print, so it is for types that both print alike.
func sameTables(source, target string, except ...string) error {
	listing := "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = '" + mysqlDatabase + "'"
	columns, err := sameRows(source, listing, target, listing)
	if err != nil || len(columns) == 0 {
		return errors.Join(err, errors.New("the tables' columns differ, or there are none"))
	}
	tables := map[string][2][]string{}
	for _, line := range columns {
		table, column, _ := strings.Cut(line, "\t")
		if t := tables[table]; !slices.Contains(except, column) {
			tables[table] = [2][]string{append(t[0], mysql.Identifier(column)), append(t[1], session.Identifier(column))}
		}
	}
	for table, lists := range tables {
		_, err := sameRows(source, "SELECT "+strings.Join(lists[0], ", ")+" FROM "+mysql.Identifier(table),
			target, "SELECT "+strings.Join(lists[1], ", ")+" FROM "+mysqlDatabase+"."+session.Identifier(table))
		if err != nil {
			return fmt.Errorf("%s: %w", table, err)
		}
	}
	return nil
}

func sameRows(source, sourceQuery, target, targetQuery string) ([]string, error) {
	ours, err := mysqld.Run(context.Background(), source, sourceQuery)
	if err != nil {
		return nil, err
	}
	theirs, err := psqlCommand(target, "\\pset fieldsep '\\t'\n\\pset null NULL\n"+targetQuery).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("psql: %w\n%s", err, theirs)
	}
	lines := func(text string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' }))
	}
	a, b := lines(ours), lines(string(theirs))
	for i := range max(len(a), len(b)) {
		if i >= len(a) || i >= len(b) || a[i] != b[i] {
			return nil, fmt.Errorf("the source has %d rows and the target %d. From the first that differs:\n%.300q\n%.300q", len(a), len(b), a[min(i, len(a)):min(i+3, len(a))], b[min(i, len(b)):min(i+3, len(b))])
		}
	}
	return a, nil
}

// TestIntegrationOceanBase runs what needs no server of its own against the tenant of TRAILGATE_TEST_OB_URL, one test at a time.
func TestIntegrationOceanBase(t *testing.T) {
	address := os.Getenv("TRAILGATE_TEST_OB_URL")
	if address == "" {
		t.Skip("TRAILGATE_TEST_OB_URL names no tenant")
	}
	t.Run("chaos", func(t *testing.T) { testMySQLChaos(t, address, nil) })
	for _, script := range mysqlScripts(t, "any") {
		t.Run(filepath.Base(script), func(t *testing.T) {
			runMySQLScripts(t, func(*testscript.TestScript, ...string) (*mysqld.Server, string) { return nil, address }, script)
		})
	}
}
