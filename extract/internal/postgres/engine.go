// Package postgres is the engine for PostgreSQL itself.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/snapshot"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Major versions.
const (
	oldestVersion     = 13
	withFailoverSlots = 17
)

type engine struct {
	*logical.Link
	system pglogrepl.IdentifySystemResult
}

// New returns the engine, if the server is set up for logical decoding.
func New(ctx context.Context, link *logical.Link) (_ logical.Engine, err error) {
	e := &engine{Link: link}
	// The settings come first, since they explain a refusal better than the server does.
	if err := errors.Join(e.checkSettings(ctx), e.Replicate(ctx)); err != nil {
		return e, err
	}
	e.system, err = pglogrepl.IdentifySystem(ctx, e.Replication)
	return e, err
}

func (e *engine) checkSettings(ctx context.Context) error {
	var walLevel string
	var standby bool
	err := e.SQL.QueryRow(ctx, `SELECT current_setting('wal_level'), pg_is_in_recovery()`).Scan(&walLevel, &standby)
	switch version := session.VersionOf(e.SQL); {
	case err != nil:
		return err
	case version.Postgres < oldestVersion:
		return fmt.Errorf("the source runs PostgreSQL %d, and Trailgate needs %d or later", version.Postgres, oldestVersion)
	case standby:
		return source.ErrStandby
	case walLevel != "logical":
		const sql = "ALTER SYSTEM SET wal_level = logical"
		return finding.New(sql, "the source has wal_level = %s: run %s, then restart the server", walLevel, sql)
	}
	return nil
}

func (e *engine) Identity() home.Server {
	return home.Server{Kind: "postgresql", System: e.system.SystemID, Database: e.system.DBName}
}

func (e *engine) Plugin(asked string) (string, error) {
	if asked == logical.YBOutput {
		return "", errors.New("yboutput is YugabyteDB's plugin, and the source is PostgreSQL: use PGPLUGINTYPE pgoutput")
	}
	return asked, nil
}

func (e *engine) Obstacle(r catalog.Relation, plugin string) (none finding.Finding) {
	sql := catalog.IdentitySQL(r.Name, r.WantedIdentity(false))
	switch published := plugin != logical.TestDecoding; {
	case r.Keyed():
		return none
	case published && r.Virtual && (r.Identity == trail.IdentityFull || !r.PrimaryKey):
		return finding.New("", "%s has a virtual generated column, so it can be published only with a key as its replica identity: give it one, or leave it out with TABLEEXCLUDE %[1]s", r.Name)
	case r.Identity == trail.IdentityFull:
		return none
	case published:
		return finding.New(sql, "%s has no usable replica identity, so its UPDATEs and DELETEs would fail once it is published: run ADD TRANDATA %[1]s", r.Name)
	}
	return finding.New(sql, "%s has no usable replica identity, so its UPDATEs and DELETEs would not say which row they change: run ADD TRANDATA %[1]s", r.Name)
}

func (e *engine) End(ctx context.Context) (end home.Point, err error) {
	end.LSN, err = catalog.LogEnd(ctx, e.SQL)
	return end, err
}

func (e *engine) Lingers() time.Duration { return 5 * time.Second }

func (e *engine) CheckRoom(ctx context.Context) error {
	var used, limit int
	err := e.SQL.QueryRow(ctx, `SELECT count(*), current_setting('max_replication_slots')::int FROM pg_replication_slots`).Scan(&used, &limit)
	if err == nil && used >= limit {
		return finding.New(fmt.Sprint("ALTER SYSTEM SET max_replication_slots = ", limit+10),
			"all replication slots of the source are in use: drop one, or raise max_replication_slots and restart the server")
	}
	return err
}

func (e *engine) CreateSlot(ctx context.Context, reg *home.Registration, _ []logical.Selected) error {
	options := pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if session.VersionOf(e.SQL).Postgres >= withFailoverSlots {
		options.SnapshotAction = "(SNAPSHOT 'nothing', FAILOVER true)"
	}
	slot, err := e.createSlot(ctx, reg.Slot, reg.Plugin, options)
	if session.Code(err) == session.UndefinedFile {
		return fmt.Errorf("the source lacks the plugin (%w): install PostgreSQL's contrib package there, or use PGPLUGINTYPE pgoutput", err)
	}
	if err != nil {
		return err
	}
	start, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	reg.Since, reg.Timeline = logical.Before(start, 1), e.system.Timeline
	return err
}

// Snapshot makes a slot that ends with the link. Only a slot gives a snapshot and its place in the log together.
func (e *engine) Snapshot(ctx context.Context, address string) (*snapshot.Snapshot, error) {
	name := "trailgate_load_" + strings.ToLower(rand.Text())
	slot, err := e.createSlot(ctx, name, logical.PGOutput, pglogrepl.CreateReplicationSlotOptions{Temporary: true, Mode: pglogrepl.LogicalReplication, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return nil, fmt.Errorf("a load needs a replication slot of its own for a moment: %w", err)
	}
	return snapshot.OfSlot(ctx, address, slot.SnapshotName, slot.ConsistentPoint)
}

func (e *engine) createSlot(ctx context.Context, name, plugin string, options pglogrepl.CreateReplicationSlotOptions) (slot pglogrepl.CreateReplicationSlotResult, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		slot, err = pglogrepl.CreateReplicationSlot(ctx, e.Replication, name, plugin, options)
	}()
	for wait := 2 * time.Second; ; wait *= 2 {
		select {
		case <-time.After(wait):
			e.Log.Warn("the slot can be made only when these transactions end", "transactions", e.openTransactions(ctx))
		case <-done:
			return slot, err
		}
	}
}

func (e *engine) openTransactions(ctx context.Context) []string {
	rows, _ := e.SQL.Query(ctx, `
		SELECT format('process %s (%s)', pid, application_name) FROM pg_stat_activity WHERE backend_xid IS NOT NULL
		UNION ALL SELECT format('prepared transaction %L', gid) FROM pg_prepared_xacts`)
	open, _ := pgx.CollectRows(rows, pgx.RowTo[string]) // they only explain a wait
	return open
}
