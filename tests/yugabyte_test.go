package tests

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/tests/scripted"
)

// cluster is the address of a real YugabyteDB, for a role that may create
// databases. Without it, a scripted server stands in.
var cluster = os.Getenv("TRAILGATE_TEST_YB_URL")

// TestYugabyte runs the sessions of testdata/yugabyte. Those in its folder
// "scripted" need a certain release or a fault, and never use a real cluster.
func TestYugabyte(t *testing.T) {
	t.Parallel()
	for _, plugin := range plugins {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "testdata/yugabyte", plugin, func(env *testscript.Env) error { return useCluster(t, env) })
			runScripts(t, "testdata/yugabyte/scripted", plugin, nil)
		})
	}
}

func useCluster(t *testing.T, env *testscript.Env) error {
	if cluster != "" {
		env.Setenv("SOURCE", newClusterDatabase(t))
		env.Setenv("CLUSTER", "real")
	}
	return nil
}

func newClusterDatabase(t *testing.T) string {
	t.Helper()
	name := fmt.Sprintf("trailgate_test_%d_%d", os.Getpid(), databases.Add(1))
	address, err := url.Parse(cluster)
	must(t, err)
	must(t, rig.Exec(t.Context(), cluster, "CREATE DATABASE "+name))
	t.Cleanup(func() {
		if err := rig.Exec(context.Background(), cluster, "DROP DATABASE "+name); err != nil {
			t.Logf("database %s is left on the cluster: %v", name, err) // a slot stays active for a while
		}
	})
	address.Path = "/" + name
	return address.String()
}

// newYugabyteDatabase returns an empty database of YugabyteDB's dialect.
func newYugabyteDatabase(t *testing.T) string {
	t.Helper()
	if cluster != "" {
		return newClusterDatabase(t)
	}
	server, err := scripted.Start(newDatabase(t, shared.Target), "2025.1.0.0")
	must(t, err)
	t.Cleanup(func() {
		for _, violation := range server.Close() {
			t.Error(violation)
		}
	})
	return server.URL
}

// node is a script's scripted server, once it has one.
type node struct{ *scripted.Server }

func nodeOf(ts *testscript.TestScript) *node { return ts.Value("node").(*node) }

// yugabyte SOURCE|TARGET RELEASE makes that database YugabyteDB, and installs
// the example anew. A real cluster is whatever release it is.
func yugabyteCommand(ts *testscript.TestScript, _ bool, args []string) {
	if ts.Getenv("CLUSTER") == "real" {
		return
	}
	server, err := scripted.Start(ts.Getenv(args[0]), args[1])
	ts.Check(err)
	nodeOf(ts).Server = server
	ts.Setenv(args[0], server.URL)
	ts.Check(install(ts.Getenv, ts.Setenv))
}

// commit SQL CHANGE... runs a transaction on the source. A scripted server then
// streams the changes that YugabyteDB is known to stream for it.
func commitCommand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(rig.Exec(context.Background(), ts.Getenv("SOURCE"), args[0]))
	if server := nodeOf(ts).Server; server != nil {
		ts.Check(server.Commit(args[1:]...))
	}
}

// fault AT TIMES [SQLSTATE MESSAGE] adds a scripted.Fault.
func faultCommand(ts *testscript.TestScript, _ bool, args []string) {
	times, err := strconv.Atoi(args[1])
	ts.Check(err)
	args = append(args, "", "")
	nodeOf(ts).Fail(scripted.Fault{At: args[0], Times: times, Code: args[2], Message: args[3]})
}

// started prints the latest START_REPLICATION.
func startedCommand(ts *testscript.TestScript, _ bool, _ []string) {
	fmt.Fprintf(ts.Stdout(), "%s\n", nodeOf(ts).Started())
}

// remember keeps the source's state for a load whose read time has passed.
func rememberCommand(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(nodeOf(ts).Remember(context.Background()))
}
