package extract

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

func TestACrashAtAnyOperationLosesAndRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for m := range mishaps {
			operations := 0
			for struck := true; struck; operations++ {
				w := newWorld(t, uint64(operations), "aa")
				struck = w.run(m, operations)
				w.finish()
			}
			if operations < 100 {
				t.Fatalf("only %d operations", operations)
			}
		}
	})
}

// A later crash can take what an earlier one left unsynced, or strike the recovery.
func TestCrashesInARowLoseAndRepeatNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seeds := uint64(40)
		if os.Getenv("TRAILGATE_SOAK") != "" {
			seeds = 5000
		}
		for seed := range seeds {
			w := newWorld(t, seed, []string{"bb", "aa"}[seed%2:]...)
			operations := []int{240, 60}[seed%2] // enough for some run to get through
			for w.run(mishap(w.disk.random.IntN(int(mishaps))), w.disk.random.IntN(1+w.disk.random.IntN(operations))) {
			}
			w.finish()
		}
	})
}

// sizes are the rows of the source's transactions. The largest spans files.
var sizes = []int{1, 2, 1, 12, 1, 3, 1, 1, 5, 1}

var table = &trail.Table{Name: trail.Name{Schema: "s", Table: "t"}, Columns: []trail.Column{{Name: "row"}}}

// position is that of the nth transaction. Idle log lies between them.
func position(n int) trail.CommitID { return trail.CommitID{Epoch: 1, LSN: uint64(10*n + 10)} }

func rowsOf(n int) (rows []string) {
	for i := range sizes[n] {
		rows = append(rows, fmt.Sprint(n, ".", i))
	}
	return rows
}

// world is an Extract on a simulated disk, with its source and two readers.
// The readers outlive each crash, as they would on another machine.
type world struct {
	t      *testing.T
	story  string
	disk   *disk
	dirchk home.Extract
	params *paramfile.File
	// acknowledged is what the source has forgotten.
	acknowledged trail.CommitID
	// One keeps its trail.Reader, and the other starts anew from its checkpoint each time.
	steady, restarting follower
}

// The last of the trails is the one that the two readers follow.
func newWorld(t *testing.T, seed uint64, trails ...string) *world {
	w := &world{t: t, story: fmt.Sprint("seed ", seed, ", trails ", trails)}
	var text string
	for _, prefix := range trails {
		text, w.dirchk.Trails = text+"EXTTRAIL "+prefix+"\nTABLE s.t;\n", append(w.dirchk.Trails, home.Trail{ID: prefix, Prefix: prefix})
	}
	var err error
	w.params, err = paramfile.Parse("e.prm", strings.NewReader(text))
	w.check("the parameters", err)
	w.disk = &disk{names: map[string]*inode{}, random: rand.New(rand.NewPCG(seed, 0)), observe: w.observe}
	w.steady.reader = trail.NewReader(w.files(), trail.Start{})
	return w
}

func (w *world) files() trail.Files { return trail.In(w.disk, "aa") }

func (w *world) check(who string, err error) {
	if err != nil {
		w.t.Fatalf("%s: %s: %v", w.story, who, err)
	}
}

// run captures to the end of the source's log, and reports whether the mishap came first.
func (w *world) run(m mishap, after int) (struck bool) {
	w.story += fmt.Sprintf(", %s after %d", m, after)
	w.disk.mishap, w.disk.countdown = m, after
	c := &capture{once: true, log: hclog.NewNullLogger(), open: w.open, saved: w.dirchk, registration: home.Registration{Since: trail.CommitID{Epoch: 1, LSN: 1}}}
	c.saved.Trails = slices.Clone(c.saved.Trails)
	c.save = func() error {
		err := w.disk.operate(true)
		if err == nil {
			w.dirchk, w.dirchk.Trails = c.saved, slices.Clone(c.saved.Trails)
		}
		return err
	}
	c.params, c.live = w.params, live.Detached(w.params, nil)
	err := c.openTrails(func(t home.Trail) (trail.Files, int64, error) { return trail.In(w.disk, t.Prefix), 900, nil })
	if err == nil {
		err = c.captureAll(w.t.Context(), &report.Discards{})
	}
	if struck = w.disk.struck; !struck || !errors.Is(err, errGone) && !home.IsFull(err) {
		w.check("the Extract", err)
	}
	w.disk.reboot()
	w.observe()
	return struck
}

