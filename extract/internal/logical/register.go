package logical

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// Registrar makes and removes a group's slot and publication.
type Registrar struct {
	Engines Engines
	Address string
	Group   string
	Records home.Records[home.Registration]
	Log     hclog.Logger
}

// Register checks all that it can before it changes anything, and undoes its
// changes if it fails. Params is empty if the group has no file yet.
func (r Registrar) Register(ctx context.Context, plugin string, params *paramfile.File) (reg home.Registration, err error) {
	s, err := r.Engines.connect(ctx, r.Address, r.Log)
	if err != nil {
		return reg, err
	}
	defer s.close()
	suffix := make([]byte, 8)
	_, _ = rand.Read(suffix) // it never fails
	reg = home.Registration{Slot: fmt.Sprintf("%s_%x", r.Group, suffix), Server: s.engine.Identity()}
	if reg.Plugin, err = s.engine.Plugin(plugin); err != nil {
		return reg, err
	}
	inv, publish, err := s.prepare(ctx, reg.Plugin, params)
	if err != nil {
		return reg, err
	}
	if len(publish) > 0 {
		reg.Publication = reg.Slot
	}
	// Saved first, so that UNREGISTER can find whatever a crash leaves behind.
	if err := r.Records.Save(r.Group, reg); err != nil {
		return reg, err
	}
	if err = r.create(ctx, s, &reg, inv, publish, params); err != nil {
		s.close()
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if _, undoErr := r.unregister(undo, true); undoErr != nil {
			err = fmt.Errorf("%w; slot %s may be left behind (%w): run UNREGISTER EXTRACT %s", err, reg.Slot, undoErr, r.Group)
		}
	}
	return reg, err
}

// prepare returns the tables for the group's own publication, if it needs one.
func (s *server) prepare(ctx context.Context, plugin string, params *paramfile.File) (inv inventory, publish []catalog.Relation, err error) {
	if err := cmp.Or(CheckOrigins(&params.Running.Loops, plugin), s.engine.CheckRoom(ctx)); err != nil {
		return inv, nil, err
	}
	if inv, err = s.inventory(ctx, mapping.Of(params), plugin); err != nil {
		return inv, nil, err
	}
	if err := s.checkNames(ctx, inv); err != nil {
		return inv, nil, err
	}
	if plugin != TestDecoding && len(params.Publications) == 0 {
		publish, err = inv.publishable(s.publishesPartitioned())
		return inv, publish, err
	}
	publications, err := publicationsOf(params, "", plugin)
	if err == nil {
		err = s.checkCoverage(ctx, inv, publications)
	}
	return inv, nil, err
}

func (r Registrar) create(ctx context.Context, s *server, reg *home.Registration, inv inventory, publish []catalog.Relation, params *paramfile.File) error {
	// The slot reads the catalog as of its own position, so it comes last.
	if len(publish) > 0 {
		if err := s.createPublication(ctx, r.Group, reg.Publication, publish); err != nil {
			return err
		}
	}
	obstacle, err := s.followSchema(ctx, params, reg)
	if err != nil {
		return err
	}
	reg.Tables = knownTables(inv.all)
	if err := s.engine.CreateSlot(ctx, reg, inv.selected()); err != nil {
		return err
	}
	if reg.FollowsSchema = params.DDL.Mapped && obstacle == ""; reg.FollowsSchema { // the slot has waited for the transactions that were older than the triggers
		if err := ddl.Review(ctx, s.SQL); err != nil {
			return err
		}
	}
	reg.NoteNames(inv.selection.Rules)
	if err := s.SQL.QueryRow(ctx, `SELECT now()`).Scan(&reg.Created); err != nil {
		return err
	}
	return r.Records.Save(r.Group, *reg)
}

// End returns the point that follows all that has committed on the group's source.
func (r Registrar) End(ctx context.Context) (home.Point, error) {
	s, _, err := r.reconnect(ctx)
	if err != nil {
		return home.Point{}, err
	}
	defer s.close()
	return s.engine.End(ctx)
}

func (r Registrar) reconnect(ctx context.Context) (*server, home.Registration, error) {
	reg, err := r.Records.Load(r.Group)
	if err != nil {
		return nil, reg, err
	}
	s, err := r.Engines.reconnect(ctx, r.Address, reg, r.Log)
	return s, reg, err
}

// Unregister drops the slot and the group's own publication.
func (r Registrar) Unregister(ctx context.Context) (home.Registration, error) {
	return r.unregister(ctx, false)
}

// unregister, with evict, ends the session that is still creating the slot.
func (r Registrar) unregister(ctx context.Context, evict bool) (home.Registration, error) {
	s, reg, err := r.reconnect(ctx)
	if err != nil {
		return reg, err
	}
	defer s.close()
	if evict {
		if _, err := s.SQL.Exec(ctx, `SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1`, reg.Slot); err != nil {
			return reg, err
		}
	}
	if err := s.dropSlot(ctx, reg.Slot); err != nil {
		return reg, err
	}
	if reg.Publication != "" {
		if err := session.DDL(ctx, s.SQL, "DROP PUBLICATION IF EXISTS "+session.Identifier(reg.Publication)); err != nil {
			return reg, fmt.Errorf("slot %s is dropped, but its publication is not: %w", reg.Slot, err)
		}
	}
	if err := ddl.Leave(ctx, s.SQL); errors.Is(err, ddl.ErrNotAllowed) {
		r.Log.Warn("the role may not remove the event triggers: if no other Extract needs them, have a superuser run DROP SCHEMA trailgate_ddl CASCADE")
	} else if err != nil {
		return reg, fmt.Errorf("slot %s is dropped, but the event triggers are not: %w", reg.Slot, err)
	}
	return reg, r.Records.Delete(r.Group)
}

// dropSlot waits for as long as the slot can count as active without a reader.
func (s *server) dropSlot(ctx context.Context, slot string) error {
	start, reportAt := time.Now(), time.Second
	for nap := 50 * time.Millisecond; ; nap = min(2*nap, time.Second) {
		_, err := s.SQL.Exec(ctx, `SELECT pg_drop_replication_slot($1)`, slot)
		switch code, waited := session.Code(err), time.Since(start); {
		case code == session.UndefinedObject:
			return nil
		case code != session.ObjectInUse:
			return err
		case waited > s.engine.Lingers():
			return fmt.Errorf("%w: stop that reader, and unregister again", err)
		case waited > reportAt:
			s.Log.Info("waiting: the slot still counts as active", "slot", slot, "waited", waited.Round(time.Second), "at_most", s.engine.Lingers())
			reportAt += 10 * time.Second
		}
		time.Sleep(nap)
	}
}
