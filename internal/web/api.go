package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/internal/syntax"
)

// endpoint is a row of the one table from which the API is served and described.
type endpoint struct {
	method, path, summary string
	needs                 home.Access
	// in is nil if it takes no body.
	in, out reflect.Type
	serve   func(*call) error
}

func get[Out any](path, summary string, answer func(*call) (Out, error)) endpoint {
	return act(http.MethodGet, path, summary, home.ReadOnly, answer)
}

func act[Out any](method, path, summary string, needs home.Access, answer func(*call) (Out, error)) endpoint {
	return endpoint{method: method, path: path, summary: summary, needs: needs, out: reflect.TypeFor[Out](), serve: func(c *call) error {
		out, err := answer(c)
		if err == nil {
			writeJSON(c.out, http.StatusOK, out)
		}
		return err
	}}
}

func take[In, Out any](method, path, summary string, needs home.Access, answer func(*call, In) (Out, error)) endpoint {
	e := act(method, path, summary, needs, func(c *call) (out Out, err error) {
		var in In
		if err := c.decode(&in); err != nil {
			return out, err
		}
		return answer(c, in)
	})
	e.in = reflect.TypeFor[In]()
	return e
}

func (c *call) decode(into any) error {
	clock := http.NewResponseController(c.out)
	_ = clock.SetReadDeadline(time.Now().Add(time.Minute)) // without one, it only waits longer
	body, err := io.ReadAll(c.Body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return failf(http.StatusRequestEntityTooLarge, "a request has at most %d MB", maxBody>>20)
	}
	_ = clock.SetReadDeadline(time.Time{})
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err = cmp.Or(err, decoder.Decode(into)); err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		err = errors.New("more follows its first value")
	}
	if err != nil {
		return failf(http.StatusBadRequest, "the body is not the JSON that /api/openapi.json describes: %w", err)
	}
	return nil
}

func (s *Server) endpoints() []endpoint {
	const post, full = http.MethodPost, home.Full
	return []endpoint{
		get("/groups", "Lists the groups.", func(c *call) ([]Group, error) { all, _, err := s.observer.look(c.Context()); return all, err }),
		get("/groups/{name}", "Returns one.", s.group),
		get("/groups/{name}/stats", "Returns a running group's counts by table.", ofGroup(counts)),
		get("/groups/{name}/history", "Returns its lag and rate over the last hour.", ofGroup(func(_ *call, g ops.Group) ([]Sample, error) { return s.observer.samples(g), nil })),
		get("/groups/{name}/report", "Returns the end of its report.", ofGroup(report)),
		get("/groups/{name}/discards", "Returns the end of its discard file.", ofGroup(discards)),
		get("/groups/{name}/conflicts", "Returns a Replicat's last 100 conflicts.", ofGroup(conflicts)),
		get("/groups/{name}/findings", "Runs VALIDATE.", ofGroup(findings)),
		s.steer("start", "Starts it, and waits for the outcome.", start),
		s.steer("stop", "Stops it.", stop),
		s.steer("restart", "Stops and starts it, unless its file could not start it.", restart),
		s.steer("suspend", "Suspends it.", tell(control.Suspend)),
		s.steer("resume", "Lets it go on.", tell(control.Resume)),
		get("/params/{name}", "Returns the parameter file of a group, of mgr or of globals, or a template. Each password is ***.", openParams),
		take(post, "/params/{name}/check", "Returns what checkprm finds in a text for that file.", full, s.editParams(false)),
		take(http.MethodPut, "/params/{name}", "The same, and saves the text if it can run. A line with *** that is unchanged keeps its password.", full, s.editParams(true)),
		take(post, "/databases/tables", "Connects to a database, and lists its tables.", full, func(c *call, in ops.Connection) (ops.Offer, error) { return c.admin.Offer(c.Context(), in) }),
		take(post, "/pipelines/check", "Validates a pipeline that is yet to be made.", full, func(c *call, in ops.Pipeline) (ops.Plan, error) { return c.admin.PlanPipeline(c.Context(), in) }),
		take(post, "/pipelines", "Makes one, and registers its Extract. Its groups are left stopped.", full, createPipeline),
		take(post, "/commands", "Runs a command of the admin client. Its failure is told in the outcome, with status 200.", home.ReadOnly, s.command),
		get("/session", "Says what the caller's token is.", func(c *call) (api.Session, error) {
			return api.Session{Token: c.grant.Name, Access: string(c.grant.Access)}, nil
		}),
		get("/openapi.json", "Returns this description.", func(*call) (object, error) { return s.describe(), nil }),
	}
}

// named returns the group that the route names.
func (c *call) named() (ops.Group, error) {
	groups, err := c.admin.Groups()
	if i := slices.IndexFunc(groups, func(g ops.Group) bool { return strings.EqualFold(g.Name, c.PathValue("name")) }); i >= 0 {
		return groups[i], nil
	}
	return ops.Group{}, cmp.Or(err, failf(http.StatusNotFound, "there is no group named %.40q", c.PathValue("name")))
}

func ofGroup[Out any](answer func(*call, ops.Group) (Out, error)) func(*call) (Out, error) {
	return func(c *call) (out Out, err error) {
		g, err := c.named()
		if err != nil {
			return out, err
		}
		return answer(c, g)
	}
}

