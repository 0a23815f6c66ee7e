package trail

import (
	"fmt"
	"time"
)

// Op says what a record does.
type Op uint8

// A transaction is any number of changes, then an OpCommit or an OpAbandon.
const (
	OpInsert Op = iota + 1
	OpUpdate
	OpDelete
	OpTruncate
	// OpCommit makes the changes since the last OpCommit or OpAbandon final.
	OpCommit
	// OpAbandon voids them. If they did commit, they come again in full.
	OpAbandon
	_ // a layout, which is no Record
	// These three have a Directive.
	OpLoad
	OpSchema
	OpSequence
)

var opNames = [...]string{
	OpInsert: "INSERT", OpUpdate: "UPDATE", OpDelete: "DELETE", OpTruncate: "TRUNCATE", OpCommit: "COMMIT", OpAbandon: "ABANDON",
	OpLoad: "LOAD", OpSchema: "DDL", OpSequence: "SEQUENCE",
}

func (op Op) String() string {
	if int(op) >= len(opNames) || opNames[op] == "" {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return opNames[op]
}

// Ends reports whether op ends a transaction.
func (op Op) Ends() bool { return op == OpCommit || op == OpAbandon }

// Record is one change, or the end of a transaction.
type Record struct {
	Op Op
	// Table is the changed table of an insert, update or delete. Beside a
	// Directive it is what that is about, and has no columns.
	Table *Table
	// Old and New are empty, or hold one value for each column of Table. An
	// update has no Old if the source sent none; its key is then in New.
	Old, New []Value
	// Tokens holds one value for each of Table's.
	Tokens []Value
	// Truncate is set for OpTruncate.
	Truncate *Truncate
	// Directive is set for OpLoad, OpSchema and OpSequence. It stays valid.
	Directive *Directive
	// Commit is set for OpCommit.
	Commit *Commit
	// Position is the start of the block that holds the record. A Reader
	// sets it and a Writer ignores it.
	Position Position
}

// Truncate is one TRUNCATE statement.
type Truncate struct {
	// Tables includes those that the statement reached by CASCADE.
	Tables          []*Table
	RestartIdentity bool
}

// Commit identifies a source transaction.
type Commit struct {
	ID   CommitID  `json:"id"`
	Time time.Time `json:"time"`
	XID  uint64    `json:"xid"`
	// Token lets a source without LSNs resume after this transaction.
	Token []byte `json:"token,omitempty"`
}

// Kind tells the three states of a column apart.
type Kind uint8

const (
	// Absent means that the source did not send the column. It is not NULL.
	Absent Kind = iota
	// Null is SQL's NULL.
	Null
	// Text is a value in PostgreSQL's text form, in UTF-8.
	Text
)

// Value is one column of a row.
type Value struct {
	Kind Kind
	Text []byte
}
