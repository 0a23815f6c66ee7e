package tests

import (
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
	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/tests/proxy"
)

// chaos is a bank's pipeline, and all that can befall it.
type chaos struct {
	*pipeline
	bank    *bank
	running []*child.Process // in the order of groups
	random  *rand.Rand
}

type fault struct {
	name   string
	inject func(*chaos)
}

var commonFaults = []fault{
	{"kill the Extract", func(c *chaos) { c.kill(0) }},
	{"kill the Replicat", func(c *chaos) { c.kill(1) }},
	{"crash the source", func(c *chaos) { c.crash(c.servers.Source) }},
	{"crash the target", func(c *chaos) { c.crash(c.servers.Target) }},
	{"cut the source's links", func(c *chaos) { c.toSource.Cut() }},
	{"cut the target's links", func(c *chaos) { c.toTarget.Cut() }},
	{"stall the source's links", func(c *chaos) { c.stall(c.toSource) }},
	{"stall the target's links", func(c *chaos) { c.stall(c.toTarget) }},
	{"lose a COMMIT's reply", (*chaos).loseCommitReply},
	{"start second copies", (*chaos).startSecondCopies},
	{"fill the disk", (*chaos).fillDisk},
	{"strike while catching up", (*chaos).strikeWhileCatchingUp},
}

// slowFaults take seconds each, so they come only in every tenth round.
var slowFaults = []fault{
	{"promote a standby", (*chaos).promote},
	{"upgrade the source", (*chaos).upgrade},
}

func TestChaosLeavesTheBooksBalanced(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		p.useProxies()
		p.onBoth(bankSchema)
		p.setUp("MEGABYTES 500", "MEGABYTES 1", "BATCHSQL", "APPLY_PARALLELISM 3\nBATCHSQL BYTESPERQUEUE 50000, BATCHTRANSOPS 40, TRACE", "EXTTRAIL dirdat/sa\nGET", "EXTTRAIL dirdat/sa\nTRANLOGOPTIONS CATCHUPBYTES 20000\nGET")
		p.sql(p.Source, decodingMemory("64kB")+";"+openAccounts)
		c := &chaos{pipeline: p, bank: p.startBank(seed), running: p.startGroups(), random: rand.New(rand.NewPCG(seed, uint64(len(p.plugin))))}
		wanted, injected := 1, 0
		if soaking {
			wanted = 1000 / len(plugins)
		}
		for round := 0; injected < wanted; round++ {
			faults := slices.Clone(commonFaults)
			if round%10 == 0 {
				faults = append(faults, slowFaults...)
			}
			c.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
			for _, f := range faults {
				injected++
				t.Logf("seed %d, fault %d: %s", seed, injected, f.name)
				c.nap(300)
				// Some faults strike during the recovery from others.
				if f.inject(c); c.random.IntN(2) == 0 {
					c.recover()
				}
			}
			c.settle()
		}
		c.recover()
		c.bank.teller.turn.Lock()
		defer c.bank.teller.turn.Unlock()
		c.eventually(c.equal, c.running...)
		c.stop(c.running[0])
		c.stop(c.running[1])
		t.Logf("%d faults, %d audits, %d ledger entries", injected, c.bank.audits.Load(), c.bank.entries.Load())
		c.used("stretches", 0, "catching up:")
		c.used("batches beside two others", 1, "beside=2")

		// The trail tells the same story from its start.
		p.Target = newDatabase(t, p.servers.Target)
		p.sql(p.Target, bankSchema)
		p.run("replay", rig.Trail, "--to", p.Target)
		p.verify()
	})
}

// used checks by a group's log that the faults had one of its ways of working to strike at.
func (c *chaos) used(what string, group int, sign string) {
	n := strings.Count(c.running[group].Output(), sign)
	if c.t.Logf("%d %s", n, what); n == 0 {
		c.t.Errorf("there were no %s", what)
	}
}

func (c *chaos) nap(milliseconds int) {
	time.Sleep(time.Duration(c.random.IntN(milliseconds)) * time.Millisecond)
}

func (c *chaos) recover() { c.eventually(c.bank.advances(), c.running...) }

// settle holds the transfers until the target equals the source. Where the source sends each
// transaction while it is open, a busy machine can capture more slowly than the teller writes.
func (c *chaos) settle() {
	c.bank.teller.turn.Lock()
	defer c.bank.teller.turn.Unlock()
	c.eventually(c.equal, c.running...)
}

// end kills a group, which must not have ended by itself.
func (c *chaos) end(group int) {
	if !c.running[group].Running() {
		c.t.Fatalf("%s ended by itself:\n%s", groups[group][0], c.running[group].Output())
	}
	_ = c.running[group].Stop(syscall.SIGKILL)
}

func (c *chaos) restart(group int) { c.running[group] = c.start(groups[group]...) }

func (c *chaos) kill(group int) {
	c.end(group)
	c.restart(group)
}

func (c *chaos) crash(server *pgserver.Server) {
	must(c.t, server.Crash())
	must(c.t, server.Start(c.t.Context()))
}

func (c *chaos) stall(links *proxy.Proxy) {
	links.Stall(true)
	if c.nap(1000); c.random.IntN(2) == 0 {
		links.Cut()
	}
	links.Stall(false)
}

