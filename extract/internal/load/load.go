// Package load copies the rows that a source's tables have at one moment, over several connections.
package load

import (
	"context"
	"errors"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// Snapshot is a source at that moment. It lasts until Close.
type Snapshot interface {
	// Handover divides the transactions that it shows from those that it does not.
	Handover() home.Point
	// Measure fills in the tables' sizes, and which are partitioned.
	Measure(context.Context, []*Table) error
	// NewReader is called once for each worker.
	NewReader(Options) Reader
	// Awaited reports whether some session is known to wait for a table that is being read.
	Awaited(context.Context, *Table) bool
	Close()

	// These three tell of the present, for an Extract that has no stream.

	Source(context.Context) (trail.Source, error)
	Relations(context.Context) ([]catalog.Relation, error)
	Sequences(ctx context.Context, wanted func(name, owner trail.Name) bool) ([]catalog.Sequence, error)
}

// Reader is a connection that sees a Snapshot. From Open or Join until Leave, it keeps the table from being altered.
type Reader interface {
	// Open fills in the table, and returns conditions that divide its rows. It may give ErrStale or ErrGone.
	Open(context.Context, *Table) (parts []string, err error)
	// Join is for a table that another has opened. It does not wait for a lock.
	Join(context.Context, *Table) (joined bool, err error)
	// Read hands over a part's rows, with nil for NULL. A row that the trail cannot hold comes with the cause.
	Read(ctx context.Context, t *Table, part string, take func(row [][]byte, fault error) error) error
	Leave(context.Context) error
	Close()
}

// Table is one to be copied.
type Table struct {
	// OID is zero for a query, and on a source that has none.
	OID  uint32
	Name trail.Name

	Layout *trail.Table
	// Partitioned is set if it has no rows of its own, and is only to be described. Depth counts it and its ancestors.
	Partitioned bool
	Depth       int
	// Definitions are those of the tables that it descends from, the topmost first, and then its own.
	Definitions []*trail.Definition
	// Bytes is its size on the source, and Estimate the planner's count of its rows.
	Bytes, Estimate int64
	// Query lacks only a part's condition.
	Query string
	// Namesake is the OID of another that has its name, if it is gone.
	Namesake uint32

	// These belong to the copy's mutex.
	state   state
	parts   []string // that no worker has taken
	readers int
}

// ErrStale leaves a table to a later snapshot, because it has been altered since this one.
var ErrStale = errors.New("the table has been altered")

// ErrGone is for one that the snapshot does not have, or not among the selected.
var ErrGone = errors.New("there is no such table")
