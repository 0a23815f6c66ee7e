package home

import (
	"cmp"
	"slices"
	"time"

	"github.com/trailgate/trailgate/trail"
)

// Extract is an Extract's checkpoint.
type Extract struct {
	Trails []Trail `json:"trails"`
	// Position is how far the trails hold the source's log. The source is
	// never told of a later one. It is zero before the first run.
	Position trail.CommitID `json:"position"`
	Timeline int32          `json:"timeline"`
	// Heard is a time, by the source's clock, by which its log had reached Position.
	Heard time.Time `json:"heard,omitzero"`
	// Committed is the time of the last transaction that was captured or skipped.
	Committed time.Time `json:"committed,omitzero"`
	// Begin, until capture gets there, is the point before which all is skipped.
	Begin Point `json:"begin,omitzero"`
	// Loads hold at Position.
	Loads    Loads          `json:"loads,omitzero"`
	Upcoming *UpcomingLoads `json:"upcoming_loads,omitempty"`
	// Upstream is set for a pump.
	Upstream *Upstream `json:"upstream,omitempty"`
	// LoadOnly is set if it was added with SOURCEISTABLE.
	LoadOnly bool  `json:"load_only,omitempty"`
	Setup    Setup `json:"setup,omitzero"`
	Run      Run   `json:"run"`
}

// DefaultMegabytes is the size of a trail's files, unless another is given.
const DefaultMegabytes = 500

// Trail is a trail that an Extract writes.
type Trail struct {
	Prefix    string         `json:"prefix"`
	ID        string         `json:"id"`
	Megabytes int            `json:"megabytes"`
	FirstSeq  uint32         `json:"first_seq,omitempty"`
	Synced    trail.Position `json:"synced"`
	// Remote is an RMTTRAIL's prefix at its host. Prefix is then its Outbox.
	Remote    string   `json:"remote,omitempty"`
	Delivered Delivery `json:"delivered,omitzero"`
}

// Keyword is what parameters and commands call its kind.
func (t Trail) Keyword() string {
	if t.Remote != "" {
		return "RMTTRAIL"
	}
	return "EXTTRAIL"
}

// Name is the prefix that they call it by.
func (t Trail) Name() string { return cmp.Or(t.Remote, t.Prefix) }

// SameTrail reports whether two of an Extract's go by one keyword and name.
func (h Home) SameTrail(a, b Trail) bool {
	return a.Keyword() == b.Keyword() && h.SamePath(a.Name(), b.Name())
}

// WriterOf returns the Extract that has the trail with the given prefix, or "".
func (h Home) WriterOf(prefix string) (string, error) {
	groups, err := h.Extracts().Groups()
	for _, group := range groups {
		extract, err := h.Extracts().Load(group)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(extract.Trails, func(t Trail) bool { return h.SamePath(t.Prefix, prefix) }) {
			return group, nil
		}
	}
	return "", err
}

// Setup is what ADD EXTRACT or ADD REPLICAT said of a group's files. Empty paths are the usual ones.
type Setup struct {
	Params      string    `json:"params,omitempty"`
	Report      string    `json:"report,omitempty"`
	Description string    `json:"description,omitempty"`
	Added       time.Time `json:"added,omitzero"`
}

// Replicat is what the home knows of a Replicat. Its checkpoint proper is in
// the target, with the rows.
type Replicat struct {
	Trail string `json:"trail"`
	// Table holds the checkpoint. Unless it was named, it is zero until the first run.
	Table trail.Name `json:"checkpoint_table,omitzero"`
	// Position is the last commit of trail TrailID that the target is known to
	// have flushed. Files are purged on the strength of it.
	Position  trail.CommitID `json:"position"`
	TrailID   string         `json:"trail_id,omitempty"`
	At        trail.Position `json:"at,omitzero"`
	Committed time.Time      `json:"committed,omitzero"`
	// Begin is where it has been told to start, until it has applied something from there.
	Begin Start `json:"begin,omitzero"`
	// Skipped is what SKIPTRANSACTION has discarded since the last start. The next counts it, and spares the file.
	Skipped []Skipped `json:"skipped,omitempty"`
	Setup   Setup     `json:"setup,omitzero"`
	Run     Run       `json:"run"`
}

// HasPassed reports whether the Replicat is known to have applied what follows a start.
func (r Replicat) HasPassed(s Start) bool {
	return !s.IsZero() && s.After.Compare(r.Position) < 0 && !s.Time.After(r.Committed)
}

// Skipped counts a table's changes.
type Skipped struct {
	Table   trail.Name `json:"table"`
	Target  trail.Name `json:"target"`
	Changes int64      `json:"changes"`
}

// Start is a place in a trail. At most one field is set.
type Start struct {
	After trail.CommitID `json:"after,omitzero"`
	// Time is that of the earliest commit that is wanted.
	Time time.Time `json:"time,omitzero"`
}

// IsZero reports whether s names no place.
func (s Start) IsZero() bool { return s.After.IsZero() && s.Time.IsZero() }

// InTrail returns s as a reader takes it.
func (s Start) InTrail() trail.Start {
	if s.Time.IsZero() {
		return trail.After(s.After)
	}
	return trail.AfterTime(s.Time.Add(-time.Microsecond))
}

// Skips words what a Replicat that starts at s leaves out.
func (s Start) Skips() string {
	if s.After.IsZero() {
		return Point{Time: s.Time}.Skips()
	}
	return "what committed up to " + s.After.String()
}
