// Package logical captures from a server that speaks PostgreSQL's replication
// protocol. An Engine supplies what differs from one kind of server to another.
package logical

import (
	"context"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/snapshot"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// The output plugins.
const (
	PGOutput     = "pgoutput"
	YBOutput     = "yboutput"
	TestDecoding = "test_decoding"
)

// StartOver is the way out when changes have been lost at the source.
const StartOver = "The trail is intact and can still be applied. To go on, register a new Extract with a new trail and reload the target"

// Engines returns the engine for a server, and an error unless that is fit for
// capture. An engine that comes with an error can still judge tables.
type Engines func(context.Context, *Link) (Engine, error)

// Engine is a kind of server, on one link to it.
type Engine interface {
	// Identity names the server and its database.
	Identity() home.Server
	// Plugin returns the plugin that serves one asked for.
	Plugin(asked string) (string, error)
	// Obstacle says why a plugin cannot capture a table safely, and what to do
	// about it. It is zero if it can.
	Obstacle(table catalog.Relation, plugin string) finding.Finding
	// End returns a point that follows all that has committed so far, and that
	// a stream will pass even if the server stays idle.
	End(context.Context) (home.Point, error)

	// CheckRoom refuses a server that could not create another slot.
	CheckRoom(context.Context) error
	// CreateSlot creates the registration's slot, and completes the registration.
	CreateSlot(ctx context.Context, reg *home.Registration, tables []Selected) error
	// TakeOver gives the registration a slot on this server, in a new epoch,
	// unless the server shows that it would not follow the trail without a gap.
	// It reports whether the slot was there already.
	TakeOver(context.Context, Succession) (carried bool, err error)
	// Snapshot returns one of the present, whose hand-over is exact.
	Snapshot(ctx context.Context, address string) (*snapshot.Snapshot, error)
	// Lingers is how long a slot may count as active after its reader has left.
	Lingers() time.Duration
	// Resume returns the request's slot, if that can go on without a gap.
	// START_REPLICATION itself would skip one silently.
	Resume(context.Context, source.Request) (Slot, error)
}

// TrailEnd is the last commit that a trail has from its source, or where
// capture from that source began.
type TrailEnd struct {
	Commit   trail.CommitID
	Timeline int32
}

// Succession is what a server needs to take the place of a group's source.
type Succession struct {
	Registration *home.Registration
	End          TrailEnd
	Tables       []Selected
	// Remember stores the registration.
	Remember func() error
}

// Selected is a table that holds rows, and that a TABLE statement names.
type Selected struct {
	catalog.Relation
	// Truncates is set if its truncates are to be captured.
	Truncates bool
}

// Slot is a replication slot, during one stream.
type Slot interface {
	Start() Start
	// Review checks the selected tables, at the start and then periodically.
	Review(context.Context, []Selected) error
	// Identity is the replica identity by which the slot decodes a table.
	Identity(catalog.Relation) trail.Identity
	// Catalog waits a little for the catalog to show a transaction. The stream
	// can be ahead of it: a transaction is sent once it is logged, and visible
	// only after that.
	Catalog(ctx context.Context, xid uint32) (CatalogState, error)
	// Amend corrects a row that the plugin is known to misreport.
	Amend(*trail.Record)

	// Acknowledgement is what to tell the server when a position is durable.
	// The server ignores 0.
	Acknowledgement(trail.CommitID) pglogrepl.LSN
	Backlog(context.Context) (Backlog, error)
	// Passed reports whether a stream that has reached a position, and a
	// commit's time, has returned all up to the engine's End.
	Passed(ctx context.Context, end, reached home.Point) (bool, error)
	// Explain adds the cause and the next step to an error that ended the
	// stream, if it knows them.
	Explain(err error, position trail.CommitID) error
}

// Start is how a slot's stream begins.
type Start struct {
	Plugin   string
	Position trail.CommitID
	Timeline int32
	// Unconfirmed is where the slot stands, if that is before the trails' end and the
	// stretch between is to be compared with the trail.
	Unconfirmed pglogrepl.LSN
	// Keepalives is set if, between transactions, every commit before a
	// keepalive's position has been sent.
	Keepalives bool
}

// CatalogState is what Slot.Catalog found.
type CatalogState struct {
	// Behind is set if the transaction is still not visible.
	Behind bool
	// Version changes with the tables' names, keys and replica identities.
	Version int64
}

// Before returns the position that covers all that ends at or before lsn.
func Before(lsn pglogrepl.LSN, epoch uint32) trail.CommitID {
	return trail.CommitID{Epoch: epoch, LSN: max(uint64(lsn), 1) - 1}
}

// After is the inverse of Before.
func After(position trail.CommitID) pglogrepl.LSN { return pglogrepl.LSN(position.LSN + 1) }
