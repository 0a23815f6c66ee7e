package manager

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
)

// attempts is what AUTORESTART has done about one group.
type attempts struct {
	// abended is when the group was first seen so, since it last ran or was tried.
	abended time.Time
	// made counts the attempts from first on.
	first  time.Time
	made   int
	gaveUp bool
}

type verdict uint8

const (
	wait verdict = iota
	restart
	giveUp
)

// judge is asked again and again while the group is abended. Each verdict but wait comes once.
func (a *attempts) judge(r rule.Restart, now time.Time) verdict {
	if a.abended.IsZero() {
		a.abended = now
	}
	if now.Sub(a.first) >= r.Reset {
		a.made, a.gaveUp = 0, false
	}
	switch {
	case a.made > r.Retries && !a.gaveUp:
		a.gaveUp = true
		return giveUp
	case a.gaveUp || now.Sub(a.abended) < r.Wait:
		return wait
	case a.made == 0:
		a.first = now
	}
	a.made, a.abended = a.made+1, time.Time{}
	return restart
}

type restarter struct {
	*manager
	tried map[ops.Group]*attempts
	// starting has the groups whose attempt is not over. Until one runs, it still looks abended.
	starting sync.Map
}

func (r *restarter) look(ctx context.Context) {
	for _, g := range r.groups() {
		if _, busy := r.starting.Load(g); busy {
			continue
		}
		if r.tried[g] == nil {
			r.tried[g] = &attempts{}
		}
		switch s := r.admin.Status(g); s.State {
		case ops.Abended:
			r.tend(ctx, s, r.tried[g])
		case ops.Stopped: // by someone who knows of it
			*r.tried[g] = attempts{}
		case ops.Running:
			r.tried[g].abended = time.Time{}
		}
	}
}

func (r *restarter) tend(ctx context.Context, s ops.Status, a *attempts) {
	if a.abended.IsZero() {
		r.log.Error("a group has abended", "group", s.Name, "cause", s.Cause)
	}
	for _, rule := range slices.Backward(r.rules.Restarts) {
		if !rule.Has(string(s.Process), s.Name) {
			continue
		}
		switch a.judge(rule, time.Now()) {
		case restart:
			r.starting.Store(s.Group, true)
			r.tasks.Go(func() {
				defer r.starting.Delete(s.Group)
				r.start(ctx, s.Group, "AUTORESTART")
			})
		case giveUp:
			r.log.Error("AUTORESTART has used up its retries", "group", s.Name, "next_in", time.Until(a.first.Add(rule.Reset)).Round(time.Second))
		}
		return
	}
	a.abended = time.Now()
}
