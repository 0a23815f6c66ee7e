// Package move takes a live database to another server. It sets up an ordinary
// Extract and Replicat, runs them, and does what they leave undone.
//
// Every step finds out from the home and the databases what is left of it, so a
// run that is killed goes on when it is repeated. The state only tells which
// steps are over.
package move

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Environment is where a command runs.
type Environment struct {
	Home home.Home
	// Program is the trailgate that runs the groups.
	Program string
	// Out gets the results, and Screen the progress.
	Out    io.Writer
	Screen *progress.Screen
}

func (env Environment) say(format string, args ...any) {
	env.Screen.Clear()
	fmt.Fprintf(terminal.Writer(env.Out), format+"\n", args...)
}

// sayAll prints a heading and its items, if there are any.
func (env Environment) sayAll(heading string, items []string) {
	if len(items) > 0 {
		env.say("%s%s", heading, indented(items))
	}
}

func indented(items []string) string {
	const shown = 20
	if len(items) > shown+1 {
		items = append(items[:shown:shown], fmt.Sprintf("and %d more", len(items)-shown))
	}
	return "\n    " + strings.Join(items, "\n    ")
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// mover works on one sync of a home.
type mover struct {
	Environment
	*state
	// root is the state that is stored. It is the mover's own, unless that is the way back being prepared.
	root           *state
	log            hclog.Logger
	admin          ops.Admin
	source, target end
	programs       dump.Programs
	children       map[ops.Group]*child.Process
	// foreign are the tables of extensions, which the files that are yet to be written leave out.
	foreign []trail.Name
	// patient is set if passing faults are waited out for ever.
	patient bool
	watch
}

func newMover(env Environment, s *state) *mover {
	m := &mover{
		Environment: env, state: s, root: s, log: env.Screen.Log, children: map[ops.Group]*child.Process{},
		source: end{role: "the source", place: s.From}, target: end{role: "the target", place: s.To},
		// The command that was given is the approval.
		admin: ops.Admin{Home: env.Home, Program: env.Program, Log: env.Screen.Log, Approve: func(string) error { return nil }},
	}
	m.followLog()
	return m
}

func (s *state) extract() ops.Group { return ops.Group{Process: paramfile.Extract, Name: "e" + s.Name} }
func (s *state) replicat() ops.Group {
	return ops.Group{Process: paramfile.Replicat, Name: "r" + s.Name}
}
func (s *state) groups() []ops.Group { return []ops.Group{s.extract(), s.replicat()} }

// trail ends in no digit, since its files' numbers follow.
func (s *state) trail() string { return "dirdat/" + s.Name + "_" }

func (m *mover) save() error { return m.root.store(m.Home) }

func (m *mover) reach(s step) error {
	m.Step = s
	return m.save()
}

// inOrder stops at the first step that fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// lasting is a fault that another attempt would only hide.
type lasting struct{ error }

// insist repeats work that a schema change on the source can upset. No error code tells
// that from a lasting fault, but a lasting one is the same each time.
func (m *mover) insist(ctx context.Context, work func(context.Context) error) error {
	const attempts, sameFor = 20, 3
	var last string
	for attempt, same := 1, 1; ; attempt++ {
		err := work(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if same++; err.Error() != last {
			last, same = err.Error(), 1
		}
		_, lasts := errors.AsType[lasting](err)
		if _, isStop := errors.AsType[*stopped](err); lasts || isStop || same == sameFor || attempt == attempts {
			return err
		}
		if m.log.Debug("trying again", "cause", err); session.Transient(err) {
			_ = retry.Pause(ctx, time.Second) // the next attempt meets the context's end
		}
	}
}
