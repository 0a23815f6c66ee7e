package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// CheckpointTable returns the named one or, for a zero name, that of GLOBALS or the default.
func (a Admin) CheckpointTable(named trail.Name) (trail.Name, error) {
	globals, err := a.globals()
	return checkpoint.TableOf(named, globals), err
}

// AddCheckpointTable reports whether it had to make the table.
func (d Database) AddCheckpointTable(ctx context.Context, table trail.Name) (bool, error) {
	made, err := checkpoint.Ensure(ctx, d.conn, table)
	return made, d.explainRights(err, table)
}

// Checkpoints returns the rows of a table that must exist.
func (d Database) Checkpoints(ctx context.Context, table trail.Name) ([]checkpoint.Row, error) {
	exists, err := checkpoint.Exists(ctx, d.conn, table)
	if err != nil || !exists {
		return nil, cmp.Or(err, fmt.Errorf("there is no checkpoint table %s: ADD CHECKPOINTTABLE makes it, and so does a Replicat's first run", table))
	}
	return checkpoint.Read(ctx, d.conn, table)
}

func groupsOf(rows []checkpoint.Row) (names []string) {
	for _, r := range rows {
		names = append(names, r.Group)
	}
	return slices.Compact(names)
}

const startsAfresh = "Whatever applies a trail under these names again, from this home or another, starts at its beginning, and doubles rows."

// CleanCheckpoints deletes the rows of all but this home's Replicats, and returns their names.
func (d Database) CleanCheckpoints(ctx context.Context, table trail.Name) ([]string, error) {
	rows, err := d.Checkpoints(ctx, table)
	others := slices.DeleteFunc(groupsOf(rows), d.admin.isReplicat)
	if err != nil || len(others) == 0 {
		return nil, err
	}
	if err := d.admin.approvef("The checkpoints of %s are lost. %s", strings.Join(others, ", "), startsAfresh); err != nil {
		return nil, err
	}
	_, err = d.conn.Exec(ctx, "DELETE FROM "+session.Table(table)+" WHERE group_name = ANY ($1)", others)
	return others, err
}

func (a Admin) isReplicat(name string) bool {
	return syntax.IsGroupName(name) && a.Home.Replicats().Has(name)
}

// DeleteCheckpointTable refuses one that a Replicat of this home has a row in.
func (d Database) DeleteCheckpointTable(ctx context.Context, table trail.Name) error {
	rows, err := d.Checkpoints(ctx, table)
	names := groupsOf(rows)
	switch i := slices.IndexFunc(names, d.admin.isReplicat); {
	case err != nil:
		return err
	case i >= 0:
		return fmt.Errorf("%s has the checkpoint of %s, which would apply its trail again: run DELETE REPLICAT or DECOMMISSION first", table, names[i])
	case len(names) > 0:
		err = d.admin.approvef("The checkpoints of %s are lost. %s", strings.Join(names, ", "), startsAfresh)
	default:
		err = d.admin.approvef("%s is dropped. It holds no checkpoint.", table)
	}
	if err != nil {
		return err
	}
	return session.DDL(ctx, d.conn, "DROP TABLE "+session.Table(table))
}
