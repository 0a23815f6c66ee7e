package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// Registrar makes and removes a group's slot and publication.
type Registrar struct {
	Address string
	Group   string
	Records home.Records[home.Registration]
	Log     hclog.Logger
}

// Register checks all that it can before it changes anything, and undoes its
// changes if it fails. Params is empty if the group has no file yet.
func (r Registrar) Register(ctx context.Context, plugin string, params *paramfile.File) (reg home.Registration, err error) {
	s, err := connect(ctx, r.Address)
	if err != nil {
		return reg, err
	}
	defer s.close()
	suffix := make([]byte, 8)
	_, _ = rand.Read(suffix) // it never fails
	reg = home.Registration{
		Slot: fmt.Sprintf("%s_%x", r.Group, suffix), Plugin: plugin,
		System: s.system.SystemID, Database: s.system.DBName, Timeline: s.system.Timeline,
	}
	publish, err := r.prepare(ctx, s, &reg, params)
	if err != nil {
		return reg, err
	}
	// Saved first, so that UNREGISTER can find whatever a crash leaves behind.
	if err := r.Records.Save(r.Group, reg); err != nil {
		return reg, err
	}
	// The slot reads the catalog as of its own position, so it comes last.
	if err = publish(); err == nil {
		err = r.createSlot(ctx, s, &reg)
	}
	if err != nil {
		s.close()
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if _, undoErr := r.unregister(undo, true); undoErr != nil {
			err = fmt.Errorf("%w; slot %s may be left behind (%w): run UNREGISTER EXTRACT %s", err, reg.Slot, undoErr, r.Group)
		}
	}
	return reg, err
}

// prepare returns the step that creates the group's publication, if it needs one.
func (r Registrar) prepare(ctx context.Context, s *server, reg *home.Registration, params *paramfile.File) (publish func() error, err error) {
	var full bool
	if err := s.sql.QueryRow(ctx, `SELECT count(*) >= current_setting('max_replication_slots')::int FROM pg_replication_slots`).Scan(&full); err != nil {
		return nil, err
	}
	if full {
		return nil, errors.New("all replication slots of the source are in use: drop one, or raise max_replication_slots and restart the server")
	}
	inv, err := s.inventory(ctx, mapping.Of(params))
	if err == nil {
		err = inv.checkNames()
	}
	if err != nil {
		return nil, err
	}
	if len(params.Publications) > 0 {
		return func() error { return nil }, s.checkCoverage(ctx, inv, params.Publications)
	}
	tables, err := inv.publishable()
	reg.Publication = reg.Slot
	return func() error { return s.createPublication(ctx, r.Group, reg.Publication, tables) }, err
}

func (r Registrar) createSlot(ctx context.Context, s *server, reg *home.Registration) error {
	options := pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if s.version >= withFailoverSlots {
		options.SnapshotAction = "(SNAPSHOT 'nothing', FAILOVER true)"
	}
	var slot pglogrepl.CreateReplicationSlotResult
	done := make(chan error, 1)
	go func() {
		var err error
		slot, err = pglogrepl.CreateReplicationSlot(ctx, s.replication, reg.Slot, reg.Plugin, options)
		done <- err
	}()
	for wait := 2 * time.Second; ; wait *= 2 {
		select {
		case <-time.After(wait):
			r.Log.Warn("the slot can be made only when these transactions end", "transactions", s.openTransactions(ctx))
		case err := <-done:
			if err != nil {
				return err
			}
			start, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
			if err != nil {
				return err
			}
			reg.Since = before(start, 1)
			return r.Records.Save(r.Group, *reg)
		}
	}
}

func (s *server) openTransactions(ctx context.Context) []string {
	rows, _ := s.sql.Query(ctx, `
		SELECT format('process %s (%s)', pid, application_name) FROM pg_stat_activity WHERE backend_xid IS NOT NULL
		UNION ALL SELECT format('prepared transaction %L', gid) FROM pg_prepared_xacts`)
	open, _ := pgx.CollectRows(rows, pgx.RowTo[string]) // they only explain a wait
	return open
}

// Unregister drops the slot and the group's own publication.
func (r Registrar) Unregister(ctx context.Context) (home.Registration, error) {
	return r.unregister(ctx, false)
}

// unregister, with evict, ends the session that is still creating the slot.
func (r Registrar) unregister(ctx context.Context, evict bool) (home.Registration, error) {
	reg, err := r.Records.Load(r.Group)
	if err != nil {
		return reg, err
	}
	s, err := connect(ctx, r.Address)
	if err != nil {
		return reg, err
	}
	defer s.close()
	if err := s.checkIdentity(reg); err != nil {
		return reg, err
	}
	if evict {
		if _, err := s.sql.Exec(ctx, `SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1`, reg.Slot); err != nil {
			return reg, err
		}
	}
	if err := s.dropSlot(ctx, reg.Slot); err != nil {
		return reg, err
	}
	if reg.Publication != "" {
		if err := session.DDL(ctx, s.sql, "DROP PUBLICATION IF EXISTS "+session.Identifier(reg.Publication)); err != nil {
			return reg, fmt.Errorf("slot %s is dropped, but its publication is not: %w", reg.Slot, err)
		}
	}
	return reg, r.Records.Delete(r.Group)
}

// dropSlot waits a little: a slot stays active for a moment after its reader left.
func (s *server) dropSlot(ctx context.Context, slot string) error {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		_, err := s.sql.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, slot)
		switch code := session.Code(err); {
		case code == session.UndefinedObject:
			return nil
		case code != session.ObjectInUse:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%w: stop that reader, and unregister again", err)
		}
	}
}
