package tests

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/tests/proxy"
)

const (
	sitesExample = "../examples/active-active"
	eastAddress  = "postgres://postgres@127.0.0.1:5432/shop"
	westAddress  = "postgres://postgres@127.0.0.1:5433/shop"
)

// mesh is the active-active example, with a third site if need be.
type mesh struct {
	*pipeline
	addresses map[string]string // by site
	groups    [][]string
	running   []*child.Process
}

// installSites copies the example into a home. Edits are pairs of old and new text.
func installSites(home string, edits ...string) error {
	return fs.WalkDir(os.DirFS(sitesExample), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(home, name), 0o750))
		}
		text, err := os.ReadFile(filepath.Join(sitesExample, name))
		return errors.Join(err, os.WriteFile(filepath.Join(home, name), []byte(strings.NewReplacer(edits...).Replace(string(text))), 0o600))
	})
}

func (p *pipeline) newMesh(sites int, edits ...string) *mesh {
	p.useProxies()
	m := &mesh{pipeline: p, addresses: map[string]string{"east": p.Source, "west": p.Target}}
	linked := map[string]string{"east": atPort(p.Source, p.toSource.Port()), "west": atPort(p.Target, p.toTarget.Port())}
	must(p.t, installSites(p.Home, append(edits, "pgoutput", p.plugin, eastAddress, linked["east"], westAddress, linked["west"])...))
	if sites == 3 {
		m.addresses["north"] = newDatabase(p.t, p.servers.Source)
		linked["north"] = atPort(m.addresses["north"], p.toSource.Port())
	}
	for site, address := range m.addresses {
		p.sql(address, fmt.Sprintf("\\set site %s\n\\i %s/schema.sql\n", site, p.Home))
	}
	p.run("admin", "setup.oby")
	if sites == 3 {
		p.write("enorth", "EXTRACT enorth\nSOURCEDB '%s'\nEXTTRAIL dirdat/north\nINCLUDE dirprm/tables.inc\n", linked["north"])
		p.admin("DBLOGIN SOURCEDB '"+linked["north"]+"'", "ADD CHECKPOINTTABLE trailgate.checkpoint", "ADD TRANDATA public.* ALLCOLS",
			"REGISTER EXTRACT enorth PGPLUGINTYPE "+p.plugin, "ADD EXTRACT enorth, TRANLOG, BEGIN NOW", "ADD EXTTRAIL dirdat/north, EXTRACT enorth")
	}
	for from := range linked {
		m.groups = append(m.groups, []string{"extract", "e" + from})
		for to, address := range linked {
			if group := from + "_to_" + to; from != to {
				if m.groups = append(m.groups, []string{"replicat", group}); strings.Contains(group, "north") {
					p.write(group, "REPLICAT %s\nTARGETDB '%s'\nINCLUDE dirprm/maps.inc\n", group, address)
					p.admin("ADD REPLICAT " + group + ", EXTTRAIL dirdat/" + from)
				}
			}
		}
	}
	slices.SortFunc(m.groups, slices.Compare)
	return m
}

func (p *pipeline) write(group, format string, args ...any) {
	must(p.t, os.WriteFile(filepath.Join(p.Home, "dirprm", group+".prm"), fmt.Appendf(nil, format, args...), 0o600))
}

// written is what the sites' users have committed.
type written struct {
	sync.Mutex
	// latest has each profile with the latest time, as text that sorts by that, and hits each counter's sum.
	latest [5]string
	hits   [5]int
}

const profileText = `concat_ws(' ', to_char(changed AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), site, name, city)`

// use changes a profile and a counter in one transaction. It may lose a deadlock to a Replicat.
func (w *written) use(ctx context.Context, conn *pgx.Conn, random *rand.Rand) error {
	profile, counter, hits, column := random.IntN(5), random.IntN(5), 1+random.IntN(9), []string{"name", "city"}[random.IntN(2)]
	var row string
	err := conn.QueryRow(ctx, fmt.Sprintf(`
		WITH counted AS (UPDATE counters SET hits = hits + $3 WHERE id = $2)
		INSERT INTO profiles (id, %[1]s) VALUES ($1, md5(random()::text)) ON CONFLICT (id) DO UPDATE SET %[1]s = excluded.%[1]s RETURNING `+profileText, column),
		1+profile, 1+counter, hits).Scan(&row)
	if session.Code(err) == session.Deadlock {
		return nil
	}
	w.Lock()
	defer w.Unlock()
	w.latest[profile], w.hits[counter] = max(w.latest[profile], row), w.hits[counter]+hits
	return err
}

func (w *written) coversAll() error {
	w.Lock()
	defer w.Unlock()
	if slices.Contains(w.latest[:], "") || slices.Min(w.hits[:]) < 30 {
		return errors.New("a row has hardly been written")
	}
	return nil
}

func (m *mesh) startUsers(w *written) (stop func()) {
	var users sync.WaitGroup
	stopping, cancel := context.WithCancel(m.t.Context())
	for site, address := range m.addresses {
		users.Go(func() {
			ctx, random := context.WithoutCancel(stopping), rand.New(rand.NewPCG(seed, uint64(site[0])))
			conn, err := pgx.Connect(ctx, address+"&options=-cdeadlock_timeout%3D100ms")
			for ; err == nil && stopping.Err() == nil; time.Sleep(5 * time.Millisecond) {
				err = w.use(ctx, conn, random)
			}
			if err != nil {
				m.t.Errorf("a user of %s: %v", site, err)
				return
			}
			session.Close(conn)
		})
	}
	stop = func() { cancel(); users.Wait() }
	m.t.Cleanup(stop)
	return stop
}

