package replicat

import (
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// files returns the group's trail.
func (g *group) files(*paramfile.File) trail.Files { return trail.At(g.home.Path(g.saved.Trail)) }

// files returns the trail that is replayed.
func (o ReplayOptions) files(*paramfile.File) trail.Files { return o.Trail }
