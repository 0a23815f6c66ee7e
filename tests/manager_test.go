package tests

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/trail"
)

// killStarted ends what START has left running in a test's home, the Manager first.
func killStarted(dir string) {
	locks, _ := filepath.Glob(filepath.Join(dir, "dirpcs", "*.lock"))
	for _, lock := range append([]string{home.Manager}, locks...) {
		if runner, _ := home.Home(dir).Runner(strings.TrimSuffix(filepath.Base(lock), ".lock")); runner.PID > 0 && runner.PID != os.Getpid() {
			_ = syscall.Kill(runner.PID, syscall.SIGKILL) // it may have ended
		}
	}
}

func (p *pipeline) admin(commands ...string) string {
	p.t.Helper()
	return p.run("admin", "-c", strings.Join(commands, "\n"))
}

// startManager returns its address.
func (p *pipeline) startManager(params string) string {
	p.t.Helper()
	must(p.t, os.WriteFile(filepath.Join(p.Home, "dirprm/mgr.prm"), []byte("PORT 0\n"+params), 0o600))
	return "127.0.0.1:" + regexp.MustCompile(`127.0.0.1.(\d+)`).FindStringSubmatch(p.admin("START MGR", "INFO MGR"))[1]
}

func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			return fmt.Errorf("no %s in:\n%s", pattern, text)
		}
	}
	return nil
}

func get(url string) string {
	response, err := http.Get("http://" + url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part of it matches nothing more
	return response.Status + "\n" + string(body)
}

// serves returns a check of a page, whose status comes first.
func serves(url string, patterns ...string) func() error {
	return func() error { return matches(get(url), patterns...) }
}

func (p *pipeline) logs(patterns ...string) func() error {
	return func() error {
		text, _ := os.ReadFile(filepath.Join(p.Home, "ggserr.log"))
		return matches(string(text), patterns...)
	}
}

func (p *pipeline) pidOf(group string) int {
	runner, err := home.Home(p.Home).Runner(group)
	must(p.t, err)
	return runner.PID
}

func (p *pipeline) killAndAwaitRestart(group string) {
	p.t.Helper()
	pid := p.pidOf(group)
	if pid == 0 {
		p.t.Fatalf("%s is not running:\n%s", group, p.admin("VIEW MESSAGES"))
	}
	must(p.t, syscall.Kill(pid, syscall.SIGKILL))
	p.eventually(func() error {
		if now := p.pidOf(group); now == 0 || now == pid {
			return fmt.Errorf("%s has not been restarted", group)
		}
		return nil
	})
}

// The target commits asynchronously unless it is told otherwise, and crashes,
// while every file that may go is purged at once.
func TestPurgingUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers("synchronous_commit=off", "wal_writer_delay=10s")(t), "pgoutput")
	p.onBoth(bankSchema + "CHECKPOINT")
	p.setUp("MEGABYTES 500", "MEGABYTES 1")
	p.sql(p.Source, openAccounts)
	p.admin("ADD REPLICAT idle, EXTTRAIL ./dirdat/../dirdat/sa")
	const rules = "AUTOSTART ER *shop\nAUTORESTART ER *, RETRIES 1000, WAITSECONDS 0\nPURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS\nCHECKSECONDS 1\n"
	p.startManager(rules)
	bank, files := p.startBank(seed), trail.At(filepath.Join(p.Home, "dirdat/sa"))
	rounds := 4
	if soaking {
		rounds = 200
	}
	for round := range rounds {
		p.eventually(bank.advances())
		// A transaction that spans files, and leaves the books as they are.
		p.sql(p.Source, "SET synchronous_commit = on; INSERT INTO ledger SELECT 1, 0, string_agg(md5(random()::text), '') FROM generate_series(1, 80000) n GROUP BY n % 200")
		switch round % 4 {
		case 0:
			p.killAndAwaitRestart("eshop")
		case 1:
			if seqs, err := files.List(); round == 1 {
				if must(t, err); seqs[0] != 0 {
					t.Fatal("a file was purged that a Replicat had yet to read")
				}
				p.admin("DELETE idle")
			}
			p.killAndAwaitRestart("rshop")
		case 2:
			must(t, errors.Join(p.servers.Target.Crash(), p.servers.Target.Start(t.Context())))
		case 3:
			extract := p.pidOf("eshop")
			p.admin("KILL MGR")
			if p.startManager(rules); p.pidOf("eshop") != extract {
				t.Fatal("the Extract did not outlive the Manager")
			}
		}
	}
	p.eventually(bank.advances())
	bank.teller.turn.Lock()
	defer bank.teller.turn.Unlock()
	p.sql(p.Source, "CHECKPOINT")
	p.eventually(p.equal)
	p.admin("SEND eshop, ROLLOVER")
	p.eventually(func() error {
		if seqs, _ := files.List(); len(seqs) != 1 || seqs[0] < uint32(rounds) {
			return fmt.Errorf("the files are %v", seqs)
		}
		return nil
	})
	must(t, matches(p.admin("ADD REPLICAT late, EXTTRAIL dirdat/sa"), "cannot start as things are.*AFTERCSN"))
	must(t, p.logs(`started by AUTORESTART: group=eshop`, `purged: file=.*sa000000000`)())
}

