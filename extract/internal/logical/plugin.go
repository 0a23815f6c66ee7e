package logical

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// plugin turns the messages of an output plugin into records of the selected tables.
type plugin interface {
	options() []session.Setting
	// decode returns the message's record, if it makes one. It is valid until the next call.
	decode(context.Context, pglogrepl.XLogData) (*trail.Record, error)
	// begin follows the message that opens a transaction. With forget, what was
	// worked out from the tables' former states no longer holds.
	begin(ctx context.Context, forget bool) error
	// transaction describes the latest one to begin.
	transaction() transaction
	// tableID is source.Stream's.
	tableID() uint32
}

type transaction struct {
	open   bool
	xid    uint32
	origin string
	// start is where its commit record starts, and time when it committed.
	// Both are zero if the plugin tells them only at the end.
	start pglogrepl.LSN
	time  time.Time
}

func (s *stream) newPlugin() (plugin, error) {
	switch s.start.Plugin {
	case PGOutput, YBOutput:
		return newBinaryPlugin(s), nil
	case TestDecoding:
		return newTextPlugin(s), nil
	}
	return nil, fmt.Errorf("replication slot %s has the plugin %q, which Trailgate does not read. %s", s.request.Registration.Slot, s.start.Plugin, StartOver)
}
