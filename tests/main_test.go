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

	"github.com/trailgate/trailgate/internal/rig"
)

var (
	program string
	// shared are the servers of all tests that do not stop or reconfigure one.
	shared rig.Servers
)

// soaking is set by `make soak`.
var soaking = os.Getenv("TRAILGATE_SOAK") != ""

// seed chooses the faults and the histories. RAPID_SEED repeats a run's choices.
var seed = func() uint64 {
	given, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	return cmp.Or(given, rand.Uint64())
}()

// settings suit many small tests at once. No test cuts the power, so the
// servers need not sync.
var settings = []string{"fsync=off", "max_replication_slots=100", "max_wal_senders=100", "max_connections=200", "max_prepared_transactions=10"}

func TestMain(m *testing.M) {
	histories := 15 // for each plugin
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
	program = filepath.Join(dir, "trailgate")
	build := []string{"build", "-o", program}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build = append(build, "-race")
	}
	if out, err := exec.Command("go", append(build, "../cmd/trailgate")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, out)
	}
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"); err != nil {
		return err
	}
	if shared, err = rig.StartServers(context.Background(), settings...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.Remove()) }()
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}
