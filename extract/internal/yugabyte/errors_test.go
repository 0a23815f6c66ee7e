package yugabyte

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

func TestAnUnknownFaultLastsOnlyAfterMinutesOfShortConnections(t *testing.T) {
	election, dropped := &pgconn.PgError{Code: session.InternalError, Message: "Leader not ready"}, []trail.Name{{Schema: "s", Table: "t"}}
	for _, c := range []struct {
		err                error
		failing, connected time.Duration
		dropped            []trail.Name
		lasting            string
	}{
		{err: election, failing: time.Minute},
		{err: election, failing: time.Hour, connected: time.Hour},
		{err: election, failing: 3 * time.Minute, lasting: "the nodes' logs"},
		{err: session.ErrInterrupted, failing: time.Hour},
		{err: session.ErrInterrupted, failing: time.Minute, dropped: dropped},
		{err: session.ErrInterrupted, failing: 3 * time.Minute, dropped: dropped, lasting: "s.t has been dropped"},
	} {
		s := &slot{request: source.Request{Failing: c.failing}, opened: time.Now().Add(-c.connected), dropped: c.dropped}
		if err := s.Explain(c.err, trail.CommitID{}); session.Transient(err) != (c.lasting == "") || !strings.Contains(err.Error(), c.lasting) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
