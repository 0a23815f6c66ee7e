package extract

import (
	"cmp"
	"time"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/heartbeat"
)

const defaultHeartbeatSeconds = 60

// beat makes the heartbeats of a source that Trailgate does not write to. Each bears the time up to which its log has been read.
func (c *capture) beat(stream source.Stream) error {
	running := &c.params.Running
	if !c.registration.ReadsBinlog() || running.NoHeartbeat || c.once || c.loader.open || !c.saved.Begin.IsZero() || time.Now().Before(c.nextBeat) {
		return nil
	}
	c.hear(stream)
	c.nextBeat = time.Now().Add(time.Duration(cmp.Or(running.HeartbeatSeconds, defaultHeartbeatSeconds)) * time.Second)
	if err := c.trails.each(func(o *output) error { return o.add(heartbeat.Record(c.params.Group)) }); err != nil {
		return err
	}
	return c.sorter.commitOwn(c.registration.Since, c.streamTime)
}
