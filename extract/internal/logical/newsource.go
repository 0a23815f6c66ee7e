package logical

import (
	"context"
	"fmt"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// NewSource returns the registration for the server that has taken the place of
// the group's source, and whether the slot came along. The caller saves it.
func (r Registrar) NewSource(ctx context.Context, reg home.Registration, end TrailEnd, params *paramfile.File) (_ home.Registration, carried bool, err error) {
	s, err := r.Engines.connect(ctx, r.Address, r.Log)
	if err != nil {
		return reg, false, err
	}
	defer s.close()
	if kind := s.engine.Identity().Kind; kind != reg.Kind {
		return reg, false, fmt.Errorf("the Extract was registered with %s, and this server is %s: register a new Extract", reg.Kind, kind)
	}
	inv, err := s.inventory(ctx, mapping.Of(params), reg.Plugin)
	if err != nil {
		return reg, false, err
	}
	if err := s.checkNames(ctx, inv.withFormerNames(reg)); err != nil {
		return reg, false, err
	}
	publications, err := publicationsOf(params, reg.Publication, reg.Plugin)
	if err == nil {
		err = s.checkCoverage(ctx, inv, publications)
	}
	if err == nil {
		carried, err = s.engine.TakeOver(ctx, Succession{
			Registration: &reg, End: end, Tables: inv.selected(), Remember: func() error { return r.Records.Save(r.Group, reg) },
		})
	}
	if err == nil {
		err = s.publishGenerated(ctx, reg.Publication)
	}
	if err != nil {
		return reg, false, err
	}
	if s.engine.Identity().System != reg.System {
		reg.FormerSystems = append(reg.FormerSystems, reg.System)
	}
	reg.Server, reg.Tables, reg.Successor = s.engine.Identity(), knownTables(inv.all), ""
	err = s.SQL.QueryRow(ctx, `SELECT now()`).Scan(&reg.Created)
	return reg, carried, err
}

// publishGenerated gives a group's own publication what publicationSQL would
// have given it on this version.
func (s *server) publishGenerated(ctx context.Context, publication string) error {
	var lacks bool
	err := s.SQL.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication p WHERE pubname = $1 AND to_jsonb(p)->>'pubgencols' <> 's')`, publication).Scan(&lacks)
	if !lacks {
		return err
	}
	sql := "ALTER PUBLICATION " + session.Identifier(publication) + " SET (publish_generated_columns = stored)"
	if err = session.DDL(ctx, s.SQL, sql); session.Code(err) == session.InsufficientPrivilege {
		return fmt.Errorf("the source's role may not alter the publication (%w). Have its owner run: %s", err, sql)
	}
	return err
}
