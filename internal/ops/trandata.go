package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Trandata is what a table logs of the rows that are changed.
type Trandata struct {
	Table    trail.Name     `json:"table"`
	Identity trail.Identity `json:"identity"`
	// Enough is set if that identifies a row.
	Enough  bool     `json:"enough"`
	Key     []string `json:"key,omitempty"`
	Changed bool     `json:"changed"`
}

func trandataOf(r catalog.Relation) Trandata {
	return Trandata{Table: r.Name, Identity: r.Identity, Enough: r.Keyed() || r.Identity == trail.IdentityFull, Key: r.IdentityKey}
}

// tables returns at least one.
func (d Database) tables(ctx context.Context, pattern paramfile.Pattern) ([]catalog.Relation, error) {
	all, err := catalog.Relations(ctx, d.conn)
	selection := mapping.Selection{Rules: []paramfile.Rule{{Source: pattern}}}
	all = slices.DeleteFunc(all, func(r catalog.Relation) bool { return len(selection.MatchesOf(r)) == 0 })
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s matches no table: correct the name, which folds to lower case unless it is in double quotes", pattern)
	}
	return all, err
}

// Trandata returns that of the tables that match.
func (d Database) Trandata(ctx context.Context, pattern paramfile.Pattern) (all []Trandata, err error) {
	tables, err := d.tables(ctx, pattern)
	for _, r := range tables {
		all = append(all, trandataOf(r))
	}
	return all, err
}

// Logging is how much ADD TRANDATA is asked to log.
type Logging uint8

// Enough is the key, or all columns if there is none. It never makes a table
// log less. KeyOnly does, where there is a primary key.
const (
	Enough Logging = iota
	AllColumns
	KeyOnly
)

// AddTrandata makes the matching tables log enough to find their rows. If it
// fails on the way, it returns the tables done so far.
func (d Database) AddTrandata(ctx context.Context, pattern paramfile.Pattern, logging Logging) ([]Trandata, error) {
	return d.setIdentities(ctx, pattern, func(r catalog.Relation) (trail.Identity, error) {
		if logging == KeyOnly && r.PrimaryKey && r.Identity == trail.IdentityFull {
			return trail.IdentityDefault, nil
		}
		wanted := r.WantedIdentity(d.isYugabyte())
		if logging == AllColumns {
			wanted = trail.IdentityFull
		}
		if wanted == trail.IdentityFull && r.Identity != wanted {
			return wanted, d.checkFullIsHarmless(ctx, r)
		}
		return wanted, nil
	})
}

// DeleteTrandata gives the tables the identity of a new one. It refuses a
// published table without a primary key, whose updates would then fail.
func (d Database) DeleteTrandata(ctx context.Context, pattern paramfile.Pattern) ([]Trandata, error) {
	return d.setIdentities(ctx, pattern, func(r catalog.Relation) (trail.Identity, error) {
		publications, err := catalog.PublicationsOfChanges(ctx, d.conn, r)
		if err == nil && len(publications) > 0 && !r.PrimaryKey && r.Identity != trail.IdentityDefault {
			err = fmt.Errorf("%s has no primary key and is in publication %s, so its updates and deletes would fail: unregister its Extract first", r.Name, session.Identifier(publications[0]))
		}
		if d.isYugabyte() {
			return trail.IdentityChange, err
		}
		return trail.IdentityDefault, err
	})
}

func (d Database) setIdentities(ctx context.Context, pattern paramfile.Pattern, choose func(catalog.Relation) (trail.Identity, error)) ([]Trandata, error) {
	planned, err := d.planIdentities(ctx, pattern, choose)
	if err != nil {
		return nil, err
	}
	var slots []string
	if d.isYugabyte() {
		if slots, err = d.strings(ctx, `SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() ORDER BY 1`); err != nil {
			return nil, err
		}
	}
	// One transaction each: holding one table's lock while waiting for the
	// next would stall the application.
	for i, t := range planned {
		if !t.Changed {
			continue
		}
		if err := session.DDL(ctx, d.conn, catalog.IdentitySQL(t.Table, t.Identity)); err != nil {
			return planned[:i], fmt.Errorf("%s: %w", t.Table, err)
		}
		if len(slots) > 0 {
			d.admin.Log.Warn("on YugabyteDB a slot keeps the replica identity that it found, so only new slots get this one", "table", t.Table, "slots", strings.Join(slots, ", "))
		}
	}
	return planned, nil
}

func (d Database) planIdentities(ctx context.Context, pattern paramfile.Pattern, choose func(catalog.Relation) (trail.Identity, error)) (planned []Trandata, err error) {
	tables, err := d.tables(ctx, pattern)
	if err != nil {
		return nil, err
	}
	var forOwner, lessened []string
	for _, r := range tables {
		before := trandataOf(r)
		if r.Identity, err = choose(r); err != nil {
			return nil, err
		}
		t := trandataOf(r)
		t.Changed = t.Identity != before.Identity
		if planned = append(planned, t); t.Changed && !r.Owned {
			forOwner = append(forOwner, catalog.IdentitySQL(t.Table, t.Identity)+";")
		}
		if t.Changed && (before.Identity == trail.IdentityFull || !t.Enough && before.Enough) {
			lessened = append(lessened, t.Table.String())
		}
	}
	if len(forOwner) > 0 {
		return nil, fmt.Errorf("only a table's owner may change its replica identity. Have the owner run\n    %s", strings.Join(forOwner, "\n    "))
	}
	if len(lessened) > 0 {
		err = d.admin.approvef("The old values of %s will no longer be logged, beyond a primary key. An Extract or a mapping that needs them stops.", strings.Join(lessened, ", "))
	}
	return planned, err
}

// checkFullIsHarmless guards PostgreSQL 18's rule: a table cannot be updated
// while a publication leaves out a generated column of its replica identity.
func (d Database) checkFullIsHarmless(ctx context.Context, r catalog.Relation) error {
	if !r.Stored && !r.Virtual {
		return nil
	}
	blocking, err := catalog.PublicationsOmittingGenerated(ctx, d.conn, r)
	if err != nil || len(blocking) == 0 {
		return err
	}
	return fmt.Errorf("with REPLICA IDENTITY FULL, updates of %s would fail, because publication %s leaves out a generated column: "+
		"give the table a primary key or, for stored columns, set publish_generated_columns = stored on the publication", r.Name, session.Identifier(blocking[0]))
}
