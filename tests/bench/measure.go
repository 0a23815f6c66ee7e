package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
)

// sample is one run of a workload. Times are in seconds and sizes in bytes.
type sample struct {
	text, binary                  float64 // the subscription, end to end
	capture, replay, endToEnd     float64
	mapped                        float64 // the replay, through the workload's MAP statements
	extractMemory, replicatMemory float64
	trail                         float64
}

// bench measures one workload on servers of its own.
type bench struct {
	rig.Servers
	program, dir string
	maps         string
	version      int
}

// Each run reads the same backlog through slots of its own, and applies it to
// a fresh copy of the target.
func measure(ctx context.Context, program string, w workload, runs int) (samples []sample, version int, err error) {
	b := &bench{program: program, maps: w.maps + finishedMap}
	b.Servers, err = rig.StartServers(ctx, "shared_buffers=2GB", "autovacuum=off", "max_wal_size=20GB", "checkpoint_timeout=1h",
		fmt.Sprint("max_replication_slots=", 4*runs+4), "wal_retrieve_retry_interval=100ms")
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, b.Remove()) }()
	if b.dir, err = os.MkdirTemp("", "trailgate-bench-"); err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := b.writeBacklog(ctx, w, runs); err != nil {
		return nil, 0, err
	}
	samples = make([]sample, runs)
	for run := range samples {
		for _, contender := range []func(context.Context, int, *sample) error{b.subscriptions, b.apart, b.together} {
			if err := contender(ctx, run, &samples[run]); err != nil {
				return nil, 0, err
			}
		}
	}
	return samples, b.version, nil
}

func (b *bench) rig(name string, run int) rig.Rig {
	return rig.Rig{Program: b.program, Home: filepath.Join(b.dir, fmt.Sprint(name, run)), Source: b.Source.URL("original"), Target: b.Target.URL("copy")}
}

func (b *bench) writeBacklog(ctx context.Context, w workload, runs int) (err error) {
	for _, server := range []*pgserver.Server{b.Source, b.Target} {
		err = errors.Join(err, sql("CREATE DATABASE original")(ctx, server, "postgres"), w.tables(ctx, server, "original"),
			sql("CREATE TABLE finished (id int PRIMARY KEY)", "VACUUM ANALYZE")(ctx, server, "original"))
	}
	source := b.Source.URL("original")
	if err == nil {
		b.version, err = rig.Query[int](ctx, source, "SELECT current_setting('server_version_num')::int")
	}
	if err == nil {
		err = rig.Exec(ctx, source, "CREATE PUBLICATION peer FOR ALL TABLES")
	}
	for run := 0; run < runs && err == nil; run++ {
		for _, r := range []rig.Rig{b.rig("apart", run), b.rig("together", run)} {
			err = errors.Join(err, r.Install())
			_, setupErr := r.Run(ctx, "admin", "setup.oby")
			err = errors.Join(err, setupErr)
		}
		err = errors.Join(err, rig.Exec(ctx, source,
			fmt.Sprintf("SELECT pg_create_logical_replication_slot(format || %d, 'pgoutput') FROM unnest('{text,binary}'::text[]) format", run)))
	}
	if err != nil {
		return err
	}
	return errors.Join(w.change(ctx, b.Source, "original"), rig.Exec(ctx, source, "INSERT INTO finished VALUES (1)", "CHECKPOINT"))
}

// onFreshTarget runs apply, which returns the time it took, and checks the result.
func (b *bench) onFreshTarget(ctx context.Context, apply func() (time.Duration, error)) (seconds float64, err error) {
	err = sql("DROP DATABASE IF EXISTS copy WITH (FORCE)", "CREATE DATABASE copy TEMPLATE original", "CHECKPOINT")(ctx, b.Target, "postgres")
	if err != nil {
		return 0, err
	}
	took, err := apply()
	if err == nil {
		_, err = b.rig("", 0).Verify(ctx)
	}
	return took.Seconds(), err
}

