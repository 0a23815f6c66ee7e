package rule

import "slices"

// Conflicts is what a statement says about rows that someone else has changed.
type Conflicts struct {
	// Update and Delete are COMPARECOLS in a Replicat, and GETBEFORECOLS in an Extract.
	Update, Delete Befores
	// Resolutions has those of each type, with the default one last.
	Resolutions [ConflictTypes][]Resolution
}

// Stated reports whether the statement says anything.
func (c *Conflicts) Stated() bool { return c.Update.Kind != 0 || c.Delete.Kind != 0 || c.Resolves() }

// Resolves reports whether it has a RESOLVECONFLICT.
func (c *Conflicts) Resolves() bool {
	return slices.ContainsFunc(c.Resolutions[:], func(r []Resolution) bool { return r != nil })
}

// Named returns the columns that its lists name.
func (c *Conflicts) Named() []string {
	names := slices.Concat(c.Update.Columns, c.Delete.Columns)
	for _, r := range slices.Concat(c.Resolutions[:]...) {
		names = append(names, r.Columns...)
	}
	return names
}

// Befores is the columns, beyond the key, whose values before a change matter.
type Befores struct {
	Kind    BeforesKind
	Columns []string
}

// BeforesKind is zero if the statement names none.
type BeforesKind uint8

// In the order of BeforesNames.
const (
	KeyOnly BeforesKind = iota + 1
	KeyAndChanged
	KeyIncluding
	AllColumns
	AllExcluding
)

// BeforesNames are the keywords.
var BeforesNames = []string{"KEY", "KEYANDMOD", "KEYINCLUDING", "ALL", "ALLEXCLUDING"}

// Has reports whether a column is among them, given whether the change alters it.
func (b Befores) Has(column string, changed bool) bool {
	switch b.Kind {
	case KeyAndChanged:
		return changed
	case KeyIncluding:
		return slices.Contains(b.Columns, column)
	case AllColumns, AllExcluding:
		return !slices.Contains(b.Columns, column)
	}
	return false
}

// Conflict is a way in which the target is not as a change expects.
type Conflict uint8

// In the order of ConflictNames.
const (
	InsertRowExists Conflict = iota
	UpdateRowExists
	UpdateRowMissing
	DeleteRowExists
	DeleteRowMissing
	// ConflictTypes is how many there are.
	ConflictTypes
)

// ConflictNames are the keywords.
var ConflictNames = []string{"INSERTROWEXISTS", "UPDATEROWEXISTS", "UPDATEROWMISSING", "DELETEROWEXISTS", "DELETEROWMISSING"}

func (c Conflict) String() string { return ConflictNames[c] }

// Resolution is how one group of columns is decided.
type Resolution struct {
	Method Method
	// By are the columns that USEMAX and its kin compare. A later one decides a tie.
	By []string
	// Columns is nil for the group of all that no other has.
	Columns []string
}

// Method is what is done about a conflict.
type Method uint8

// In the order of MethodNames.
const (
	Overwrite Method = iota
	Keep
	KeepAndDiscard
	UseMax
	UseMaxEq
	UseMin
	UseMinEq
	UseDelta
)

// MethodNames are the keywords.
var MethodNames = []string{"OVERWRITE", "IGNORE", "DISCARD", "USEMAX", "USEMAXEQ", "USEMIN", "USEMINEQ", "USEDELTA"}

func (m Method) String() string { return MethodNames[m] }

// Ranks reports whether the method compares the two rows.
func (m Method) Ranks() bool { return UseMax <= m && m <= UseMinEq }

// Prefers reports whether the incoming values win, given how they compare with the target's.
func (m Method) Prefers(order int) bool {
	switch m {
	case UseMax, UseMaxEq:
		return order > 0 || order == 0 && m == UseMaxEq
	case UseMin, UseMinEq:
		return order < 0 || order == 0 && m == UseMinEq
	}
	return m == Overwrite
}

// Converge reports whether two sites that resolve a conflict in these ways end with the same row, ties aside.
func Converge(here, there []Resolution) bool {
	sorted := func(columns []string) []string { return slices.Sorted(slices.Values(columns)) }
	return len(here) == len(there) && !slices.ContainsFunc(here, func(a Resolution) bool {
		return !slices.ContainsFunc(there, func(b Resolution) bool {
			// What is the incoming row at one site is the existing one at the other.
			swap := a.Method.Prefers(0) && b.Method.Prefers(0)
			opposite := a.Method.Prefers(1) != b.Method.Prefers(-1) && a.Method.Prefers(-1) != b.Method.Prefers(1) && !swap
			if a.Method == UseDelta || b.Method == UseDelta {
				opposite = a.Method == b.Method
			}
			return opposite && slices.Equal(a.By, b.By) && slices.Equal(sorted(a.Columns), sorted(b.Columns))
		})
	})
}

// SplitOverDeletes reports whether an update at one site and a delete at the other leave the row at only
// one of them. The update arrives under the first rules, and the delete under the second. A site that stops at it splits nothing.
func SplitOverDeletes(updated, deleted *Conflicts) bool {
	missing, changed := updated.Resolutions[UpdateRowMissing], deleted.Resolutions[DeleteRowExists]
	if missing == nil || changed == nil && deleted.Delete.Kind > KeyOnly {
		return false
	}
	revives, keeps := missing[0].Method == Overwrite, changed != nil && changed[0].Method != Overwrite
	return revives != keeps
}
