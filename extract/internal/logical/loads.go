package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/load"
	"github.com/trailgate/trailgate/extract/internal/snapshot"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Snapshot implements source.Kind.
func (engines Engines) Snapshot(ctx context.Context, l source.Loading) (load.Snapshot, error) {
	address, reg := l.Params.Database.Address, l.Registration
	if l.Rough {
		taken, err := snapshot.Take(ctx, address)
		if err != nil {
			return nil, err
		}
		taken.Stored = true
		return taken, nil
	}
	s, err := engines.connect(ctx, address, l.Log)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if reg.Slot != "" {
		if err := s.checkIdentity(reg); err != nil {
			return nil, err
		}
	}
	taken, err := s.engine.Snapshot(ctx, address)
	if err != nil {
		return nil, err
	}
	taken.Stored = reg.Slot == "" || s.sendsStored(reg.Plugin)
	return taken, nil
}

// Tables implements source.Stream.
func (s *stream) Tables(ctx context.Context) (tables []home.Pending, err error) {
	inv, err := s.inventory(ctx, s.selection, s.start.Plugin)
	for _, r := range inv.all {
		if inv.selects(r) && (!r.Partitioned || s.request.Params.DDL.Mapped) {
			tables = append(tables, home.Pending{OID: r.OID, Name: r.Name})
		}
	}
	return tables, err
}

// TableID implements source.Stream.
func (s *stream) TableID() uint32 { return s.plugin.tableID() }

// Sequences implements source.Stream.
func (s *stream) Sequences(ctx context.Context, wanted func(name, owner trail.Name) bool) ([]catalog.Sequence, error) {
	return catalog.Sequences(ctx, s.SQL, wanted)
}

var errViaRoot = errors.New("a load cannot be joined to changes that bear a partitioned table's name: set publish_via_partition_root = false on the publication")

// publishPending adds the tables that are to be loaded to the group's own publication. That
// leaves no gap: their snapshot waits for every transaction that has written to them unpublished.
func (s *stream) publishPending(ctx context.Context) error {
	own := s.request.Registration.Publication
	if len(s.request.Loading) == 0 || !slices.Contains(s.publications, own) {
		return nil
	}
	inv, err := s.inventory(ctx, s.selection, s.start.Plugin)
	if err != nil {
		return err
	}
	published, err := s.published(ctx, s.publications)
	for _, t := range inv.selected() {
		_, is := published[t.Name]
		if err != nil || is || inv.obstacle(t.Relation).Message != "" || !slices.ContainsFunc(s.request.Loading, func(p home.Pending) bool { return p.OID == t.OID }) {
			continue
		}
		sql := "ALTER PUBLICATION " + session.Identifier(own) + " ADD TABLE ONLY " + session.Table(t.Name)
		switch err = session.DDL(ctx, s.SQL, sql); session.Code(err) {
		case session.InsufficientPrivilege:
			return fmt.Errorf("the source's role may not publish %s (%w). Have its owner run: %s", t.Name, err, sql)
		case session.UndefinedTable, session.UndefinedSchema, session.DuplicateObject:
			return fmt.Errorf("%w: %s was dropped, renamed or published meanwhile: %w", session.ErrInterrupted, t.Name, err)
		}
	}
	return err
}
