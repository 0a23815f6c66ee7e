package logs

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// burst is how many equal lines are logged in one window.
	burst  = 3
	window = time.Minute
	// maxWatched bounds the memory for lines that all differ.
	maxWatched = 1000
)

type line struct {
	level   hclog.Level
	message string
	args    []any
}

// key leaves out durations, such as the growing pause before a retry.
func (l line) key() string {
	return fmt.Sprintf("%s %q", l.message, slices.DeleteFunc(slices.Clone(l.args), func(arg any) bool { _, is := arg.(time.Duration); return is }))
}

// throttle holds back lines that repeat, and tells later how many there were.
type throttle struct {
	since time.Time
	seen  map[string]*repeat
}

type repeat struct {
	line
	count int
}

func (t *throttle) admits(l line) bool {
	key := l.key()
	if t.seen[key] == nil {
		t.seen[key] = &repeat{line: l}
	}
	t.seen[key].count++
	return t.seen[key].count <= burst
}

func (t *throttle) isDue(now time.Time) bool {
	return now.Sub(t.since) >= window || len(t.seen) >= maxWatched
}

// restart returns a line for each that was held back in the window that it ends.
func (t *throttle) restart(now time.Time) (summaries []line) {
	for _, r := range t.seen {
		if r.count > burst {
			summaries = append(summaries, line{r.level, r.message, append(slices.Clip(r.args), "more_times", r.count-burst)})
		}
	}
	t.since, t.seen = now, map[string]*repeat{}
	return summaries
}
