package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

func (e *engine) TakeOver(ctx context.Context, s logical.Succession) (carried bool, err error) {
	reg := s.Registration
	var confirmed pglogrepl.LSN
	err = e.SQL.QueryRow(ctx, `SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`, reg.Slot).Scan(&confirmed)
	exists := err == nil
	if !exists && !errors.Is(err, pgx.ErrNoRows) {
		return false, err
	}
	self := fmt.Sprintf("%s/%d", e.system.SystemID, e.system.Timeline)
	carried = exists && reg.Successor != self
	if err := e.checkSuccessor(ctx, s, carried); err != nil {
		return false, err
	}
	// pg_upgrade moves a slot only if all before it has been read, and the log's numbers go on.
	if carried && (session.VersionOf(e.SQL).Postgres < withFailoverSlots || confirmed < logical.After(s.End.Commit)) {
		return false, fmt.Errorf("this server has a slot named %s, at %s, that pg_upgrade cannot have brought along: drop it, and try again", reg.Slot, confirmed)
	}
	epoch := reg.Since.Epoch + 1
	if exists {
		reg.Since, reg.Timeline = logical.Before(confirmed, epoch), e.system.Timeline
		return carried, nil
	}
	if err := errors.Join(e.checkUnwritten(ctx, s.Tables), e.CheckRoom(ctx)); err != nil {
		return false, err
	}
	reg.Successor = self
	if err := s.Remember(); err != nil {
		return false, err
	}
	err = e.CreateSlot(ctx, reg, s.Tables)
	reg.Since.Epoch = epoch
	return false, err
}

// checkSuccessor refuses a server that does not descend from the source as the trail knows it.
func (e *engine) checkSuccessor(ctx context.Context, s logical.Succession, hasSlot bool) error {
	switch reg := s.Registration; {
	case slices.Contains(reg.FormerSystems, e.system.SystemID):
		return fmt.Errorf("this server was the source before an earlier NEWSOURCE, and lacks what the trail has gained since. %s", logical.StartOver)
	case e.system.DBName != reg.Database || !sameTables(s.Tables, reg.Tables):
		return fmt.Errorf("this is not database %q as pg_upgrade or a standby keeps it, since its name or its tables' OIDs differ: correct SOURCEDB. "+
			"A copy made in another way needs a new Extract", reg.Database)
	case e.system.SystemID != reg.System:
		return nil
	// A slot that is behind the trail would send transactions again, under new names.
	case hasSlot || e.system.Timeline == s.End.Timeline:
		return errors.New("this is no new source, and nothing has been changed: start the Extract, which goes on or says why it cannot")
	}
	_, err := e.fork(ctx, s.End)
	return err
}

// sameTables holds if some table is known by its OID and name, and none by its name alone.
func sameTables(tables []logical.Selected, known []home.KnownTable) bool {
	oids := map[trail.Name]uint32{}
	for _, t := range known {
		if t.Until.IsZero() {
			oids[t.Name] = t.OID
		}
	}
	same := len(tables) == 0
	for _, t := range tables {
		if oid, isKnown := oids[t.Name]; isKnown {
			if same = oid == t.OID; !same {
				break
			}
		}
	}
	return same
}

// checkUnwritten looks for changes that a new slot would miss. The counters of
// an upgraded or promoted server start at zero.
func (e *engine) checkUnwritten(ctx context.Context, tables []logical.Selected) error {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	var written trail.Name
	err := e.SQL.QueryRow(ctx, `SELECT schemaname, relname FROM pg_stat_all_tables WHERE relid = ANY ($1) AND n_tup_ins + n_tup_upd + n_tup_del > 0 ORDER BY 1, 2`,
		oids).Scan(&written.Schema, &written.Table)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("this server's statistics show that %s has been changed here, and a new slot would miss that. %s", written, logical.StartOver)
}
