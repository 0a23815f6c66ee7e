package move

import (
	"context"
	"fmt"
	"strings"

	"github.com/trailgate/trailgate/internal/compare"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/paramfile"
)

// verify compares every row. A table that was altered at the wrong moment is compared again, without the others.
// If the source is quiet, every row must get a verdict.
func (m *mover) verify(ctx context.Context, quiet bool) error {
	var settled, upset compare.Result
	err := m.insist(ctx, func(ctx context.Context) error {
		options := compare.Options{Workers: m.Limits.Workers}
		if upset.Tables != nil {
			var err error
			if options.Tables, err = m.patternsOf(ctx, upset); err != nil || options.Tables == nil {
				return err
			}
		}
		result, err := m.compare(ctx, options)
		if err != nil {
			return err
		}
		upset.Tables = nil
		for _, t := range result.Tables {
			if t.Problem != "" {
				upset.Tables, err = append(upset.Tables, t), fmt.Errorf("%s: %s", t.Target, t.Problem)
			} else {
				settled.Tables = append(settled.Tables, t)
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the copy cannot be compared: %w", err)
	}
	return m.judge(settled, quiet)
}

// patternsOf names those of a result's tables that the source still has.
func (m *mover) patternsOf(ctx context.Context, r compare.Result) (all []paramfile.Pattern, err error) {
	s, err := m.sourceScope(ctx)
	has := s.names()
	for _, t := range r.Tables {
		for _, name := range t.Sources {
			if pattern, _ := paramfile.ParsePattern(exactly(name)); has[name] { // it is well-formed
				all = append(all, pattern)
			}
		}
	}
	return all, err
}

func (m *mover) compare(ctx context.Context, options compare.Options) (result compare.Result, err error) {
	err = m.supervise(ctx, func(ctx context.Context) (err error) {
		result, err = m.admin.Compare(ctx, m.replicat().Name, options)
		return err
	}, func(control.Status) { m.Screen.Show(progress.Gauge{Name: "comparing", Detail: "every row"}) })
	return result, err
}

func (m *mover) judge(r compare.Result, quiet bool) error {
	if !r.Equal() {
		m.say("%s", strings.Join(r.Lines(), "\n"))
		return fmt.Errorf("the target differs from the source. Stop whatever else writes to it and, while the sync runs, mend it with %s",
			m.command("admin -c 'REPAIR "+m.replicat().Name+"'"))
	}
	var rows int64
	var unjudged, limits []string
	for _, t := range r.Tables {
		for _, note := range t.Notes {
			limits = append(limits, fmt.Sprintf("%s: %s", t.Target, note))
		}
		if rows += t.SourceRows; t.Skipped != "" {
			unjudged = append(unjudged, fmt.Sprintf("%s: %s", t.Target, t.Skipped))
		} else if t.Busy > 0 && quiet {
			return fmt.Errorf("the target is being written to: in %s, %s changed at every look. Stop whatever else writes to it, and run cutover again", t.Target, counted(t.Busy, "row"))
		} else if t.Busy > 0 {
			unjudged = append(unjudged, fmt.Sprintf("%s: %s changed at every look", t.Target, counted(t.Busy, "row")))
		}
	}
	m.say("The target equals the source, in %s of %s.", counted(rows, "row"), counted(len(r.Tables), "table"))
	m.sayAll("That leaves out:", unjudged)
	m.sayAll("With these limits:", limits)
	return nil
}
