package home

import (
	"context"
	"errors"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Run is the state of a group's current or last process.
type Run struct {
	// Running stays set if the process is killed.
	Running bool `json:"running"`
	// Failure is why it ended, if that was not by request.
	Failure      string    `json:"failure,omitempty"`
	Checkpointed time.Time `json:"checkpointed,omitzero"`
	LagSeconds   float64   `json:"lag_seconds"`
	// History is the latest runs, this one first.
	History []Span `json:"history,omitempty"`
}

// Span is one run. Ended is zero while it goes on, or if it was killed.
type Span struct {
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended,omitzero"`
	From    trail.CommitID `json:"from"`
	Failed  bool           `json:"failed,omitempty"`
}

const keptRuns = 10

// Checkpoint notes that the group has just saved its place.
func (r *Run) Checkpoint(lag time.Duration) {
	r.Checkpointed, r.LagSeconds = time.Now().UTC(), max(lag, 0).Seconds()
}

// Begin notes that a process has started at a position.
func (r *Run) Begin(from trail.CommitID) {
	r.Running, r.Failure = true, ""
	r.History = append([]Span{{Started: time.Now().UTC(), From: from}}, r.History[:min(len(r.History), keptRuns-1)]...)
}

// End notes how the process ends, and returns its result. A request to stop is
// no failure, but a run with --once that it cuts short has not done its job.
func (r *Run) End(err error, once bool) error {
	r.Running, r.History[0].Ended = false, time.Now().UTC()
	switch {
	case errors.Is(err, context.Canceled) && !once:
		return nil
	case err != nil && !errors.Is(err, context.Canceled):
		r.Failure, r.History[0].Failed = err.Error(), true
	}
	return err
}

// Dismiss makes an abended group count as stopped.
func (r *Run) Dismiss() { r.Running, r.Failure = false, "" }
