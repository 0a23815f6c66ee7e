package move

import (
	"context"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/ops"
)

// origin is what depends on the kind of source.
type origin interface {
	// checks are those of the preflight, in order.
	checks() []func(context.Context, *plan) error
	relations(context.Context) ([]catalog.Relation, error)
	sequenceStatements(context.Context) (string, error)
	register(context.Context) error
	// createTables makes those that the load will not, and returns where the Extract is to begin.
	createTables(context.Context) (ops.Begin, error)
	// prepare is for each run, before the groups start.
	prepare(context.Context) error

	// readSequences returns them with their states.
	readSequences(context.Context) ([]sequence, error)
	// openWriter words a transaction that has changes to the scope's tables, or returns "".
	openWriter(context.Context, scope) (string, error)
	// onceSelected reports whether a table that is not in the scope has been.
	onceSelected(context.Context) (func(catalog.Relation) bool, error)
	// finishSchema is for a target whose Replicat has stopped for good, and has all of the source's changes.
	finishSchema(context.Context) (drift, error)
	// withdraw drops what a cutover that did not finish has made, and the Replicat cannot live with.
	withdraw(context.Context) error
	// uncopied notes what the target will never have.
	uncopied(context.Context) ([]string, error)
}

// fromPostgres is the origin for PostgreSQL and YugabyteDB.
type fromPostgres struct{ *mover }

func (fromPostgres) prepare(context.Context) error { return nil }

func (m *mover) origin() origin {
	if m.source.isMySQL() {
		return fromMySQL{m}
	}
	return fromPostgres{m}
}

func (e end) isMySQL() bool { return login.IsMySQL(e.place) }

// dumps reports whether pg_dump brings the schema.
func (m *mover) dumps() bool { return !m.DataOnly && !m.source.isMySQL() }
