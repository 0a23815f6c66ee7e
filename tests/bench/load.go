package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
)

const loadRows = 10_000_000

// loader fills an empty database with the source's tables. Its time includes their indexes.
type loader struct {
	name string
	load func(context.Context) error
}

// load takes turns, so that a slow minute of the machine does not fall on one contender.
func (s *suite) load(ctx context.Context) error {
	return s.onStage(ctx, sql(events), func(st *stage) error {
		if err := rig.Exec(ctx, st.source(), fmt.Sprintf("%s FROM generate_series(1, %d) n", event, loadRows),
			"DROP PUBLICATION peer; CREATE PUBLICATION peer FOR TABLE events, finished", "VACUUM (FREEZE, ANALYZE)", "CHECKPOINT"); err != nil {
			return err
		}
		loaders := []loader{
			{"A subscription's copy", st.loadBySubscription},
			{"`pg_dump \\| psql`", st.loadByDump},
			{"`sync --once --no-compare`", func(ctx context.Context) error { return st.loadBySync(ctx, "--no-compare") }},
			{"`sync --once`, which also compares every row", func(ctx context.Context) error { return st.loadBySync(ctx) }},
		}
		seconds := make([][]float64, len(loaders))
		for range s.runs {
			for i, l := range loaders {
				took, err := st.timeLoad(ctx, l)
				if err != nil {
					return fmt.Errorf("%s: %w", l.name, err)
				}
				seconds[i] = append(seconds[i], took.Seconds())
			}
		}
		header(fmt.Sprintf("Load of %d rows", loadRows), "Median", "Fastest", "Slowest")
		for i, all := range seconds {
			slices.Sort(all)
			fmt.Printf("| %s | %.1f s | %.1f s | %.1f s |\n", loaders[i].name, (all[len(all)/2]+all[(len(all)-1)/2])/2, all[0], all[len(all)-1])
		}
		return nil
	})
}

func (st *stage) timeLoad(ctx context.Context, l loader) (took time.Duration, err error) {
	if err := sql("DROP DATABASE IF EXISTS copy WITH (FORCE)", "CREATE DATABASE copy", "CHECKPOINT")(ctx, st.Target, "postgres"); err != nil {
		return 0, err
	}
	if took, err = timed(func() error { return l.load(ctx) }); err == nil {
		_, err = st.rig("").Verify(ctx)
	}
	if _, none := os.Stat(st.rig("sync").Home); err == nil && none == nil {
		_, err = st.rig("sync").Run(ctx, "sync", "--abandon")
		err = errors.Join(err, os.RemoveAll(st.rig("sync").Home))
	}
	return took, errors.Join(err, rig.Exec(ctx, st.target(), "DROP SUBSCRIPTION IF EXISTS peer"))
}

// loadBySubscription has the keys beforehand, as a subscription must to apply the changes that follow.
func (st *stage) loadBySubscription(ctx context.Context) error {
	if err := st.pipeDump(ctx, "--schema-only"); err != nil {
		return err
	}
	if err := rig.Exec(ctx, st.target(), "CREATE SUBSCRIPTION peer CONNECTION "+session.Literal(st.source())+" PUBLICATION peer"); err != nil {
		return err
	}
	return st.await(ctx, "SELECT bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel")
}

func (st *stage) loadByDump(ctx context.Context) error { return st.pipeDump(ctx) }

func (st *stage) pipeDump(ctx context.Context, flags ...string) (err error) {
	dump := exec.CommandContext(ctx, st.Source.Program("pg_dump"), append(flags, "--no-publications", st.source())...)
	psql := exec.CommandContext(ctx, st.Target.Program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", st.target())
	dump.Stderr, psql.Stderr = os.Stderr, os.Stderr
	script, err := dump.StdoutPipe()
	if err == nil {
		err = dump.Start()
	}
	if err != nil {
		return err
	}
	psql.Stdin = script
	return errors.Join(psql.Run(), script.Close(), dump.Wait())
}

func (st *stage) loadBySync(ctx context.Context, flags ...string) error {
	r := st.rig("sync")
	if err := os.Mkdir(r.Home, 0o750); err != nil {
		return err
	}
	_, err := r.Run(ctx, append([]string{"sync", "--once", "--from", r.Source, "--to", r.Target}, flags...)...)
	return err
}
