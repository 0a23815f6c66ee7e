package extract

import (
	"context"
	"fmt"

	"github.com/trailgate/trailgate/extract/internal/binlog"
	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/postgres"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/extract/internal/yugabyte"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// engines tells the kinds of server apart by what they say when a session starts.
var engines logical.Engines = func(ctx context.Context, link *logical.Link) (logical.Engine, error) {
	if session.VersionOf(link.SQL).IsYugabyte() {
		return yugabyte.New(ctx, link)
	}
	return postgres.New(ctx, link)
}

func isMySQL(database paramfile.Database) bool { return login.IsMySQL(database.Address) }

func kindOf(database paramfile.Database) source.Kind {
	if isMySQL(database) {
		return binlog.Kind{}
	}
	return engines
}

func openStream(ctx context.Context, req source.Request) (source.Stream, error) {
	if req.Registration.ReadsBinlog() != isMySQL(req.Params.Database) {
		return nil, fmt.Errorf("the Extract was registered with %s, and its file names another kind of server: correct SOURCEDB", req.Registration.Server)
	}
	return kindOf(req.Params.Database).Open(ctx, req)
}