// await polls the target until a query gives true.
func (b *bench) await(ctx context.Context, query string, running ...*child.Process) error {
	conn, err := session.Connect(ctx, b.Target.URL("copy"))
	if err != nil {
		return err
	}
	defer session.Close(conn)
	for done := false; ; time.Sleep(10 * time.Millisecond) {
		if err := conn.QueryRow(ctx, query).Scan(&done); err != nil || done {
			return err
		}
		for _, process := range running {
			if !process.Running() {
				return errors.New(process.Output())
			}
		}
	}
}

// finished is true once the backlog's last transaction has arrived.
const finished = "SELECT EXISTS (TABLE public.finished)"

func (b *bench) subscriptions(ctx context.Context, run int, s *sample) (err error) {
	s.text, err = b.onFreshTarget(ctx, func() (time.Duration, error) { return b.subscribe(ctx, fmt.Sprint("text", run), "") })
	if s.binary = s.text; err == nil && b.version >= 140000 {
		s.binary, err = b.onFreshTarget(ctx, func() (time.Duration, error) { return b.subscribe(ctx, fmt.Sprint("binary", run), ", binary = true") })
	}
	return err
}

// subscribe does not count the time that the server takes to start the worker.
func (b *bench) subscribe(ctx context.Context, slot, options string) (time.Duration, error) {
	err := rig.Exec(ctx, b.Target.URL("copy"), fmt.Sprintf(
		"CREATE SUBSCRIPTION peer CONNECTION %s PUBLICATION peer WITH (create_slot = false, slot_name = %s, copy_data = false%s)",
		session.Literal(b.Source.URL("original")), slot, options))
	if err == nil {
		err = b.await(ctx, "SELECT EXISTS (SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL)")
	}
	start := time.Now()
	if err == nil {
		err = b.await(ctx, finished)
	}
	took := time.Since(start)
	return took, errors.Join(err, rig.Exec(ctx, b.Target.URL("copy"), "DROP SUBSCRIPTION peer"))
}

func timed(ctx context.Context, r rig.Rig, args ...string) (time.Duration, error) {
	start := time.Now()
	_, err := r.Run(ctx, args...)
	return time.Since(start), err
}

// apart captures the whole backlog, and then replays it, as it is and mapped.
func (b *bench) apart(ctx context.Context, run int, s *sample) error {
	r := b.rig("apart", run)
	took, err := timed(ctx, r, "extract", rig.Extract, "--once")
	if err != nil {
		return err
	}
	file, err := os.Stat(filepath.Join(r.Home, rig.Trail+"000000000"))
	for seq := 1; err == nil; seq++ {
		s.trail += float64(file.Size())
		file, err = os.Stat(filepath.Join(r.Home, fmt.Sprintf("%s%09d", rig.Trail, seq)))
	}
	s.capture = took.Seconds()
	s.replay, err = b.onFreshTarget(ctx, func() (time.Duration, error) { return timed(ctx, r, "replay", rig.Trail, "--to", r.Target) })
	if err == nil {
		err = os.WriteFile(filepath.Join(r.Home, "mapped.prm"), []byte(b.maps), 0o600)
	}
	if err == nil {
		s.mapped, err = b.onFreshTarget(ctx, func() (time.Duration, error) {
			return timed(ctx, r, "replay", rig.Trail, "--to", r.Target, "--params", "mapped.prm")
		})
	}
	return err
}

// together runs Extract and Replicat side by side.
func (b *bench) together(ctx context.Context, run int, s *sample) (err error) {
	r := b.rig("together", run)
	s.endToEnd, err = b.onFreshTarget(ctx, func() (time.Duration, error) {
		start := time.Now()
		extract, err := r.Start(ctx, "extract", rig.Extract)
		if err != nil {
			return 0, err
		}
		replicat, err := r.Start(ctx, "replicat", rig.Replicat)
		if err != nil {
			return 0, errors.Join(err, extract.Stop(syscall.SIGTERM))
		}
		err = b.await(ctx, finished, extract, replicat)
		took := time.Since(start)
		err = errors.Join(err, extract.Stop(syscall.SIGTERM), replicat.Stop(syscall.SIGTERM))
		s.extractMemory, s.replicatMemory = float64(extract.PeakMemory()), float64(replicat.PeakMemory())
		return took, err
	})
	return err
}
