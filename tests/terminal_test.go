package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
)

// keyboard is a person at a terminal in which the program runs.
type keyboard struct {
	*pipeline
	pty *os.File

	mu     sync.Mutex
	screen string
	seen   int
}

func (p *pipeline) sitDown(args ...string) (_ *keyboard, wait func() error) {
	cmd := p.Command(p.t.Context(), args...)
	cmd.Env = append(cmd.Env, "TERM=xterm")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 300})
	must(p.t, err)
	p.t.Cleanup(func() { _ = terminal.Close() })
	k := &keyboard{pipeline: p, pty: terminal}
	go func() {
		for chunk := make([]byte, 4096); ; {
			n, err := terminal.Read(chunk)
			if err != nil {
				return
			}
			k.mu.Lock()
			k.screen += string(chunk[:n])
			k.mu.Unlock()
		}
	}()
	return k, cmd.Wait
}

// press types keys, and waits for each of the patterns to appear in turn.
func (k *keyboard) press(keys string, patterns ...string) {
	k.t.Helper()
	_, err := k.pty.WriteString(keys)
	must(k.t, err)
	for _, pattern := range patterns {
		k.eventually(func() error {
			k.mu.Lock()
			defer k.mu.Unlock()
			at := regexp.MustCompile(pattern).FindStringIndex(k.screen[k.seen:])
			if at == nil {
				return fmt.Errorf("no %s in %q", pattern, k.screen[k.seen:])
			}
			k.seen += at[1]
			return nil
		})
	}
}

func TestThePromptInATerminal(t *testing.T) {
	t.Parallel()
	const ready, ctrlC, ctrlD, up = `trailgate> `, "\x03", "\x04", "\x1b[A"
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth("CREATE TABLE t (id int PRIMARY KEY)")
	p.setUp()
	k, wait := p.sitDown("admin")
	k.press("", ready)
	k.press("statu\tes\t\r", "EXTRACT ESHOP: STOPPED", ready)
	k.press("half a line", "half a line")
	k.press(ctrlC, `\^C`, ready)
	k.press("ALTER CREDENTIALSTORE ADD USER u\r", "Password: ")
	k.press("sesame\r", "altered", ready)
	k.press("DBLOGIN SOURCEDB '"+p.Source+"'\r", "logged into", ready)

	// A destructive command asks, unless it ends in a mark.
	k.press("DELETE REPLICAT rshop\r", "no longer keeps", `\(y/n\) `)
	k.press("n\r", "cancelled", ready)
	k.press("ADD REPLICAT one, EXTTRAIL dirdat/sa; ADD REPLICAT two, EXTTRAIL dirdat/sa; DELETE one\r", `\(y/n\) `)
	k.press("y\r", "ONE deleted", ready)
	k.press("DELETE two !\r", "TWO deleted", ready)

	// Ctrl-C cancels a command that waits, and leaves no slot. It does not reach a group.
	k.press("START eshop\r", "started", ready)
	inTheWay := p.session(p.Source)
	inTheWay("BEGIN; INSERT INTO t VALUES (1)")
	k.press("REGISTER EXTRACT slow\r")
	slots := func(n int) func() error {
		return p.holds(p.Source, fmt.Sprintf("SELECT count(*) = %d FROM pg_replication_slots WHERE database = current_database()", n))
	}
	p.eventually(slots(2))
	k.press(ctrlC, "interrupted", ready)
	inTheWay("ROLLBACK")
	p.eventually(slots(1))
	k.press("STOP eshop\r", "ESHOP stopped", ready)
	k.press(ctrlD)
	must(t, wait())
	k.mu.Lock()
	if strings.Contains(k.screen, "sesame") {
		t.Error("the password was shown")
	}
	k.mu.Unlock()

	history, err := os.ReadFile(filepath.Join(p.Home, "dirpcs/admin.history"))
	if must(t, err); strings.Contains(string(history), "sesame") || strings.Contains(string(history), shared.Source.Password) || !strings.Contains(string(history), "START eshop") {
		t.Errorf("the history is:\n%s", history)
	}
	k, wait = p.sitDown("admin")
	k.press("", ready)
	k.press(up+"\r", "ESHOP is already stopped", ready)
	k.press("exit\r")
	must(t, wait())

	k, wait = p.sitDown("logdump")
	k.press("", "logdump> ")
	k.press("n\r", "open a trail first", "logdump> ")
	k.press("op\tdirdat/sa\r", "Current LogTrail", "logdump> ")
	k.press(ctrlD)
	must(t, wait())
}