func TestTheManagerTellsOfTrouble(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ownServers("max_slot_wal_keep_size=64MB")(t), "pgoutput")
	p.onBoth("CREATE TABLE t (id int PRIMARY KEY, note text)")
	p.setUp("BATCHSQL", "LOGFORMAT JSON\nREPERROR (23505, DISCARD)")
	address := p.startManager("AUTOSTART EXTRACT *\nAUTORESTART REPLICAT *, RETRIES 1, WAITSECONDS 0\nLAGREPORTSECONDS 1\nLAGCRITICALSECONDS 2")
	metrics, health := address+"/metrics", address+"/healthz"

	replicat := p.start("replicat", "rshop", "--listen", "0")
	p.eventually(says(replicat, "listening"))
	own := regexp.MustCompile(`127.0.0.1:\d+`).FindString(replicat.Output())
	p.sql(p.Target, "INSERT INTO t VALUES (2, 'in the way')")
	p.sql(p.Source, "INSERT INTO t VALUES (1, 'abc'), (2, 'd'); UPDATE t SET note = 'e' WHERE id = 1")
	const ofExtract, ofReplicat = `\{group="eshop",program="extract"`, `\{group="rshop",program="replicat"`
	ofBoth := []string{
		`^trailgate_rows_total\{group="rshop",operation="insert",program="replicat"\} 1$`, `^trailgate_discards_total` + ofReplicat + `\} 1$`,
		`^trailgate_batch_fallbacks_total` + ofReplicat + `\} 1$`, `^trailgate_bytes_total` + ofReplicat + `\} 6$`, `^trailgate_lag_seconds` + ofReplicat + `\} 0$`,
	}
	p.eventually(serves(own+"/metrics", ofBoth...), replicat)
	p.eventually(serves(metrics, append(ofBoth, `^trailgate_rows_total\{group="eshop",operation="insert",program="extract"\} 2$`,
		`^trailgate_slot_retained_bytes`+ofExtract+`,slot="eshop_`, `^trailgate_trail_bytes`+ofExtract+`,trail="dirdat/sa"\} [1-9]`)...))
	p.eventually(serves(health, "^200"))
	p.eventually(serves(own+"/healthz", "^200"))
	must(t, matches(p.admin("VIEW REPORT rshop"), `\A(\{.*\}\n)+\z`))

	// A group that stands still lags, and its slot gets into danger.
	p.admin("SEND eshop, SUSPEND")
	p.sql(p.Source, "CREATE TABLE pg_temp.filler (); SELECT count(pg_logical_emit_message(false, 'filler', repeat('x', 1000000))) FROM generate_series(1, 45); CHECKPOINT")
	p.eventually(serves(health, "^503", `"eshop":"lagging"`))
	p.eventually(p.logs(`WARN.*the lag is critical: group=eshop`))
	p.eventually(func() error {
		return matches(p.admin("INFO ALL"), `slot eshop_\w+ holds \d+ MB of log, and the source invalidates it after`)
	})
	p.admin("SEND eshop, RESUME")

	// One that abends again and again is given up.
	p.sql(p.Target, "DROP TABLE t")
	p.sql(p.Source, "INSERT INTO t VALUES (3)")
	p.eventually(p.logs(`(AUTORESTART failed(?s:.*)){2}`, `used up its retries: group=rshop`))
	p.eventually(serves(health, "^503", `"rshop":"abended"`))
	p.eventually(serves(metrics, `^trailgate_group_state`+ofReplicat+`,state="abended"\} 1$`))

	// A source that is down is waited for, and START says so.
	must(t, p.servers.Source.Stop())
	p.refused("runs but cannot work, and keeps trying", "admin", "-c", "RESTART eshop")
	p.eventually(serves(health, `"eshop":"retrying"`))
	p.eventually(serves(metrics, "^200", `^trailgate_retrying`+ofExtract+`\} 1$`))
}

func TestAdminClientsAtOnceLeaveTheHomeWhole(t *testing.T) {
	t.Parallel()
	const clients = 8
	p := &pipeline{t: t, Rig: rig.Rig{Program: plainProgram, Home: t.TempDir()}}
	var all sync.WaitGroup
	for i := range clients {
		all.Go(func() {
			for _, command := range []string{
				"ALTER CREDENTIALSTORE ADD USER u#, NOPASSWORD", "ADD EXTRACT e#, TRANLOG, BEGIN NOW", "ADD EXTTRAIL dirdat/sa, EXTRACT e#", "ADD REPLICAT same, EXTTRAIL dirdat/sa",
			} {
				_, _ = p.Run(t.Context(), "admin", "-c", strings.ReplaceAll(command, "#", fmt.Sprint(i))) // all but one are refused the last two
			}
		})
	}
	all.Wait()
	out := p.admin("INFO CREDENTIALSTORE", "INFO ALL", "INFO EXTTRAIL *", "VIEW MESSAGES")
	for text, want := range map[string]int{"Alias:": clients, "EXTRACT     STOPPED": clients, "Extract Trail:": 1, `ADD REPLICAT same, EXTTRAIL dirdat/sa" failed=false`: 1} {
		if got := strings.Count(out, text); got != want {
			t.Errorf("%d times %q, not %d, in:\n%s", got, text, want, out)
		}
	}
}
