//go:build integration

package tests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is a headless Chromium, worked by keyboard alone.
type browser struct {
	*pipeline
	ctx     context.Context
	address string
}

// newBrowser fails the test on a script's error, and on whatever the content security policy has to refuse.
func (p *pipeline) newBrowser(address string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WSURLReadTimeout(patience), chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, end := chromedp.NewExecAllocator(context.Background(), options...)
	var faults sync.Map
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults.Store(fmt.Sprint(e.ExceptionDetails.Text, e.ExceptionDetails.Exception), true)
		case *log.EventEntryAdded:
			if e.Entry.Source == log.EntrySourceSecurity {
				faults.Store(e.Entry.Text, true)
			}
		}
	}))
	p.t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // it is killed next
		end()
		faults.Range(func(fault, _ any) bool { p.t.Error("the browser says:", fault); return true })
	})
	must(p.t, chromedp.Do(ctx))
	return browser{p, ctx, address}
}

func inBrowser[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return result
}

func (b browser) open(path string) { inBrowser(b, chromedp.Navigate("http://"+b.address+path)) }

func (b browser) press(keys string) { inBrowser(b, chromedp.KeyEvent(keys)) }

// shows waits until the text on the screen matches each pattern.
func (b browser) shows(patterns ...string) {
	b.t.Helper()
	b.eventually(func() error { return matches(b.text(), patterns...) })
}