// strikeWhileCatchingUp leaves a backlog of several stretches, with transfers in each.
func (c *chaos) strikeWhileCatchingUp() {
	c.recover()
	c.stop(c.running[0])
	c.sql(c.Source, `SELECT count(*) FROM generate_series(1, 20) n, pg_logical_emit_message(false, 'filler', repeat('x', 300000 + n)), pg_sleep(0.01 + 0 * n)`)
	before := strings.Count(c.running[0].Output(), "catching up:")
	c.restart(0)
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if strings.Count(c.running[0].Output(), "catching up:") > before {
			break
		}
	}
	c.nap(150)
	[]func(){func() { c.kill(0) }, func() { c.crash(c.servers.Source) }, c.toSource.Cut, func() { c.stop(c.running[0]); c.restart(0) }}[c.random.IntN(4)]()
}

func (c *chaos) loseCommitReply() {
	lost := c.toTarget.LoseCommitReply()
	c.eventually(func() error {
		if !lost() {
			return errors.New("nothing commits")
		}
		return nil
	}, c.running...)
}

// startSecondCopies tries the Extract in the same home, and the Replicat in another.
func (c *chaos) startSecondCopies() {
	c.recover()
	c.refused("is already running", groups[0]...)
	other := &pipeline{t: c.t, Rig: rig.Rig{Program: program, Home: c.t.TempDir()}}
	must(c.t, os.Symlink(filepath.Join(c.Home, "dirprm"), filepath.Join(other.Home, "dirprm")))
	other.run("admin", "-c", fmt.Sprintf("ADD REPLICAT rshop, EXTTRAIL '%s'", filepath.Join(c.Home, rig.Trail)))
	copies := []*child.Process{c.running[1], other.start(groups[1]...)}
	c.eventually(func() error {
		for _, process := range copies {
			if out := strings.TrimSpace(process.Output()); !process.Running() && strings.HasSuffix(out, "run only one") {
				return nil
			}
		}
		return fmt.Errorf("neither copy has given way:\n%s\n%s", copies[0].Output(), copies[1].Output())
	})
	for _, process := range copies {
		_ = process.Stop(syscall.SIGKILL)
	}
	c.restart(1)
}

// fillDisk limits the size of files, which needs no root: a write then stops
// part way, as on a full disk.
func (c *chaos) fillDisk() {
	c.end(0)
	limited := exec.CommandContext(c.t.Context(), "sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$0" extract eshop`, 6+c.random.IntN(20)), program)
	limited.Dir = c.Home
	if out, err := limited.CombinedOutput(); err == nil || !strings.Contains(string(out), "make room, and start again") {
		c.t.Fatalf("on a full disk: %v\n%s", err, out)
	}
	c.restart(0)
}

const withFailoverSlots = 17

func (c *chaos) promote() {
	primary := c.servers.Source
	standby := c.another(primary.Standby(c.t.Context(), "standby"))
	onStandby := atPort(c.Source, standby.Port)
	if primary.Version() < withFailoverSlots {
		c.replaceSource("does not exist", func() *pgserver.Server {
			must(c.t, standby.Promote())
			return standby
		})
		return
	}
	c.settle() // a standby keeps no copy of a slot that is behind its own start
	c.sql(onStandby, "ALTER SYSTEM SET hot_standby_feedback = on; ALTER SYSTEM SET sync_replication_slots = on; SELECT pg_reload_conf()")
	c.sql(c.Source, "ALTER SYSTEM SET synchronized_standby_slots = standby; SELECT pg_reload_conf()")
	c.eventually(func() error {
		c.sql(c.Source, "SELECT pg_log_standby_snapshot()") // the slot moves on only with these
		return c.holds(onStandby, "SELECT EXISTS (SELECT FROM pg_replication_slots WHERE synced AND NOT temporary)")()
	}, c.running...)

	// Transfers go on, and the Extract finds the standby before it is promoted.
	c.nap(500)
	must(c.t, primary.Remove())
	c.moveSource(standby)
	c.eventually(func() error {
		if out := strings.TrimSpace(c.running[0].Output()); !strings.HasSuffix(out, `target_session_attrs=read-write"`) {
			return errors.New(out)
		}
		return nil
	}, c.running...)
	must(c.t, standby.Promote())
	c.bank.teller.turn.Lock()
	defer c.bank.teller.turn.Unlock()
	c.bank.teller.address = c.Source
}

func (c *chaos) upgrade() {
	c.recover()
	c.sql(c.Source, "ALTER SYSTEM SET autovacuum = off; SELECT pg_reload_conf()")
	c.eventually(c.holds(c.Source, "SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type LIKE 'autovacuum%')"))
	c.replaceSource("but the Extract was registered with", func() *pgserver.Server {
		return c.another(c.servers.Source.Upgrade(c.t.Context()))
	})
}

// replaceSource takes the manual's steps. The Extract must refuse the new
// server, for the given reason, until it is told.
func (c *chaos) replaceSource(refusal string, successor func() *pgserver.Server) {
	c.recover()
	c.bank.teller.turn.Lock()
	defer c.bank.teller.turn.Unlock()
	c.end(0)
	c.run("extract", rig.Extract, "--once")
	// A clean shutdown sends all that is left to a standby that is connected.
	c.eventually(c.holds(c.Source, "SELECT coalesce(bool_and(active), true) FROM pg_replication_slots WHERE slot_type = 'physical'"))
	old := c.servers.Source
	must(c.t, old.Stop())
	c.moveSource(successor())
	must(c.t, old.Remove())
	c.refused(refusal, groups[0]...)
	c.run(newSource...)
	c.restart(0)
	c.bank.teller.address = c.Source
}
