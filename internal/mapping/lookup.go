package mapping

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// Database runs the statements of SQLEXEC.
type Database interface {
	// Look returns the result's columns and its first row, which is nil if there
	// is none. NULL is nil too. A statement that fails leaves the transaction usable.
	Look(ctx context.Context, l *rule.Lookup, values [][]byte) (names []string, row [][]byte, err error)
}

// Unavailable is an error of a Database that is no fault of the statement or the row.
type Unavailable struct{ Err error }

func (u Unavailable) Error() string { return u.Err.Error() }
func (u Unavailable) Unwrap() error { return u.Err }

// lookup is a rule.Lookup on one layout.
type lookup struct {
	*rule.Lookup
	binding    *binding
	parameters []program
	columns    []int // that the parameters read
	// text is equal for look-ups that can share an answer.
	text string

	now, past *answer // for the row being mapped
}

type answer struct {
	names []string
	row   [][]byte
	// none stands for every result if there is no row.
	none    expr.Value
	failure *Error
	serial  uint64 // of the row or transaction that it holds for
}

func (b *binding) bindLookups(all []rule.Lookup) error {
	for i := range all {
		l := &lookup{Lookup: &all[i], binding: b, text: all[i].ID + " " + all[i].Query + all[i].Routine}
		for _, a := range l.Parameters {
			p, err := b.assignment(a)
			if err != nil {
				return err
			}
			l.parameters, l.columns, l.text = append(l.parameters, p), append(l.columns, p.columns...), l.text+" "+p.text
		}
		b.lookups = append(b.lookups, l)
	}
	return nil
}

// look runs some of the statement's look-ups for the row, in order.
func look(lookups []*lookup) *Error {
	for _, l := range lookups {
		if l.now, l.past = l.remembered(), nil; l.now.failure != nil {
			return l.now.failure
		}
	}
	return nil
}

func (l *lookup) runsFor(op trail.Op) bool { return l.On == 0 || l.On&opsOf(op) != 0 }

func (l *lookup) remembered() *answer {
	env := l.binding.env
	if !l.runsFor(env.Row.Op) {
		return &answer{}
	}
	if l.Every == rule.EachMap {
		return l.ask()
	}
	var serial uint64
	switch {
	case l.Every == rule.EachRow:
		serial = env.rows
	case l.Every == rule.EachTransaction && env.Row.Commit != nil:
		serial = env.Row.Commit.ID.LSN
	case l.Every == rule.EachTransaction:
		serial = env.transactions
	}
	a := env.answers[l.text]
	if a == nil || a.serial != serial || a.none.Fails() {
		a = l.ask()
		a.serial, env.answers[l.text] = serial, a
	}
	return a
}

func (l *lookup) ask() *answer {
	env := l.binding.env
	values := make([][]byte, len(l.parameters))
	for i, p := range l.parameters {
		switch v := p.Eval(); {
		case v.State == expr.Invalid, !v.Known() && l.Required:
			return &answer{none: v, failure: l.binding.failure(p.text, v)}
		case !v.Known():
			return &answer{none: v}
		case v.State == expr.Present:
			values[i] = append([]byte{}, v.Text...)
		}
	}
	if env.fault != nil {
		return &answer{}
	}
	names, row, err := env.Database.Look(env.ctx, l.Lookup, values)
	switch code := session.Code(err); {
	case err == nil:
		return &answer{names: names, row: row}
	case errors.As(err, &Unavailable{}) || code == "" || session.Transient(err):
		env.fault = err
	case l.OnError == rule.Report:
		env.log.Warn("a look-up failed, and its results are MISSING", "id", l.ID, "change", l.binding.describe(), "cause", err)
	case l.OnError != rule.Pass:
		failure := &Error{Code: code, OfDatabase: true, Fatal: l.OnError == rule.Fatal, Message: fmt.Sprintf("SQLEXEC %s: %v", l.ID, err)}
		return &answer{none: expr.Value{State: expr.Invalid, Text: []byte(failure.Message)}, failure: failure}
	}
	return &answer{}
}

// node reads one result. For the row before an update, it asks again if it must.
func (l *lookup) node(name string) expr.Node {
	return expr.Node{Eval: func() expr.Value {
		a := l.now
		if l.binding.past && l.runsFor(trail.OpUpdate) && (l.Every == rule.EachMap || l.Every == rule.EachRow) && !l.binding.keeps(l.columns...) {
			if l.past == nil {
				l.past = l.ask()
			}
			a = l.past
		}
		switch i := slices.Index(a.names, name); {
		case a.row == nil:
			return a.none
		case i < 0:
			return expr.Value{State: expr.Invalid, Text: fmt.Appendf(nil, "SQLEXEC %s gives no column %q%s", l.ID, name, syntax.Suggestion(name, a.names))}
		case a.row[i] == nil:
			return expr.Value{State: expr.Null}
		default:
			return expr.Value{State: expr.Present, Text: a.row[i]}
		}
	}}
}
