package ops

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Login checks that a database can be reached, and returns its name.
func Login(ctx context.Context, database paramfile.Database) (name string, err error) {
	conn, err := session.Connect(ctx, database.Address)
	if err != nil {
		return "", err
	}
	defer session.Close(conn)
	err = conn.QueryRow(ctx, "SELECT current_database()").Scan(&name)
	return name, err
}

// Trandata is a table's replica identity after AddTrandata.
type Trandata struct {
	Table    trail.Name
	Identity trail.Identity
	Changed  bool
	// FrozenIn names the slots to which the change makes no difference.
	FrozenIn []string
}

// AddTrandata makes the matching tables log enough to find their rows: the key,
// or all columns if there is none or allColumns is set. It never makes one log
// less. If it fails on the way, it returns the tables done so far.
func AddTrandata(ctx context.Context, database paramfile.Database, pattern paramfile.Pattern, allColumns bool) ([]Trandata, error) {
	conn, err := session.Connect(ctx, database.Address)
	if err != nil {
		return nil, err
	}
	defer session.Close(conn)
	planned, err := planTrandata(ctx, conn, pattern, allColumns)
	if err != nil {
		return nil, err
	}
	var slots []string
	if session.VersionOf(conn).IsYugabyte() {
		rows, _ := conn.Query(ctx, `SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() ORDER BY 1`)
		if slots, err = pgx.CollectRows(rows, pgx.RowTo[string]); err != nil {
			return nil, err
		}
	}
	// One transaction each: holding one table's lock while waiting for the
	// next would stall the application.
	for i, t := range planned {
		if t.Changed {
			planned[i].FrozenIn = slots
			if err := session.DDL(ctx, conn, t.sql()); err != nil {
				return planned[:i], fmt.Errorf("%s: %w", t.Table, err)
			}
		}
	}
	return planned, nil
}

func (t Trandata) sql() string {
	return fmt.Sprintf("ALTER TABLE ONLY %s REPLICA IDENTITY %s", session.Table(t.Table), strings.ToUpper(string(t.Identity)))
}

func planTrandata(ctx context.Context, conn *pgx.Conn, pattern paramfile.Pattern, allColumns bool) (planned []Trandata, err error) {
	relations, err := catalog.Relations(ctx, conn)
	if err != nil {
		return nil, err
	}
	selection := mapping.Selection{Rules: []paramfile.Rule{{Source: pattern}}}
	var forOwner []string
	for _, r := range relations {
		if len(selection.Matches(r.Name, r.Ancestors)) == 0 {
			continue
		}
		t := Trandata{Table: r.Name, Identity: wantedIdentity(r, allColumns, session.VersionOf(conn).IsYugabyte())}
		t.Changed = t.Identity != r.Identity
		if t.Changed && t.Identity == trail.IdentityFull {
			if err := checkFullIsHarmless(ctx, conn, r); err != nil {
				return nil, err
			}
		}
		if planned = append(planned, t); t.Changed && !r.Owned {
			forOwner = append(forOwner, t.sql()+";")
		}
	}
	if len(planned) == 0 {
		return nil, fmt.Errorf("%s matches no table: correct the name, which folds to lower case unless it is in double quotes", pattern)
	}
	if len(forOwner) > 0 {
		return nil, fmt.Errorf("only a table's owner may change its replica identity. Have the owner run\n    %s", strings.Join(forOwner, "\n    "))
	}
	return planned, nil
}

func wantedIdentity(r catalog.Relation, allColumns, yugabyte bool) trail.Identity {
	switch {
	case allColumns || r.Identity == trail.IdentityFull:
		return trail.IdentityFull
	case yugabyte && r.PrimaryKey && r.Identity != trail.IdentityDefault: // it cannot stream USING INDEX
		return trail.IdentityChange
	case r.Keyed():
		return r.Identity
	case r.PrimaryKey:
		return trail.IdentityDefault
	}
	return trail.IdentityFull
}

// checkFullIsHarmless guards PostgreSQL 18's rule: a table cannot be updated
// while a publication leaves out a generated column of its replica identity.
func checkFullIsHarmless(ctx context.Context, conn *pgx.Conn, r catalog.Relation) error {
	if !r.Stored && !r.Virtual {
		return nil
	}
	blocking, err := catalog.PublicationsOmittingGenerated(ctx, conn, r)
	if err != nil || len(blocking) == 0 {
		return err
	}
	return fmt.Errorf("with REPLICA IDENTITY FULL, updates of %s would fail, because publication %s leaves out a generated column: "+
		"give the table a primary key or, for stored columns, set publish_generated_columns = stored on the publication", r.Name, session.Identifier(blocking[0]))
}
