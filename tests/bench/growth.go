package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/trailgate/trailgate/internal/session"
)

// growth carries the backlog of the insert workload, and one ten times as long.
func (s *suite) growth(ctx context.Context) error {
	header("Source", "`insert`", "Ten times that", "Extract memory", "Replicat memory")
	for _, name := range []string{"no transaction open", "a transaction left open"} {
		open := name == "a transaction left open"
		small, err := s.carry(ctx, inserts(standardInserts), open)
		if err != nil {
			return err
		}
		large, err := s.carry(ctx, inserts(10*standardInserts), open)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.1f s | %s | %.0f MB | %.0f MB |\n", name, small.seconds, beside(large.seconds, small.seconds), large.extractMegabytes, large.replicatMegabytes)
	}
	return nil
}

func (s *suite) carry(ctx context.Context, change step, leaveOpen bool) (result passage, err error) {
	err = s.onStage(ctx, sql(events), func(st *stage) error {
		idler, err := session.Connect(ctx, st.source())
		if err != nil {
			return err
		}
		defer session.Close(idler)
		if err = st.register(ctx, "home"); leaveOpen {
			err = errors.Join(err, idler.PgConn().Exec(ctx, "BEGIN; INSERT INTO public.finished VALUES (2)").Close())
		}
		if err = errors.Join(err, st.writeBacklog(ctx, change)); err == nil {
			result, err = st.endToEnd(ctx, "home")
		}
		return err
	})
	return result, err
}
