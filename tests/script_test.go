package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
)

// TestScripts runs each file of testdata/scripts with every plugin, and those in
// a plugin's own folder with that one.
func TestScripts(t *testing.T) {
	t.Parallel()
	for _, plugin := range plugins {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "testdata/scripts", plugin, nil)
			runScripts(t, "testdata/scripts/"+plugin, plugin, nil)
		})
	}
}

// runScripts runs each file as a user's terminal session, in a home that holds
// the shop example. $SOURCE and $TARGET are the addresses of two empty databases;
// $SOURCE_AT and $TARGET_AT are their parts after the @, and _NAME gives their names. A second home may lie in far. $LOGIN and $REGISTER
// are the example's commands, and the plugin's name is a condition.
func runScripts(t *testing.T, dir, plugin string, more func(*testscript.Env) error) {
	testscript.Run(t, scriptParams(dir, plugin, more))
}

func scriptParams(dir, plugin string, more func(*testscript.Env) error) testscript.Params {
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Condition: func(name string) (bool, error) { return name == plugin || name == "cluster" && cluster != "", nil },
		Setup: func(env *testscript.Env) error {
			env.Setenv("PLUGIN", plugin)
			err := setUpScript(env)
			if err == nil && more != nil {
				err = more(env)
			}
			return errors.Join(err, install(env.Getenv, env.Setenv))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sql": sqlCommand, "alike": alikeCommand, "equal": equalCommand, "replace": replaceCommand, "capture": captureCommand,
			"flip": flipCommand, "status": statusCommand, "await": awaitCommand, "fix": fixCommand, "certificate": certificateCommand,
			"yugabyte": yugabyteCommand, "commit": commitCommand, "fault": faultCommand, "started": startedCommand, "remember": rememberCommand,
		},
	}
}

func setUpScript(env *testscript.Env) error {
	for variable, server := range map[string]*pgserver.Server{"SOURCE": shared.Source, "TARGET": shared.Target} {
		name, err := createDatabase(server)
		if err != nil {
			return err
		}
		env.Defer(func() { dropDatabase(server, name) })
		_, at, _ := strings.Cut(server.URL(name), "@")
		env.Setenv(variable, server.URL(name))
		env.Setenv(variable+"_AT", at)
		env.Setenv(variable+"_NAME", name)
		env.Setenv(variable+"_PASSWORD", server.Password)
	}
	n := &node{}
	env.Values["node"] = n
	env.Defer(func() {
		if n.Server == nil {
			return
		}
		if violations := n.Close(); len(violations) > 0 {
			env.T().Fatal(strings.Join(violations, "\n"))
		}
	})
	env.Defer(func() { killStarted(env.WorkDir); killStarted(filepath.Join(env.WorkDir, "far")) })
	env.Setenv("GORACE", os.Getenv("GORACE"))
	env.Setenv("PATH", filepath.Dir(plainProgram)+":"+shared.Source.Program("")+":"+env.Getenv("PATH"))
	return nil
}

func install(getenv func(string) string, setenv func(name, value string)) error {
	setenv("LOGIN", "DBLOGIN SOURCEDB '"+getenv("SOURCE")+"'")
	setenv("REGISTER", "REGISTER EXTRACT eshop PGPLUGINTYPE "+getenv("PLUGIN"))
	return rig.Rig{Home: getenv("WORK"), Source: getenv("SOURCE"), Target: getenv("TARGET")}.Install("pgoutput", getenv("PLUGIN"))
}

// sql ADDRESS STATEMENT... runs each statement as a transaction.
func sqlCommand(ts *testscript.TestScript, _ bool, args []string) {
	addresses := []string{args[0]}
	if args[0] == "both" {
		addresses = []string{ts.Getenv("SOURCE"), ts.Getenv("TARGET")}
	}
	for _, address := range addresses {
		cmd := psqlCommand(address, strings.Join(args[1:], ";\n"))
		cmd.Stdout, cmd.Stderr = ts.Stdout(), ts.Stderr()
		ts.Check(cmd.Run())
	}
}

// equal [soon] checks that the target has the source's rows, now or in time.
func equalCommand(ts *testscript.TestScript, negated bool, args []string) {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		_, err := rig.Rig{Source: ts.Getenv("SOURCE"), Target: ts.Getenv("TARGET")}.Verify(context.Background())
		if (err != nil) == negated {
			return
		}
		if len(args) == 0 || time.Now().After(deadline) {
			ts.Fatalf("comparing gave: %v", err)
		}
	}
}

// alike checks that the target has the source's schema.
func alikeCommand(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(sameSchema(ts.Getenv("SOURCE"), ts.Getenv("TARGET")))
}

// replace FILE OLD NEW edits a file. In NEW, \n is a line break.
func replaceCommand(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	text = strings.ReplaceAll(text, args[1], strings.ReplaceAll(args[2], `\n`, "\n"))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// capture VARIABLE FILE PATTERN sets a variable to the pattern's first group.
func captureCommand(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s", args[2])
	}
	ts.Setenv(args[0], match[1])
}

// flip FILE N inverts the byte that lies N before the file's end.
func flipCommand(ts *testscript.TestScript, _ bool, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	data[len(data)-n] ^= 0xFF
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}

// status N ARGUMENT... runs trailgate, and checks its exit status.
func statusCommand(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec("trailgate", args[1:]...); fmt.Sprint(cmp.Or(err, errors.New("exit status 0"))) != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	for _, secret := range []string{ts.Getenv("SOURCE_PASSWORD"), ts.Getenv("TARGET_PASSWORD"), "sesame"} {
		if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), secret) {
			ts.Fatalf("the output holds a password")
		}
	}
}

// await PATTERN COMMAND... runs a command until its output matches.
func awaitCommand(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

// fix ADDRESS runs the SQL of the findings that VALIDATE has just printed.
func fixCommand(ts *testscript.TestScript, _ bool, args []string) {
	for _, match := range regexp.MustCompile(`Fix: (.*);`).FindAllStringSubmatch(ts.ReadFile("stdout"), -1) {
		args = append(args, match[1])
	}
	sqlCommand(ts, false, args)
}

// certificate FILE KEYFILE writes a new one for 127.0.0.1.
func certificateCommand(ts *testscript.TestScript, _ bool, args []string) {
	certificate, key, err := rig.Certificate()
	ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[0]), certificate, 0o600), os.WriteFile(ts.MkAbs(args[1]), key, 0o600)))
}
