// Bench compares Trailgate with a PostgreSQL subscription on the same servers.
// docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

func main() {
	runs := flag.Int("runs", 3, "how often to measure each workload")
	names := flag.String("workloads", "tpcb,update,insert,bulk,large", "which to run; there is also huge")
	flag.Parse()
	if err := run(strings.Split(*names, ","), max(*runs, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(names []string, runs int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	program, err := filepath.Abs("bin/trailgate")
	if err != nil {
		return err
	}
	fmt.Println("| Workload | Subscription | Capture alone | Replay alone | End to end | Mapped replay | Extract memory | Replicat memory | Trail |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	products, version := [4]float64{1, 1, 1, 1}, 0
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return fmt.Errorf("there is no workload %q", name)
		}
		var samples []sample
		if samples, version, err = measure(ctx, program, workloads[i], runs); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for i, ratio := range printRow(name, samples) {
			products[i] *= ratio
		}
	}
	mean := func(i int) float64 { return math.Pow(products[i], 1/float64(len(names))) }
	fmt.Printf("| geometric mean | 1 | %.2f | %.2f | %.2f | %.0f%% | | | |\n", mean(0), mean(1), mean(2), 100*mean(3))
	fmt.Printf("\nMedians of %d runs, and their ratios to the subscription's time. PostgreSQL %d.%d, %d cores. All tables were equal.\n",
		runs, version/10000, version%10000, runtime.NumCPU())
	return nil
}

// printRow returns the ratios for capture, replay and end to end, and the mapped replay's share of the plain rate.
func printRow(name string, samples []sample) (ratios [4]float64) {
	sorted := func(field func(sample) float64) (values []float64) {
		for _, s := range samples {
			values = append(values, field(s))
		}
		slices.Sort(values)
		return values
	}
	median := func(field func(sample) float64) float64 {
		values := sorted(field)
		return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
	peak := func(field func(sample) float64) float64 { return slices.Max(sorted(field)) / 1e6 }

	peer := min(median(func(s sample) float64 { return s.text }), median(func(s sample) float64 { return s.binary }))
	fmt.Printf("| `%s` | %.1f s |", name, peer)
	for i, seconds := range []float64{
		median(func(s sample) float64 { return s.capture }),
		median(func(s sample) float64 { return s.replay }),
		median(func(s sample) float64 { return s.endToEnd }),
	} {
		ratios[i] = seconds / peer
		fmt.Printf(" %.1f s, %.2f |", seconds, ratios[i])
	}
	mapped := median(func(s sample) float64 { return s.mapped })
	ratios[3] = median(func(s sample) float64 { return s.replay }) / mapped
	fmt.Printf(" %.1f s, %.0f%% |", mapped, 100*ratios[3])
	fmt.Printf(" %.0f MB | %.0f MB | %.1f MB |\n", peak(func(s sample) float64 { return s.extractMemory }),
		peak(func(s sample) float64 { return s.replicatMemory }), peak(func(s sample) float64 { return s.trail }))
	return ratios
}
