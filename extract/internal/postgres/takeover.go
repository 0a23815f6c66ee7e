package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

func (e *engine) TakeOver(ctx context.Context, reg *home.Registration, end logical.TrailEnd, tables []logical.Selected) (carried bool, err error) {
	var confirmed pglogrepl.LSN
	err = e.SQL.QueryRow(ctx, `SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`, reg.Slot).Scan(&confirmed)
	if carried = err == nil; !carried && !errors.Is(err, pgx.ErrNoRows) {
		return false, err
	}
	if e.system.SystemID == reg.System {
		// A slot that is behind the trail would send transactions again, under new names.
		if carried || e.system.Timeline == end.Timeline {
			return false, errors.New("this is no new source, and nothing has been changed: start the Extract, which goes on or says why it cannot")
		}
		if _, err := e.fork(ctx, end); err != nil {
			return false, err
		}
	}
	epoch := reg.Since.Epoch + 1
	if carried { // pg_upgrade moves a slot only if all before it has been read
		reg.Since, reg.Timeline = logical.Before(confirmed, epoch), e.system.Timeline
		return true, nil
	}
	if err := errors.Join(e.checkUnwritten(ctx, tables), e.CheckRoom(ctx)); err != nil {
		return false, err
	}
	err = e.CreateSlot(ctx, reg, tables)
	reg.Since.Epoch = epoch
	return false, err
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
	return fmt.Errorf("this server's statistics show that %s has been changed here, and a new slot would miss that. %s. "+
		"If its rows were only copied from the old source, run SELECT pg_stat_reset() and try again", written, logical.StartOver)
}
