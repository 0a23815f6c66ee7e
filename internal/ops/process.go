package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/retry"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

const (
	poll = 20 * time.Millisecond
	// A start is watched until the group is at work, or has been ready for
	// firstSteps. A fault that may pass is given troubleFor to do so.
	firstSteps, troubleFor, startWithin = 3 * time.Second, 4 * time.Second, 30 * time.Second
	stopWithin                          = time.Minute
)

// ErrRunning is Start's for a process that runs already.
var ErrRunning = errors.New("is already running")

// Start runs a group or the Manager in the background, in a session of its own
// so that it outlives the caller. It returns the cause if the start fails.
func (a Admin) Start(ctx context.Context, g Group) error {
	if a.Status(g).State == Running {
		return fmt.Errorf("%s %w", g, ErrRunning)
	}
	cmd, err := a.spawn(g)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	var readyAt time.Time
	for begun := time.Now(); ; {
		select {
		case err := <-ended:
			if err != nil {
				return fmt.Errorf("%s failed to start: %s", g, cmp.Or(a.output(g), err.Error()))
			}
			return nil
		case <-ctx.Done():
			return fmt.Errorf("%s goes on starting: %w", g, ctx.Err())
		case <-time.After(poll):
		}
		reply, _ := control.Ask(ctx, a.Home, g.Name, control.Request{Verb: control.GetStatus}) // it may not listen yet
		s, waited := reply.Status, time.Since(begun)
		switch own := s.PID == cmd.Process.Pid; {
		case own && s.Trouble != "" && waited > troubleFor:
			return fmt.Errorf("%s runs but cannot work, and keeps trying until it is stopped: %s", g, s.Trouble)
		case own && s.Ready && s.Trouble == "":
			if readyAt = cmp.Or(readyAt, time.Now()); s.AtEOF || s.Suspended || g == Manager || time.Since(readyAt) > firstSteps {
				return nil
			}
		case waited > startWithin:
			a.Log.Warn("the process is still starting; VIEW REPORT shows what it is doing", "group", g.Name)
			return nil
		}
	}
}

func (a Admin) spawn(g Group) (*exec.Cmd, error) {
	dir, err := filepath.Abs(a.Home.Path("."))
	if err != nil {
		return nil, err
	}
	// What the process logs is in its report. This file gets its last words, or Go's.
	out, err := home.Append(a.Home.OutputPath(g.Name))
	if err != nil {
		return nil, err
	}
	defer out.Close()
	if err := out.Truncate(0); err != nil {
		return nil, err
	}
	cmd := exec.Command(a.Program, "--home", dir, "--log", "none", strings.ToLower(string(g.Process)))
	if g != Manager {
		cmd.Args = append(cmd.Args, g.Name)
	}
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, out, &syscall.SysProcAttr{Setsid: true}
	return cmd, home.Shared(cmd.Start)
}

// Send passes a request to a running process.
func (a Admin) Send(ctx context.Context, g Group, request control.Request) (control.Reply, error) {
	for begun := time.Now(); ; time.Sleep(poll) {
		if a.Status(g).State != Running {
			return control.Reply{}, fmt.Errorf("%s %w", g, ErrNotRunning)
		}
		reply, err := control.Ask(ctx, a.Home, g.Name, request)
		if isStartingOrEnding(err) && time.Since(begun) < control.Patience {
			continue
		}
		if errors.Is(err, control.ErrSilent) {
			err = fmt.Errorf("%w; KILL ends it", err)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", g, err)
		}
		return reply, err
	}
}

// isStartingOrEnding is for the moments in which a process has its lock and no socket, or hangs up on a request.
func isStartingOrEnding(err error) bool {
	signs := []error{syscall.ENOENT, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF}
	return slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) })
}

// ErrNotRunning is for a process that cannot be asked or stopped.
var ErrNotRunning = errors.New("is not running")

