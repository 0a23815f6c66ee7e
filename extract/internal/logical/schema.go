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
	if !s.request.Params.DDL.Mapped {
		return nil
	}
	if s.request.First {
		obstacle, err := s.followSchema(ctx, s.request.Params, s.request.Registration)
		if err != nil {
			return err
		}
		if obstacle != "" {
			s.Log.Warn("of the schema changes, only added columns are followed: " + obstacle + ". Make all others on the target yourself, and run RELOAD TABLE for a new or rewritten table")
		}
	}
	standing, err := ddl.StandingOf(ctx, s.SQL, s.request.Registration.Publication)
	s.followsSchema = standing.Published
	return err
}

func (s *stream) checkFollowing(ctx context.Context) error {
	if !s.followsSchema {
		return nil
	}
	standing, err := ddl.StandingOf(ctx, s.SQL, s.request.Registration.Publication)
	if err == nil && (!standing.Enabled || !standing.Published) {
		return errors.New("the event triggers trailgate_ddl_* have been disabled or dropped, so schema changes may have been missed: " +
			"run ALTER EVENT TRIGGER ... ENABLE ALWAYS on all three, and reload the tables that were altered meanwhile")
	}
	return err
}

// FollowsSchema implements source.Stream.
func (s *stream) FollowsSchema() bool { return s.followsSchema }

// Define implements source.Stream.
func (s *stream) Define(ctx context.Context, name trail.Name) (*trail.Definition, error) {
	return catalog.DefineNamed(ctx, s.SQL, name)
}
