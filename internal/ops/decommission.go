package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/conflict"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	logins "github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/replorigin"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

// Remains is what DECOMMISSION has removed, and what it leaves because others may use it.
type Remains struct {
	Group
	Removed []string `json:"removed"`
	Left    []string `json:"left"`
}

// removal is one thing that is to go.
type removal struct {
	what   string
	remove func() error
}

// Decommission removes all that was made for a stopped group in its database,
// and then the group. After a failure it can be run again.
func (a Admin) Decommission(ctx context.Context, g Group, login Login) (Remains, error) {
	result := Remains{Group: g, Removed: []string{}, Left: []string{"its parameter file, reports and trail files"}}
	if a.Status(g).State == Running {
		return result, fmt.Errorf("%s is running: stop it first", g)
	}
	if g.Process != paramfile.Replicat && !a.captures(g) {
		return result, fmt.Errorf("%s has nothing in a database: DELETE %s removes it", g, g.Name)
	}
	err := a.withDatabase(g, login, func(database paramfile.Database) error {
		if g.Process == paramfile.Replicat && logins.IsKafka(database.Address) {
			return a.locked(ctx, g.Name, func() error { return a.decommissionInKafka(ctx, &result) })
		}
		if g.Process == paramfile.Extract && isMySQL(database) {
			return a.decommissionBinlog(ctx, &result)
		}
		// It may have rights that the group's own role lacks.
		if other, none := login(); none == nil && other != database && a.compare(ctx, other, database) == nil {
			database = other
		}
		return a.On(ctx, database, func(d Database) error {
			if g.Process == paramfile.Extract {
				return d.decommissionExtract(ctx, database, &result)
			}
			// Without its checkpoint it must not run again, so the lock is held to the end.
			return a.locked(ctx, g.Name, func() error { return d.decommissionReplicat(ctx, &result) })
		})
	})
	return result, err
}

func (d Database) decommissionExtract(ctx context.Context, database paramfile.Database, result *Remains) error {
	a, g := d.admin, result.Group
	var steps []removal
	if a.Home.Registrations().Has(g.Name) {
		reg, err := a.Home.Registrations().Load(g.Name)
		if err == nil {
			steps, err = d.heartbeatRows(ctx, heartbeat.Seed, reg.Slot, result)
		}
		if err != nil {
			return err
		}
		what := "replication slot " + reg.Slot
		if reg.Publication != "" {
			what += " and publication " + reg.Publication
		} else if reg.Plugin != "test_decoding" {
			result.Left = append(result.Left, "the publications that its STREAMINGOPTIONS name")
		}
		steps = append(steps, removal{what, func() error { _, err := extract.Unregister(ctx, a.extract(g.Name), database); return err }})
	}
	if a.Home.Extracts().Has(g.Name) {
		steps = append(steps, removal{"the group in this home", func() error { return a.locked(ctx, g.Name, func() error { return a.forget(g) }) }})
	}
	result.Left = append(result.Left, "the tables' replica identities, which DELETE TRANDATA resets")
	return a.remove(steps, "The changes that it has not captured are lost to it.", result)
}

func (d Database) decommissionReplicat(ctx context.Context, result *Remains) error {
	a, g := d.admin, result.Group
	var saved home.Replicat
	var steps []removal
	all, err := checkpoint.All(ctx, d.conn)
	if err == nil && a.Home.Replicats().Has(g.Name) {
		saved, err = a.Home.Replicats().Load(g.Name)
		steps = append(steps, removal{"the group in this home", func() error { return a.forget(g) }})
	}
	if err == nil {
		saved.Table, err = a.CheckpointTable(saved.Table)
	}
	if err != nil {
		return err
	}
	// Another home may have a group of this name. Only the trail tells the two apart, if the record is still here.
	own, others := partition(all, func(r checkpoint.Row) bool {
		return r.Group == g.Name && r.Table == saved.Table && (saved.Trail == "" || r.Trail == saved.TrailID)
	})
	if len(own) == 0 && !saved.Position.IsZero() {
		return fmt.Errorf("%s has applied up to %s, and this database has no such checkpoint: name its target, or run DELETE REPLICAT if that is gone", g, saved.Position)
	}
	more, err := d.replicatRows(ctx, own, others, result)
	steps = append(steps, more...)
	if err == nil && !slices.ContainsFunc(others, func(r checkpoint.Row) bool { return r.Group == g.Name }) {
		more, err = d.dropOrigins(ctx, result)
		steps = append(steps, more...)
	}
	if err == nil {
		more, err = d.dropCheckpointTable(ctx, saved.Table, others, result)
	}
	if err != nil {
		return err
	}
	return a.remove(append(steps, more...), "Nothing will then tell which transactions the target has.", result)
}

// decommissionInKafka runs under the variables of the group's file.
func (a Admin) decommissionInKafka(ctx context.Context, result *Remains) error {
	g := result.Group
	params, err := a.Home.Params(g.Process, g.Name)
	if err != nil || !a.Home.Replicats().Has(g.Name) {
		return err
	}
	result.Left = append(result.Left, "its topics, and that of the checkpoints")
	return a.remove([]removal{
		{"its checkpoint in Kafka", func() error { return replicat.Forget(ctx, a.replicat(g.Name), params) }},
		{"the group in this home", func() error { return a.forget(g) }},
	}, "Nothing will then tell which transactions the topics have.", result)
}

func partition[T any](all []T, is func(T) bool) (those, others []T) {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !is(item) }), slices.DeleteFunc(slices.Clone(all), is)
}

