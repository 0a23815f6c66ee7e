package ops

import (
	"fmt"
	"os"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
)

// State is whether a group runs and, if not, how it ended.
type State string

// The states of a group.
const (
	Running State = "RUNNING"
	Stopped State = "STOPPED"
	Abended State = "ABENDED"
)

// Status is a group as INFO ALL shows it.
type Status struct {
	Process paramfile.Process
	Group   string
	State   State
	// Cause says why an abended group ended.
	Cause string
	// Checkpointed is zero, and Lag with it, before the first checkpoint.
	Checkpointed time.Time
	Lag          time.Duration
	// Expires is when the source gives up on an Extract that is not running, if it does.
	Expires time.Time
	// Begin is the point up to which an Extract has yet to skip, if any.
	Begin home.Point
}

// Statuses returns the Extracts, then the Replicats, each by name.
func Statuses(h home.Home) ([]Status, error) {
	if _, err := os.Stat(h.Path(".")); err != nil {
		return nil, fmt.Errorf("there is no such home: %w", err)
	}
	extracts, err := statuses(h, paramfile.Extract, h.Extracts(), func(e home.Extract) home.Run { return e.Run })
	if err != nil {
		return nil, err
	}
	for i, s := range extracts {
		record, err := h.Extracts().Load(s.Group)
		if err != nil {
			return nil, err
		}
		if extracts[i].Begin = record.Begin; s.State == Running || !h.Registrations().Has(s.Group) {
			continue
		}
		reg, err := h.Registrations().Load(s.Group)
		if err != nil {
			return nil, err
		}
		extracts[i].Expires = reg.Expiry(s.Checkpointed)
	}
	replicats, err := statuses(h, paramfile.Replicat, h.Replicats(), func(r home.Replicat) home.Run { return r.Run })
	return append(extracts, replicats...), err
}

func statuses[T any](h home.Home, process paramfile.Process, records home.Records[T], runOf func(T) home.Run) (all []Status, err error) {
	groups, err := records.Groups()
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		// The lock first: a process that stops writes its record, then lets go.
		alive, err := h.Alive(group)
		if err != nil {
			return nil, err
		}
		record, err := records.Load(group)
		if err != nil {
			return nil, err
		}
		run := runOf(record)
		s := Status{Process: process, Group: group, State: Stopped, Checkpointed: run.Checkpointed, Lag: time.Duration(run.LagSeconds * float64(time.Second))}
		switch {
		case alive:
			s.State = Running
		case run.Running:
			s.State, s.Cause = Abended, "the process was killed, or its machine went down; it can be started again"
		case run.Failure != "":
			s.State, s.Cause = Abended, run.Failure
		}
		all = append(all, s)
	}
	return all, nil
}
