package plan

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/trail"
)

// Route joins one source layout to one target table.
type Route struct {
	Source *trail.Table
	Target *catalog.Table
	// Columns holds the target's column for each of the source's.
	Columns []*catalog.Column
	// Key indexes the source's key columns, in the order of the target's index
	// if it has one. It is empty for a table without a key.
	Key []int
	// Unique is set if the target cannot hold two rows with one key.
	Unique bool
	Order  Order
	// History is set if inserts must arrive in the source's order.
	History bool
	// Overwrites lets a set of inserts overwrite rows. PassesUpdates and
	// PassesDeletes let such sets miss theirs.
	Overwrites, PassesUpdates, PassesDeletes bool
	// Watch is nil unless it looks for conflicts. It then tolerates nothing by itself.
	Watch *Watch

	keyNames string // equal for routes whose keys can be compared
	// takesDefaults is set if the target fills a column of its own.
	takesDefaults bool
	rootHash      uint64 // sets the table's keys apart from those of others
}

// Order is how much of the source's order a route's changes must keep.
type Order uint8

const (
	// Free changes may be folded and sorted.
	Free Order = iota
	// Kept changes stay in order among all changes that do, as foreign keys need.
	Kept
	// Total changes keep everything around them in order too: a trigger may
	// look at any table.
	Total
)

// NewRoute matches columns by name.
func NewRoute(source *trail.Table, target *catalog.Table) (*Route, error) {
	r := &Route{Source: source, Target: target, rootHash: maphash.Comparable(seed, target.Root())}
	for i, c := range source.Columns {
		column := target.Column(c.Name)
		if column == nil {
			return nil, fmt.Errorf("source table %s has the column %q of type %q, and target table %s does not: add it there", source.Name, c.Name, c.Type, target.Name)
		}
		if r.Columns = append(r.Columns, column); c.Key {
			r.Key = append(r.Key, i)
		}
	}
	for _, name := range source.Unsent {
		if column := target.Column(name); column != nil && !column.Generated {
			return nil, fmt.Errorf("the source does not send the generated column %q of %s, and target table %s would not compute it: make it a generated column there, or drop it",
				name, source.Name, target.Name)
		}
	}
	for i, column := range target.Columns {
		r.takesDefaults = r.takesDefaults || column.HasDefault && !column.Generated && !slices.Contains(r.Columns, &target.Columns[i])
	}
	r.orderKey()
	return r, nil
}

// Tolerate lets sets deal with collisions, where a key finds one row at most,
// and an update that finds none cannot be one that changes an identity column.
func (r *Route) Tolerate(inserts, updates, deletes bool) {
	for i, column := range r.Columns {
		if column.AlwaysIdentity && !slices.Contains(r.Key, i) {
			return
		}
	}
	if r.Unique && r.Watch == nil {
		r.Overwrites, r.PassesUpdates, r.PassesDeletes = inserts, updates, deletes
	}
}

// rounding matches the types that take a more exact value without an error.
var rounding = regexp.MustCompile(`^(real|double precision|numeric\(|money|date|time|interval|"char"|name|jsonb)`)

// Rounded describes the columns whose values may lose something on the way.
// A computed one has no type of its own to compare.
func (r *Route) Rounded(computed func(column int) bool) (columns []string) {
	for i, column := range r.Columns {
		if from := r.Source.Columns[i].Type; from != column.Type && from != column.BareType && rounding.MatchString(column.Type) && !column.Generated && !computed(i) {
			columns = append(columns, fmt.Sprintf("%s (%s to %s)", column.Name, from, column.Type))
		}
	}
	return columns
}

// Unindexed returns the key's columns if no index of the target starts with one of them.
func (r *Route) Unindexed() (names []string) {
	for _, i := range r.Key {
		if names = append(names, r.Columns[i].Name); slices.Contains(r.Target.Leading, r.Columns[i].Name) {
			return nil
		}
	}
	return names
}

func (r *Route) orderKey() {
	var names []string
	for _, i := range r.Key {
		names = append(names, r.Columns[i].Name)
	}
	slices.Sort(names)
	for _, unique := range r.Target.Keys {
		if !slices.ContainsFunc(unique, func(name string) bool { return !slices.Contains(names, name) }) {
			r.Unique, names = true, append(slices.Clone(unique), names...)
			break
		}
	}
	slices.SortFunc(r.Key, func(a, b int) int {
		return slices.Index(names, r.Columns[a].Name) - slices.Index(names, r.Columns[b].Name)
	})
	r.keyNames = strings.Join(names, "\x00")
}

// Change is a source change on its way to one target table.
type Change struct {
	Op trail.Op
	// Blind is set if no conflict is to be looked for, though the route is watched.
	Blind    bool
	Route    *Route // nil for a truncate
	Old, New []trail.Value
	Truncate *Truncate
	// Index is the caller's, to find the change's transaction by.
	Index int
	// Parts are the changes that a watched one has been folded from.
	Parts []*Change
}

// Truncate is the target tables that one source statement emptied.
type Truncate struct {
	Tables []*catalog.Table
	// Sources has the source's table for each.
	Sources         []trail.Name
	RestartIdentity bool
	// Shares has those of the tables that lose only a shard's rows.
	Shares map[*catalog.Table]*Share
}

// Before returns the row that identifies the one to change.
func (c *Change) Before() []trail.Value {
	if len(c.Old) > 0 {
		return c.Old
	}
	return c.New
}

// follows reports whether c may be about the row that an earlier change left.
// Under FULL, the key may be newer than both, and two rows may have shared it.
func (c *Change) follows(earlier *Change) bool {
	if c.Route.Unique || len(earlier.New) == 0 {
		return true
	}
	for i, old := range c.Old {
		if left := earlier.New[i]; old.Kind != trail.Absent && left.Kind != trail.Absent && !same(old, left) {
			return false
		}
	}
	return true
}

// Moves reports whether the change is an update that may give its row another key.
func (c *Change) Moves() bool {
	return c.Op == trail.OpUpdate && slices.ContainsFunc(c.Route.Key, func(column int) bool { return !c.Keeps(column) })
}

// Keeps reports whether an update is known to leave a column as it is.
func (c *Change) Keeps(column int) bool {
	switch after := c.New[column]; {
	case after.Kind == trail.Absent:
		return true
	case len(c.Old) == 0: // the source sends the old key whenever it changes
		return c.Route.Source.Columns[column].Key
	default:
		return same(c.Old[column], after)
	}
}

func same(a, b trail.Value) bool { return a.Kind == b.Kind && bytes.Equal(a.Text, b.Text) }
