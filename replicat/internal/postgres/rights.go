package postgres

import (
	"context"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Role returns the session's, quoted.
func (t *Target) Role() string { return session.Identifier(t.conn.Config().User) }

// checkTriggers refuses a table whose triggers or cascades would fire a second time.
func (t *Target) checkTriggers(table *catalog.Table) error {
	if t.replica || t.fireTriggers || !table.FiresAsOrigin && !table.Cascades {
		return nil
	}
	sql := "ALTER ROLE " + t.Role() + " SET session_replication_role = replica"
	return finding.New(sql, "target table %s has triggers or cascades that would fire a second time, and the role may not suppress them: "+
		"as a superuser, run %s, or let them fire with DBOPTIONS NOSUPPRESSTRIGGERS", table.Name, sql)
}

// CheckRole returns what keeps the session's role from changing a table.
func (t *Target) CheckRole(ctx context.Context, table *catalog.Table, privileges []string) ([]finding.Finding, error) {
	all := finding.In(t.checkTriggers(table))
	var secured bool
	if err := t.conn.QueryRow(ctx, `SELECT row_security_active($1::oid)`, table.OID).Scan(&secured); err != nil {
		return all, err
	}
	if secured {
		all = append(all, finding.New("ALTER ROLE "+t.Role()+" BYPASSRLS", "row-level security on %s would hide rows from the role", table.Name))
	}
	sql, err := catalog.MissingGrants(ctx, t.conn, table.Name, privileges...)
	if sql != "" {
		all = append(all, finding.New(sql, "the role needs %s on %s", strings.Join(privileges, ", "), table.Name))
	}
	return all, err
}

// CheckOwnTables returns what keeps the session from writing checkpoints and, if asked, heartbeats and in lanes.
func (t *Target) CheckOwnTables(ctx context.Context, table trail.Name, heartbeats, lanes bool) (all []finding.Finding, err error) {
	var standby bool
	if err := t.conn.QueryRow(ctx, `SELECT pg_is_in_recovery()`).Scan(&standby); err != nil {
		return nil, err
	}
	if standby {
		all = append(all, finding.New("", "the target is a standby: name the primary"))
	}
	exists, foreign := checkpoint.Exists(ctx, t.conn, table)
	var sql string
	if all = append(all, finding.In(foreign)...); exists && lanes {
		all = append(all, finding.In(t.checkLanes(ctx, table))...)
	}
	if exists {
		sql, err = catalog.MissingGrants(ctx, t.conn, table, "SELECT", "INSERT", "UPDATE")
	} else {
		sql, err = catalog.MissingRightToCreate(ctx, t.conn, table.Schema)
	}
	if sql != "" {
		all = append(all, finding.New(sql, "the role may not keep its checkpoint in %s", table))
	}
	if err != nil || !heartbeats {
		return all, err
	}
	more, err := heartbeat.Check(ctx, t.conn, heartbeat.Received)
	return append(all, more...), err
}
