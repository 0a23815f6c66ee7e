package home

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Path is a DISTPATH: a trail, and where it is copied to.
type Path struct {
	Trail string `json:"trail"`
	// Target is the URL of a Manager's trail, or of a bucket's.
	Target    string `json:"target"`
	TokenFile string `json:"token_file,omitempty"`
	CAFile    string `json:"ca_file,omitempty"`
	// DelaySeconds is how long a bucket may wait for what has been written.
	DelaySeconds int `json:"delay_seconds,omitempty"`
	// FirstSeq is the earliest file that a target without any gets.
	FirstSeq  uint32   `json:"first_seq,omitempty"`
	Delivered Delivery `json:"delivered,omitzero"`
	Setup     Setup    `json:"setup,omitzero"`
	Run       Run      `json:"run"`
}

// Delivery is how much of a trail is known to be on the disk elsewhere. Files are purged on the strength of it.
type Delivery struct {
	TrailID   string         `json:"trail_id"`
	At        trail.Position `json:"at"`
	Position  trail.CommitID `json:"position"`
	Committed time.Time      `json:"committed,omitzero"`
}

// Upstream is the trail that a pump reads, in place of a database.
type Upstream struct {
	Trail string `json:"trail"`
	// TrailID is that of the trail in which the Extract's Position lies.
	TrailID string         `json:"trail_id,omitempty"`
	At      trail.Position `json:"at,omitzero"`
	// Begin is where it has been told to start, until it has got there.
	Begin Start `json:"begin,omitzero"`
	// Passthru is set if it last ran under PASSTHRU, so that the deliveries of its trails are of this one.
	Passthru bool `json:"passthru,omitempty"`
}

// Paths returns the DISTPATHs' records.
func (h Home) Paths() Records[Path] {
	return Records[Path]{h, ".cpd", func(group string) string {
		return fmt.Sprintf("there is no DISTPATH %[1]s in home %[2]s; in trailgate admin, run ADD DISTPATH %[1]s SOURCE <prefix> TARGET <url>", group, h)
	}}
}

// Outbox returns the prefix at which an Extract keeps a remote trail until that is delivered.
func Outbox(group, remote string) string {
	return filepath.Join("dirdat", "outbox", group, filepath.Base(remote))
}

// IsPump reports whether a group is an Extract that reads a trail.
func (h Home) IsPump(group string) bool {
	e, _ := h.Extracts().Load(group) // who needs the record itself meets any fault in it
	return e.Upstream != nil
}
