package replicat

import (
	"context"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// files returns the group's trail.
func (g *group) files(ctx context.Context, params *paramfile.File) trail.Files {
	return home.ReadBy(params, g.home.FilesWhile(ctx, g.saved.Trail))
}

// files returns the trail that is replayed.
func (o ReplayOptions) files(params *paramfile.File) trail.Files { return home.ReadBy(params, o.Trail) }
