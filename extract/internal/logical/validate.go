package logical

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Validate makes the checks of REGISTER and of a start, goes on after each fault,
// and changes nothing. The registration is zero if there is none yet. It also
// returns the layouts that the selected tables have now.
func (engines Engines) Validate(ctx context.Context, params *paramfile.File, reg home.Registration) (all []finding.Finding, layouts []*trail.Table, err error) {
	conn, err := session.Connect(ctx, params.Database.Address)
	if err != nil {
		return nil, nil, err
	}
	s := &server{Link: &Link{SQL: conn, Log: hclog.NewNullLogger()}}
	defer s.close()
	s.engine, err = engines(ctx, s.Link)
	if all = finding.In(err); s.engine == nil {
		return all, nil, nil
	}
	if err == nil && reg.Slot != "" {
		all = finding.In(s.checkIdentity(reg))
	} else if reg.Slot == "" {
		all = append(all, finding.In(s.engine.CheckRoom(ctx))...)
	}
	inv, err := s.inventory(ctx, mapping.Of(params), reg.Plugin)
	if err != nil {
		return all, nil, err
	}
	all = append(all, finding.In(CheckOrigins(&params.Running.Loops, reg.Plugin))...)
	inv = inv.withFormerNames(reg)
	for _, rule := range inv.selection.Rules {
		all = append(all, finding.In(s.checkName(ctx, inv, rule))...)
	}
	all = append(all, inv.vanished()...)
	more, err := s.validateTables(ctx, inv, params, reg)
	if err == nil {
		layouts, err = s.layouts(ctx, inv)
	}
	return append(all, more...), layouts, err
}

func (s *server) validateTables(ctx context.Context, inv inventory, params *paramfile.File, reg home.Registration) (all []finding.Finding, err error) {
	publications := params.Publications
	if reg.Slot != "" {
		if publications, err = publicationsOf(params, reg.Publication, reg.Plugin); err != nil {
			return finding.In(err), nil
		}
	}
	all, err = s.gaps(ctx, inv, publications)
	if _, missing := errors.AsType[finding.Finding](err); missing {
		return append(finding.In(err), inv.obstacles()...), nil
	}
	if err != nil || params.Running.NoHeartbeat {
		return all, err
	}
	unpublished, err := s.checkSeed(ctx, inv, publications)
	if err != nil {
		return all, err
	}
	rights, err := heartbeat.Check(ctx, s.SQL, heartbeat.Seed)
	return slices.Concat(all, unpublished, rights), err
}

func (s *server) layouts(ctx context.Context, inv inventory) (all []*trail.Table, err error) {
	for _, selected := range inv.selected() {
		table, err := catalog.ByOID(ctx, s.SQL, selected.OID)
		if err != nil {
			return nil, err
		}
		if table != nil {
			all = append(all, table.Layout(s.sendsStored(inv.plugin)))
		}
	}
	return all, nil
}

// sendsStored reports whether changes have their stored generated columns.
func (s *server) sendsStored(plugin string) bool {
	return plugin == TestDecoding || session.VersionOf(s.SQL).Postgres >= withGeneratedColumns
}
