package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

// Known is Select, but also finds a group that has only a registration or a parameter file.
func (a Admin) Known(wanted rule.Groups) ([]Group, error) {
	groups, err := a.Select(wanted)
	if slices.Contains(groups, Manager) {
		return nil, errors.New("the Manager has no database; name a group")
	}
	if err == nil || !syntax.IsGroupName(wanted.Pattern) {
		return groups, err
	}
	g := Group{paramfile.Extract, wanted.Pattern}
	if !a.Home.Registrations().Has(g.Name) {
		params, unread := paramfile.Load(string(a.Home), a.Home.ParamsPath(g.Name))
		if errors.Is(unread, fs.ErrNotExist) || unread == nil && params.Group != g.Name {
			return nil, err
		} else if unread != nil {
			return nil, unread
		}
		g.Process = params.Process
	}
	if !wanted.Has(string(g.Process), g.Name) {
		return nil, err
	}
	return []Group{g}, nil
}

// Validate checks a group against its databases, and changes nothing. What keeps
// it from looking further is a finding too.
func (a Admin) Validate(ctx context.Context, g Group) (all []finding.Finding) {
	if g.Process == paramfile.Path {
		return finding.In(a.validatePath(ctx, g))
	}
	if err := a.Readable(a.Home.ParamsPath(g.Name)); err != nil { // a finding may quote it
		return finding.In(err)
	}
	var layouts []*trail.Table
	saved, _ := a.Home.Extracts().Load(g.Name) // it may not have been added
	if g.Process == paramfile.Replicat {
		layouts, all = a.layoutsFor(ctx, g)
	}
	err := a.withParams(g, func(params *paramfile.File) (err error) {
		var found []finding.Finding
		saved.LoadOnly = saved.LoadOnly || params.Running.Load.Only
		if g.Process == paramfile.Extract {
			found, _, err = extract.Validate(ctx, a.extract(g.Name), params)
		} else {
			found, err = replicat.Validate(ctx, a.replicat(g.Name), params, layouts)
		}
		all = append(all, found...)
		return err
	})
	if all = append(all, finding.In(err)...); saved.LoadOnly || saved.Upstream != nil {
		return all
	}
	if g.Process == paramfile.Extract {
		all = append(all, a.validateSlot(ctx, g)...)
	}
	if err == nil {
		all = append(all, a.validateTwoWay(ctx, g)...)
	}
	return all
}

func (a Admin) validateSlot(ctx context.Context, g Group) (all []finding.Finding) {
	if !a.Home.Extracts().Has(g.Name) {
		all = append(all, finding.Warn("", "the group has not been added: run ADD EXTRACT %s, TRANLOG, BEGIN NOW", g.Name))
	}
	if !a.Home.Registrations().Has(g.Name) {
		return append(all, finding.Warn("", "the group is not registered yet, so any slot and publication are not checked: run REGISTER EXTRACT %s", g.Name))
	}
	h := Health{Status: Status{Group: g}}
	if a.inspect(ctx, &h); h.Slot != nil && slotDanger(*h.Slot) != "" {
		all = append(all, finding.Finding{Message: slotDanger(*h.Slot), Warning: !h.Slot.Missing && h.Slot.Status != "lost"})
	}
	return all
}

// layoutsFor returns the tables that a Replicat will meet: those of the source
// if its trail's Extract is in this home, and otherwise those in the trail.
func (a Admin) layoutsFor(ctx context.Context, g Group) (layouts []*trail.Table, all []finding.Finding) {
	r, err := a.Home.Replicats().Load(g.Name)
	if err != nil {
		return nil, []finding.Finding{finding.Warn("", "no table is compared: %v", err)}
	}
	if _, err := a.reach(r.Trail, nextStart(r)); err != nil {
		return nil, finding.In(err)
	}
	if writer, _ := a.Home.WriterOf(r.Trail); writer != "" { // without one, the trail serves
		err = a.withParams(Group{paramfile.Extract, writer}, func(params *paramfile.File) error {
			_, byTrail, err := extract.Validate(ctx, a.extract(writer), params)
			if i := slices.IndexFunc(params.Trails, func(prefix string) bool { return a.Home.SamePath(prefix, r.Trail) }); err == nil && i >= 0 {
				layouts = byTrail[i]
			}
			return err
		})
		if err != nil {
			all = append(all, finding.Warn("", "the source's tables cannot be read, so only those in the trail are compared: %v", err))
		}
	}
	if len(layouts) == 0 {
		layouts, err = a.pendingLayouts(ctx, r)
		if all = append(all, finding.In(err)...); len(layouts) == 0 {
			all = append(all, finding.Warn("", "no table is compared, since %s holds no change that is yet to be applied", r.Trail))
		}
	}
	return layouts, all
}

func nextStart(r home.Replicat) home.Start {
	if r.Begin.IsZero() || r.HasPassed(r.Begin) {
		return home.Start{After: r.Position}
	}
	return r.Begin
}

func (a Admin) pendingLayouts(ctx context.Context, r home.Replicat) (layouts []*trail.Table, err error) {
	reader := trail.NewReader(a.Home.Files(r.Trail), nextStart(r).InTrail())
	defer reader.Close()
	for seen := (map[*trail.Table]bool{nil: true}); ctx.Err() == nil; {
		rec, err := reader.Next()
		if errors.Is(err, trail.ErrEnd) {
			return layouts, nil
		}
		if err != nil {
			return layouts, fmt.Errorf("reading the trail: %w", err)
		}
		if !seen[rec.Table] {
			seen[rec.Table], layouts = true, append(layouts, rec.Table)
		}
	}
	return layouts, ctx.Err()
}
