package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/tests/proxy"
)

// pipeline is the shop example on databases of its own.
type pipeline struct {
	rig.Rig
	servers rig.Servers
	t       *testing.T
	plugin  string
	// toSource and toTarget lie between the groups and their servers, after useProxies.
	toSource, toTarget *proxy.Proxy
}

var plugins = []string{"pgoutput", "test_decoding"}

// withEachPlugin runs a test once for each plugin, on a pipeline of its own.
func withEachPlugin(t *testing.T, servers func(*testing.T) rig.Servers, test func(*testing.T, *pipeline)) {
	t.Parallel()
	for _, plugin := range plugins {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			test(t, newPipeline(t, servers(t), plugin))
		})
	}
}

func sharedServers(*testing.T) rig.Servers { return shared }

var databases atomic.Int64

func createDatabase(server *pgserver.Server) (name string, err error) {
	name = fmt.Sprint("db", databases.Add(1))
	return name, rig.Exec(context.Background(), server.URL("postgres"), "CREATE DATABASE "+name)
}

// dropDatabase takes the database's slots with it. A server that a test has
// stopped cannot do it, and has no need to.
func dropDatabase(server *pgserver.Server, name string) {
	_ = rig.Exec(context.Background(), server.URL("postgres"), "DROP DATABASE "+name+" WITH (FORCE)")
}

func newDatabase(t *testing.T, server *pgserver.Server) string {
	t.Helper()
	name, err := createDatabase(server)
	must(t, err)
	t.Cleanup(func() { dropDatabase(server, name) })
	return server.URL(name)
}

func newPipeline(t *testing.T, servers rig.Servers, plugin string) *pipeline {
	t.Helper()
	p := &pipeline{
		t: t, servers: servers, plugin: plugin,
		Rig: rig.Rig{Program: program, Home: t.TempDir(), Source: newDatabase(t, servers.Source), Target: newDatabase(t, servers.Target)},
	}
	t.Cleanup(func() { killStarted(p.Home) })
	return p
}

