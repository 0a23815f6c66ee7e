package move

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// setUp makes all that the groups need to start.
func (m *mover) setUp(ctx context.Context, p *plan) error {
	if err := m.reach(planned); err != nil {
		return err
	}
	if err := inOrder(ctx, m.storePasswords, m.writeParams, m.origin().register); err != nil {
		return err
	}
	if err := m.target.on(ctx, func(conn *pgx.Conn) error { return empty(ctx, conn, p.emptied()) }); err != nil {
		return err
	}
	var begin ops.Begin
	if !m.DataOnly && !m.Reversed {
		var err error
		if begin, err = m.origin().createTables(ctx); err != nil {
			return err
		}
	}
	if err := m.addGroups(ctx, begin); err != nil {
		return err
	}
	return m.reach(created)
}

// register tries again if a table without a key is made between its two parts.
func (m fromPostgres) register(ctx context.Context) error {
	return m.insist(ctx, func(ctx context.Context) error {
		if err := m.changeIdentities(ctx); err != nil {
			return err
		}
		_, err := m.admin.Register(ctx, m.extract().Name, m.source.database(), "pgoutput", extract.Start{})
		if err != nil && m.Home.Registrations().Has(m.extract().Name) { // it could not be undone
			return lasting{err}
		}
		return err
	})
}

// createTables returns the point in the stream at which the source's tables were as the target's are.
// Schema changes from before it would be made twice, and the ones that a later start skips never.
func (m fromPostgres) createTables(ctx context.Context) (begin ops.Begin, err error) {
	var s schemas
	m.Screen.Show(progress.Gauge{Name: "reading", Detail: "the schema, when the source's open transactions have ended"})
	err = m.insist(ctx, func(ctx context.Context) (err error) {
		begin.Point, err = m.source.withSnapshot(ctx, func(snapshot string) (err error) {
			s.wanted, s.have, err = m.readBoth(ctx, snapshot)
			return err
		})
		return err
	})
	if err != nil {
		return begin, err
	}
	m.noteTheirs(s)
	return begin, m.create(ctx, without(m.lacking(s.wanted.Schema, s.have), s.wanted.late()))
}

// withSnapshot exports one for work, and returns its place in the log. Only a slot gives the two together.
func (e end) withSnapshot(ctx context.Context, work func(snapshot string) error) (point home.Point, err error) {
	config, err := session.Config(e.address())
	if err != nil {
		return point, err
	}
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return point, fmt.Errorf("%s: %w", e.role, err)
	}
	defer session.Close(conn)
	name := "trailgate_schema_" + strings.ToLower(rand.Text())
	slot, err := pglogrepl.CreateReplicationSlot(ctx, conn, name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, Mode: pglogrepl.LogicalReplication, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return point, fmt.Errorf("reading the schema needs a replication slot of its own for a moment: %w", err)
	}
	// The load's slot may need its room before the server has seen this connection end.
	defer func() { _ = pglogrepl.DropReplicationSlot(ctx, conn, name, pglogrepl.DropReplicationSlotOptions{}) }()
	lsn, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil {
		return point, err
	}
	return home.Point{LSN: uint64(lsn), With: true}, work(slot.SnapshotName)
}

func (e end) login() (paramfile.Database, error) { return e.database(), nil }

func (m *mover) addGroups(ctx context.Context, begin ops.Begin) error {
	setup := home.Setup{Description: "made by trailgate sync"}
	_, err := m.admin.AddExtract(ctx, m.extract().Name, begin, setup, m.source.login)
	if err == nil {
		err = m.admin.AddTrail(ctx, m.extract().Name, home.Trail{Prefix: m.trail(), Megabytes: m.Limits.fileMegabytes()})
	}
	if err == nil {
		_, err = m.admin.AddReplicat(ctx, m.replicat().Name, home.Replicat{Trail: m.trail(), Setup: setup}, ops.Place{})
	}
	return err
}

// unwind undoes a set-up that did not end. Its tables are of a moment that the next one's stream will not start from.
func (m *mover) unwind(ctx context.Context) error {
	if err := inOrder(ctx, m.stopGroups, m.removeGroups, m.findPrograms); err != nil || len(m.Copied) == 0 {
		return err
	}
	have, err := m.read(ctx, m.target, "")
	if err != nil {
		return err
	}
	return m.target.on(ctx, func(conn *pgx.Conn) error {
		for _, e := range slices.Backward(have.Only(func(e *dump.Entry) bool { return isTable(e) && m.Copied[e.Key] != "" }).Entries) {
			var name trail.Name
			var filled bool
			err := conn.QueryRow(ctx, `SELECT nspname::text, relname::text, pg_relation_size(c.oid) > 0 OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
				FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1`, e.OID).Scan(&name.Schema, &name.Table, &filled)
			if err == nil && !filled { // or someone else has written to it
				_, err = conn.Exec(ctx, "DROP TABLE "+session.Table(name)+" CASCADE")
			}
			if err != nil && !errors.Is(err, pgx.ErrNoRows) {
				return fmt.Errorf("the target's %s, left by an earlier attempt, cannot be dropped: %w", nameOf(e), err)
			}
		}
		return nil
	})
}
