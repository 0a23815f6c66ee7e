package ops

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
)

var silent = hclog.NewNullLogger()

// glance is how long a look at a process or a source may take. Monitors must get their answer.
const glance = 2 * time.Second

const stuckAfter = 15 * time.Second

// Health is a Status, with what the process, its source and its disk say.
type Health struct {
	Status
	// Live is nil unless the process answers.
	Live  *control.Status `json:"live,omitempty"`
	Stats stats.Sheet     `json:"-"`
	// Slot is nil unless the group has one, and its source answers.
	Slot *catalog.Slot `json:"slot,omitempty"`
	// Binlog is from where on the Extract's next start needs that.
	Binlog   *home.Place `json:"binlog,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
}

func (h *Health) warnf(format string, args ...any) {
	h.Warnings = append(h.Warnings, fmt.Sprintf(format, args...))
}

// Lag is how far behind the group is known to be. One that is stuck has no late
// transaction to show for it, so the age of its checkpoint counts too.
func (h *Health) Lag() time.Duration {
	if h.Live != nil && h.Live.AtEOF {
		return 0
	}
	return time.Duration(h.LagSeconds*float64(time.Second)) + h.SinceCheckpoint()
}

// Inspect looks at the groups side by side.
func (a Admin) Inspect(ctx context.Context, groups []Group) []Health {
	all := a.Glance(ctx, groups)
	a.Examine(ctx, all)
	return all
}

// Examine adds to each what its source and its disk say.
func (a Admin) Examine(ctx context.Context, all []Health) {
	var sources sync.WaitGroup
	for i := range all {
		sources.Go(func() { a.inspect(ctx, &all[i]) })
	}
	sources.Wait()
}

// Endpoint is where a group's changes come from or go to.
type Endpoint struct {
	Name   string `json:"name"`
	Server string `json:"server,omitempty"`
}

var brokers = regexp.MustCompile(`^kafka://(?:.*@)?([^/?]*)`)

// Endpoint returns the database of an Extract's or a Replicat's file, without any login. It is zero if that cannot be told.
func (a Admin) Endpoint(g Group) (e Endpoint) {
	_ = a.withParams(g, func(params *paramfile.File) error { // the group's state tells of a fault
		address := params.Database.Address
		if m := brokers.FindStringSubmatch(address); m != nil {
			e = Endpoint{"Kafka", m[1]}
		} else if at, err := mysql.ParseAddress(address); err == nil {
			e = Endpoint{cmp.Or(at.Database, at.Tenant(), at.Kind()), at.Endpoints[0]}
		} else if config, err := session.Config(address); err == nil && address != "" {
			e = Endpoint{cmp.Or(config.Database, config.User), net.JoinHostPort(config.Host, fmt.Sprint(config.Port))}
		}
		return nil
	})
	return e
}

// Glance is Inspect without the sources and the disks.
func (a Admin) Glance(ctx context.Context, groups []Group) []Health {
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	all := make([]Health, len(groups))
	var processes sync.WaitGroup
	for i, g := range groups {
		processes.Go(func() { all[i] = a.glance(ctx, g) })
	}
	processes.Wait()
	return all
}

func (a Admin) glance(ctx context.Context, g Group) Health {
	h := Health{Status: a.Status(g)}
	if h.Skips != "" {
		h.warnf("the %s skips %s", map[paramfile.Process]string{paramfile.Extract: "Extract", paramfile.Replicat: "Replicat"}[g.Process], h.Skips)
	}
	switch h.State {
	case Abended:
		h.warnf("abended: %s", h.Cause)
	case Running:
		reply, err := control.Ask(ctx, a.Home, g.Name, control.Request{Verb: control.GetStats})
		if err != nil {
			h.warnf("the process does not answer")
			break
		}
		if h.Live, h.Stats = &reply.Status, *reply.Stats; h.Live.Trouble != "" {
			h.warnf("it is waiting out a fault: %s", h.Live.Trouble)
		} else if h.Live.Suspended {
			h.warnf("suspended, until SEND %s, RESUME", g.Name)
		} else if since := h.SinceCheckpoint(); g.Process == paramfile.Replicat && !h.Live.AtEOF && since > stuckAfter {
			h.warnf("it has committed nothing for %s: it may be waiting for a lock on the target, or be in a large transaction", since.Round(time.Second))
		}
	}
	return h
}

func (a Admin) inspect(ctx context.Context, h *Health) {
	for i := range h.Trails {
		t := &h.Trails[i]
		if err := a.measure(t); err != nil {
			h.warnf("trail %s: %v", t.Prefix, err)
		} else if t.Disk.inDanger(t.Megabytes) {
			h.warnf("the disk of trail %s has only %s free: make room, or see PURGEOLDEXTRACTS", t.Prefix, size(t.Disk.Free))
		}
	}
	if h.Process != paramfile.Extract || !a.Home.Registrations().Has(h.Name) {
		return
	}
	reg, err := a.Home.Registrations().Load(h.Name)
	if reg.ReadsBinlog() {
		if history, err := a.Home.Histories().Load(h.Name); err != nil {
			h.warnf("%v", err)
		} else {
			h.Binlog = &history.Place
		}
		return
	}
	if expiry := reg.Expiry(h.Checkpointed); h.State != Running && !expiry.IsZero() {
		h.warnf("with the source's default settings, the slot expires unless the Extract runs by %s", moment.Echo(expiry.Local().Truncate(time.Minute)))
	}
	if err == nil {
		err = a.onSource(ctx, h.Group, func(ctx context.Context, conn *pgx.Conn) error {
			slot, err := catalog.SlotNamed(ctx, conn, reg.Slot)
			if err == nil {
				h.Slot = &slot
			}
			return err
		})
	}
	if err != nil {
		h.warnf("the state of slot %s is not known: %v", reg.Slot, err)
	} else if danger := slotDanger(*h.Slot); danger != "" {
		h.warnf("%s", danger)
	}
}

// onSource has a glance at an Extract's source.
func (a Admin) onSource(ctx context.Context, g Group, look func(context.Context, *pgx.Conn) error) error {
	var config *pgx.ConnConfig
	err := a.withParams(g, func(params *paramfile.File) (err error) {
		config, err = session.Config(params.Database.Address)
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer session.Close(conn)
	return look(ctx, conn)
}

func slotDanger(s catalog.Slot) string {
	switch {
	case s.Missing:
		return fmt.Sprintf("the source has no slot %s, so the Extract cannot go on", s.Name)
	case s.Status == "lost":
		return fmt.Sprintf("the source has invalidated slot %s, so the Extract cannot go on", s.Name)
	case s.Retained == nil:
		return ""
	case s.Safe != nil && *s.Safe < *s.Retained:
		return fmt.Sprintf("slot %s holds %s of log, and the source invalidates it after %s more: let the Extract catch up, or raise max_slot_wal_keep_size",
			s.Name, size(*s.Retained), size(max(*s.Safe, 0)))
	case s.Status != "reserved":
		return fmt.Sprintf("slot %s holds %s of log, which is more than max_wal_size, and fills the source's disk: let the Extract catch up, or UNREGISTER it", s.Name, size(*s.Retained))
	}
	return ""
}

func size(bytes int64) string { return fmt.Sprintf("%d MB", bytes>>20) }

// Orphans inspects the slots that were registered and have no Extract.
func (a Admin) Orphans(ctx context.Context) (all []Health, err error) {
	names, err := a.Home.Registrations().Groups()
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return a.Home.Extracts().Has(name) || a.ReadsBinlog(name) }) {
		h := Health{Status: Status{Group: Group{paramfile.Extract, name}, State: Stopped}, Warnings: []string{orphanWarning(name)}}
		a.inspect(ctx, &h)
		all = append(all, h)
	}
	return all, err
}