// Stop ends a process cleanly, and waits for that. An abended group becomes a
// stopped one, which the Manager leaves alone.
func (a Admin) Stop(ctx context.Context, g Group) error {
	if g == Manager && a.Caller != "" {
		return errOwnManager
	}
	reply, err := a.Send(ctx, g, control.Request{Verb: control.Stop})
	switch s := a.Status(g); {
	case errors.Is(err, ErrNotRunning) && g != Manager && s.State == Abended:
		a.Log.Warn(g.String() + " had abended: " + s.Cause)
		if g.Process == paramfile.Path {
			return edit(ctx, a.Home.Paths(), g.Name, func(p *home.Path) error { p.Run.Dismiss(); return nil })
		}
		if g.Process == paramfile.Extract {
			return edit(ctx, a.Home.Extracts(), g.Name, func(e *home.Extract) error { e.Run.Dismiss(); return nil })
		}
		return edit(ctx, a.Home.Replicats(), g.Name, func(r *home.Replicat) error { r.Run.Dismiss(); return nil })
	case err != nil:
		return err
	}
	if err := a.awaitEnd(ctx, g, reply.Status.PID); err != nil {
		return err
	}
	if s := a.Status(g); s.State == Abended {
		return fmt.Errorf("%s abended while it stopped: %s", g, s.Cause)
	}
	return nil
}

// CheckParams tells whether a process could start by its file.
func (a Admin) CheckParams(g Group) error {
	return a.withParams(g, func(*paramfile.File) error { return nil })
}

// errOwnManager is for a remote caller, whose command ends with the Manager: a RESTART would leave it down, and out of reach.
var errOwnManager = errors.New("the Manager cannot be stopped or restarted through itself: do that on its own machine")

// Kill ends a process at once, as a crash would.
func (a Admin) Kill(ctx context.Context, g Group) error {
	if g == Manager && a.Caller != "" {
		return errOwnManager
	}
	runner, err := a.Home.Runner(g.Name)
	switch host, _ := os.Hostname(); {
	case err != nil:
		return err
	case runner.PID <= 0:
		return fmt.Errorf("%s %w", g, ErrNotRunning)
	case runner.Host != host:
		return fmt.Errorf("%s runs on %s, as process %d: kill it there, or use STOP", g, runner.Host, runner.PID)
	}
	if err := syscall.Kill(runner.PID, syscall.SIGKILL); err != nil {
		return fmt.Errorf("%s, process %d: %w", g, runner.PID, err)
	}
	return a.awaitEnd(ctx, g, runner.PID)
}

func (a Admin) awaitEnd(ctx context.Context, g Group, pid int) error {
	for begun := time.Now(); time.Since(begun) < stopWithin; {
		if runner, err := a.Home.Runner(g.Name); err != nil || runner.PID != pid {
			return err
		}
		if err := retry.Pause(ctx, poll); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s has not ended after a minute; KILL ends it, and loses nothing", g)
}

// AtLogEnd reports whether a running Extract has, or within a moment gets, all
// that has committed so far. YugabyteDB cannot tell, so there it goes by the stream's silence.
func (a Admin) AtLogEnd(ctx context.Context, g Group) (bool, error) {
	if !a.captures(g) {
		return false, fmt.Errorf("LOGEND is for an Extract on a database; for %s, use LAG", g)
	}
	end, err := a.logEnd(ctx, g)
	for begun := time.Now(); err == nil && time.Since(begun) < glance; time.Sleep(poll) {
		var reply control.Reply
		reply, err = a.Send(ctx, g, control.Request{Verb: control.GetStatus})
		if s := reply.Status; end == 0 && s.AtEOF || end > 0 && s.Position.LSN+1 >= end {
			return true, nil
		}
	}
	return false, err
}

// logEnd is zero if the source cannot tell.
func (a Admin) logEnd(ctx context.Context, g Group) (end uint64, err error) {
	if a.ReadsBinlog(g.Name) {
		point, err := a.sourceEnd(ctx, g)
		return point.LSN, err
	}
	err = a.onSource(ctx, g, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if !session.VersionOf(conn).IsYugabyte() {
			end, err = catalog.LogEnd(ctx, conn)
		}
		return err
	})
	return end, err
}
