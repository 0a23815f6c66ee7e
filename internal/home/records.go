package home

import (
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Registration is what REGISTER EXTRACT made on the source.
type Registration struct {
	Slot   string `json:"slot"`
	Plugin string `json:"plugin"`
	// Publication is the one made for the group, if any.
	Publication string `json:"publication,omitempty"`
	System      string `json:"system"`
	Database    string `json:"database"`
	Timeline    int32  `json:"timeline"`
	// Since is where the slot starts. It is zero until the slot exists.
	Since trail.CommitID `json:"since"`
}

// Extract is an Extract's checkpoint.
type Extract struct {
	Trails []Trail `json:"trails"`
	// Position is how far the trails hold the source's log. The source is
	// never told of a later one. It is zero before the first run.
	Position trail.CommitID `json:"position"`
	Timeline int32          `json:"timeline"`
	Run      Run            `json:"run"`
}

// Trail is a trail that an Extract writes.
type Trail struct {
	Prefix    string         `json:"prefix"`
	ID        string         `json:"id"`
	Megabytes int            `json:"megabytes"`
	Synced    trail.Position `json:"synced"`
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

// End notes that the process ends, with err if that is not nil.
func (r *Run) End(err error) {
	if r.Running = false; err != nil {
		r.Failure = err.Error()
	}
}
