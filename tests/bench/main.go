// Bench compares Trailgate with a PostgreSQL subscription on the same servers.
// docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// suite is one run of the program.
type suite struct {
	program   string
	runs      int
	workloads []workload
	version   int // the servers', once some have run
}

func main() {
	runs := flag.Int("runs", 3, "how often to measure each backlog")
	parts := flag.String("parts", "backlogs,latency,growth,load,compare,detection,shipping,kafka,binlog", "which measurements to make")
	names := flag.String("workloads", "tpcb,update,insert,bulk,large,related,wide,keyless", "which backlogs; there is also huge")
	flag.Parse()
	if err := run(strings.Split(*parts, ","), strings.Split(*names, ","), max(*runs, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(parts, names []string, runs int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &suite{runs: runs}
	if s.program, err = filepath.Abs("bin/trailgate"); err != nil {
		return err
	}
	if s.workloads, err = workloadsNamed(names); err != nil {
		return err
	}
	all := map[string]func(context.Context) error{
		"backlogs": s.backlogs, "latency": s.latency, "growth": s.growth, "load": s.load, "compare": s.compare, "detection": s.detection,
		"shipping": s.shipping, "kafka": s.kafka, "binlog": s.binlog,
	}
	for _, part := range parts {
		if all[part] == nil {
			return fmt.Errorf("there is no part %q", part)
		}
	}
	for _, part := range parts {
		if err := all[part](ctx); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	if fmt.Printf("\n%d cores, %d runs of each backlog.\n", runtime.NumCPU(), runs); s.version != 0 {
		fmt.Printf("PostgreSQL %d.%d. All tables were equal.\n", s.version/10000, s.version%10000)
	}
	return nil
}

// header begins a Markdown table.
func header(columns ...string) {
	fmt.Printf("\n| %s |\n%s|\n", strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}
