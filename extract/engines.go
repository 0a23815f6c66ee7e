package extract

import (
	"context"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/postgres"
	"github.com/trailgate/trailgate/extract/internal/yugabyte"
	"github.com/trailgate/trailgate/internal/session"
)

// engines tells the kinds of server apart by what they say when a session starts.
var engines logical.Engines = func(ctx context.Context, link *logical.Link) (logical.Engine, error) {
	if session.VersionOf(link.SQL).IsYugabyte() {
		return yugabyte.New(ctx, link)
	}
	return postgres.New(ctx, link)
}
