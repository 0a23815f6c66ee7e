package logical

import (
	"context"
	"fmt"

	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/session"
)

// keepHeartbeat starts the heartbeats once their table exists. They end with the stream.
func (s *stream) keepHeartbeat(ctx context.Context, inv inventory) error {
	if s.stopHeartbeat != nil || s.blind || s.request.Params.Running.NoHeartbeat || inv.byName[heartbeat.Seed] == nil {
		return nil
	}
	unpublished, err := s.checkSeed(ctx, inv, s.publications)
	if err != nil {
		return err
	}
	for _, f := range unpublished {
		s.Log.Warn(f.Message + ": run " + f.SQL)
	}
	beating, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	s.stopHeartbeat = func() { cancel(); <-done }
	go func() {
		defer close(done)
		heartbeat.Keep(beating, s.request.Params.Database.Address, s.request.Registration.Slot, s.Log)
	}()
	return nil
}

func (s *stream) close() {
	if s.stopHeartbeat != nil {
		s.stopHeartbeat()
	}
	s.server.close()
}

func (s *server) checkSeed(ctx context.Context, inv inventory, publications []string) ([]finding.Finding, error) {
	if len(publications) == 0 || inv.byName[heartbeat.Seed] == nil {
		return nil, nil
	}
	published, err := s.published(ctx, publications)
	if err != nil || published[heartbeat.Seed].Rows {
		return nil, err
	}
	sql := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s", session.Identifier(publications[0]), heartbeat.Seed)
	return []finding.Finding{finding.Warn(sql, "%s is not published, so no heartbeat reaches the trail", heartbeat.Seed)}, nil
}