func (s *Server) group(c *call) (Group, error) {
	wanted, err := c.named()
	if err != nil {
		return Group{}, err
	}
	all, _, err := s.observer.look(c.Context())
	if i := slices.IndexFunc(all, func(g Group) bool { return g.Group == wanted }); i >= 0 {
		return all[i], nil
	}
	return Group{}, cmp.Or(err, failf(http.StatusNotFound, "%s has just been deleted", wanted))
}

func counts(c *call, g ops.Group) (*stats.Sheet, error) {
	reply, err := c.admin.Send(c.Context(), g, control.Request{Verb: control.GetStats})
	return reply.Stats, err
}

func report(c *call, g ops.Group) (ops.Tail, error) {
	return c.admin.Tail(c.admin.Home.ReportPath(g.Name))
}

func discards(c *call, g ops.Group) (ops.Tail, error) {
	path, err := c.admin.DiscardPath(g)
	if err != nil {
		return ops.Tail{}, err
	}
	return c.admin.Tail(path)
}

func conflicts(c *call, g ops.Group) ([]conflict.Logged, error) {
	return c.admin.Conflicts(c.Context(), g)
}

func findings(c *call, g ops.Group) ([]finding.Finding, error) {
	return append([]finding.Finding{}, c.admin.Validate(c.Context(), g)...), nil
}

type steering func(context.Context, ops.Admin, ops.Group) error

func (s *Server) steer(verb, summary string, do steering) endpoint {
	return act(http.MethodPost, "/groups/{name}/"+verb, summary, home.Full, ofGroup(func(c *call, g ops.Group) (Group, error) {
		// A browser that leaves must not leave a restart half done.
		err := do(context.WithoutCancel(c.Context()), c.admin, g)
		c.admin.Record(strings.ToUpper(verb)+" "+g.String(), err)
		if s.observer.stale.Store(true); err != nil {
			return Group{}, err
		}
		return s.group(c)
	}))
}

func start(ctx context.Context, a ops.Admin, g ops.Group) error {
	if err := a.Start(ctx, g); !errors.Is(err, ops.ErrRunning) {
		return err
	}
	return nil
}

func stop(ctx context.Context, a ops.Admin, g ops.Group) error {
	if err := a.Stop(ctx, g); !errors.Is(err, ops.ErrNotRunning) {
		return err
	}
	return nil
}

func restart(ctx context.Context, a ops.Admin, g ops.Group) error {
	if err := a.CheckParams(g); err != nil {
		return fmt.Errorf("%s is left as it is, since it could not start: %w", g, err)
	}
	if err := stop(ctx, a, g); err != nil {
		return err
	}
	return start(ctx, a, g)
}

func tell(verb control.Verb) steering {
	return func(ctx context.Context, a ops.Admin, g ops.Group) error {
		_, err := a.Send(ctx, g, control.Request{Verb: verb})
		return err
	}
}

// file returns the name of the parameter file that the route names.
func (c *call) file() (string, error) {
	name := strings.ToLower(c.PathValue("name"))
	if !syntax.IsGroupName(name) {
		return "", failf(http.StatusNotFound, "%.40q is not %s", name, syntax.GroupNameRule)
	}
	return name, nil
}

func openParams(c *call) (ops.Text, error) {
	name, err := c.file()
	if err != nil {
		return ops.Text{}, err
	}
	return c.admin.OpenParams(name)
}

func (s *Server) editParams(save bool) func(*call, ops.Text) (ops.Verdict, error) {
	return func(c *call, text ops.Text) (v ops.Verdict, err error) {
		name, err := c.file()
		if err == nil {
			v, err = c.admin.EditParams(c.Context(), name, text, save)
		}
		if errors.Is(err, ops.ErrStale) && text.Version == "" {
			err = failf(http.StatusConflict, "the file exists: read it first, and send its version with the text")
		}
		if save && v.Runs {
			c.admin.Record("EDIT PARAMS "+name, err)
			s.observer.stale.Store(true)
		}
		return v, err
	}
}

func createPipeline(c *call, p ops.Pipeline) (ops.Plan, error) {
	plan, err := c.admin.CreatePipeline(c.Context(), p)
	if plan.Extract != "" {
		c.admin.Record(fmt.Sprintf("ADD EXTRACT %s and REPLICAT %s, and REGISTER with %s", plan.Extract, plan.Replicat, p.Plugin), err)
	}
	return plan, err
}

// commandsAtOnce bounds the processes that callers can make the Manager start.
var commandsAtOnce = semaphore.NewWeighted(16)

// command gives each a process, since a parameter file's SETENV changes the one that reads it.
func (s *Server) command(c *call, command api.Command) (outcome api.Outcome, err error) {
	if !commandsAtOnce.TryAcquire(1) {
		return outcome, failf(http.StatusTooManyRequests, "too many commands are running: wait for one to end")
	}
	defer commandsAtOnce.Release(1)
	defer s.observer.stale.Store(true)
	job, _ := json.Marshal(api.Job{Command: command, Caller: c.admin.Caller, ReadOnly: c.grant.Access != home.Full}) // it has only text
	var out, last bytes.Buffer
	cmd := exec.CommandContext(c.Context(), c.admin.Program, "--home", s.place(), "--log", "none", "admin", "--serve")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(job), &out, &last, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err = home.Shared(cmd.Start); err == nil {
		err = cmd.Wait()
	}
	decoder := json.NewDecoder(&out)
	if decoder.UseNumber(); decoder.Decode(&outcome) != nil {
		return outcome, failf(http.StatusInternalServerError, "the command's process failed: %w %.500s", cmp.Or(err, io.ErrUnexpectedEOF), &last)
	}
	return outcome, nil
}
