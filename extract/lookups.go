package extract

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/sqlexec"
	"github.com/trailgate/trailgate/paramfile"
)

// lookups is a mapping.Database that connects to the source when it is first asked.
type lookups struct {
	params  *paramfile.File
	conn    *pgx.Conn
	session *sqlexec.Session
}

func (l *lookups) Look(ctx context.Context, lookup *rule.Lookup, values [][]byte) (names []string, row [][]byte, err error) {
	if l.session == nil {
		if l.conn, err = session.Connect(ctx, l.params.Database.Address); err == nil {
			l.session, err = sqlexec.Open(ctx, l.conn, l.params.Running.Scripts)
		}
		if err != nil {
			return nil, nil, mapping.Unavailable{Err: err}
		}
	}
	return l.session.Look(ctx, lookup, values)
}

func (l *lookups) close() {
	if l.conn != nil {
		session.Close(l.conn)
	}
	l.conn, l.session = nil, nil
}
