package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// CreateFolders makes all of the home's folders, and returns their names.
func (a Admin) CreateFolders() ([]string, error) {
	folders := []string{"dirprm", "dirdat", "dirchk", "dirrpt", "dirpcs", "dircrd", "dirtmp"}
	for _, folder := range folders {
		if err := home.MakeFolder(a.Home.Path(folder)); err != nil {
			return nil, err
		}
	}
	return folders, nil
}

func (a Admin) exists(group string) bool {
	return a.Home.Extracts().Has(group) || a.Home.Replicats().Has(group) || a.Home.Paths().Has(group)
}

// add runs save if the name is free.
func (a Admin) add(ctx context.Context, group string, save func() error) error {
	if syntax.IsReserved(group) {
		return fmt.Errorf("commands would take %s for a keyword: choose another name", group)
	}
	// The home's lock also keeps a purge from overlooking a new reader.
	return a.Home.Exclusively(ctx, func() error {
		if a.exists(group) {
			return fmt.Errorf("a group named %s already exists; choose another name, or DELETE it first", group)
		}
		return a.locked(ctx, group, save)
	})
}

// AlterSetup changes those of a stopped group's paths that are given, and its description.
func (a Admin) AlterSetup(ctx context.Context, g Group, s home.Setup) error {
	change := func(old *home.Setup) {
		old.Params, old.Report, old.Description = cmp.Or(s.Params, old.Params), cmp.Or(s.Report, old.Report), cmp.Or(s.Description, old.Description)
	}
	if g.Process == paramfile.Extract {
		return edit(ctx, a.Home.Extracts(), g.Name, func(e *home.Extract) error { change(&e.Setup); return nil })
	}
	return edit(ctx, a.Home.Replicats(), g.Name, func(r *home.Replicat) error { change(&r.Setup); return nil })
}

// Delete forgets a group. Its parameter file, its trail and what it has in
// its database all stay.
func (a Admin) Delete(ctx context.Context, g Group) error {
	if g == Manager {
		return errors.New("the Manager is no group; STOP MGR ends it")
	}
	return a.locked(ctx, g.Name, func() error {
		loss := fmt.Sprintf("%s loses its checkpoint, so its trails cannot be continued.", g)
		switch g.Process {
		case paramfile.Path:
			loss = g.String() + " no longer keeps what it has not delivered from being purged."
		case paramfile.Replicat:
			r, _ := a.Home.Replicats().Load(g.Name) // a damaged record can be deleted too
			if loss = g.String() + " no longer keeps its trail's files from being purged."; r.TrailID != "" {
				loss += fmt.Sprintf(" Its checkpoint stays in the target's %s, which DECOMMISSION would remove too.", r.Table)
			}
		}
		e, _ := a.Home.Extracts().Load(g.Name) // it may be none, or damaged
		if err := a.giveUp(e.Trails, loss); err != nil {
			return err
		}
		if a.HasSlot(g.Name) {
			a.Log.Warn(orphanWarning(g.Name))
		}
		return a.forget(g)
	})
}

func orphanWarning(group string) string {
	return "the slot of " + group + " has no Extract, and still makes the source keep its log; UNREGISTER EXTRACT " + group + " drops it"
}

func (a Admin) forget(g Group) error {
	if g.Process == paramfile.Path {
		return a.Home.Paths().Delete(g.Name)
	}
	if g.Process == paramfile.Extract {
		if a.Home.Reloads().Has(g.Name) {
			if err := a.Home.Reloads().Delete(g.Name); err != nil {
				return err
			}
		}
		return a.Home.Extracts().Delete(g.Name)
	}
	return a.Home.Replicats().Delete(g.Name)
}

// captures reports whether a group reads a database.
func (a Admin) captures(g Group) bool {
	return g.Process == paramfile.Extract && !a.Home.IsPump(g.Name)
}
