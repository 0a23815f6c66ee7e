package monitor

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
)

// metric is a row of the one table from which metrics are collected and the reference page is written.
type metric struct {
	// name ends in _total for a counter.
	name string
	// labels are those beyond program and group.
	labels string
	help   string
	read   func(h *ops.Health, emit emitter)
}

type emitter func(value float64, labels ...string)

var metrics = []metric{
	{"trailgate_group_state", "state", "1 for the state that the group is in, of running, stopped and abended.", func(h *ops.Health, emit emitter) {
		for _, state := range []ops.State{ops.Running, ops.Stopped, ops.Abended} {
			emit(oneIf(h.State == state), strings.ToLower(string(state)))
		}
	}},
	{"trailgate_suspended", "", "1 while the group is suspended.", ofLive(func(h *ops.Health) float64 { return oneIf(h.Live.Suspended) })},
	{"trailgate_retrying", "", "1 while it waits out a fault, such as a lost connection.", ofLive(func(h *ops.Health) float64 { return oneIf(h.Live.Trouble != "") })},
	{"trailgate_skipping", "", "1 until it has reached the place where it was told to begin. A mistyped one may never come.", func(h *ops.Health, emit emitter) { emit(oneIf(h.Skips != "")) }},
	{"trailgate_lag_seconds", "", "0 if it has caught up, or else the lag at its checkpoint plus that checkpoint's age.", func(h *ops.Health, emit emitter) { emit(h.Lag().Seconds()) }},
	{"trailgate_checkpoint_age_seconds", "", "The time since its last checkpoint.", func(h *ops.Health, emit emitter) { emit(h.SinceCheckpoint().Seconds()) }},
	{"trailgate_heartbeat_lag_seconds", "", "How long a Replicat's last heartbeat took from the source to the target.", ofHeartbeat(func(sent, applied time.Time) time.Duration { return applied.Sub(sent) })},
	{"trailgate_heartbeat_age_seconds", "", "The time since that heartbeat arrived.", ofHeartbeat(func(_, applied time.Time) time.Duration { return time.Since(applied) })},
	{"trailgate_transactions_total", "", "Source transactions that this run has handled.", ofLive(func(h *ops.Health) float64 { return float64(h.Live.Transactions) })},
	{"trailgate_rows_total", "operation", "Changes that it has passed on: insert, update, delete or truncate. STATS has them by table.", func(h *ops.Health, emit emitter) {
		if c := h.Stats.Total(); h.Live != nil {
			for operation, n := range map[string]int64{"insert": c.Inserts, "update": c.Updates, "delete": c.Deletes, "truncate": c.Truncates} {
				emit(float64(n), operation)
			}
		}
	}},
	{"trailgate_bytes_total", "", "The bytes of those changes' values.", ofLive(func(h *ops.Health) float64 { return float64(h.Stats.Total().Bytes) })},
	{"trailgate_sent_bytes_total", "", "The bytes of trail files that it has shipped.", ofLive(func(h *ops.Health) float64 { return float64(h.Live.SentBytes) })},
	{"trailgate_discards_total", "", "Changes that it has discarded.", ofLive(func(h *ops.Health) float64 { return float64(h.Stats.Total().Discards) })},
	{"trailgate_conflicts_total", "type resolved", "Conflicts that a Replicat has recorded, such as updaterowexists. Resolved is false unless RESOLVECONFLICT dealt with them.", func(h *ops.Health, emit emitter) {
		if c := h.Stats.Total(); h.Live != nil && h.Process == paramfile.Replicat {
			for kind, name := range rule.ConflictNames {
				emit(float64(c.Resolved[kind]), strings.ToLower(name), "true")
				emit(float64(c.Unresolved[kind]), strings.ToLower(name), "false")
			}
		}
	}},
	{"trailgate_batch_fallbacks_total", "", "Batches that the target rejected, and that were applied again in parts.", ofLive(func(h *ops.Health) float64 { return float64(h.Live.Fallbacks) })},
	{"trailgate_slot_usable", "slot", "0 if the source has lost or invalidated an Extract's slot. Absent if the source does not answer.", func(h *ops.Health, emit emitter) {
		if h.Slot != nil {
			emit(oneIf(!h.Slot.Missing && h.Slot.Status != "lost"), h.Slot.Name)
		}
	}},
	{"trailgate_slot_retained_bytes", "slot", "The log that the slot makes PostgreSQL keep, even if its Extract is stopped or deleted.", ofSlot(func(s *catalog.Slot) *int64 { return s.Retained })},
	{"trailgate_slot_safe_bytes", "slot", "How much more it may keep under max_slot_wal_keep_size.", ofSlot(func(s *catalog.Slot) *int64 { return s.Safe })},
	{"trailgate_trail_bytes", "trail", "The size of a trail's files.", ofDisk(func(d ops.Disk) int64 { return d.Bytes })},
	{"trailgate_trail_disk_free_bytes", "trail", "The room that is left on their disk.", ofDisk(func(d ops.Disk) int64 { return d.Free })},
	{"trailgate_trail_disk_size_bytes", "trail", "The size of that disk.", ofDisk(func(d ops.Disk) int64 { return d.Size })},
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func ofLive(value func(*ops.Health) float64) func(*ops.Health, emitter) {
	return func(h *ops.Health, emit emitter) {
		if h.Live != nil {
			emit(value(h))
		}
	}
}

func ofHeartbeat(value func(sent, applied time.Time) time.Duration) func(*ops.Health, emitter) {
	return func(h *ops.Health, emit emitter) {
		if h.Live != nil && !h.Live.Heartbeat.Sent.IsZero() {
			emit(value(h.Live.Heartbeat.Sent, h.Live.Heartbeat.Applied).Seconds())
		}
	}
}

func ofSlot(value func(*catalog.Slot) *int64) func(*ops.Health, emitter) {
	return func(h *ops.Health, emit emitter) {
		if h.Slot != nil && value(h.Slot) != nil {
			emit(float64(*value(h.Slot)), h.Slot.Name)
		}
	}
}

func ofDisk(value func(ops.Disk) int64) func(*ops.Health, emitter) {
	return func(h *ops.Health, emit emitter) {
		for _, t := range h.Trails {
			if t.Disk.Size > 0 {
				emit(float64(value(t.Disk)), t.Prefix)
			}
		}
	}
}

// collector reads everything anew at each scrape.
type collector struct{ Watch }

// Describe sends nothing, which tells the registry not to check ahead.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx := context.Background()
	groups, err := c.groups()
	all := c.Admin.Inspect(ctx, groups)
	if err == nil && c.Only == (ops.Group{}) {
		var orphans []ops.Health
		orphans, err = c.Admin.Orphans(ctx)
		all = append(all, orphans...)
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	for _, m := range metrics {
		desc, kind := prometheus.NewDesc(m.name, m.help, strings.Fields("program group "+m.labels), nil), prometheus.GaugeValue
		if strings.HasSuffix(m.name, "_total") {
			kind = prometheus.CounterValue
		}
		for i := range all {
			m.read(&all[i], func(value float64, labels ...string) {
				out <- prometheus.MustNewConstMetric(desc, kind, value, append([]string{strings.ToLower(string(all[i].Process)), all[i].Name}, labels...)...)
			})
		}
	}
}
