package logical

import (
	"context"
	"errors"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// followSchema sets up the capture of schema changes, as far as the file asks for it. If that cannot be
// done it says why. Other streams than that of the group's own publication have a new table's rows before its definition.
func (s *server) followSchema(ctx context.Context, params *paramfile.File, reg *home.Registration) (obstacle string, err error) {
	switch {
	case !params.DDL.Mapped:
		return "", nil
	case reg.Plugin != PGOutput || reg.Publication == "" || len(params.Publications) > 0:
		return "that needs PostgreSQL, pgoutput and the group's own publication", nil
	}
	if err = ddl.Follow(ctx, s.SQL, reg.Publication, mapping.Of(params)); !errors.Is(err, ddl.ErrNotAllowed) {
		return "", err
	}
	// Whoever registered the group may have had the right.
	if standing, err := ddl.StandingOf(ctx, s.SQL, reg.Publication); err != nil || standing.Published {
		return "", err
	}
	return ddl.ErrNotAllowed.Error(), nil
}

func (s *stream) startFollowing(ctx context.Context) error {
	reg := s.request.Registration
	// Triggers that are made anew would hide that some were missing.
	if s.followsSchema = reg.FollowsSchema && s.request.Params.DDL.Mapped; s.followsSchema {
		if err := s.checkFollowing(ctx); err != nil {
			return err
		}
	}
	if s.request.First {
		obstacle, err := s.followSchema(ctx, s.request.Params, reg)
		if err != nil {
			return err
		}
		if obstacle != "" {
			s.Log.Warn("of the schema changes, only added columns are followed: " + obstacle + ". Make all others on the target yourself, and run RELOAD TABLE for a new or rewritten table")
		}
		s.followsSchema = s.request.Params.DDL.Mapped && obstacle == ""
	}
	if reg.FollowsSchema == s.followsSchema {
		return nil
	}
	reg.FollowsSchema = s.followsSchema
	return s.request.Remember()
}

func (s *stream) checkFollowing(ctx context.Context) error {
	if !s.followsSchema {
		return nil
	}
	standing, err := ddl.StandingOf(ctx, s.SQL, s.request.Registration.Publication)
	if err == nil && (!standing.Enabled || !standing.Published) {
		return errors.New("the event triggers trailgate_ddl_* have been disabled or dropped, so schema changes may have been missed. Make those on the target, and reload new and rewritten tables. " +
			"To go on, run ALTER EVENT TRIGGER ... ENABLE ALWAYS on all three or, if one is gone, DROP SCHEMA IF EXISTS trailgate_ddl CASCADE, and start once without the DDL parameter")
	}
	return err
}

// FollowsSchema implements source.Stream.
func (s *stream) FollowsSchema() bool { return s.followsSchema }

// Redefined implements source.Stream.
func (s *stream) Redefined(ctx context.Context, rec *trail.Record) (ddl.Change, error) {
	change, err := ddl.Read(rec)
	if err != nil {
		return change, err
	}
	err = s.plugin.(*binaryPlugin).redefined(ctx, &change.Schema) // only pgoutput follows the schema
	return change, err
}

// Define implements source.Stream.
func (s *stream) Define(ctx context.Context, name trail.Name) (*trail.Definition, error) {
	return catalog.DefineNamed(ctx, s.SQL, name)
}
