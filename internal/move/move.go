// Package move takes a live database to another server. It sets up an ordinary
// Extract and Replicat, runs them, and does what they leave undone.
//
// Every step finds out from the home and the databases what is left of it, so a
// run that is killed goes on when it is repeated. The state only tells which
// steps are over.
package move

import (
	"context"
	"io"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// Environment is where a command runs.
type Environment struct {
	Home home.Home
	// Program is the trailgate that runs the groups.
	Program string
	// Out gets the results, and Screen the progress.
	Out    io.Writer
	Screen *Screen
}

// glance is how often the groups and the locks are looked at.
const glance = 200 * time.Millisecond

// mover works on one sync of a home.
type mover struct {
	Environment
	*state
	admin          ops.Admin
	source, target end
	programs       dump.Programs
	groups         *groups
}

func newMover(env Environment, s *state, source, target end) *mover {
	source.role, target.role = "the source", "the target"
	// The command that was given is the approval.
	admin := ops.Admin{Home: env.Home, Program: env.Program, Log: env.Screen.logger(), Approve: func(string) error { return nil }}
	return &mover{Environment: env, state: s, admin: admin, source: source, target: target, groups: newGroups(admin)}
}

func (m *mover) extract() ops.Group  { return ops.Group{Process: paramfile.Extract, Name: "e" + m.Name} }
func (m *mover) replicat() ops.Group { return ops.Group{Process: paramfile.Replicat, Name: "r" + m.Name} }

// trail ends in no digit, since its files' numbers follow.
func (m *mover) trail() string { return "dirdat/" + m.Name + "_" }

func (m *mover) save() error { return m.state.save(m.Home) }

func (m *mover) reach(s step) error {
	m.Step = s
	return m.save()
}

// findPrograms needs a pg_dump for the newer server, since it reads both.
func (m *mover) findPrograms(ctx context.Context) (err error) {
	newest := 0
	for _, e := range []end{m.source, m.target} {
		if err := e.on(ctx, func(conn *pgx.Conn) error { newest = max(newest, session.VersionOf(conn).Postgres); return nil }); err != nil {
			return err
		}
	}
	m.programs, err = dump.Find(ctx, newest)
	return err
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