// text is empty while another page is coming.
func (b browser) text() string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState == "complete" ? document.body.innerText : ""`))
	return text
}

// tabTo presses Tab until the focus is on a control with that label, and then the keys.
func (b browser) tabTo(label, keys string) {
	b.t.Helper()
	for range 100 {
		focused := inBrowser(b, chromedp.Evaluate[string](`(e => e.matches("a, button, input, textarea") ? e.ariaLabel ?? (e.labels?.[0] ?? e).innerText : "")(document.activeElement)`))
		if strings.HasPrefix(strings.Join(strings.Fields(focused), " "), label) {
			b.press(keys)
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("the keyboard does not reach %q", label)
}

// look checks that the page fits a phone too. If TRAILGATE_SCREENSHOTS names a folder, it saves pictures there.
func (b browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{375, 1280} {
		for _, theme := range []string{"dark", "light"} {
			inBrowser(b, chromedp.EmulateViewport(width, 640))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
			if must(b.t, err); !inBrowser(b, chromedp.Evaluate[bool](`document.documentElement.scrollWidth <= innerWidth`)) {
				b.t.Errorf("page %s is wider than %d pixels", name, width)
			}
			if folder := os.Getenv("TRAILGATE_SCREENSHOTS"); folder != "" {
				picture := inBrowser(b, chromedp.FullScreenshot(100))
				must(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), picture, 0o600))
			}
		}
	}
}

func TestIntegrationAPipelineIsMadeBrokenAndMendedInTheConsole(t *testing.T) {
	t.Parallel()
	const table, value = `<img src=x onerror=alert(1)>`, `</pre><script>alert(2)</script>`
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth(`CREATE TABLE "` + table + `" (id int PRIMARY KEY, v text)`)
	p.sql(p.Source, `CREATE TABLE orders (id serial PRIMARY KEY); INSERT INTO orders DEFAULT VALUES`)
	p.admin("CREATE SUBDIRS")
	c := p.caller(p.startManager(""))
	b := p.newBrowser(c.address)

	b.open("/")
	b.tabTo("Token", "guess"+kb.Enter)
	b.shows("the token is wrong")
	b.look("signin")
	b.tabTo("Token", c.token+kb.Enter)
	b.shows("No pipeline yet")
	b.look("empty")

	b.tabTo("Create a pipeline", kb.Enter)
	b.shows("Connect to both")
	b.look("connect")
	b.tabTo("Name", "shop")
	b.tabTo("Source", p.Source)
	b.tabTo("Target", p.Target+kb.Enter)
	b.shows(regexp.QuoteMeta(table), "orders not on the target")
	b.look("choose")
	b.tabTo("pgoutput", kb.ArrowDown)
	b.tabTo("Validate", kb.Enter)
	b.shows("Error: .*public.orders")
	b.look("check")
	p.sql(p.Target, "CREATE TABLE orders (id int PRIMARY KEY)")
	b.tabTo("Validate again", kb.Enter)
	b.shows("Both databases are ready")
	b.tabTo("Register and start", kb.Enter)
	b.shows("2 running")
	if plugin := p.sql(p.Source, "SELECT plugin FROM pg_replication_slots WHERE database = current_database()"); plugin != "test_decoding\n" {
		t.Errorf("the slot has plugin %s", plugin)
	}

	// The page is not loaded again.
	p.eventually(func() error {
		p.sql(p.Source, "INSERT INTO orders SELECT FROM generate_series(1, 50)")
		return matches(b.text(), `rshop\s+running\s+lag .*\s+[1-9][\d.,]* rows/s`)
	})
	b.look("overview")
	p.eventually(p.equal)

	p.sql(p.Target, `INSERT INTO "`+table+`" VALUES (1, 'in the way')`)
	p.sql(p.Source, `INSERT INTO "`+table+`" VALUES (1, '`+value+`')`)
	b.shows("Needs attention\\s+Replicat rshop has abended", regexp.QuoteMeta(table), "SKIPTRANSACTION")
	b.look("trouble")
	b.tabTo("Replicat rshop has abended", kb.Enter)
	b.shows("Checkpoint")
	b.look("abended")
	b.tabTo("Parameters", kb.Enter)
	b.shows("dirprm/rshop.prm")
	const mend = `MAP public."` + table + `", TARGET public."` + table + `", RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, OVERWRITE));`
	b.tabTo("dirprm/rshop.prm", strings.Repeat(kb.ArrowDown, 4)+kb.End+strings.Repeat(kb.Backspace, len("MAP *.*, TARGET *.*;"))+mend+"\rMAP public.orders, TARGET public.orders;\rBATCHSLQ")
	b.shows("Line 7: .*did you mean BATCHSQL")
	b.look("editor")
	b.tabTo("Save and restart", kb.Enter)
	b.shows("Nothing is saved")
	b.tabTo("Line 7", kb.Enter+kb.End+kb.Backspace+kb.Backspace+"QL")
	b.shows("passes the checks")
	b.tabTo("Save and restart", kb.Enter)
	b.shows(`rshop\s+running`, regexp.QuoteMeta(table))
	p.eventually(p.equal)
	b.look("group")

	b.tabTo("Suspend", kb.Enter)
	b.shows(`rshop\s+suspended`)
	b.tabTo("Resume", kb.Enter)
	b.shows(`rshop\s+running`)
	for _, tab := range [][2]string{{"Conflicts", regexp.QuoteMeta(value)}, {"Report", regexp.QuoteMeta(table)}, {"Discards", "dirrpt/rshop.dsc"}, {"Validate", "Nothing is wrong"}} {
		b.tabTo(tab[0], kb.Enter)
		b.shows(tab[1])
		b.look(strings.ToLower(tab[0]))
	}
	b.tabTo("Sign out", kb.Enter)
	b.shows("manager.token")
	b.open("/groups/rshop")
	b.shows("manager.token")
}

func TestIntegrationTheConsoleShowsFiftyGroups(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth("CREATE TABLE t (id int PRIMARY KEY)")
	p.setUp()
	commands := []string{"START ER *"}
	for i := range 16 {
		e, prefix := fmt.Sprintf("ebranch%02d", i), fmt.Sprintf("dirdat/branch%02d_", i)
		commands = append(commands, "ADD EXTRACT "+e+", EXTTRAILSOURCE dirdat/sa", "ADD EXTTRAIL "+prefix+", EXTRACT "+e,
			fmt.Sprintf("ADD REPLICAT rbranch%02d, EXTTRAIL %s", i, prefix), fmt.Sprintf("ADD REPLICAT reports_for_the_head_office_no%02d, EXTTRAIL %s", i, prefix))
	}
	p.admin(commands...)
	c := p.caller(p.startManager(""))
	b := p.newBrowser(c.address)
	b.open("/")
	b.tabTo("Token", c.token+kb.Enter)
	b.shows("2 running", "48 stopped")
	b.look("fifty")
	if top := inBrowser(b, chromedp.Evaluate[float64](`document.querySelector("a[href='/groups/eshop']").getBoundingClientRect().top`)); top > 200 {
		t.Errorf("the Extract of the first pipeline lies %.0f pixels down, and not beside its first reader", top)
	}
	b.tabTo("Filter", "office_no07")
	p.eventually(func() error {
		if text := b.text(); strings.Contains(text, "rbranch06") || !strings.Contains(text, "rbranch07") {
			return fmt.Errorf("the filter leaves:\n%s", text)
		}
		return nil
	})
	b.press("x")
	b.shows("No pipeline matches")
}