// finish lets the Extract complete its work, then cuts the power once more.
func (w *world) finish() {
	w.run(tailsLost, math.MaxInt)
	w.check("the steady reader", w.steady.read())
	w.check("the restarting reader", w.restart())
	got := []int{w.steady.applied, w.restarting.applied}
	for _, t := range w.dirchk.Trails {
		fresh := follower{reader: trail.NewReader(trail.In(w.disk, t.Prefix), trail.Start{})}
		w.check("a fresh reader", fresh.read())
		got = append(got, fresh.applied)
	}
	if slices.Min(got) != len(sizes) {
		w.t.Fatalf("%s: the readers have %v of %d transactions", w.story, got, len(sizes))
	}
}

func (w *world) observe() {
	if w.disk.random.IntN(4) > 0 {
		w.check("the steady reader", w.steady.read())
	}
	if w.disk.countdown < 3 || w.disk.random.IntN(8) == 0 {
		w.check("the restarting reader", w.restart())
	}
}

func (w *world) restart() error {
	start := trail.Start{}
	if w.restarting.applied > 0 {
		start = trail.After(position(w.restarting.applied - 1))
	}
	w.restarting.open, w.restarting.reader = nil, trail.NewReader(w.files(), start)
	return w.restarting.read()
}

// follower applies a trail, and insists on the source's next transaction each time.
type follower struct {
	reader  *trail.Reader
	open    []string
	applied int
}

func (f *follower) read() error {
	for {
		rec, err := f.reader.Next()
		switch {
		case errors.Is(err, trail.ErrEnd):
			return nil
		case err != nil:
			return err
		case rec.Op == trail.OpInsert:
			f.open = append(f.open, string(rec.New[0].Text))
		case rec.Op == trail.OpAbandon:
			f.open = nil
		case rec.Commit.ID != position(f.applied) || !slices.Equal(f.open, rowsOf(f.applied)):
			return fmt.Errorf("got %s with the rows %v in place of transaction %d", rec.Commit.ID, f.open, f.applied)
		default:
			f.open, f.applied = nil, f.applied+1
		}
	}
}

func (w *world) open(_ context.Context, req source.Request) (source.Stream, error) {
	if req.Position.Compare(w.acknowledged) < 0 {
		return nil, fmt.Errorf("it asks for all after %s, but has acknowledged %s", req.Position, w.acknowledged)
	}
	s := &stream{world: w, position: req.Position}
	for position(s.transaction).Compare(req.Position) <= 0 {
		s.transaction++
	}
	return s, nil
}

// stream sends what follows a position. It pauses after each record, for long
// enough that checkpoints also fall inside transactions.
type stream struct {
	source.Stream    // what loads need is never asked for
	world            *world
	position         trail.CommitID
	transaction, row int
	pause            bool
}

func (s *stream) Next(context.Context) (*trail.Record, error) {
	if s.pause = !s.pause; s.pause || s.transaction == len(sizes) {
		if time.Sleep(time.Second / 5); s.row == 0 {
			s.position.LSN = max(s.position.LSN, position(s.transaction).LSN-5)
		}
		return nil, nil
	}
	if rows := rowsOf(s.transaction); s.row < len(rows) {
		s.row++
		return &trail.Record{Op: trail.OpInsert, Table: table, New: []trail.Value{{Kind: trail.Text, Text: []byte(rows[s.row-1])}}}, nil
	}
	s.position, s.transaction, s.row = position(s.transaction), s.transaction+1, 0
	return &trail.Record{Op: trail.OpCommit, Commit: &trail.Commit{ID: s.position, Time: time.Now()}}, nil
}

func (s *stream) Confirm(position trail.CommitID) { s.world.acknowledged = position }

func (s *stream) Passed(context.Context, home.Point) (bool, error) {
	return s.transaction == len(sizes), nil
}

func (s *stream) End(context.Context) (home.Point, error) { return home.Point{LSN: 1}, nil }
func (s *stream) Position() trail.CommitID                { return s.position }
func (s *stream) Source() trail.Source                    { return trail.Source{} }
func (s *stream) Timeline() int32                         { return 1 }
func (s *stream) Heard() time.Time                        { return time.Now() }
func (s *stream) Lag() time.Duration                      { return 0 }
func (s *stream) Place() trail.Commit                     { return trail.Commit{} }
func (s *stream) Origin() string                          { return "" }
func (s *stream) CatchingUp() bool                        { return false }
func (s *stream) Close()                                  {}
