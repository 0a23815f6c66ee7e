package trail

// Directive is what a record of OpLoad, OpSchema or OpSequence says. It has the field of that name.
type Directive struct {
	Load     *Load     `json:"load,omitempty"`
	Schema   *Schema   `json:"schema,omitempty"`
	Sequence *Sequence `json:"sequence,omitempty"`
}

func (d *Directive) suits(op Op) bool {
	return d != nil && (op == OpLoad && d.Load != nil || op == OpSequence && d.Sequence != nil ||
		op == OpSchema && d.Schema != nil && (d.Schema.Before != nil || d.Schema.After != nil))
}

// Load begins or ends a copy of the rows that a table has. Between the two, the
// trail has only those rows of the table. What changed meanwhile comes with the end.
type Load struct {
	End bool `json:"end,omitempty"`
	// Replaces is set at a beginning that voids all of the table's earlier rows.
	Replaces bool `json:"replaces,omitempty"`
	// Handover is the position or time up to which the copy has the source's changes.
	// A beginning without one only empties the table, and another follows.
	Handover string `json:"handover,omitempty"`
	// Rows is how many were read, at the end.
	Rows int64 `json:"rows,omitempty"`
}

// Sequence is the state of the sequence that the record's Table names.
type Sequence struct {
	Value  int64 `json:"value"`
	Called bool  `json:"called"`
}

// Schema is a change to a table. Before is nil if the table is new to the trail
// or only described, and After if it is dropped.
type Schema struct {
	Before *Definition `json:"before,omitempty"`
	After  *Definition `json:"after,omitempty"`
	Cause  Cause       `json:"cause,omitempty"`
}

// Cause is why a table that has not changed is described.
type Cause string

const (
	// BeforeLoad describes it as a load's snapshot has it, ahead of its rows.
	BeforeLoad Cause = "before_load"
	// AfterLoad repeats that behind them.
	AfterLoad Cause = "after_load"
	// Observed describes only the columns that its changes have been found to have.
	Observed Cause = "observed"
)

// Definition is a table as its catalog has it. An ID is the source's, and lasts through a
// change of name. What is SQL here was printed by the source, but is data until it has been checked.
type Definition struct {
	ID    uint32 `json:"id"`
	Name  Name   `json:"name"`
	Owner string `json:"owner,omitempty"`
	// Ancestors, ParentID and Bound are a partition's, as in FOR VALUES IN (1).
	Ancestors []Name `json:"ancestors,omitempty"`
	ParentID  uint32 `json:"parent_id,omitempty"`
	Bound     string `json:"bound,omitempty"`
	// PartitionBy is a partitioned table's, as in LIST (region).
	PartitionBy string             `json:"partition_by,omitempty"`
	Inherits    []Name             `json:"inherits,omitempty"`
	Columns     []ColumnDefinition `json:"columns,omitempty"`
	Parts       []Part             `json:"parts,omitempty"`
	// Enums are all that its columns' types are built from.
	Enums []Enum `json:"enums,omitempty"`
}

// ColumnDefinition is a column of a Definition.
type ColumnDefinition struct {
	ID        uint32 `json:"id"`
	Name      string `json:"name"`
	Type      string `json:"type"`
	Collation Name   `json:"collation,omitzero"`
	NotNull   bool   `json:"not_null,omitempty"`
	// Default is empty if it only draws from the Sequence. Under Generated, which is STORED or VIRTUAL, it computes the column.
	Default   string `json:"default,omitempty"`
	Generated string `json:"generated,omitempty"`
	// Identity is ALWAYS or BY DEFAULT.
	Identity string             `json:"identity,omitempty"`
	Sequence SequenceDefinition `json:"sequence,omitzero"`
	// Missing is the value that rows got when the column was added, if they all got the same.
	Missing *string `json:"missing,omitempty"`
	// Unknown is set on an Observed column that the source no longer has, so that only its name and type are known.
	Unknown bool `json:"unknown,omitempty"`
}

// SequenceDefinition is the sequence that a column draws from.
type SequenceDefinition struct {
	ID        uint32 `json:"id"`
	Name      Name   `json:"name"`
	Owned     bool   `json:"owned,omitempty"`
	Type      string `json:"type"`
	Start     int64  `json:"start"`
	Increment int64  `json:"increment"`
	Min       int64  `json:"min"`
	Max       int64  `json:"max"`
	Cycle     bool   `json:"cycle,omitempty"`
}

// Part is an index or a constraint.
type Part struct {
	ID   uint32   `json:"id"`
	Name string   `json:"name"`
	Kind PartKind `json:"kind"`
	// SQL follows the table's name in CREATE INDEX, or the constraint's in ADD CONSTRAINT.
	SQL     string   `json:"sql"`
	Columns []string `json:"columns,omitempty"`
	// Inherited is set if it comes and goes with one of a parent table.
	Inherited bool `json:"inherited,omitempty"`
}

// PartKind is the words with which SQL names a kind of Part.
type PartKind string

// The first two are indexes, and the others constraints.
const (
	Index       PartKind = "INDEX"
	UniqueIndex PartKind = "UNIQUE INDEX"
	PrimaryKey  PartKind = "PRIMARY KEY"
	Unique      PartKind = "UNIQUE"
	Exclude     PartKind = "EXCLUDE"
	Check       PartKind = "CHECK"
	ForeignKey  PartKind = "FOREIGN KEY"
)

// Enum is an enumerated type.
type Enum struct {
	ID     uint32  `json:"id"`
	Name   Name    `json:"name"`
	Labels []Label `json:"labels,omitempty"`
}

// Label is one of an Enum's values.
type Label struct {
	ID   uint32 `json:"id"`
	Text string `json:"text"`
}
