package tests

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/tests/proxy"
	"github.com/trailgate/trailgate/trail"
)

func TestShippingSessions(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/shipping", "pgoutput", nil)
}

func (p *pipeline) put(name, text string) {
	p.t.Helper()
	path := filepath.Join(p.Home, name)
	must(p.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)))
}

// farHome returns a second home with the pipeline's Replicat file, and a Manager's that speaks TLS.
func (p *pipeline) farHome() *pipeline {
	far := *p
	far.Home = p.t.TempDir()
	certificate, key, err := rig.Certificate()
	must(p.t, err)
	far.put("dirprm/rshop.prm", p.readFile(filepath.Join(p.Home, "dirprm/rshop.prm")))
	far.put("dirprm/mgr.prm", "PORT 0\nCERTFILE dircrd/mgr.pem")
	far.put("dircrd/mgr.pem", string(certificate)+string(key))
	far.put("dircrd/manager.token", "one-token-for-this-test")
	p.put("dircrd/127.0.0.1.token", "one-token-for-this-test")
	p.put("dircrd/far.pem", string(certificate))
	return &far
}

// managerPort waits until the Manager listens.
func (p *pipeline) managerPort() (port int) {
	p.eventually(func() error {
		reply, err := control.Ask(p.t.Context(), home.Home(p.Home), home.Manager, control.Request{Verb: control.GetStatus})
		if err == nil {
			_, err = fmt.Sscanf(reply.Status.Address, "127.0.0.1:%d", &port)
		}
		return err
	})
	return port
}

// sameFiles returns a check that a trail has been copied byte for byte.
func sameFiles(from, to string) func() error {
	return func() error {
		sent, received := trail.At(from), trail.At(to)
		seqs, err := sent.List()
		if have, _ := received.List(); err != nil || len(seqs) == 0 || !slices.Equal(seqs, have) {
			return fmt.Errorf("%s has the files %v, and %s %v (%w)", from, seqs, to, have, err)
		}
		for _, seq := range seqs {
			a, errA := os.ReadFile(sent.Path(seq))
			if b, errB := os.ReadFile(received.Path(seq)); errA != nil || errB != nil || !bytes.Equal(a, b) {
				return fmt.Errorf("%s differs from %s", received.Path(seq), sent.Path(seq))
			}
		}
		return nil
	}
}

