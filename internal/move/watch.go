package move

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/trail"
)

// watch is what is remembered between two looks at the groups.
type watch struct {
	// relayed is how much of the home's log has been seen.
	relayed int64
	// paused is set while the Extract is suspended for lack of room.
	paused bool
	pauses int
	// setAside is set while the target is without its views and triggers.
	setAside bool
	// mended is the last cause for which the Replicat was started again.
	mended string
	// untidy is the last fault of the chores that was told of.
	untidy string
}

// glance is how often the groups are looked at.
const glance = 250 * time.Millisecond

// catchUp waits until the target has all that the source has committed, and every load.
func (m *mover) catchUp(ctx context.Context) error {
	return m.supervise(ctx, func(ctx context.Context) error { return m.admin.CatchUp(ctx, m.replicat().Name) }, m.showProgress)
}

// supervise looks after the groups during work that needs them, and repeats it after a fault that passes or can be mended.
func (m *mover) supervise(ctx context.Context, work func(context.Context) error, show func(extract control.Status)) error {
	policy := retry.Policy{Forever: m.patient, Log: m.log, Progress: func() trail.CommitID { return m.admin.Status(m.replicat()).Position }}
	return policy.Do(ctx, func() error {
		for {
			err := m.attend(ctx, work, show)
			if err == nil || ctx.Err() != nil {
				return err
			}
			// A group's own word says more than that of the work which missed it.
			if err := m.mend(ctx, cmp.Or(m.checkGroups(), err)); err != nil {
				return err
			}
		}
	})
}

// attend begins the work anew after a pause of the Extract, which it may have taken for a fault.
func (m *mover) attend(ctx context.Context, work func(context.Context) error, show func(extract control.Status)) error {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	for pauses := -1; ; {
		if pauses < 0 && !m.paused {
			pauses = m.pauses
			working.Go(func() { done <- work(ctx) })
		}
		select {
		case err := <-done:
			if m.relay(); err == nil || pauses == m.pauses {
				return err
			}
			pauses = -1
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(glance):
		}
		if err := m.checkGroups(); err != nil {
			return err
		}
		show(m.look(ctx))
	}
}

// look does the chores. None of them is worth the sync's end.
func (m *mover) look(ctx context.Context) (extract control.Status) {
	statusOf := func(g ops.Group) control.Status {
		reply, _ := control.Ask(ctx, m.Home, g.Name, control.Request{Verb: control.GetStatus}) // it may be starting or ending
		return reply.Status
	}
	m.relay()
	if err := m.keepHouse(ctx, statusOf(m.replicat()).Starved); err != nil && ctx.Err() == nil && err.Error() != m.untidy {
		m.untidy = err.Error()
		m.log.Warn("the trail cannot be looked after", "cause", err)
	}
	return statusOf(m.extract())
}

var (
	// inTheWay are the SQLSTATEs of an object that depends on a table, and of a type, function or schema that is missing.
	inTheWay = regexp.MustCompile(`(?s)a schema change cannot be carried.*SQLSTATE (2BP01|0A000|42704|42883|3F000|42P01)`)
	// outOfBounds is a sample of a sequence whose bounds the source has moved.
	outOfBounds = regexp.MustCompile(`(?s)the sequence .* cannot be set.*SQLSTATE 22003`)
)

// mend returns nil if it has removed the fault's likely cause, and started the Replicat again.
func (m *mover) mend(ctx context.Context, fault error) error {
	s, is := errors.AsType[*stopped](fault)
	if !is || !m.dumps() || s.Group != m.replicat() || s.Cause == m.mended {
		return fault
	}
	var remedy func(context.Context) error
	switch {
	case inTheWay.MatchString(s.Cause):
		m.log.Info("a schema change needs the target's views, triggers or types brought up to date")
		remedy = m.makeWay
	case outOfBounds.MatchString(s.Cause):
		m.log.Info("a sequence of the target needs the source's new bounds")
		remedy = m.defineSequences
	default:
		return fault
	}
	m.mended = s.Cause
	if process := m.children[s.Group]; process != nil {
		_ = process.Wait() // its cause is known
	}
	if err := m.insist(ctx, remedy); err != nil {
		return fmt.Errorf("%w\n  That could not be mended: %w", fault, err)
	}
	return m.mend(ctx, m.start(ctx, s.Group))
}

func (m *mover) showProgress(extract control.Status) {
	var gauges []progress.Gauge
	if load := extract.Load; load != nil {
		detail := fmt.Sprintf("%d rows, %s to go", load.Rows, counted(load.TablesLeft, "table"))
		if load.Fraction == 0 {
			detail = "waiting for a snapshot"
		}
		gauges = append(gauges, progress.Gauge{Name: "reading", Done: load.Fraction, Left: time.Duration(load.SecondsLeft * float64(time.Second)), Detail: detail})
		for _, t := range load.Tables {
			gauges = append(gauges, progress.Gauge{Name: t.Table.String(), Part: true, Done: float64(t.Rows) / float64(t.Estimate+1), Detail: fmt.Sprintf("%d rows", t.Rows)})
		}
	}
	written, applied := m.admin.Status(m.extract()).Trails, m.admin.Status(m.replicat()).Trails
	if len(written) == 1 && len(applied) == 1 {
		length := func(t ops.Trail) int64 { return int64(t.Seq)*int64(written[0].Megabytes)<<20 + t.Offset }
		g := progress.Gauge{Name: "applying", Done: float64(length(applied[0])) / float64(length(written[0])+1), Detail: "rows and indexes"}
		if extract.Load != nil { // the trail has only so much of the whole
			g.Done = min(g.Done, 1) * extract.Load.Fraction
		}
		gauges = append(gauges, g)
	}
	m.Screen.Show(gauges...)
}

// followLog passes over what the home's log has so far.
func (m *mover) followLog() {
	if info, err := os.Stat(logs.MessagesPath(m.Home)); err == nil {
		m.relayed = info.Size()
	}
}

// relay shows the warnings that the groups have logged, whoever has started them.
func (m *mover) relay() {
	file, err := os.Open(logs.MessagesPath(m.Home))
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() < m.relayed { // it has been put aside
		m.relayed = 0
	}
	text, _ := io.ReadAll(io.NewSectionReader(file, m.relayed, 1<<20)) // the rest comes with the next look
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	m.relayed += int64(len(text))
	for _, line := range warning.FindAllStringSubmatch(string(text), -1) {
		// The two start side by side, so the Replicat may be first.
		if line[1] == m.extract().Name || line[1] == m.replicat().Name && !strings.HasPrefix(line[2], "the trail has no file yet") {
			m.log.Warn(line[1] + ": " + line[2])
		}
	}
}

var warning = regexp.MustCompile(`(?m)^\S+ \[WARN\] +(\w+): (.*)$`)
