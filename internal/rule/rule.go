// Package rule holds what a TABLE or MAP statement says beyond its names, in the
// form in which paramfile hands it to those that act on it.
package rule

import (
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/syntax"
)

// Ops is a set of the kinds of row change.
type Ops uint8

// Each is one kind.
const (
	Inserts Ops = 1 << iota
	Updates
	Deletes
	AllOps = Inserts | Updates | Deletes
)

// Options are zero for a statement that passes all changes on as they are.
type Options struct {
	Switches
	ColumnMatches []ColumnMatch
	Responses     Responses

	Filters []Filter
	// Columns are those to keep or, with Except, to leave out.
	Columns []string
	Except  bool
	// Map is nil without COLMAP.
	Map       *ColumnMap
	Key       []string
	Tokens    []Assignment
	Lookups   []Lookup
	Events    Events
	Reading   Reading
	Conflicts Conflicts

	// NeedsCommit is set if a change cannot be dealt with before its commit is known.
	NeedsCommit bool
}

// Switches are the parameters that hold for later statements, until their opposite.
type Switches struct {
	IgnoreInserts, IgnoreUpdates, IgnoreDeletes bool
	GetReplicates, IgnoreApplications           bool

	CompressUpdates, CompressDeletes bool
	GetBefores, IgnoreBefores        bool
	// AllBefores is LOGALLSUPCOLS.
	AllBefores bool

	FilterSync, FirstMatch, AllowDuplicate bool
	TrimSpaces, TrimVarSpaces              bool

	InsertAll, InsertUpdates, InsertDeletes, UpdateInserts, UpdateDeletes bool
	InsertMissingUpdates, OverrideDuplicates, HandleCollisions            bool

	Topic Topic
}

// Ignores reports whether changes of a kind are left out.
func (s *Switches) Ignores(op Ops) bool {
	return op == Inserts && s.IgnoreInserts || op == Updates && s.IgnoreUpdates || op == Deletes && s.IgnoreDeletes
}

// KeepsDeleted reports whether the target keeps rows that the source deletes, in some form.
func (s *Switches) KeepsDeleted() bool { return s.InsertAll || s.InsertDeletes || s.UpdateDeletes }

// Filter is a FILTER or a WHERE.
type Filter struct {
	Test *syntax.Expr
	// Tested are the changes that it applies to. The others pass.
	Tested Ops
	// Raises is the error for a change that fails the test, if it is one.
	Raises string
}

// Assignment is name = expression.
type Assignment struct {
	Name  string
	Value *syntax.Expr
	// Fact is set for a token whose whole value is in the commit record.
	Fact expr.Fact
}

// ColumnMap is a COLMAP.
type ColumnMap struct {
	UseDefaults bool
	Assignments []Assignment
}

// ColumnMatch is a COLMATCH: two names, a prefix or a suffix.
type ColumnMatch struct{ Target, Source, Prefix, Suffix string }

// Lookup is an SQLEXEC inside a statement.
type Lookup struct {
	ID string
	// Query numbers its parameters as PostgreSQL does. If it is empty, Routine is called.
	Query, Routine string
	Parameters     []Assignment
	// On are the changes that it runs for, or zero for all.
	On           Ops
	BeforeFilter bool
	Every        Frequency
	OnError      LookupResponse
	// Required makes a MISSING parameter an error.
	Required bool
}

// Frequency is how often a Lookup runs.
type Frequency uint8

// In the order of EXEC's keywords.
const (
	EachMap Frequency = iota
	Once
	EachTransaction
	EachRow
)

// LookupResponse is what a failed Lookup leads to.
type LookupResponse uint8

// Raise goes to REPERROR, and Fatal past it.
const (
	Raise LookupResponse = iota
	Pass
	Report
	Fatal
)

// Events is a set of EVENTACTIONS.
type Events uint16

// Each is one action.
const (
	Stop Events = 1 << iota
	Abort
	IgnoreRecord
	IgnoreTransaction
	DiscardRecord
	LogInfo
	LogWarning
	ReportCounts
	Checkpoint
	Rollover
	Suspend
	// Drops are those that keep the row from being passed on.
	Drops = IgnoreRecord | IgnoreTransaction | DiscardRecord
)

// Action is what REPERROR does about a change that fails.
type Action uint8

// In the order of REPERROR's keywords.
const (
	Abend Action = iota
	Discard
	Ignore
	Exception
	RetryOp
	TransAbort
	TransDiscard
	TransException
)

// ActionNames are those keywords.
var ActionNames = []string{"ABEND", "DISCARD", "IGNORE", "EXCEPTION", "RETRYOP", "TRANSABORT", "TRANSDISCARD", "TRANSEXCEPTION"}

func (a Action) String() string { return ActionNames[a] }

// OnTransaction reports whether the action concerns the change's whole transaction.
func (a Action) OnTransaction() bool { return a >= TransAbort }

// The codes that are no error's SQLSTATE. NotFound is the standard's for "no data".
const (
	Default  = "DEFAULT"
	Default2 = "DEFAULT2"
	NotFound = "02000"
)

// Response is a REPERROR.
type Response struct {
	Code    string
	Action  Action
	Retries int
	Delay   time.Duration
}

// Responses are in the file's order, so later ones count.
type Responses []Response

// To returns the response to an error's code or, failing that, to the fallback's.
func (r Responses) To(code, fallback string) Response {
	for _, wanted := range []string{code, fallback} {
		for _, response := range slices.Backward(r) {
			if response.Code == wanted {
				return response
			}
		}
	}
	return Response{}
}

// Has reports whether some response takes one of the actions.
func (r Responses) Has(actions ...Action) bool {
	return slices.ContainsFunc(r, func(response Response) bool { return slices.Contains(actions, response.Action) })
}
