package main

import (
	"fmt"
	"math"
	"slices"
)

// result is all runs of a workload.
type result struct {
	workload
	samples []sample
}

func (r result) sorted(field func(sample) float64) (values []float64) {
	for _, s := range r.samples {
		values = append(values, field(s))
	}
	slices.Sort(values)
	return values
}

func (r result) median(field func(sample) float64) float64 {
	return median(r.sorted(field))
}

func (r result) peak(field func(sample) float64) float64 { return slices.Max(r.sorted(field)) }

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func (r result) replay() float64 { return r.median(func(s sample) float64 { return s.replay }) }

// beside shows a time, and how many times as long as another it is.
func beside(seconds, other float64) string {
	if seconds == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f s, %.2f", seconds, seconds/other)
}

func printEndToEnd(all []result) {
	header("Workload", "Subscription", "Trailgate", "Times as fast", "Extract memory", "Replicat memory", "Trail")
	product, n := 1.0, 0
	for i, r := range all {
		peer := min(r.median(func(s sample) float64 { return s.text }), r.median(func(s sample) float64 { return s.binary }))
		ours := r.median(func(s sample) float64 { return s.endToEnd.seconds })
		fmt.Printf("| `%s` | %.1f s | %.1f s | %.2f | %.0f MB | %.0f MB | %.1f MB |\n", r.name, peer, ours, peer/ours,
			r.peak(func(s sample) float64 { return s.endToEnd.extractMegabytes }), r.peak(func(s sample) float64 { return s.endToEnd.replicatMegabytes }),
			r.peak(func(s sample) float64 { return s.trailMegabytes }))
		if r.standard {
			product, n = product*peer/ours, n+1
		}
		if r.standard && (i == len(all)-1 || !all[i+1].standard) {
			fmt.Printf("| geometric mean | | | %.2f | | | |\n", math.Pow(product, 1/float64(n)))
		}
	}
}

func printHalves(all []result) {
	header("Workload", "Decoding alone", "Capture, to decoding", "Replay", "Mapped replay, to replay", "COPY", "Replay to COPY")
	for _, r := range all {
		decoding, copying := r.median(func(s sample) float64 { return s.decoding }), " | "
		if seconds := r.median(func(s sample) float64 { return s.copying }); seconds > 0 {
			copying = fmt.Sprintf("%.1f s | %.2f", seconds, r.replay()/seconds)
		}
		fmt.Printf("| `%s` | %.1f s | %s | %.1f s | %s | %s |\n", r.name, decoding, beside(r.median(func(s sample) float64 { return s.capture }), decoding),
			r.replay(), beside(r.median(func(s sample) float64 { return s.mapped }), r.replay()), copying)
	}
}

func printParallel(all []result) {
	all = slices.DeleteFunc(slices.Clone(all), func(r result) bool { return !r.sideBySide })
	if len(all) > 0 {
		header("Workload", "Near, one connection", "Near, four", "Distant, one connection", "Distant, four")
	}
	for _, r := range all {
		near, distant := r.median(func(s sample) float64 { return s.single }), r.median(func(s sample) float64 { return s.distant })
		fmt.Printf("| `%s` | %.1f s | %s | %.1f s | %s |\n", r.name, near, beside(r.median(func(s sample) float64 { return s.parallel }), near),
			distant, beside(r.median(func(s sample) float64 { return s.distantParallel }), distant))
	}
}
