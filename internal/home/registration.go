package home

import (
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/paramfile"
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
	// FormerSystems are those that NEWSOURCE has left behind.
	FormerSystems []string `json:"former_systems,omitempty"`
	// Successor is the server on which an unfinished NEWSOURCE may have made the slot.
	Successor string `json:"successor,omitempty"`
	// FollowsSchema is set once the event triggers serve the group. Matched are then the patterns in TABLE that
	// have been found to match tables, and LeftOut the names in COLSEXCEPT that have been found to be those of columns.
	FollowsSchema bool     `json:"follows_schema,omitempty"`
	Matched       []string `json:"matched,omitempty"`
	LeftOut       []string `json:"left_out,omitempty"`
	// Tables are the database's as they were last seen, then their former states.
	Tables []KnownTable `json:"tables,omitempty"`
	// Serving is the server whose binlog was last read. It is the System, unless the log is read ByGTID.
	Serving string `json:"serving,omitempty"`
	ByGTID  bool   `json:"by_gtid,omitempty"`
}

// Binlog is the Plugin of a registration with MySQL or OceanBase. That has a History, and no slot.
const Binlog = "binlog"

// ReadsBinlog reports whether it is such a one.
func (r Registration) ReadsBinlog() bool { return r.Plugin == Binlog }

// NoteNames is for statements that have passed their checks. A file that follows the schema may go on
// naming their tables and columns after the source has renamed or dropped them.
func (r *Registration) NoteNames(rules []paramfile.Rule) (changed bool) {
	var matched, leftOut []string
	if !r.FollowsSchema {
		rules = nil
	}
	for _, rule := range rules {
		if matched = append(matched, rule.Source.String()); rule.Options.Except {
			leftOut = append(leftOut, rule.Options.Columns...)
		}
	}
	changed = !slices.Equal(matched, r.Matched) || !slices.Equal(leftOut, r.LeftOut)
	r.Matched, r.LeftOut = matched, leftOut
	return changed
}

// HasMatched reports whether NoteNames has a pattern.
func (r Registration) HasMatched(p paramfile.Pattern) bool {
	return slices.Contains(r.Matched, p.String())
}

// KnownTable is what reading a table's changes depends on.
type KnownTable struct {
	OID       uint32         `json:"oid"`
	Name      trail.Name     `json:"name"`
	Ancestors []trail.Name   `json:"ancestors,omitempty"`
	Identity  trail.Identity `json:"identity"`
	Key       []string       `json:"key,omitempty"`
	// Columns are known only under FULL.
	Columns []string `json:"columns,omitempty"`
	// Until is set on a former state: it ended at some time before that.
	Until Point `json:"until,omitzero"`
}

// Equal reports whether the two are the same in every field.
func (t KnownTable) Equal(other KnownTable) bool {
	return t.OID == other.OID && t.Name == other.Name && t.Identity == other.Identity && t.Until == other.Until &&
		slices.Equal(t.Ancestors, other.Ancestors) && slices.Equal(t.Key, other.Key) && slices.Equal(t.Columns, other.Columns)
}

// Server identifies a source database.
type Server struct {
	Kind string `json:"kind"`
	// System is empty if the server has no name for itself.
	System   string `json:"system"`
	Database string `json:"database"`
}

func (s Server) String() string {
	if s.Database == "" {
		return fmt.Sprintf("%s server %q", s.Kind, s.System)
	}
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
	// Refreshes is set if it takes in new tables only from time to time.
	Refreshes bool `json:"refreshes,omitempty"`
	// Publications are the OIDs of those that are older than the slot.
	Publications map[string]uint32 `json:"publications,omitempty"`
	// Tables are by OID, each as it was first seen.
	Tables map[uint32]StreamTable `json:"tables,omitempty"`
}

// StreamTable is a table as a Stream knows it.
type StreamTable struct {
	Name     trail.Name     `json:"name"`
	Identity trail.Identity `json:"identity"`
	// Storage is 0 while the table is not selected.
	Storage uint32 `json:"storage"`
	// Read is set once the slot is known to read the table.
	Read bool `json:"read,omitempty"`
}

// FirstReadWithin is how soon YugabyteDB gives up on a slot, or a table of one, that was never read.
const FirstReadWithin = 4 * time.Hour

// Expiry returns when the source, with its default settings, gives up a slot
// that was last read at the given time, or never. It is zero if it does not.
func (r Registration) Expiry(lastRead time.Time) time.Time {
	switch {
	case r.Stream.RetentionHours == 0:
		return time.Time{}
	case lastRead.IsZero():
		return r.Created.Add(FirstReadWithin)
	}
	return lastRead.Add(time.Duration(r.Stream.RetentionHours) * time.Hour)
}
