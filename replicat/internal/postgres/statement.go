package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// statement is prepared on the target. All its parameters are text, or arrays
// of text, so that no value passes through a Go type or a type's OID.
type statement struct {
	name       string
	parameters []operand
	formats    []int16
}

type statementKey struct {
	route *plan.Route
	shape string // all else that the statement's text depends on
}

// operand names a value of a change.
type operand struct {
	column int
	before bool // of the row that identifies, rather than the new one
}

// placeInSet stands for a change's index in its set.
var placeInSet = operand{column: -1}

func (o operand) of(c *plan.Change) trail.Value {
	if o.before {
		return c.Before()[o.column]
	}
	return c.New[o.column]
}

// number returns the operand's place among the parameters, from 1.
func (s *statement) number(o operand) string {
	i := slices.Index(s.parameters, o)
	if i < 0 {
		i, s.parameters = len(s.parameters), append(s.parameters, o)
	}
	return strconv.Itoa(i + 1)
}

// prepared returns the statement for c's route and t.shape. If there is none
// yet, build writes it.
func (t *Target) prepared(ctx context.Context, c *plan.Change, set bool, build func(*statement) (string, error)) (*statement, error) {
	if err := t.queueGuard(ctx, c); err != nil {
		return nil, err
	}
	if s := t.statements[statementKey{c.Route, string(t.shape)}]; s != nil {
		return s, nil
	}
	// What is queued goes first, so that faults come in source order.
	if err := t.queue.flush(ctx); err != nil {
		return nil, err
	}
	s, parameterType := &statement{name: "apply" + strconv.Itoa(len(t.statements))}, uint32(pgtype.TextOID)
	if set {
		s.formats, parameterType = []int16{pgtype.BinaryFormatCode}, pgtype.TextArrayOID
	}
	sql, err := build(s)
	if err == nil {
		_, err = t.conn.PgConn().Prepare(ctx, s.name, sql, slices.Repeat([]uint32{parameterType}, len(s.parameters)))
	}
	if err != nil {
		return nil, newFailure(c, set, err)
	}
	t.statements[statementKey{c.Route, string(t.shape)}] = s
	return s, nil
}

// empty is an empty value. A nil one is NULL.
var empty = []byte{}

func (t *Target) queueRow(ctx context.Context, c *plan.Change) error {
	t.shape = appendRowShape(t.shape[:0], c)
	s, err := t.prepared(ctx, c, false, func(s *statement) (string, error) {
		return rowSQL{c, func(o operand) string { return "$" + s.number(o) }}.statement(t.dialect)
	})
	if err != nil {
		return err
	}
	return t.queue.add(ctx, s, t.bind(s, c), expectation{rows: 1, change: c})
}

// bind returns a row statement's parameters, which are valid until the next are made.
func (t *Target) bind(s *statement, c *plan.Change) [][]byte {
	t.values = t.values[:0]
	for _, o := range s.parameters {
		v := o.of(c)
		if v.Kind == trail.Text && v.Text == nil {
			v.Text = empty
		}
		t.values = append(t.values, v.Text)
	}
	return t.values
}
