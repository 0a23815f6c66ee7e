package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// Failure is a change that the target did not take. It outlives the change's
// batch, whose memory is used again, so it keeps nothing of that.
type Failure struct {
	// Index and Route are the change's.
	Index int
	Route *plan.Route
	// Set means that the fault lies somewhere in the set that the change is the first of.
	Set bool
	// Stale means that the table has been altered since it was looked up.
	Stale bool
	Err   error

	subject string
}

func newFailure(c *plan.Change, set bool, err error) *Failure {
	return &Failure{Index: c.Index, Route: c.Route, Set: set, Err: err, subject: subjectOf(c, set)}
}

func (f *Failure) Unwrap() error { return f.Err }

// Code returns what REPERROR knows the failure by, or "".
func (f *Failure) Code() string {
	switch c, isConflict := errors.AsType[*plan.Conflict](f.Err); {
	case isConflict && c.Type == rule.InsertRowExists:
		return session.UniqueViolation
	case isConflict, errors.Is(f.Err, wrongCount(0)):
		return rule.NotFound
	}
	return session.Code(f.Err)
}

func (f *Failure) Error() string {
	message := fmt.Sprintf("%s: %v%s", f.subject, f.Err, detailOf(f.Err))
	if session.Code(f.Err) == session.InsufficientPrivilege && f.Route != nil {
		message += fmt.Sprintf("; the target's role needs SELECT, INSERT, UPDATE and DELETE on %s, USAGE on its schema, and BYPASSRLS if it has row security",
			f.Route.Target.Name)
	}
	return message
}

func detailOf(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Detail != "" {
		return fmt.Sprintf(" %.300s", strings.TrimSuffix(server.Detail, "."))
	}
	return ""
}

func subjectOf(c *plan.Change, set bool) string {
	if c.Op == trail.OpTruncate {
		return truncateSQL(c.Truncate)
	}
	if set {
		return "a set of changes to " + c.Route.Target.Name.String()
	}
	var parts []string
	for _, i := range identifying(c) {
		value := "NULL"
		if v := c.Before()[i]; v.Kind == trail.Text {
			value = fmt.Sprintf("%.60q", v.Text)
		}
		parts = append(parts, c.Route.Columns[i].Name+" = "+value)
	}
	return fmt.Sprintf("%s on %s (%.300s)", c.Op, c.Route.Target.Name, strings.Join(parts, ", "))
}

// wrongCount is the number of rows that a statement touched instead of the expected.
type wrongCount int

func (n wrongCount) Error() string {
	if n == 0 {
		return "the target has no such row"
	}
	return fmt.Sprintf("the target has %d such rows", int(n))
}

var errNoIdentity = errors.New("the source did not log what identifies the row; run ADD TRANDATA there, and reload the table")
