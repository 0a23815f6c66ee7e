package extract

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// sampleEvery is how often sequences are read. No stream tells of them.
const sampleEvery = 10 * time.Second

// sampler writes the state of each sequence that has changed.
type sampler struct {
	written map[trail.Name]trail.Sequence
	next    time.Time
	missed  error // why the latest sample was not taken
}

// sample waits until no table is pending, since a load may yet make a sequence on the target.
func (c *capture) sample(ctx context.Context, stream source.Stream) error {
	if len(c.params.Sequences) == 0 || c.loader.open || !c.loader.pending.none() || !c.saved.Begin.IsZero() {
		return nil
	}
	all, err := stream.Sequences(ctx, c.samples)
	switch code := session.Code(err); {
	case code == session.LockNotAvailable, code == session.UndefinedTable: // one is being altered or dropped
		c.sampler.next, c.sampler.missed = time.Now().Add(time.Second), err
		return nil
	case code == session.InsufficientPrivilege:
		return fmt.Errorf("a sequence cannot be read (%w): give the role SELECT on it, or narrow the SEQUENCE statement", err)
	case err != nil:
		return err
	}
	c.hear(stream)
	return c.writeSequences(all)
}

// sampleLast ends a run, which must not do without it.
func (c *capture) sampleLast(ctx context.Context, stream source.Stream) error {
	if err := c.sample(ctx, stream); err != nil || c.sampler.missed == nil {
		return err
	}
	return fmt.Errorf("%w: the sequences cannot be read: %w", session.ErrInterrupted, c.sampler.missed)
}

// samples leaves out a sequence that belongs to a table which is not selected.
func (c *capture) samples(name, owner trail.Name) bool {
	return slices.ContainsFunc(c.params.Sequences, func(r paramfile.Rule) bool {
		return mapping.Selects(r.Source, name) && (owner.Table == "" || !r.Source.IsWildcard() || c.sorter.selection.Takes(&trail.Definition{Name: owner}))
	})
}

func (c *capture) writeSequences(all []catalog.Sequence) error {
	written := map[trail.Name]trail.Sequence{}
	for _, s := range all {
		before, known := c.sampler.written[s.Name]
		if written[s.Name] = s.Sequence; !known || before != s.Sequence {
			if err := c.sorter.sequence(s.Name, s.Sequence); err != nil {
				return err
			}
		}
	}
	c.sampler, c.loader.unsaved = sampler{written: written, next: time.Now().Add(sampleEvery)}, true
	return c.sorter.commitOwn(c.registration.Since, c.streamTime)
}
