package live

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// The clock is a simulated one.
func TestPaceKeepsToTheStricterLimit(t *testing.T) {
	rec := &trail.Record{Old: []trail.Value{{Text: make([]byte, 100_000)}}, New: []trail.Value{{Text: make([]byte, 400_000)}}}
	for want, running := range map[time.Duration]rule.Process{
		0:                {},
		25 * time.Second: {MaxMegabytesPerSecond: 2, MaxRate: 1000},
		5 * time.Second:  {MaxMegabytesPerSecond: 100, MaxRate: 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, start := Detached(&paramfile.File{Running: running}, nil), time.Now()
			for range 100 {
				if err := p.Pace(t.Context(), rec); err != nil {
					t.Fatal(err)
				}
			}
			if took := time.Since(start).Round(time.Second); took != want {
				t.Errorf("100 changes took %s, want %s", took, want)
			}
		})
	}
}
