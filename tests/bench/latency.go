package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
)

const (
	steadyRate = 2000 // transactions a second
	steadyFor  = 20 * time.Second
	steadyRows = int(steadyRate * steadyFor / time.Second)
	writers    = 8
	lookEvery  = 500 * time.Microsecond
	idleFor    = 30 * time.Second
)

// latency measures a steady source, and then an idle one.
func (s *suite) latency(ctx context.Context) error {
	header("Commit to visible", "Transactions a second", "p50", "p99", "Longest")
	err := s.onStage(ctx, sql(events), func(st *stage) error {
		if err := st.createSlot(ctx, "peer"); err != nil {
			return err
		}
		_, err := st.onFreshTarget(ctx, func() (time.Duration, error) {
			return 0, st.subscribed(ctx, "peer", false, func() error { return st.steady(ctx, "Subscription") })
		})
		return err
	})
	if err != nil {
		return err
	}
	return s.onStage(ctx, sql(events), func(st *stage) error {
		if err := st.register(ctx, "home"); err != nil {
			return err
		}
		_, err := st.onFreshTarget(ctx, func() (time.Duration, error) {
			_, err := st.piping(ctx, "home", func(pipeline) error { return st.steady(ctx, "Trailgate") })
			return 0, err
		})
		if err != nil {
			return err
		}
		return st.idle(ctx)
	})
}

// steady commits rows at a steady rate, and prints how long each took to show in the target.
func (st *stage) steady(ctx context.Context, contender string) error {
	if err := errors.Join(rig.Exec(ctx, st.source(), "INSERT INTO finished VALUES (1)"), st.await(ctx, finished)); err != nil {
		return err
	}
	committed, seen := make([]time.Time, steadyRows), make([]time.Time, steadyRows)
	ctx, cancel := context.WithTimeout(ctx, 10*steadyFor)
	defer cancel()
	all, ctx := errgroup.WithContext(ctx)
	start := time.Now().Add(time.Second / 2) // by when all have connected
	for writer := range writers {
		all.Go(func() error { return st.write(ctx, writer, start, committed) })
	}
	all.Go(func() error { return st.watch(ctx, seen) })
	if err := all.Wait(); err != nil {
		return err
	}
	delays := make([]float64, steadyRows)
	for id := range delays {
		delays[id] = 1000 * seen[id].Sub(committed[id]).Seconds()
	}
	slices.Sort(delays)
	fmt.Printf("| %s | %.0f | %.1f ms | %.1f ms | %.0f ms |\n", contender, float64(steadyRows)/slices.MaxFunc(committed, time.Time.Compare).Sub(start).Seconds(),
		delays[steadyRows/2], delays[steadyRows*99/100], delays[steadyRows-1])
	return nil
}

func (st *stage) write(ctx context.Context, writer int, start time.Time, committed []time.Time) error {
	conn, err := pgx.Connect(ctx, st.source())
	if err != nil {
		return err
	}
	defer session.Close(conn)
	for id := writer; id < steadyRows && err == nil; id += writers {
		time.Sleep(time.Until(start.Add(time.Duration(id) * time.Second / steadyRate)))
		_, err = conn.Exec(ctx, event+" FROM (SELECT $1::int) one(n)", id)
		committed[id] = time.Now()
	}
	return err
}

func (st *stage) watch(ctx context.Context, seen []time.Time) error {
	conn, err := pgx.Connect(ctx, st.target())
	if err != nil {
		return err
	}
	defer session.Close(conn)
	if _, err := conn.Exec(ctx, "SET enable_seqscan = off"); err != nil {
		return err
	}
	for first := 0; first < len(seen); time.Sleep(lookEvery) {
		rows, _ := conn.Query(ctx, "SELECT id FROM events WHERE id >= $1", first)
		ids, err := pgx.CollectRows(rows, pgx.RowTo[int])
		if err != nil {
			return err
		}
		now := time.Now()
		for _, id := range ids {
			if seen[id].IsZero() {
				seen[id] = now
			}
		}
		for first < len(seen) && !seen[first].IsZero() {
			first++
		}
	}
	return nil
}

func (st *stage) idle(ctx context.Context) error {
	p, err := st.piping(ctx, "home", func(pipeline) error { return retry.Pause(ctx, idleFor) })
	if err == nil {
		share := func(used time.Duration) float64 { return 100 * used.Seconds() / idleFor.Seconds() }
		fmt.Printf("\nIdle for %.0f s, with their start and stop, the Extract used %.2f%% of a core and the Replicat %.2f%%.\n",
			idleFor.Seconds(), share(p.extract.ProcessorTime()), share(p.replicat.ProcessorTime()))
	}
	return err
}
