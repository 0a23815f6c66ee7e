package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/rig"
)

const (
	logAllColumns = `DO $$DECLARE t regclass; BEGIN FOR t IN SELECT oid FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace LOOP
		EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', t); END LOOP; END$$`
	watching = "MAP public.*, TARGET public.*, COMPARECOLS (ON UPDATE ALL, ON DELETE ALL);"
)

// detection replays one trail, which has all old values, with and without a look for conflicts. There are none.
func (s *suite) detection(ctx context.Context) error {
	header("Workload", "Replay", "With COMPARECOLS ALL", "Share of the plain rate")
	for _, w := range slices.DeleteFunc(slices.Clone(s.workloads), func(w workload) bool { return !w.standard }) {
		err := s.onStage(ctx, w.tables, func(st *stage) error {
			r, all := st.rig("watched"), result{w, make([]sample, s.runs)}
			err := errors.Join(rig.Exec(ctx, st.source(), logAllColumns), st.register(ctx, "watched"), st.writeBacklog(ctx, w.change))
			if err == nil {
				_, err = r.Run(ctx, "extract", rig.Extract, "--once")
			}
			for i := 0; i < s.runs && err == nil; i++ {
				if all.samples[i].replay, err = st.timeReplay(ctx, r, r.Target, plain); err == nil {
					all.samples[i].watched, err = st.timeReplay(ctx, r, r.Target, watching)
				}
			}
			if watched := all.median(func(s sample) float64 { return s.watched }); err == nil {
				fmt.Printf("| `%s` | %.1f s | %.1f s | %.0f%% |\n", w.name, all.replay(), watched, 100*all.replay()/watched)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}
