package ops

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/paramfile"
)

// Conflicts returns the latest that a Replicat has logged in its target, newest first.
func (a Admin) Conflicts(ctx context.Context, g Group) (all []conflict.Logged, err error) {
	if g.Process != paramfile.Replicat {
		return nil, fmt.Errorf("only a Replicat meets conflicts, and %s is none", g)
	}
	config, _, err := a.databaseOf(g)
	if err != nil {
		return nil, err
	}
	err = connected(ctx, config, func(conn *pgx.Conn) (err error) {
		all, err = conflict.Latest(ctx, conn, g.Name, 100)
		return err
	})
	return all, err
}
