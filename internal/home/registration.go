package home

import (
	"fmt"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Registration is what REGISTER EXTRACT made on the source.
type Registration struct {
	Slot   string `json:"slot"`
	Plugin string `json:"plugin"`
	// Publication is the one made for the group, if any.
	Publication string `json:"publication,omitempty"`
	Server
	Timeline int32 `json:"timeline"`
	// Since is where the slot starts, and Created when, by the source's clock.
	// Both are zero until the slot exists.
	Since   trail.CommitID `json:"since"`
	Created time.Time      `json:"created,omitzero"`
	Stream  Stream         `json:"stream,omitzero"`
}

// Server identifies a source database.
type Server struct {
	Kind string `json:"kind"`
	// System is empty if the server has no name for itself.
	System   string `json:"system"`
	Database string `json:"database"`
}

func (s Server) String() string {
	return fmt.Sprintf("database %q of %s system %q", s.Database, s.Kind, s.System)
}

// Is reports whether s may be the one that was registered. An upgrade can give
// a system the name that it lacked.
func (s Server) Is(registered Server) bool {
	if registered.System == "" {
		s.System = ""
	}
	return s == registered
}

// Stream is what lies behind a YugabyteDB slot, and what the slot has frozen.
// The server cannot be asked for that later.
type Stream struct {
	ID string `json:"id"`
	// RetentionHours is how long the release keeps an unread slot by default.
	RetentionHours int `json:"retention_hours"`
	// Publications are the OIDs of those that are older than the slot.
	Publications map[string]uint32 `json:"publications,omitempty"`
	// Tables are by OID, each as it was first seen.
	Tables map[uint32]StreamTable `json:"tables,omitempty"`
}

// StreamTable is a table as a Stream knows it.
type StreamTable struct {
	Name     trail.Name     `json:"name"`
	Identity trail.Identity `json:"identity"`
	Storage  uint32         `json:"storage"`
}

// firstReadWithin is how soon YugabyteDB gives up on a slot that was never read.
const firstReadWithin = 4 * time.Hour

// Expiry returns when the source, with its default settings, gives up a slot
// that was last read at the given time, or never. It is zero if it does not.
func (r Registration) Expiry(lastRead time.Time) time.Time {
	switch {
	case r.Stream.RetentionHours == 0:
		return time.Time{}
	case lastRead.IsZero():
		return r.Created.Add(firstReadWithin)
	}
	return lastRead.Add(time.Duration(r.Stream.RetentionHours) * time.Hour)
}
