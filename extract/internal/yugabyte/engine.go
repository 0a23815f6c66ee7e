// Package yugabyte is the engine for YugabyteDB. Its positions count the
// records of one slot, and it has no functions that tell of them.
package yugabyte

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/snapshot"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

type engine struct {
	*logical.Link
	release session.Release
	server  home.Server
	// keyless is set if tables without a primary key are streamed.
	keyless bool
}

// New returns the engine, if the node can stream. wal_level means nothing here,
// and IDENTIFY_SYSTEM tells only of the node.
func New(ctx context.Context, link *logical.Link) (logical.Engine, error) {
	e := &engine{Link: link, release: session.VersionOf(link.SQL).Yugabyte, server: home.Server{Kind: "yugabytedb"}}
	if !hasSlots(e.release) {
		return nil, fmt.Errorf("the source runs YugabyteDB %s, and replication slots need %s or later", e.release, withSlots)
	}
	var readReplica bool
	// Through JSON, a column that this release lacks reads as NULL.
	err := e.SQL.QueryRow(ctx, `
		SELECT current_database(), coalesce(max(to_jsonb(s)->>'universe_uuid'), ''),
		       coalesce(bool_and(node_type = 'read_replica') FILTER (WHERE host(inet_server_addr()) IN (s.host, public_ip) OR $1 IN (s.host, public_ip)), false),
		       coalesce(current_setting('yb_cdcsdk_stream_tables_without_primary_key', true)::bool, false)
		FROM yb_servers() s`, e.SQL.Config().Host).Scan(&e.server.Database, &e.server.System, &readReplica, &e.keyless)
	if err != nil {
		return nil, err
	}
	if readReplica {
		return nil, errors.New("the source is a node of a read replica, which cannot stream changes: name nodes of the primary cluster")
	}
	return e, e.Replicate(ctx)
}

func (e *engine) Identity() home.Server { return e.server }

// Plugin prefers yboutput, since pgoutput fails on the default replica identity.
func (e *engine) Plugin(asked string) (string, error) {
	if asked == logical.PGOutput {
		return logical.YBOutput, nil
	}
	return asked, nil
}

func (e *engine) Obstacle(r catalog.Relation, _ string) (none finding.Finding) {
	switch {
	case !r.PrimaryKey && !e.keyless:
		return finding.New("", "%s has no primary key, so YugabyteDB would leave its changes out without a word: give it one before REGISTER EXTRACT, or leave it out with TABLEEXCLUDE %[1]s", r.Name)
	case r.Identity == trail.IdentityFull, r.Keyed() && r.Identity != trail.IdentityIndex:
		return none
	}
	return finding.New(catalog.IdentitySQL(r.Name, r.WantedIdentity(true)),
		"%s has no usable replica identity: run ADD TRANDATA %[1]s before REGISTER EXTRACT, since a slot keeps the identities that it finds", r.Name)
}

// End is a time, since nothing tells how far a slot's positions reach.
func (e *engine) End(ctx context.Context) (end home.Point, err error) {
	err = e.SQL.QueryRow(ctx, `SELECT now()`).Scan(&end.Time)
	return end, err
}

// Lingers covers the longest default of ysql_cdc_active_replication_slot_window_ms.
func (e *engine) Lingers() time.Duration { return 5*time.Minute + 30*time.Second }

// CheckRoom leaves the matter to the master, whose limit a node does not show.
func (e *engine) CheckRoom(context.Context) error { return nil }

// CreateSlot names no options that have defaults: early releases lack their keywords.
func (e *engine) CreateSlot(ctx context.Context, reg *home.Registration, selected []logical.Selected) error {
	publications, err := e.publications(ctx)
	if err != nil {
		return err
	}
	stream := home.Stream{
		RetentionHours: retentionHours(e.release), Refreshes: e.release.Before(withDDL), Publications: publications, Tables: map[uint32]home.StreamTable{},
	}
	for _, table := range reg.Tables {
		stream.Tables[table.OID] = home.StreamTable{Name: table.Name, Identity: table.Identity, Read: reg.Plugin == logical.TestDecoding}
	}
	for _, table := range selected {
		stream.Tables[table.OID] = streamTable(table.Relation)
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, e.Replication, reg.Slot, reg.Plugin,
		pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"})
	if err != nil {
		return err
	}
	start, err := pglogrepl.ParseLSN(made.ConsistentPoint)
	if err != nil {
		return err
	}
	if err := e.SQL.QueryRow(ctx, `SELECT yb_stream_id FROM pg_replication_slots WHERE slot_name = $1`, reg.Slot).Scan(&stream.ID); err != nil {
		return err
	}
	reg.Since, reg.Stream = logical.Before(start, 1), stream
	e.warnOfRelease(reg.Plugin, selected)
	e.Log.Warn(fmt.Sprintf("YugabyteDB gives up a slot that goes unread: start the Extract by %s, and never stop it for %d hours. "+
		"To allow a day, set cdc_intent_retention_ms=86400000 and cdc_wal_retention_time_secs=86400 on every node",
		moment.Echo(home.Registration{Created: time.Now().Truncate(time.Minute), Stream: stream}.Expiry(time.Time{})), stream.RetentionHours))
	return nil
}

func (e *engine) Snapshot(ctx context.Context, address string) (*snapshot.Snapshot, error) {
	return snapshot.Take(ctx, address)
}

func (e *engine) TakeOver(context.Context, logical.Succession) (bool, error) {
	return false, errors.New("NEWSOURCE is for PostgreSQL: a YugabyteDB cluster keeps its slots through upgrades and failovers, and another cluster needs a new Extract")
}

func streamTable(r catalog.Relation) home.StreamTable {
	return home.StreamTable{Name: r.Name, Identity: r.Identity, Storage: r.Storage, Read: true}
}

func (e *engine) publications(ctx context.Context) (map[string]uint32, error) {
	all := map[string]uint32{}
	var name string
	var oid uint32
	rows, _ := e.SQL.Query(ctx, `SELECT pubname::text, oid FROM pg_publication`)
	_, err := pgx.ForEachRow(rows, []any{&name, &oid}, func() error { all[name] = oid; return nil })
	return all, err
}
