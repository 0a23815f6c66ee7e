package control

import (
	"fmt"
	"strings"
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
	AtEOF bool `json:"at_eof"`
	// Starved is set if a Replicat can do nothing until its trail grows, which may be within a transaction.
	Starved  bool           `json:"starved,omitempty"`
	Position trail.CommitID `json:"position"`
	// LagSeconds is the age of the last transaction when it was handled.
	LagSeconds   float64 `json:"lag_seconds"`
	Transactions int64   `json:"transactions"`
	// Fallbacks counts the batches that were applied again in parts.
	Fallbacks int64     `json:"fallbacks"`
	Heartbeat Heartbeat `json:"heartbeat,omitzero"`
	// SentBytes counts what it has shipped of its trails.
	SentBytes int64 `json:"sent_bytes,omitempty"`
	// Load is nil unless an Extract has tables to load.
	Load *Load `json:"load,omitempty"`
	// Address is where a Manager listens.
	Address string `json:"address,omitempty"`
}

// Heartbeat is the last one that a Replicat has applied.
type Heartbeat struct {
	Sent    time.Time `json:"sent"`
	Applied time.Time `json:"applied"`
}

// Load is how far an Extract has read the tables of its present snapshot.
type Load struct {
	TablesLeft int   `json:"tables_left"`
	Rows       int64 `json:"rows"`
	// Fraction and SecondsLeft are estimates, and zero until it has begun.
	Fraction    float64 `json:"fraction"`
	SecondsLeft float64 `json:"seconds_left"`
	// Tables are those being read.
	Tables []TableLoad `json:"tables,omitempty"`
}

// TableLoad is the same for one table.
type TableLoad struct {
	Table    trail.Name `json:"table"`
	Rows     int64      `json:"rows"`
	Estimate int64      `json:"estimated_rows"`
}

func (l *Load) String() string {
	if l.Fraction == 0 {
		return fmt.Sprintf("%d tables to load, waiting for a snapshot", l.TablesLeft)
	}
	const width = 20
	bar := strings.Repeat("#", int(l.Fraction*width))
	return fmt.Sprintf("[%-*s] %2.0f%%, %d rows read, %d tables and about %s left", width, bar, 100*l.Fraction, l.Rows, l.TablesLeft, time.Duration(l.SecondsLeft)*time.Second)
}