// One source reaches another home in all four ways at once, over TLS, while every process is killed and every link cut.
func TestShippingSurvivesKillsAndCuts(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth(bankSchema)
	network, err := proxy.Start(1)
	must(t, err)
	t.Cleanup(network.Close)
	host := fmt.Sprintf("RMTHOST 127.0.0.1, PORT %d, CAFILE dircrd/far.pem\n", network.Port())
	p.setUp("MEGABYTES 500", "MEGABYTES 1", "TABLE public.*;", "TABLE public.*;\n"+host+"RMTTRAIL dirdat/direct\nTABLE public.*;")
	far := p.farHome()
	p.put("dirprm/whole.prm", "EXTRACT whole\n"+host+"RMTTRAIL dirdat/whole\nPASSTHRU\nTABLE public.*;")
	p.put("dirprm/sieve.prm", "EXTRACT sieve\n"+host+"RMTTRAIL dirdat/sieved\nTABLE public.accounts, FILTER (id > 0);\nTABLE public.ledger;")
	p.admin("ADD RMTTRAIL dirdat/direct, EXTRACT eshop, MEGABYTES 1",
		"ADD EXTRACT whole, EXTTRAILSOURCE dirdat/sa", "ADD RMTTRAIL dirdat/whole, EXTRACT whole",
		"ADD EXTRACT sieve, EXTTRAILSOURCE dirdat/sa", "ADD RMTTRAIL dirdat/sieved, EXTRACT sieve, MEGABYTES 1",
		fmt.Sprintf("ADD DISTPATH way SOURCE dirdat/sa TARGET 'https://127.0.0.1:%d/dirdat/way', CAFILE dircrd/far.pem", network.Port()))
	far.admin("ADD REPLICAT rshop, EXTTRAIL dirdat/whole")
	p.sql(p.Source, openAccounts)

	starts := []func() *child.Process{
		func() *child.Process {
			defer func() { network.Redirect(far.managerPort()) }()
			return far.start("manager")
		},
		func() *child.Process { return far.start("replicat", "rshop") },
		func() *child.Process { return p.start("extract", "eshop") },
		func() *child.Process { return p.start("extract", "whole") },
		func() *child.Process { return p.start("extract", "sieve") },
		func() *child.Process { return p.start("distpath", "way") },
	}
	var running []*child.Process
	for _, start := range starts {
		running = append(running, start())
	}
	bank, random := p.startBank(seed), rand.New(rand.NewPCG(seed, 2))
	t.Log("seed", seed)
	for fault := range map[bool]int{false: 100, true: 1000}[soaking] {
		if fault%20 == 0 {
			p.eventually(bank.advances(), running...)
			// A transaction that spans files, and leaves the books as they are.
			p.sql(p.Source, "INSERT INTO ledger SELECT 1, 0, string_agg(md5(random()::text), '') FROM generate_series(1, 70000) n GROUP BY n % 200")
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		if i := random.IntN(len(starts) + 2); i >= len(starts) {
			network.Cut()
		} else if p.eventually(func() error { return nil }, running[i]); running[i].Stop(syscall.SIGKILL) != nil {
			running[i] = starts[i]()
		}
	}
	bank.teller.turn.Lock()
	defer bank.teller.turn.Unlock()
	p.eventually(p.equal, running...)

	for _, process := range running[2:] {
		p.stop(process)
	}
	for _, command := range []string{"extract eshop", "extract whole", "extract sieve", "distpath way"} {
		p.run(append(strings.Fields(command), "--once")...)
	}
	for _, name := range []string{"whole", "way"} {
		must(t, sameFiles(filepath.Join(p.Home, "dirdat/sa"), filepath.Join(far.Home, "dirdat", name))())
	}
	for _, name := range []string{"direct", "sieved"} {
		far.Target = newDatabase(t, shared.Target)
		far.sql(far.Target, bankSchema)
		far.run("replay", "dirdat/"+name, "--to", far.Target)
		far.verify()
	}
	if left, _ := filepath.Glob(filepath.Join(p.Home, "dirdat/outbox/*/*[0-9]")); len(left) != 2 {
		t.Errorf("the outboxes hold %v", left)
	}
}

func TestAFullReceiverLosesNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth("CREATE TABLE t (id int PRIMARY KEY, note text)")
	p.setUp()
	far := p.farHome()
	limited := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 100; exec "$0" --home "$1" manager`, program, far.Home)
	manager, err := child.Start(limited, filepath.Join(far.Home, "manager.log"))
	must(t, err)
	network, err := proxy.Start(far.managerPort())
	must(t, err)
	t.Cleanup(network.Close)
	p.admin(fmt.Sprintf("ADD DISTPATH way SOURCE dirdat/sa TARGET 'https://127.0.0.1:%d/dirdat/rt', CAFILE dircrd/far.pem", network.Port()))
	p.start("extract", "eshop")
	way := p.start("distpath", "way")
	p.eventually(sameFiles(filepath.Join(p.Home, "dirdat/sa"), filepath.Join(far.Home, "dirdat/rt")), way)
	p.sql(p.Source, "INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 20000) n")
	p.eventually(func() error { return matches(p.admin("INFO way"), "waiting out a fault.*the receiver's disk is full") }, way)
	p.stop(way)
	p.refused("the receiver's disk is full", "distpath", "way", "--once")

	_ = manager.Stop(syscall.SIGKILL)
	far.start("manager")
	network.Redirect(far.managerPort())
	way = p.start("distpath", "way")
	far.admin("ADD REPLICAT rshop, EXTTRAIL dirdat/rt")
	p.eventually(p.equal, way, far.start("replicat", "rshop"))
	p.eventually(sameFiles(filepath.Join(p.Home, "dirdat/sa"), filepath.Join(far.Home, "dirdat/rt")), way)
}
