package ops

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// State is whether a group runs and, if not, how it ended.
type State string

// The states of a group.
const (
	Running State = "RUNNING"
	Stopped State = "STOPPED"
	Abended State = "ABENDED"
)

// Status is what the home's own files say of a process.
type Status struct {
	Group
	State State `json:"status"`
	// Cause says why an abended group ended.
	Cause       string    `json:"cause,omitempty"`
	PID         int       `json:"pid,omitempty"`
	Description string    `json:"description,omitempty"`
	Added       time.Time `json:"added,omitzero"`
	// Checkpointed is zero, and the lag with it, before the first checkpoint.
	Checkpointed time.Time      `json:"checkpointed,omitzero"`
	LagSeconds   float64        `json:"lag_seconds"`
	Position     trail.CommitID `json:"position"`
	Committed    time.Time      `json:"committed,omitzero"`
	// Skips words what the group has been told to skip, and has not yet.
	Skips string `json:"skips,omitempty"`
	// Rewind is where NOFILTERDUPTRANSACTIONS would take a Replicat back to.
	Rewind home.Start `json:"rewind,omitzero"`
	Trails []Trail    `json:"trails,omitempty"`
	// Reads is the trail of a pump.
	Reads           []Trail     `json:"reads,omitempty"`
	CheckpointTable trail.Name  `json:"checkpoint_table,omitzero"`
	Runs            []home.Span `json:"runs,omitempty"`
}

// Trail is one that a group writes or reads, and how far it has.
type Trail struct {
	Prefix    string `json:"prefix"`
	Seq       uint32 `json:"seqno"`
	Offset    int64  `json:"rba"`
	Megabytes int    `json:"megabytes,omitempty"`
	// Delivered is set if it is shipped.
	Delivered *Delivered `json:"delivered,omitempty"`
	// Disk is filled in by Inspect.
	Disk Disk `json:"disk,omitzero"`
}

// Delivered is how much of a trail has arrived elsewhere.
type Delivered struct {
	// To is a path's URL, or an RMTTRAIL's prefix.
	To     string `json:"to"`
	Seq    uint32 `json:"seqno"`
	Offset int64  `json:"rba"`
	// Waiting is the bytes that have not. It is filled in by Inspect.
	Waiting int64 `json:"waiting_bytes"`
}

// Status makes a group whose files cannot be read count as abended, so that it hides no other.
func (a Admin) Status(g Group) Status {
	// The lock first: a process that stops writes its record, then lets go.
	runner, err := a.Home.Runner(g.Name)
	s := Status{Group: g, State: Stopped, PID: runner.PID}
	var run home.Run
	if err == nil && g != Manager {
		if run, err = a.load(&s); run.Running && runner.PID == 0 { // or it has only just started
			runner, err = a.Home.Runner(g.Name)
		}
	}
	s.PID, s.Checkpointed, s.LagSeconds, s.Runs = runner.PID, run.Checkpointed, run.LagSeconds, run.History
	switch {
	case runner.PID != 0:
		s.State = Running
	case err != nil:
		s.State, s.Cause = Abended, err.Error()
	case run.Running:
		s.State, s.Cause = Abended, "the process was killed, or its machine went down; it can be started again"
		if strings.Contains(a.output(g), "\ngoroutine ") {
			s.Cause = "the process crashed, as " + a.Home.OutputPath(g.Name) + " shows; it can be started again"
		}
	case run.Failure != "":
		s.State, s.Cause = Abended, run.Failure
	}
	return s
}

func (a Admin) load(s *Status) (home.Run, error) {
	if s.Process == paramfile.Path {
		p, err := a.Home.Paths().Load(s.Name)
		d := p.Delivered
		s.Description, s.Added, s.Position, s.Committed = p.Setup.Description, p.Setup.Added, d.Position, d.Committed
		s.Trails = []Trail{{Prefix: p.Trail, Seq: d.At.Seq, Offset: d.At.Offset, Delivered: &Delivered{To: p.Target, Seq: d.At.Seq, Offset: d.At.Offset}}}
		return p.Run, err
	}
	if s.Process == paramfile.Replicat {
		r, err := a.Home.Replicats().Load(s.Name)
		s.Description, s.Added, s.Position, s.Committed, s.CheckpointTable = r.Setup.Description, r.Setup.Added, r.Position, r.Committed, r.Table
		if s.Trails = []Trail{{Prefix: r.Trail, Seq: r.At.Seq, Offset: r.At.Offset}}; r.HasPassed(r.Begin) {
			s.Rewind = r.Begin
		} else if r.Begin.After.LSN > 0 || !r.Begin.Time.IsZero() {
			s.Skips = r.Begin.Skips()
		}
		return r.Run, err
	}
	e, err := a.Home.Extracts().Load(s.Name)
	if s.Description, s.Added, s.Position, s.Committed = e.Setup.Description, e.Setup.Added, e.Position, e.Committed; !e.Begin.IsZero() {
		s.Skips = e.Begin.Skips()
	}
	for _, t := range e.Trails {
		own, at := Trail{Prefix: t.Prefix, Seq: cmp.Or(t.Synced.Seq, t.FirstSeq), Offset: t.Synced.Offset, Megabytes: t.Megabytes}, t.Delivered.At
		if e.Upstream != nil && e.Upstream.Passthru {
			own = Trail{Prefix: e.Upstream.Trail, Seq: at.Seq, Offset: at.Offset}
		}
		if t.Remote != "" {
			own.Delivered = &Delivered{To: t.Remote, Seq: at.Seq, Offset: at.Offset}
		}
		s.Trails = append(s.Trails, own)
	}
	if up := e.Upstream; up != nil {
		if s.Reads = []Trail{{Prefix: up.Trail, Seq: up.At.Seq, Offset: up.At.Offset}}; up.Begin.After.LSN > 0 || !up.Begin.Time.IsZero() {
			s.Skips = up.Begin.Skips()
		}
	}
	return e.Run, err
}

// output returns what the last process that was started in the background has said on its way out.
func (a Admin) output(g Group) string {
	text, _ := os.ReadFile(a.Home.OutputPath(g.Name)) // there may have been none
	return strings.TrimPrefix(strings.TrimSpace(string(text)), "trailgate: ")
}

// SinceCheckpoint is zero before the first.
func (s Status) SinceCheckpoint() time.Duration {
	if s.Checkpointed.IsZero() {
		return 0
	}
	return max(time.Since(s.Checkpointed), 0)
}
