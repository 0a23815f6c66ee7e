package web

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailgate/trailgate/internal/ops"
)

const (
	// SampleEvery is how often Sample is to be called.
	SampleEvery = 2 * time.Second
	remembered  = time.Hour
	// examineEvery spares the sources, to which each look connects.
	examineEvery = 10 * time.Second
	// A page waits this long for the sources and disks, or longer if it has nothing recent to show instead.
	briefly, atMost = 300 * time.Millisecond, 3 * time.Second
)

// Group is all that is known of one at a glance.
type Group struct {
	ops.Health
	// Now is the latest sample, with the lag of this moment.
	Now Sample `json:"now"`
	// Endpoint is an Extract's source, or a Replicat's target.
	Endpoint ops.Endpoint `json:"endpoint,omitzero"`
}

// Sample is how a group was doing at a time.
type Sample struct {
	Time          time.Time `json:"time"`
	LagSeconds    float64   `json:"lag_seconds"`
	RowsPerSecond float64   `json:"rows_per_second"`
	// SentPerSecond is the bytes of trail files that it shipped.
	SentPerSecond float64 `json:"sent_bytes_per_second"`
}

// history is a group's samples, and the counts at the last of them.
type history struct {
	samples    []Sample
	added      time.Time
	pid        int
	rows, sent int64
}

// observer remembers the last hour, for as long as the Manager runs.
type observer struct {
	admin ops.Admin

	mu        sync.Mutex
	histories map[ops.Group]*history
	// last has ended, and next is nil unless one is under way.
	last, next *examination
	// stale is set after a change.
	stale atomic.Bool
}

// examination is what the sources and disks said at one time.
type examination struct {
	begun   time.Time
	done    chan struct{}
	groups  map[ops.Group]Group // their warnings are only those of source and disk
	orphans []ops.Health
}

func newObserver(admin ops.Admin) *observer { return &observer{admin: admin, last: &examination{}} }

func (o *observer) sample(ctx context.Context) {
	groups, _ := o.admin.Groups() // the Manager tells of that
	all, now := o.admin.Glance(ctx, groups), time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	kept := map[ops.Group]*history{}
	for i, h := range all {
		past := o.histories[h.Group]
		if past == nil || !past.added.Equal(h.Added) {
			past = &history{added: h.Added}
		}
		past.add(&all[i], now)
		kept[h.Group] = past
	}
	o.histories = kept
}

func (p *history) add(h *ops.Health, now time.Time) {
	s := Sample{Time: now, LagSeconds: h.Lag().Seconds()}
	if h.Live != nil {
		c := h.Stats.Total()
		rows := c.Inserts + c.Updates + c.Deletes
		if h.Live.PID != p.pid { // its counts have begun anew
			p.rows, p.sent = 0, 0
		}
		if len(p.samples) > 0 {
			seconds := now.Sub(p.samples[len(p.samples)-1].Time).Seconds()
			s.RowsPerSecond, s.SentPerSecond = float64(rows-p.rows)/seconds, float64(h.Live.SentBytes-p.sent)/seconds
		}
		p.pid, p.rows, p.sent = h.Live.PID, rows, h.Live.SentBytes
	}
	for p.samples = append(p.samples, s); now.Sub(p.samples[0].Time) > remembered; {
		p.samples = p.samples[1:]
	}
}

// samples must not be changed.
func (o *observer) samples(g ops.Group) []Sample {
	o.mu.Lock()
	defer o.mu.Unlock()
	if past := o.histories[g]; past != nil {
		return past.samples
	}
	return []Sample{}
}

// look returns the groups as they are now, with what their sources and disks said a moment ago, and the slots that have no Extract.
func (o *observer) look(ctx context.Context) (all []Group, orphans []ops.Health, err error) {
	groups, err := o.admin.Groups()
	examined := o.examined(ctx, groups)
	all = []Group{}
	for _, h := range o.admin.Glance(ctx, groups) {
		g := examined.groups[h.Group]
		h.Slot, h.Binlog, h.Warnings = g.Slot, g.Binlog, append(h.Warnings, g.Warnings...)
		for i := range min(len(h.Trails), len(g.Trails)) {
			if h.Trails[i].Disk = g.Trails[i].Disk; h.Trails[i].Delivered != nil && g.Trails[i].Delivered != nil {
				h.Trails[i].Delivered.Waiting = g.Trails[i].Delivered.Waiting
			}
		}
		if samples := o.samples(h.Group); len(samples) > 0 && h.Live != nil {
			g.Now = samples[len(samples)-1]
		}
		g.Health, g.Now.Time, g.Now.LagSeconds = h, time.Now(), h.Lag().Seconds()
		all = append(all, g)
	}
	return all, examined.orphans, err
}

// examined returns the latest examination, and begins another if that is due. A source that hangs does not hold up the pages.
func (o *observer) examined(ctx context.Context, groups []ops.Group) *examination {
	o.mu.Lock()
	last, age := o.last, time.Since(o.last.begun)
	lacking := age > 2*examineEvery || slices.ContainsFunc(groups, func(g ops.Group) bool { return last.groups[g].Group != g })
	if o.next == nil && (o.stale.Swap(false) || lacking || age >= examineEvery) {
		o.next = &examination{begun: time.Now(), done: make(chan struct{})}
		go o.examine(context.WithoutCancel(ctx), o.next, groups) // others will be shown the result
	}
	next := o.next
	o.mu.Unlock()
	if next == nil {
		return last
	}
	patience := briefly
	if lacking {
		patience = atMost
	}
	select {
	case <-next.done:
		return next
	case <-time.After(time.Until(next.begun.Add(patience))):
		return last
	}
}

func (o *observer) examine(ctx context.Context, e *examination, groups []ops.Group) {
	all := make([]ops.Health, len(groups))
	for i, g := range groups {
		all[i].Status = o.admin.Status(g)
	}
	o.admin.Examine(ctx, all)
	e.orphans, _ = o.admin.Orphans(ctx) // listing the groups meets the same fault
	e.groups = map[ops.Group]Group{}
	for _, h := range all {
		e.groups[h.Group] = Group{Health: h, Endpoint: o.admin.Endpoint(h.Group)}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last, o.next = e, nil
	close(e.done)
}
