package web

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A chart is drawn in a box of this size, which the page stretches.
const chartWidth, chartHeight = 300, 100

// chart is one value of a group's samples.
type chart struct {
	Title, Now, Peak string
	// Line and Area are SVG paths.
	Line, Area string
	// Scale labels the top, the middle and the bottom, and Times the left and the right.
	Scale [3]string
	Times [2]string
}

// newChart covers the time of the samples, or five minutes if that is more. Each step shows the highest of its samples.
func newChart(title string, samples []Sample, value func(Sample) float64, show func(float64) string) chart {
	now := time.Now()
	covered := 5 * time.Minute
	if len(samples) > 0 {
		covered = max(covered, now.Sub(samples[0].Time).Round(time.Minute))
	}
	steps, last, peak := map[int]float64{}, 0.0, 0.0
	for _, s := range samples {
		x := max(chartWidth-int(chartWidth*now.Sub(s.Time)/covered), 0)
		last = value(s)
		steps[x], peak = max(steps[x], last), max(peak, last)
	}
	top := ceiling(peak)
	c := chart{Title: title, Now: show(last), Peak: show(peak), Scale: [3]string{show(top), show(top / 2), "0"}, Times: [2]string{fmt.Sprintf("%.0f min ago", covered.Minutes()), "now"}}
	var points []string
	xs := slices.Sorted(maps.Keys(steps))
	for _, x := range xs {
		points = append(points, fmt.Sprintf("%d %.1f", x, chartHeight*(1-steps[x]/top)))
	}
	if len(xs) > 0 {
		c.Line = "M" + strings.Join(points, "L")
		c.Area = fmt.Sprintf("%sV%dH%dZ", c.Line, chartHeight, xs[0])
	}
	return c
}

// ceiling returns a round number that is no less, and whose half is round too.
func ceiling(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{2, 4, 6, 10} {
			if step*power >= n {
				return step * power
			}
		}
	}
}