func (d Database) replicatRows(ctx context.Context, own, others []checkpoint.Row, result *Remains) (steps []removal, err error) {
	describe := func(r checkpoint.Row) string {
		return fmt.Sprintf("checkpoint in %s, at %s of trail %s", r.Table, r.Position, r.Trail)
	}
	namesakes, _ := partition(others, func(r checkpoint.Row) bool { return r.Group == result.Name })
	for _, r := range namesakes {
		result.Left = append(result.Left, "another group's or a copied "+describe(r))
	}
	if len(namesakes) == 0 {
		steps, err = d.heartbeatRows(ctx, heartbeat.Received, result.Name, result)
	}
	for _, r := range own {
		if sql, err := catalog.MissingGrants(ctx, d.conn, r.Table, "DELETE"); sql != "" || err != nil {
			return nil, cmp.Or(err, fmt.Errorf("the role may not delete the checkpoint, so nothing is removed: DBLOGIN as its table's owner first, or have them run %s", sql))
		}
		steps = append(steps, removal{"its " + describe(r), func() error {
			_, err := d.conn.Exec(ctx, "DELETE FROM "+session.Table(r.Table)+" WHERE group_name = $1 AND trail_id = $2", r.Group, r.Trail)
			return err
		}})
	}
	return steps, err
}

// dropOrigins leaves the log of conflicts, which may be all that is left of some rows.
func (d Database) dropOrigins(ctx context.Context, result *Remains) (steps []removal, err error) {
	if exists, err := catalog.Exists(ctx, d.conn, conflict.Log); err != nil {
		return nil, err
	} else if exists {
		result.Left = append(result.Left, conflict.Log.String()+", which is the record of conflicts; DROP TABLE removes it")
	}
	if d.isYugabyte() {
		return nil, nil
	}
	names, err := replorigin.Of(ctx, d.conn, result.Name)
	for _, name := range names {
		steps = append(steps, removal{"replication origin " + name, func() error { return replorigin.Drop(ctx, d.conn, name) }})
	}
	return steps, err
}

// dropCheckpointTable takes Trailgate's schema along, unless that has more in it or was given rights by hand.
func (d Database) dropCheckpointTable(ctx context.Context, table trail.Name, others []checkpoint.Row, result *Remains) ([]removal, error) {
	if exists, err := checkpoint.Exists(ctx, d.conn, table); !exists || err != nil {
		return nil, err
	}
	if slices.ContainsFunc(others, func(r checkpoint.Row) bool { return r.Table == table }) {
		result.Left = append(result.Left, table.String()+", which has the checkpoints of others")
		return nil, nil
	}
	var owned, alone, read bool
	err := d.conn.QueryRow(ctx, `
		SELECT pg_has_role(c.relowner, 'USAGE') AND c.relacl IS NULL,
		       pg_has_role(n.nspowner, 'USAGE') AND n.nspacl IS NULL AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = n.oid AND objid <> c.oid),
		       EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()
		               AND (plugin = 'test_decoding' OR EXISTS (SELECT FROM pg_publication WHERE puballtables)
		                    OR EXISTS (SELECT FROM pg_depend WHERE refobjid IN (c.oid, n.oid) AND classid::regclass::text LIKE 'pg_publication%')))
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1::text AND c.relname = $2::text`, table.Schema, table.Table).Scan(&owned, &alone, &read)
	if read {
		result.Left = append(result.Left, table.String()+", which the FILTERTABLE of an Extract here may name; DELETE CHECKPOINTTABLE drops it")
		return nil, nil
	}
	if err != nil || !owned {
		result.Left = append(result.Left, table.String()+", which belongs to another role or has grants; DELETE CHECKPOINTTABLE drops it")
		return nil, err
	}
	// The check fails, and undoes the drop, if another group has just begun to use the table.
	what, sql := "table "+table.String(), fmt.Sprintf("ALTER TABLE %[1]s ADD CONSTRAINT has_no_checkpoints CHECK (false); DROP TABLE %[1]s", session.Table(table))
	if alone && table.Schema == mapping.OwnSchema {
		what, sql = what+" and its schema", sql+"; DROP SCHEMA "+mapping.OwnSchema
	}
	return []removal{{what, func() error { return session.DDL(ctx, d.conn, sql) }}}, nil
}

func (d Database) heartbeatRows(ctx context.Context, table trail.Name, key string, result *Remains) ([]removal, error) {
	if exists, err := catalog.Exists(ctx, d.conn, table); !exists || err != nil {
		return nil, err
	}
	result.Left = append(result.Left, "the heartbeat tables, which DELETE HEARTBEATTABLE drops")
	return []removal{{"its heartbeats in " + table.String(), func() error {
		err := heartbeat.Forget(ctx, d.conn, table, key)
		if session.Code(err) == session.InsufficientPrivilege { // a few rows must not keep a slot alive
			d.admin.Log.Warn("the role may not delete the group's heartbeats, so they stay until their table's owner does", "table", table)
			return nil
		}
		return err
	}}}, nil
}

func (a Admin) remove(steps []removal, consequence string, result *Remains) error {
	if len(steps) == 0 {
		return nil
	}
	var list strings.Builder
	for _, step := range steps {
		list.WriteString("\n    " + step.what)
	}
	if err := a.approvef("Of %s, this removes:%s\n%s", result.Group, &list, consequence); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step.remove(); err != nil {
			return fmt.Errorf("%s is left behind, with all that is listed after it: %w", step.what, err)
		}
		result.Removed = append(result.Removed, step.what)
	}
	return nil
}
