// Package source is the contract between an Extract and a kind of database.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// ErrReconnect ends a stream that is to be opened again at once.
var ErrReconnect = errors.New("the stream must be opened again")

// ErrStandby refuses a server that a failover may yet make fit.
var ErrStandby = errors.New("the source is a standby: name the primary, or name all hosts and add target_session_attrs=read-write")

// Settled is how long a connection must last to count as sound.
const Settled = time.Minute

// Spoiled means that the open transaction has done something to a table that the stream cannot tell.
type Spoiled struct {
	Table trail.Name
	// At is the place in the source's own terms.
	At    string
	Cause error
	// Reload is set if the user wants the table loaded again.
	Reload bool
	// Advice, if it is set, says how to get past it.
	Advice string
}

func (s *Spoiled) Error() string {
	advice := cmp.Or(s.Advice, fmt.Sprintf("RELOAD TABLE %s gets past it, and so does TABLEEXCLUDE", s.Table))
	return fmt.Sprintf("at %s, a change to %s cannot be captured: %v.\n  The Extract stays before it. %s", s.At, s.Table, s.Cause, advice)
}

// Kind is a family of databases.
type Kind interface {
	Open(context.Context, Request) (Stream, error)
	Snapshot(context.Context, Loading) (load.Snapshot, error)
	// Validate returns the layouts of the selected tables. The registration may be zero.
	Validate(context.Context, *paramfile.File, home.Registration) ([]finding.Finding, []*trail.Table, error)
}

// Loading asks for a snapshot.
type Loading struct {
	Params *paramfile.File
	// Registration is zero for an Extract that only loads. The snapshot must have all up to Position.
	Registration home.Registration
	Position     trail.CommitID
	// Rough is set if its hand-over need not be exact.
	Rough bool
	Log   hclog.Logger
}

// Request says what to capture, and from where on.
type Request struct {
	Home         home.Home
	Group        string
	Params       *paramfile.File
	Registration *home.Registration
	// LastCommit is the last transaction in any trail. If there is none from this
	// server, it has only an ID: where the registration starts. So has one that the Extract made.
	LastCommit trail.Commit
	// Position is how far all trails hold the source's log, on Timeline.
	// After a crash, one of several may be further.
	Position trail.CommitID
	Timeline int32
	// Heard is a time, by the source's clock, by which its log had reached Position.
	Heard time.Time
	// Begin, if it is set, is where capture is to start. A stream that cannot
	// go there at once returns only commits.
	Begin home.Point
	// Checkpointed is when the source was last read, if ever.
	Checkpointed time.Time
	// Remember stores what the source has since learnt about the registration.
	Remember func() error
	// Steady reports whether the reader is slowed or held by request, and so must not catch up.
	Steady func() bool
	// Loops returns which origins are left out, as SET has changed that.
	Loops func() *rule.Loops
	// Spool has room for open transactions. It is nil if the source is to keep them.
	Spool *spool.Spool
	// Loading are the tables that are to be loaded, and may not be published yet.
	Loading []home.Pending
	// First is set until the process has had a stream.
	First bool
	// Stalls counts the connections in a row that did not get past Position.
	Stalls int
	// Failing is for how long they have been breaking soon after they were made.
	Failing time.Duration
	Log     hclog.Logger
}

// Furthest is the later of a position and LastCommit.
func (r Request) Furthest(position trail.CommitID) trail.CommitID {
	return slices.MaxFunc([]trail.CommitID{position, r.LastCommit.ID}, trail.CommitID.Compare)
}

// Stream is one connection's worth of changes. A source opens one only if it
// continues the request's position without a gap.
type Stream interface {
	// Source describes the server, for the trail's headers.
	Source() trail.Source
	// Timeline is the history that the positions now belong to.
	Timeline() int32
	// End returns a point that follows all that has committed so far.
	End(ctx context.Context) (home.Point, error)
	// Passed reports whether Next has returned all up to such a point.
	Passed(ctx context.Context, end home.Point) (bool, error)

	// Next returns the next record, which is valid until the next call. It
	// returns nil when there is a pause, at least every fraction of a second. It can go on after a Spoiled.
	Next(ctx context.Context) (*trail.Record, error)
	// Position is such that Next has returned every commit up to it.
	Position() trail.CommitID
	// Heard is the source's clock when it sent the latest message.
	Heard() time.Time
	// Lag is how long before it was sent the latest transaction committed.
	Lag() time.Duration
	// CatchingUp reports whether it reads a backlog in a way that costs the
	// source more, and that must not be held up.
	CatchingUp() bool
	// Place tells of the latest change: its transaction, its own position, and
	// the commit's time or, if that is not known yet, when it was sent.
	Place() trail.Commit
	// Origin is the replication origin of the open transaction. It is empty if it has none, or the source leaves out all that do.
	Origin() string
	// TableID is the OID of the latest row's table, or zero if the stream tells only names.
	TableID() uint32
	// Tables lists those that are selected now. A partitioned one counts only if schemas are carried.
	Tables(ctx context.Context) ([]home.Pending, error)
	// Sequences is catalog.Sequences.
	Sequences(ctx context.Context, wanted func(name, owner trail.Name) bool) ([]catalog.Sequence, error)
	// FollowsSchema reports whether Next returns schema changes, as OpSchema or as changes to ddl.Definitions.
	FollowsSchema() bool
	// Redefined returns what the latest record, which is one of those, stands for.
	Redefined(context.Context, *trail.Record) (ddl.Change, error)
	// Define returns a table as it is now, or nil.
	Define(ctx context.Context, name trail.Name) (*trail.Definition, error)
	// Confirm lets the source forget all up to position, which must be durable.
	Confirm(position trail.CommitID)
	// Close tells the source the last confirmed position, if it still can.
	Close()
}
