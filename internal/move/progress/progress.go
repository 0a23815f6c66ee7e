// Package progress shows how far long work has got: as bars on a terminal, and as lines of the log elsewhere.
package progress

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/terminal"
)

// Gauge is one piece of work.
type Gauge struct {
	Name, Detail string
	// Done is from 0 to 1. It is 0 if that cannot be told.
	Done float64
	// Left is worked out from Done's pace, unless it is given.
	Left time.Duration
	// Part is set if it belongs to the gauge before it. A log does without those.
	Part bool
}

// lineEvery is how often a log hears of work that goes on.
const lineEvery = 5 * time.Second

// Screen is safe for several goroutines.
type Screen struct {
	// Log writes above the bars.
	Log      hclog.Logger
	terminal io.Writer

	mu     sync.Mutex
	meters map[string]*meter
	bars   *mpb.Progress // nil while none is shown
	logged time.Time
}

// Lines returns a screen that writes to a log.
func Lines(log hclog.Logger) *Screen { return &Screen{Log: log, meters: map[string]*meter{}} }

// Bars returns one that draws on a terminal.
func Bars(terminal io.Writer) *Screen {
	s := &Screen{terminal: terminal, meters: map[string]*meter{}}
	s.Log = logs.New(above{s}, false)
	s.Log.SetLevel(hclog.Info)
	return s
}

type above struct{ *Screen }

// Write takes the bars away. The next Show brings them back.
func (a above) Write(line []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.erase()
	return a.terminal.Write(line)
}

// meter is a gauge over time.
type meter struct {
	begun time.Time
	first float64
	text  atomic.Value // a string, which the bars' goroutine reads
	bar   *mpb.Bar
}

// left is zero until there is a pace to go by.
func (m *meter) left(g Gauge, now time.Time) time.Duration {
	if gained := g.Done - m.first; g.Left == 0 && gained >= 0.01 {
		g.Left = time.Duration(float64(now.Sub(m.begun)) * (1 - g.Done) / gained)
	}
	return g.Left.Round(time.Second)
}

func (m *meter) describe(g Gauge, now time.Time) string {
	text := g.Detail
	if g.Done >= 0.005 {
		text = fmt.Sprintf("%.0f%%, %s", 100*g.Done, text)
	}
	if left := m.left(g, now); left > 0 {
		text += fmt.Sprintf(", about %s left", left)
	}
	return oneLine(text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(terminal.Text(text)), " ") }

// Show takes the place of what was shown before.
func (s *Screen) Show(gauges ...Gauge) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, before := time.Now(), s.meters
	if s.logged.IsZero() { // short work needs no line
		s.logged = now.Add(time.Second - lineEvery)
	}
	due := s.terminal == nil && now.Sub(s.logged) >= lineEvery
	s.meters = map[string]*meter{}
	for i, g := range gauges {
		g.Done = min(g.Done, 0.99) // an estimate may be overtaken
		m := cmp.Or(before[g.Name], &meter{begun: now, first: g.Done})
		s.meters[g.Name] = m
		delete(before, g.Name)
		if text := m.describe(g, now); s.terminal != nil {
			m.text.Store(text)
			s.draw(m, g, i)
		} else if due && !g.Part {
			s.logged = now
			s.Log.Info(g.Name + ": " + text)
		}
	}
	for _, m := range before {
		m.drop()
	}
}

func (s *Screen) draw(m *meter, g Gauge, row int) {
	const steps = 1000
	if s.bars == nil {
		s.bars = mpb.New(mpb.WithOutput(s.terminal))
	}
	if m.bar == nil {
		name := oneLine(g.Name)
		if g.Part {
			name = "  " + name
		}
		m.bar = s.bars.AddBar(steps, mpb.BarWidth(22),
			mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { text, _ := m.text.Load().(string); return text })))
	}
	m.bar.SetPriority(row)
	m.bar.SetCurrent(int64(g.Done * steps))
}

func (m *meter) drop() {
	if m.bar != nil {
		m.bar.Abort(true)
		m.bar = nil
	}
}

func (s *Screen) erase() {
	for _, m := range s.meters {
		m.drop()
	}
	if s.bars != nil {
		s.bars.Wait()
		s.bars = nil
	}
}

// Clear leaves the terminal as if no bar had been there.
func (s *Screen) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	clear(s.meters)
	s.logged = time.Time{}
}
