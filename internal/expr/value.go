// Package expr compiles the expressions of COLMAP, FILTER and their kin. All
// values are text, as in a trail, and arithmetic on them is exact.
package expr

import "strings"

// State is what a value is, if not present.
type State uint8

// The first three are a trail's kinds of value. Unlogged is what users know as
// MISSING too: the row has a value, but the change does not tell it.
const (
	Missing State = iota
	Null
	Present
	Invalid
	Unlogged
)

// Value is a result. The Text of an Invalid one says why, and that of an
// Unlogged one names the column.
type Value struct {
	State State
	Text  []byte
}

// Of returns a value that is present.
func Of(text string) Value { return Value{Present, []byte(text)} }

var truths = [2]Value{Of("0"), Of("1")}

func truth(holds bool) Value {
	if holds {
		return truths[1]
	}
	return truths[0]
}

// Known reports whether the value is present or NULL.
func (v Value) Known() bool { return v.State == Present || v.State == Null }

// Fails reports whether the value is invalid or not logged: nothing can be decided by it.
func (v Value) Fails() bool { return v.State == Invalid || v.State == Unlogged }

func invalid(err error) Value { return Value{Invalid, []byte(err.Error())} }

var ranks = [...]int{Present: 0, Null: 1, Missing: 2, Unlogged: 3, Invalid: 4}

func worse(a, b Value) Value {
	if ranks[b.State] > ranks[a.State] {
		return b
	}
	return a
}

// Type is as much of an SQL type as decides how values compare.
type Type uint8

// The types. Padded is character(n), and Time a date or a timestamp.
const (
	Unknown Type = iota
	Text
	Padded
	Number
	Boolean
	Time
	Bytes
)

// TypeOf reads a type's name as PostgreSQL prints it.
func TypeOf(sql string) Type {
	if strings.HasSuffix(sql, "]") {
		return Unknown
	}
	switch bare, _, _ := strings.Cut(sql, "("); bare {
	case "smallint", "integer", "bigint", "numeric", "real", "double precision", "oid":
		return Number
	case "text", "character varying", "name", "uuid", "time", "time without time zone":
		return Text
	case "character", "bpchar":
		return Padded
	case "boolean":
		return Boolean
	case "date", "timestamp", "timestamp without time zone", "timestamp with time zone":
		return Time
	case "bytea":
		return Bytes
	}
	return Unknown
}

// SQL returns a type that can hold the values.
func (t Type) SQL() string {
	return [...]string{"text", "text", "text", "numeric", "boolean", "timestamp with time zone", "bytea"}[t]
}

// Node is a compiled expression. A value's Text is valid until its next Eval,
// so a Node serves one goroutine.
type Node struct {
	Type Type
	Eval func() Value
}

// Constant returns a node that always has the given value.
func Constant(t Type, v Value) Node { return Node{t, func() Value { return v }} }

// strict calls f only if every argument is present. F appends its result to out.
func strict(t Type, args []Node, f func(out []byte, in [][]byte) ([]byte, error)) Node {
	in := make([][]byte, len(args))
	var out []byte
	return Node{t, func() Value {
		worst := Value{State: Present}
		for i, arg := range args {
			v := arg.Eval()
			in[i], worst = v.Text, worse(worst, v)
		}
		if worst.State != Present {
			return worst
		}
		var err error
		if out, err = f(out[:0], in); err != nil {
			return invalid(err)
		}
		return Value{Present, out}
	}}
}