// strike kills a group, or cuts a link, in turns.
func (m *mesh) strike(random *rand.Rand, turn int) {
	if turn%3 == 2 {
		link := []*proxy.Proxy{m.toSource, m.toTarget}[random.IntN(2)]
		link.Stall(true)
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		link.Cut()
		link.Stall(false)
		return
	}
	i := random.IntN(len(m.groups))
	if !m.running[i].Running() {
		m.t.Fatalf("%v ended by itself:\n%s", m.groups[i], m.running[i].Output())
	}
	_ = m.running[i].Stop(syscall.SIGKILL)
	m.running[i] = m.start(m.groups[i]...)
}

func (m *mesh) has(w *written) error {
	want := fmt.Sprint(w.latest, w.hits)
	for site, address := range m.addresses {
		got, err := rig.Query[string](m.t.Context(), address, `SELECT format('[%s] [%s]',
			(SELECT string_agg(`+profileText+`, ' ' ORDER BY id) FROM profiles), (SELECT string_agg(hits::text, ' ' ORDER BY id) FROM counters))`)
		if err != nil || got != want {
			return errors.Join(err, fmt.Errorf("%s has\n%s, in place of\n%s", site, got, want))
		}
	}
	return nil
}

// rests holds if no trail grows while each Extract reads on to a later place in its log.
func (m *mesh) rests() error {
	sizes := func() (all []int64) {
		files, _ := filepath.Glob(filepath.Join(m.Home, "dirdat/*")) // the pattern is well-formed
		for _, name := range files {
			file, err := os.Stat(name)
			must(m.t, err)
			all = append(all, file.Size())
		}
		return all
	}
	before := sizes()
	for _, address := range m.addresses {
		end := strings.TrimSpace(m.sql(address, "SELECT pg_logical_emit_message(true, 'test', 'rest')"))
		m.eventually(m.holds(address, "SELECT bool_and(confirmed_flush_lsn >= '"+end+"') FROM pg_replication_slots WHERE database = current_database()"), m.running...)
	}
	if after := sizes(); !slices.Equal(before, after) {
		return fmt.Errorf("the trails have grown from %d to %d", before, after)
	}
	return nil
}

func TestSitesConvergeThoughGroupsAreKilled(t *testing.T) {
	t.Parallel()
	byOrigin := []string{"FILTERTABLE trailgate.checkpoint", "EXCLUDETAG +", "MAP public.profiles", "DBOPTIONS SETTAG 00\nMAP public.profiles"}
	for name, c := range map[string]struct {
		sites   int
		servers func(*testing.T) rig.Servers
		edits   []string
	}{"two": {2, sharedServers, nil}, "three": {3, sharedServers, nil}, "two by origin": {2, ownServers(), byOrigin}} {
		t.Run(name, func(t *testing.T) {
			withEachPlugin(t, c.servers, func(t *testing.T, p *pipeline) {
				if c.sites == 3 { // nine groups
					p.Program = plainProgram
				}
				m, w, random := p.newMesh(c.sites, c.edits...), &written{}, rand.New(rand.NewPCG(seed, 9))
				if out := p.admin("VALIDATE *"); strings.Contains(out, "WARNING") {
					t.Error(out)
				}
				for _, group := range m.groups {
					m.running = append(m.running, p.start(group...))
				}
				stop, end := m.startUsers(w), time.Now().Add(map[bool]time.Duration{false: 4 * time.Second, true: time.Minute}[soaking])
				turn := 0
				for ; time.Now().Before(end) || turn < 3; turn++ {
					time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
					m.strike(random, turn)
				}
				// However slow the machine, the users go on until there is something to tell.
				p.eventually(w.coversAll, m.running...)
				stop()
				p.eventually(func() error { return m.has(w) }, m.running...)
				p.eventually(m.rests, m.running...)
				must(t, m.has(w))
				for site, address := range m.addresses {
					p.eventually(p.holds(address, "SELECT count(DISTINCT resolution) = 2 FROM trailgate.conflicts"))
					t.Logf("seed %d: %d faults, and at %s %s conflicts", seed, turn, site, strings.TrimSpace(p.sql(address, "SELECT count(*) FROM trailgate.conflicts")))
				}
			})
		})
	}
}

// TestSites runs the sessions of testdata/sites in the example's home. $SOURCE is east, and $TARGET west.
func TestSites(t *testing.T) {
	t.Parallel()
	for _, plugin := range plugins {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "testdata/sites", plugin, func(env *testscript.Env) error {
				east, west := env.Getenv("SOURCE"), env.Getenv("TARGET")
				err := installSites(filepath.Join(env.WorkDir, "sites"), "pgoutput", plugin, eastAddress, east, westAddress, west)
				for site, address := range map[string]string{"east": east, "west": west} {
					err = errors.Join(err, psqlCommand(address, fmt.Sprintf("\\set site %s\n\\i %s/schema.sql\n", site, sitesExample)).Run())
				}
				env.Cd = filepath.Join(env.WorkDir, "sites")
				env.Defer(func() { killStarted(env.Cd) })
				return err
			})
		})
	}
}