// ownServers returns servers that the test may stop.
func ownServers(extra ...string) func(*testing.T) rig.Servers {
	return func(t *testing.T) rig.Servers {
		servers, err := copyServers(t.Context(), extra...)
		t.Cleanup(func() { must(t, servers.Remove()) })
		must(t, err)
		return servers
	}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func psqlCommand(address, script string) *exec.Cmd {
	cmd := exec.Command(shared.Source.Program("psql"), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", address)
	cmd.Stdin, cmd.Env = strings.NewReader(script), append(cmd.Environ(), "PGCLIENTENCODING=UTF8")
	return cmd
}

// sql runs a script, in which each statement is a transaction unless it says otherwise.
func (p *pipeline) sql(address, script string) string {
	p.t.Helper()
	out, err := psqlCommand(address, script).CombinedOutput()
	if err != nil {
		p.t.Fatalf("psql: %v\n%s", err, out)
	}
	return string(out)
}

func (p *pipeline) onBoth(script string) {
	p.t.Helper()
	p.sql(p.Source, script)
	p.sql(p.Target, script)
}

// setUp installs the example with the given edits, and runs its commands.
func (p *pipeline) setUp(edits ...string) {
	p.t.Helper()
	installed := p.Rig
	if p.toSource != nil {
		installed.Source, installed.Target = atPort(p.Source, p.toSource.Port()), atPort(p.Target, p.toTarget.Port())
	}
	must(p.t, installed.Install(append(edits, "pgoutput", p.plugin)...))
	p.run("admin", "setup.oby")
}

var loopbackPort = regexp.MustCompile(`127\.0\.0\.1:\d+`)

func atPort(address string, port int) string {
	return loopbackPort.ReplaceAllString(address, fmt.Sprint("127.0.0.1:", port))
}

// useProxies must precede setUp. The test's own connections stay direct.
func (p *pipeline) useProxies() {
	start := func(server *pgserver.Server) *proxy.Proxy {
		started, err := proxy.Start(server.Port)
		must(p.t, err)
		p.t.Cleanup(started.Close)
		return started
	}
	p.toSource, p.toTarget = start(p.servers.Source), start(p.servers.Target)
}

// another takes charge of a server that was just made.
func (p *pipeline) another(server *pgserver.Server, err error) *pgserver.Server {
	p.t.Helper()
	must(p.t, err)
	p.t.Cleanup(func() { must(p.t, server.Remove()) })
	return server
}

// moveSource gives the source's address to another server.
func (p *pipeline) moveSource(to *pgserver.Server) {
	p.servers.Source, p.Source = to, atPort(p.Source, to.Port)
	p.toSource.Redirect(to.Port)
}

// catchUp runs each group once, and compares the tables.
func (p *pipeline) catchUp() {
	p.t.Helper()
	p.run("extract", rig.Extract, "--once")
	p.run("replicat", rig.Replicat, "--once")
	p.verify()
}

// refused runs the program, which must fail and say so.
func (p *pipeline) refused(want string, args ...string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	if out, err := p.Run(ctx, args...); err == nil || !strings.Contains(out, want) {
		p.t.Fatalf("got %v, %s; want %q", err, out, want)
	}
}

// session returns a function that runs statements on one connection.
func (p *pipeline) session(address string) func(sql string) {
	conn, err := pgx.Connect(p.t.Context(), address)
	must(p.t, err)
	p.t.Cleanup(func() { session.Close(conn) })
	return func(sql string) {
		p.t.Helper()
		_, err := conn.Exec(p.t.Context(), sql)
		must(p.t, err)
	}
}

// says returns a check that a process has printed some text.
func says(process *child.Process, text string) func() error {
	return func() error {
		if out := process.Output(); !strings.Contains(out, text) {
			return fmt.Errorf("no %q in:\n%s", text, out)
		}
		return nil
	}
}

func (p *pipeline) run(args ...string) string {
	p.t.Helper()
	out, err := p.Run(p.t.Context(), args...)
	must(p.t, err)
	return out
}

func (p *pipeline) start(args ...string) *child.Process {
	p.t.Helper()
	earlier, _ := os.ReadFile(filepath.Join(p.Home, args[0]+".log")) // there may be none
	process, err := p.Start(context.Background(), args...)
	must(p.t, err)
	loggedBefore.Store(process, len(earlier))
	p.t.Cleanup(func() {
		_ = process.Stop(syscall.SIGKILL)
	})
	return process
}

// loggedBefore has, for each process, the length of its log when it was started.
var loggedBefore sync.Map

// stop waits for a first word, before which a process may not handle signals yet.
func (p *pipeline) stop(process *child.Process) {
	p.t.Helper()
	for before, _ := loggedBefore.Load(process); process.Running() && before == len(process.Output()); {
		time.Sleep(10 * time.Millisecond)
	}
	if err := process.Stop(syscall.SIGTERM); err != nil {
		p.t.Fatalf("no clean stop: %v\n%s", err, process.Output())
	}
}

func (p *pipeline) verify() {
	p.t.Helper()
	digests, err := p.Verify(p.t.Context())
	must(p.t, err)
	if len(digests) == 0 {
		p.t.Fatal("there is no table to compare")
	}
}

// eventually waits until check passes, while the given processes run.
func (p *pipeline) eventually(check func() error, running ...*child.Process) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		for _, process := range running {
			if !process.Running() || err != nil && time.Now().After(deadline) {
				p.t.Errorf("running: %v; output:\n%s", process.Running(), process.Output())
			}
		}
		if p.t.Failed() || err != nil && time.Now().After(deadline) {
			p.t.Fatal(err)
		}
		if err == nil {
			return
		}
	}
}

func (p *pipeline) equal() error {
	_, err := p.Verify(p.t.Context())
	return err
}

// holds returns a check that a query gives true.
func (p *pipeline) holds(address, query string) func() error {
	return func() error {
		ok, err := rig.Query[bool](p.t.Context(), address, query)
		if err == nil && !ok {
			err = fmt.Errorf("not true: %s", query)
		}
		return err
	}
}

func pgbench(ctx context.Context, address string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, shared.Source.Program("pgbench"), append(args, address)...)
}
