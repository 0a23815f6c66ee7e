package home

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Extract is an Extract's checkpoint.
type Extract struct {
	Trails []Trail `json:"trails"`
	// Position is how far the trails hold the source's log. The source is
	// never told of a later one. It is zero before the first run.
	Position trail.CommitID `json:"position"`
	Timeline int32          `json:"timeline"`
	// Heard is a time, by the source's clock, by which its log had reached Position.
	Heard time.Time `json:"heard,omitzero"`
	// Committed is the time of the last transaction that was captured or skipped.
	Committed time.Time `json:"committed,omitzero"`
	// Begin, until capture gets there, is the point before which all is skipped.
	Begin Point `json:"begin,omitzero"`
	Run   Run   `json:"run"`
}

// Trail is a trail that an Extract writes.
type Trail struct {
	Prefix    string         `json:"prefix"`
	ID        string         `json:"id"`
	Megabytes int            `json:"megabytes"`
	Synced    trail.Position `json:"synced"`
}

// WriterOf returns the Extract that has the trail with the given prefix, or "".
func (h Home) WriterOf(prefix string) (string, error) {
	groups, err := h.Extracts().Groups()
	for _, group := range groups {
		extract, err := h.Extracts().Load(group)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(extract.Trails, func(t Trail) bool { return h.SamePath(t.Prefix, prefix) }) {
			return group, nil
		}
	}
	return "", err
}

// Replicat is what the home knows of a Replicat. Its checkpoint proper is in
// the target, with the rows.
type Replicat struct {
	Trail string `json:"trail"`
	// Position is the last commit known to be applied, for display.
	Position trail.CommitID `json:"position"`
	Run      Run            `json:"run"`
}

// Run is the state of a group's current or last process.
type Run struct {
	// Running stays set if the process is killed.
	Running bool `json:"running"`
	// Failure is why it ended, if that was not by request.
	Failure      string    `json:"failure,omitempty"`
	Checkpointed time.Time `json:"checkpointed,omitzero"`
	LagSeconds   float64   `json:"lag_seconds"`
}

// Checkpoint notes that the group has just saved its place.
func (r *Run) Checkpoint(lag time.Duration) {
	r.Checkpointed, r.LagSeconds = time.Now().UTC(), max(lag, 0).Seconds()
}

// Begin notes that a process has started.
func (r *Run) Begin() { r.Running, r.Failure = true, "" }

// End notes how the process ends, and returns its result. A request to stop is
// no failure, but a run with --once that it cuts short has not done its job.
func (r *Run) End(err error, once bool) error {
	r.Running = false
	switch {
	case errors.Is(err, context.Canceled) && !once:
		return nil
	case err != nil && !errors.Is(err, context.Canceled):
		r.Failure = err.Error()
	}
	return err
}
