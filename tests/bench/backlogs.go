package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/tests/proxy"
)

// A distant target is behind a proxy that adds this to each round trip.
const distance = 10 * time.Millisecond

// The files of the replays.
const (
	plain    = "MAP public.*, TARGET public.*;"
	single   = "APPLY_PARALLELISM 1\n" + plain
	parallel = "APPLY_PARALLELISM 4\n" + plain
)

// sample is one run of a workload. Times are in seconds, and zero if they were not measured.
type sample struct {
	text, binary             float64 // the subscription, end to end
	decoding, copying        float64 // the servers by themselves
	capture, replay, mapped  float64
	watched                  float64
	single, parallel         float64
	distant, distantParallel float64
	endToEnd                 passage
	trailMegabytes           float64
}

func (s *suite) backlogs(ctx context.Context) error {
	var all []result
	for _, w := range s.workloads {
		err := s.onStage(ctx, w.tables, func(st *stage) error {
			samples, err := (&backlog{st, w}).measure(ctx)
			all = append(all, result{w, samples})
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	printEndToEnd(all)
	printHalves(all)
	printParallel(all)
	return nil
}

type backlog struct {
	*stage
	workload
}

func (b *backlog) measure(ctx context.Context) (samples []sample, err error) {
	for run := range b.runs {
		err = errors.Join(err, b.register(ctx, fmt.Sprint("apart", run)), b.register(ctx, fmt.Sprint("together", run)),
			b.createSlot(ctx, fmt.Sprint("text", run)), b.createSlot(ctx, fmt.Sprint("binary", run)))
	}
	if err == nil {
		err = b.writeBacklog(ctx, b.change)
	}
	samples = make([]sample, b.runs)
	for run := range samples {
		for _, contender := range []func(context.Context, int, *sample) error{b.decode, b.subscriptions, b.capture, b.replays, b.copy, b.together} {
			if err == nil {
				err = contender(ctx, run, &samples[run])
			}
		}
	}
	return samples, err
}

// decode has the source turn its log into messages, and send none.
func (b *backlog) decode(ctx context.Context, run int, s *sample) error {
	protocol := "'proto_version', '1'"
	if b.version >= 140000 {
		protocol = "'proto_version', '2', 'streaming', 'on'"
	}
	took, err := timed(func() error {
		return rig.Exec(ctx, b.source(), fmt.Sprintf(
			"SELECT count(*) FROM pg_logical_slot_peek_binary_changes('text%d', NULL, NULL, %s, 'publication_names', 'peer')", run, protocol))
	})
	s.decoding = took.Seconds()
	return err
}

func (b *backlog) subscriptions(ctx context.Context, run int, s *sample) (err error) {
	if s.text, err = b.subscription(ctx, fmt.Sprint("text", run), false); err == nil {
		s.binary, err = b.subscription(ctx, fmt.Sprint("binary", run), true)
	}
	return err
}

func (b *backlog) subscription(ctx context.Context, slot string, binary bool) (float64, error) {
	return b.onFreshTarget(ctx, func() (took time.Duration, err error) {
		err = b.subscribed(ctx, slot, binary, func() (err error) {
			took, err = timed(func() error { return b.await(ctx, finished) })
			return err
		})
		return took, err
	})
}

func timeProgram(ctx context.Context, r rig.Rig, args ...string) (time.Duration, error) {
	return timed(func() error {
		_, err := r.Run(ctx, args...)
		return err
	})
}

func (b *backlog) capture(ctx context.Context, run int, s *sample) error {
	r := b.rig(fmt.Sprint("apart", run))
	took, err := timeProgram(ctx, r, "extract", rig.Extract, "--once")
	s.capture = took.Seconds()
	files, _ := filepath.Glob(filepath.Join(r.Home, rig.Trail+"*")) // the pattern is well-formed
	for _, name := range files {
		file, err := os.Stat(name)
		if err != nil {
			return err
		}
		s.trailMegabytes += float64(file.Size()) / 1e6
	}
	return err
}

// replays applies the trail that capture wrote in each of the ways that the workload asks for.
func (b *backlog) replays(ctx context.Context, run int, s *sample) (err error) {
	r := b.rig(fmt.Sprint("apart", run))
	replay := func(seconds *float64, target, params string) {
		if err == nil {
			*seconds, err = b.timeReplay(ctx, r, target, params)
		}
	}
	if replay(&s.replay, r.Target, plain); b.maps != "" {
		replay(&s.mapped, r.Target, b.maps+finishedMap)
	}
	if !b.sideBySide || err != nil {
		return err
	}
	link, err := proxy.Start(b.Target.Port)
	if err != nil {
		return err
	}
	defer link.Close()
	link.Delay(distance)
	far := strings.Replace(r.Target, fmt.Sprint(":", b.Target.Port), fmt.Sprint(":", link.Port()), 1)
	replay(&s.single, r.Target, single)
	replay(&s.parallel, r.Target, parallel)
	replay(&s.distant, far, single)
	replay(&s.distantParallel, far, parallel)
	return err
}

func (st *stage) timeReplay(ctx context.Context, r rig.Rig, target, params string) (float64, error) {
	if err := os.WriteFile(filepath.Join(r.Home, "replay.prm"), []byte(params), 0o600); err != nil {
		return 0, err
	}
	return st.onFreshTarget(ctx, func() (time.Duration, error) {
		return timeProgram(ctx, r, "replay", rig.Trail, "--to", target, "--params", "replay.prm")
	})
}

// copy loads the workload's rows from a file. Memory that this process held would count towards its children's peak.
func (b *backlog) copy(ctx context.Context, _ int, s *sample) error {
	if b.copied == "" {
		return nil
	}
	source, err := session.Connect(ctx, b.source())
	if err != nil {
		return err
	}
	defer session.Close(source)
	rows, err := os.Create(filepath.Join(b.dir, "rows"))
	if err != nil {
		return err
	}
	defer rows.Close()
	if _, err := source.PgConn().CopyTo(ctx, rows, "COPY "+b.copied+" TO STDOUT"); err != nil {
		return err
	}
	s.copying, err = b.onFreshTarget(ctx, func() (time.Duration, error) {
		target, err := session.Connect(ctx, b.target())
		if err != nil {
			return 0, err
		}
		defer session.Close(target)
		return timed(func() error {
			_, err := target.PgConn().CopyFrom(ctx, io.NewSectionReader(rows, 0, math.MaxInt64), "INSERT INTO public.finished VALUES (1); COPY "+b.copied+" FROM STDIN")
			return err
		})
	})
	return err
}

func (b *backlog) together(ctx context.Context, run int, s *sample) (err error) {
	s.endToEnd, err = b.endToEnd(ctx, fmt.Sprint("together", run))
	return err
}
