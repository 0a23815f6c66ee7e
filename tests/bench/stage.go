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

// stage is two servers that have a workload's tables in a database called
// original. Each contender reads the source's through a slot of its own, and
// writes to a fresh copy of the target's.
type stage struct {
	rig.Servers
	*suite
	dir string
}

func (s *suite) onStage(ctx context.Context, tables step, work func(*stage) error) (err error) {
	st := &stage{suite: s}
	st.Servers, err = rig.StartServers(ctx, "shared_buffers=2GB", "autovacuum=off", "max_wal_size=20GB", "checkpoint_timeout=1h",
		fmt.Sprint("max_replication_slots=", 4*s.runs+4), "wal_retrieve_retry_interval=100ms")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Remove()) }()
	if st.dir, err = os.MkdirTemp("", "trailgate-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(st.dir)) }()
	for _, server := range []*pgserver.Server{st.Source, st.Target} {
		err = errors.Join(err, sql("CREATE DATABASE original")(ctx, server, "postgres"), tables(ctx, server, "original"),
			sql("CREATE TABLE finished (id int PRIMARY KEY)", "VACUUM ANALYZE")(ctx, server, "original"))
	}
	if err == nil {
		err = rig.Exec(ctx, st.source(), "CREATE PUBLICATION peer FOR ALL TABLES")
	}
	if err == nil {
		s.version, err = rig.Query[int](ctx, st.source(), "SELECT current_setting('server_version_num')::int")
	}
	if err != nil {
		return err
	}
	return work(st)
}

func (st *stage) source() string { return st.Source.URL("original") }
func (st *stage) target() string { return st.Target.URL("copy") }

func (st *stage) rig(name string) rig.Rig {
	return rig.Rig{Program: st.program, Home: filepath.Join(st.dir, name), Source: st.source(), Target: st.target()}
}

// register gives a home its groups, and so its slot.
func (st *stage) register(ctx context.Context, home string) error {
	r := st.rig(home)
	if err := r.Install(); err != nil {
		return err
	}
	_, err := r.Run(ctx, "admin", "setup.oby")
	return err
}

func (st *stage) createSlot(ctx context.Context, name string) error {
	return rig.Exec(ctx, st.source(), "SELECT pg_create_logical_replication_slot("+session.Literal(name)+", 'pgoutput')")
}

// writeBacklog ends it with the transaction that finished looks for.
func (st *stage) writeBacklog(ctx context.Context, change step) error {
	return errors.Join(change(ctx, st.Source, "original"), rig.Exec(ctx, st.source(), "INSERT INTO finished VALUES (1)", "CHECKPOINT"))
}

const finished = "SELECT EXISTS (TABLE public.finished)"

// onFreshTarget runs apply, which returns the time it took, and checks the result.
func (st *stage) onFreshTarget(ctx context.Context, apply func() (time.Duration, error)) (seconds float64, err error) {
	err = sql("DROP DATABASE IF EXISTS copy WITH (FORCE)", "CREATE DATABASE copy TEMPLATE original", "CHECKPOINT")(ctx, st.Target, "postgres")
	if err != nil {
		return 0, err
	}
	took, err := apply()
	if err == nil {
		_, err = st.rig("").Verify(ctx)
	}
	return took.Seconds(), err
}

// await polls the target until a query gives true.
func (st *stage) await(ctx context.Context, query string, running ...*child.Process) error {
	conn, err := session.Connect(ctx, st.target())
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

// subscribed runs work once a subscription's worker has started.
func (st *stage) subscribed(ctx context.Context, slot string, binary bool, work func() error) error {
	options := ""
	switch {
	case st.version >= 160000:
		options = fmt.Sprint(", streaming = parallel, binary = ", binary)
	case st.version >= 140000:
		options = fmt.Sprint(", streaming = on, binary = ", binary)
	}
	err := rig.Exec(ctx, st.target(), fmt.Sprintf("CREATE SUBSCRIPTION peer CONNECTION %s PUBLICATION peer WITH (create_slot = false, slot_name = %s, copy_data = false%s)",
		session.Literal(st.source()), slot, options))
	if err == nil {
		err = st.await(ctx, "SELECT EXISTS (SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL)")
	}
	if err == nil {
		err = work()
	}
	return errors.Join(err, rig.Exec(ctx, st.target(), "DROP SUBSCRIPTION peer"))
}

// pipeline is a home's Extract and Replicat, side by side.
type pipeline struct{ extract, replicat *child.Process }

// piping runs work from their start, and returns them when they have stopped.
func (st *stage) piping(ctx context.Context, home string, work func(pipeline) error) (p pipeline, err error) {
	r := st.rig(home)
	if p.extract, err = r.Start(ctx, "extract", rig.Extract); err != nil {
		return p, err
	}
	if p.replicat, err = r.Start(ctx, "replicat", rig.Replicat); err == nil {
		err = errors.Join(work(p), p.replicat.Stop(syscall.SIGTERM))
	}
	return p, errors.Join(err, p.extract.Stop(syscall.SIGTERM))
}

// passage is what it took to carry a backlog from end to end.
type passage struct{ seconds, extractMegabytes, replicatMegabytes float64 }

func (st *stage) endToEnd(ctx context.Context, home string) (result passage, err error) {
	result.seconds, err = st.onFreshTarget(ctx, func() (took time.Duration, err error) {
		start := time.Now()
		p, err := st.piping(ctx, home, func(p pipeline) error {
			err := st.await(ctx, finished, p.extract, p.replicat)
			took = time.Since(start)
			return err
		})
		if err == nil {
			result.extractMegabytes, result.replicatMegabytes = float64(p.extract.PeakMemory())/1e6, float64(p.replicat.PeakMemory())/1e6
		}
		return took, err
	})
	return result, err
}

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}
