// Package tests runs the built program against real servers.
package tests

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
)

var (
	// program is built as the tests are, with or without the race detector.
	// plainProgram never has it, and serves the many short runs of the tests
	// that are written as data: it starts four times as fast.
	program, plainProgram string
	// blank is a stopped server that others are copied from.
	blank *pgserver.Server
	// shared are the servers of all tests that do not stop or reconfigure one.
	shared rig.Servers
	// afterAll removes what tests have made to share.
	afterAll []func() error
)

// soaking is set by `make soak`.
var soaking = os.Getenv("TRAILGATE_SOAK") != ""

// patience only ends a test that would hang. It allows for the race detector on a busy machine.
const patience = 5 * time.Minute

// seed chooses the faults and the histories. RAPID_SEED repeats a run's choices.
var seed = func() uint64 {
	given, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	return cmp.Or(given, rand.Uint64())
}()

// settings suit many small tests at once. No test cuts the power, so the
// servers need not sync.
var settings = []string{"fsync=off", "max_replication_slots=100", "max_wal_senders=100", "max_connections=200", "max_prepared_transactions=10"}

func TestMain(m *testing.M) {
	histories := 10 // for each plugin
	if soaking {
		histories = 2000 / len(plugins)
	}
	// These are defaults: the command line is read later.
	err := errors.Join(flag.Set("rapid.checks", strconv.Itoa(histories)), flag.Set("rapid.nofailfile", "true"), flag.Set("rapid.shrinktime", "90s"))
	if err = cmp.Or(err, withServers(m)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServers(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "trailgate-test-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := build(dir); err != nil {
		return err
	}
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"); err != nil {
		return err
	}
	if blank, err = pgserver.New(context.Background(), settings...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, blank.Remove(), shared.Remove()) }()
	if err := blank.Stop(); err != nil {
		return err
	}
	if shared, err = copyServers(context.Background()); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	for _, remove := range afterAll {
		err = errors.Join(err, remove())
	}
	return err
}

func build(dir string) error {
	plainProgram = filepath.Join(dir, "trailgate")
	builds := [][]string{{"build", "-o", plainProgram}}
	info, _ := debug.ReadBuildInfo()
	if program = plainProgram; slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		program += "-race"
		builds = append(builds, []string{"build", "-race", "-o", program})
	}
	for _, args := range builds {
		if out, err := exec.Command("go", append(args, "../cmd/trailgate")...).CombinedOutput(); err != nil {
			return fmt.Errorf("building: %w\n%s", err, out)
		}
	}
	return nil
}

func copyServers(ctx context.Context, extra ...string) (s rig.Servers, err error) {
	if s.Source, err = blank.Copy(ctx, extra...); err == nil {
		s.Target, err = blank.Copy(ctx, extra...)
	}
	return s, err
}
