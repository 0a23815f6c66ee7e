package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
)

const comparedRows = 10_000_000

// compare finds three differences in a table, beside one COPY of it from the source to nowhere.
func (s *suite) compare(ctx context.Context) error {
	// Nothing is random, so both sides get the same rows.
	fill := fmt.Sprintf(`INSERT INTO events SELECT n, n::bigint * 7919 %% 1000000, n %% 999983 / 100.0, '2026-01-01Z'::timestamptz + n * interval '1.234567 ms', 'kind ' || n %% 20,
		md5(n::text) || md5((-n)::text) FROM generate_series(1, %d) n`, comparedRows)
	plant := fmt.Sprintf(`DELETE FROM events WHERE id = %d; UPDATE events SET amount = -amount WHERE id = %d; UPDATE events SET note = upper(note) WHERE id = %d`,
		comparedRows/7, comparedRows/2, comparedRows-3)
	return s.onStage(ctx, sql(events, fill), func(st *stage) error {
		target := st.Target.URL("original")
		if err := errors.Join(rig.Exec(ctx, target, plant, "CHECKPOINT"), rig.Exec(ctx, st.source(), "CHECKPOINT")); err != nil {
			return err
		}
		var copying, comparing []float64
		for range s.runs {
			copied, err := timed(func() error { return copyOut(ctx, st.Source) })
			if err != nil {
				return err
			}
			compared, err := timed(func() error { return st.findThree(ctx, target) })
			if err != nil {
				return err
			}
			copying, comparing = append(copying, copied.Seconds()), append(comparing, compared.Seconds())
		}
		slices.Sort(copying)
		slices.Sort(comparing)
		header("Rows", "COPY", "Compare, to COPY")
		fmt.Printf("| %d | %.1f s | %s |\n", comparedRows, copying[s.runs/2], beside(comparing[s.runs/2], copying[s.runs/2]))
		return nil
	})
}

func copyOut(ctx context.Context, server *pgserver.Server) error {
	conn, err := session.Connect(ctx, server.URL("original"))
	if err != nil {
		return err
	}
	defer session.Close(conn)
	_, err = conn.PgConn().CopyTo(ctx, io.Discard, "COPY public.events TO STDOUT")
	return err
}

func (st *stage) findThree(ctx context.Context, target string) error {
	out, err := rig.Rig{Program: st.program, Home: st.dir}.Run(ctx, "compare", "--from", st.source(), "--to", target, "--tables", "public.events")
	if !strings.Contains(out, "1 missing, 0 extra, 2 different") {
		return errors.Join(errors.New("compare did not find the three differences"), err)
	}
	return nil
}
