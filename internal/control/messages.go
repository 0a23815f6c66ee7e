package control

import (
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/trail"
)

// Verb is what a request asks for.
type Verb string

// A group outlives the program that started it, so a newer one may ask these
// of it: a verb never changes its meaning.
const (
	GetStatus    Verb = "STATUS"
	GetStats     Verb = "STATS"
	ResetStats   Verb = "RESETSTATS"
	GetParams    Verb = "PARAMS"
	Report       Verb = "REPORT"
	Stop         Verb = "STOP"
	Suspend      Verb = "SUSPEND"
	Resume       Verb = "RESUME"
	RollOver     Verb = "ROLLOVER"
	Set          Verb = "SET"
	Reset        Verb = "RESET"
	Trace        Verb = "TRACE"
	Collisions   Verb = "HANDLECOLLISIONS"
	NoCollisions Verb = "NOHANDLECOLLISIONS"
)

// Request is a verb, and the setting or pattern that it is about. An empty Name stands for all.
type Request struct {
	Verb  Verb   `json:"verb"`
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
}

// Reply always has the status after the request.
type Reply struct {
	Status   Status         `json:"status"`
	Lines    []string       `json:"lines,omitempty"`
	Settings []rule.Setting `json:"settings,omitempty"`
	Stats    *stats.Sheet   `json:"stats,omitempty"`
	Error    string         `json:"error,omitempty"`
}

// Status is what a process is doing.
type Status struct {
	PID int `json:"pid"`
	// Ready is set once it has connected and passed its checks.
	Ready bool `json:"ready"`
	// Trouble is the passing fault that it is waiting out.
	Trouble   string `json:"trouble,omitempty"`
	Suspended bool   `json:"suspended"`
	// AtEOF is set if it has nothing more to handle.
	AtEOF    bool           `json:"at_eof"`
	Position trail.CommitID `json:"position"`
	// LagSeconds is the age of the last transaction when it was handled.
	LagSeconds   float64 `json:"lag_seconds"`
	Transactions int64   `json:"transactions"`
	// Fallbacks counts the batches that were applied again in parts.
	Fallbacks int64     `json:"fallbacks"`
	Heartbeat Heartbeat `json:"heartbeat,omitzero"`
	// Address is where a Manager listens.
	Address string `json:"address,omitempty"`
}

// Heartbeat is the last one that a Replicat has applied.
type Heartbeat struct {
	Sent    time.Time `json:"sent"`
	Applied time.Time `json:"applied"`
}
