package home

import (
	"fmt"
	"time"

	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/trail"
)

// Point is a place in a source's history, by its log or by its clock.
type Point struct {
	LSN  uint64    `json:"lsn,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// With is set if the transaction at LSN itself lies after the point.
	With bool `json:"with,omitempty"`
}

// IsZero reports whether p names no place.
func (p Point) IsZero() bool { return p.LSN == 0 && p.Time.IsZero() }

func (p Point) String() string {
	if p.LSN == 0 {
		return moment.Echo(p.Time)
	}
	return trail.CommitID{LSN: p.LSN}.String()
}

// Exact is String, with all of a time's digits.
func (p Point) Exact() string {
	if p.LSN == 0 {
		return p.Time.UTC().Format(time.RFC3339Nano)
	}
	return p.String()
}

// Passed reports whether p, which has both fields, lies beyond another point.
func (p Point) Passed(other Point) bool {
	if other.LSN != 0 {
		return p.LSN >= other.LSN
	}
	return p.Time.After(other.Time)
}

// IsAt reports whether an Extract at position has nothing left to skip before p.
func (p Point) IsAt(position trail.CommitID) bool { return p.LSN != 0 && position.LSN+1 >= p.LSN }

// Precedes reports whether an Extract that begins at p wants a transaction.
func (p Point) Precedes(c *trail.Commit) bool {
	if p.LSN == 0 {
		return !c.Time.Before(p.Time)
	}
	return c.ID.LSN > p.LSN || p.With && c.ID.LSN == p.LSN
}

// Skips words what an Extract that begins at p leaves out.
func (p Point) Skips() string {
	if p.LSN == 0 || p.With {
		return "what committed before " + p.String()
	}
	return "what committed up to " + p.String()
}

// CheckBegin refuses a Begin that the source can no longer send from. To start
// at the earliest point instead would hide a gap.
func (e Extract) CheckBegin(reg Registration) error {
	switch begin := e.Begin; {
	case begin.IsZero():
		return nil
	case begin.LSN != 0 && begin.LSN <= reg.Since.LSN:
		return reg.tooEarly(begin, Point{LSN: reg.Since.LSN + 1})
	case begin.LSN != 0 && begin.LSN <= e.Position.LSN && e.Position.Epoch == reg.Since.Epoch:
		return alreadyRead(begin, Point{LSN: e.Position.LSN + 1})
	case begin.LSN != 0:
		return nil
	case begin.Time.Before(reg.Created.Truncate(time.Second)): // times are typed in whole seconds
		return reg.tooEarly(begin, Point{Time: reg.Created.In(begin.Time.Location())})
	case !begin.Time.After(e.Committed):
		return alreadyRead(begin, Point{Time: e.Committed.In(begin.Time.Location())})
	}
	return nil
}

func (r Registration) tooEarly(begin, slot Point) error {
	if r.ReadsBinlog() {
		return fmt.Errorf("the Extract cannot begin at %s: its schema history starts at %s. Begin there or later, or UNREGISTER it and give REGISTER EXTRACT the earlier BEGIN", begin, slot)
	}
	return fmt.Errorf("the Extract cannot begin at %s: the source has kept its changes only since REGISTER EXTRACT, at %s. Begin there or later", begin, slot)
}

func alreadyRead(begin, reached Point) error {
	return fmt.Errorf("the Extract cannot go back to %s: it has read up to %s, and the source does not send that again. "+
		"What it captured is in the trail, and trailgate replay --after applies it", begin, reached)
}
