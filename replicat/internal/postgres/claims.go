package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Shards may have nothing in common but the target, so they learn of each other there.
var claimsTable = trail.Name{Schema: mapping.OwnSchema, Table: "shards"}

const (
	claimsVersion = 1
	claimColumns  = `version, group_name, trail_id, source_schema, source_table, target_schema, target_table, parts, of_parts, hashed, target_columns, other_conditions`
	createClaims  = `CREATE TABLE trailgate.shards (
    version integer NOT NULL,
    group_name text NOT NULL,
    trail_id text NOT NULL,
    source_schema text NOT NULL,
    source_table text NOT NULL,
    target_schema text NOT NULL,
    target_table text NOT NULL,
    parts bigint[] NOT NULL,
    of_parts bigint NOT NULL,
    hashed text[],
    target_columns text[],
    other_conditions text NOT NULL,
    PRIMARY KEY (group_name, trail_id, source_schema, source_table, target_schema, target_table)
)`
)

// Claim says that a group applies a share of a table's rows. If the share is not
// divided, an Extract has divided the rows before.
type Claim struct {
	Group, Trail   string
	Source, Target trail.Name
	mapping.Share
	// Columns are the target's that have the hashed values as they were hashed. It is nil unless all are there.
	Columns []string
	// Position is the group's, when the claim was read.
	Position trail.CommitID
}

// ForgetClaimsSQL returns the statement that lets a trail be divided anew.
func ForgetClaimsSQL(trailID string) string {
	return "DELETE FROM " + claimsTable.String() + " WHERE trail_id = " + session.Literal(trailID)
}

// Claims returns those of the groups that have a checkpoint, and those that earlier groups
// have left. There are none for a role that may not read them: it cannot make any either.
func (t *Target) Claims(ctx context.Context) (live, stale []Claim, err error) {
	if exists, err := catalog.Exists(ctx, t.conn, claimsTable); !exists {
		return nil, nil, err
	}
	if lacking, err := catalog.MissingGrants(ctx, t.conn, claimsTable, "SELECT"); lacking != "" || err != nil {
		return nil, nil, err
	}
	rows, _ := t.conn.Query(ctx, "SELECT "+claimColumns+" FROM trailgate.shards ORDER BY 2, 3, 4, 5")
	all, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (c Claim, err error) {
		var version int
		err = row.Scan(&version, &c.Group, &c.Trail, &c.Source.Schema, &c.Source.Table, &c.Target.Schema, &c.Target.Table, &c.Parts, &c.Of, &c.Hashed, &c.Columns, &c.Rest)
		if version > claimsVersion {
			err = fmt.Errorf("a row of %s in %s has version %d, from a newer Trailgate; upgrade to use this target", c.Group, claimsTable, version)
		}
		return c, err
	})
	if err != nil {
		return nil, nil, err
	}
	// A group has its checkpoint before it claims anything, so these are read second.
	places, err := checkpoint.All(ctx, t.conn)
	for _, c := range all {
		if i := slices.IndexFunc(places, func(r checkpoint.Row) bool { return r.Group == c.Group && r.Trail == c.Trail }); i >= 0 {
			c.Position = places[i].Position
			live = append(live, c)
		} else {
			stale = append(stale, c)
		}
	}
	return live, stale, err
}

// AddClaim works outside a transaction. It leaves the group's claim to the same tables as it is, if there is one.
func (t *Target) AddClaim(ctx context.Context, c Claim) error {
	exists, err := catalog.Exists(ctx, t.conn, claimsTable)
	if err == nil && !exists {
		err = catalog.CreateOwn(ctx, t.conn, claimsTable.Schema, createClaims)
	}
	if err == nil {
		_, err = t.conn.Exec(ctx, "INSERT INTO trailgate.shards ("+claimColumns+") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (group_name, trail_id, source_schema, source_table, target_schema, target_table) DO NOTHING",
			claimsVersion, c.Group, c.Trail, c.Source.Schema, c.Source.Table, c.Target.Schema, c.Target.Table, c.Parts, c.Of, c.Hashed, c.Columns, c.Rest)
	}
	return t.explainClaimRights(err)
}

// DropClaims removes all that a group has in a trail.
func (t *Target) DropClaims(ctx context.Context, group, trailID string) error {
	_, err := t.conn.Exec(ctx, "DELETE FROM trailgate.shards WHERE group_name = $1 AND trail_id = $2", group, trailID)
	return t.explainClaimRights(err)
}

func (t *Target) explainClaimRights(err error) error {
	if session.Code(err) != session.InsufficientPrivilege {
		return err
	}
	return fmt.Errorf("the target's role may not record its share in %s (%w). Have the database's owner run\n    %s; GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA %s TO %s",
		claimsTable, err, catalog.GrantCreateSQL(claimsTable.Schema, t.conn.Config().User), claimsTable.Schema, t.Role())
}
