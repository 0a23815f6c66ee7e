package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

const (
	// fileMegabytes is small, since only whole files are purged.
	fileMegabytes = 32
	// fewestFiles is how many a trail may need: one that is written, one that is read, and one that is not yet known to be applied.
	fewestFiles = 3
	// reserve is the free space that the Extract pauses to keep.
	reserve = 256e6
)

func size(bytes int64) string {
	if bytes >= 1e9 {
		return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
	}
	return fmt.Sprintf("%d MB", max(bytes/1e6, 1))
}

func (l Limits) fileMegabytes() int {
	if l.TrailMegabytes == 0 {
		return fileMegabytes
	}
	return max(min(l.TrailMegabytes/(fewestFiles+1), fileMegabytes), 1)
}

// checkRoom asks only for the least. More saves the load from pausing.
func (l Limits) checkRoom(folder string, free, data int64) error {
	if needed := min(data+1e6, int64(l.fileMegabytes())<<20*(fewestFiles+1)+reserve); free < needed {
		return fmt.Errorf("the trail needs %s in %s, and %s is free: make room, or give a --home on another disk", size(needed), folder, size(free))
	}
	return nil
}

func (m fromPostgres) measure(ctx context.Context, p *plan) (err error) {
	p.bytes, err = one[int64](ctx, m.source, `SELECT coalesce(sum(pg_total_relation_size(t)), 0)::int8 FROM unnest($1::oid[]) t`, p.scope.oids())
	return err
}

// checkRoom cannot see the target's disk, so the plan tells how much that needs.
func (m *mover) checkRoom(_ context.Context, p *plan) error {
	free, err := home.FreeAt(m.Home.Path("dirdat"))
	if err != nil {
		return err
	}
	return m.Limits.checkRoom(m.Home.Path("dirdat"), free, p.bytes)
}

// isCramped reports whether the Extract should wait for files to be purged.
func (l Limits) isCramped(d ops.Disk) bool {
	return d.Files > fewestFiles && (d.Free < reserve || l.TrailMegabytes > 0 && d.Bytes > int64(l.TrailMegabytes)*1e6)
}

// keepHouse purges the files that are applied, and keeps the Extract from filling the disk with others.
// Starving is set if the Replicat waits for the Extract, as in a transaction of many files.
func (m *mover) keepHouse(ctx context.Context, starving bool) error {
	if _, err := m.admin.PurgeTrail(ctx, rule.Purge{Trails: m.trail()}); err != nil {
		return err
	}
	trails, err := m.admin.Trails(m.trail(), false)
	if err != nil {
		return err
	}
	cramped := m.Limits.isCramped(trails[0].Disk) && !starving
	if cramped && m.pauses == 0 {
		m.log.Info("the Extract pauses whenever the trail has used up its room, until the Replicat has applied more", "trail", size(trails[0].Disk.Bytes), "free", size(trails[0].Disk.Free))
	}
	return m.pause(ctx, cramped)
}

func (m *mover) pause(ctx context.Context, on bool) error {
	if on == m.paused {
		return nil
	}
	verb := control.Resume
	if m.paused = on; on {
		verb, m.pauses = control.Suspend, m.pauses+1
	}
	if _, err := m.admin.Send(ctx, m.extract(), control.Request{Verb: verb}); !errors.Is(err, ops.ErrNotRunning) {
		return err
	}
	return nil
}

func (m *mover) removeTrail() error {
	files := trail.At(m.Home.Path(m.trail()))
	seqs, err := files.List()
	for _, seq := range seqs {
		err = cmp.Or(err, os.Remove(files.Path(seq)))
	}
	return err
}
