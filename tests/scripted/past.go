package scripted

import (
	"context"
	"regexp"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// state is what the database held until some time. Its connection keeps the snapshot alive.
type state struct {
	until    time.Time
	snapshot string
	keeper   *pgx.Conn
}

// Remember keeps the present state for sessions that ask for a read time up to now.
func (s *Server) Remember(ctx context.Context) (err error) {
	now := state{until: time.Now()}
	if now.keeper, err = pgx.Connect(ctx, s.backing); err != nil {
		return err
	}
	if _, err = now.keeper.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ"); err == nil {
		err = now.keeper.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&now.snapshot)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.past = append(s.past, now)
	return err
}

var readTime = regexp.MustCompile(`SET LOCAL yb_read_time TO '(\d+) ht'`)

// atReadTime turns a match of readTime into the choice of a remembered state, or of the present.
func (s *Server) atReadTime(statement string) string {
	hybrid, _ := strconv.ParseInt(readTime.FindStringSubmatch(statement)[1], 10, 64) // it is digits
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, then := range s.past {
		if then.until.UnixMicro() >= hybrid>>12 {
			return "SET TRANSACTION SNAPSHOT '" + then.snapshot + "'"
		}
	}
	return ""
}
