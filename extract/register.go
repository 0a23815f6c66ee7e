package extract

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/trailgate/trailgate/extract/internal/postgres"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
)

// Registration names what an Extract has on its source.
type Registration struct {
	Slot string
	// Publication is empty if the group reads those of STREAMINGOPTIONS.
	Publication string
}

// Register creates an Extract's replication slot in a database and, unless its
// parameter file names publications, one of its own. From then on the source
// keeps its log for the Extract, until Unregister.
func Register(ctx context.Context, opts Options, database paramfile.Database, plugin string) (Registration, error) {
	return withRegistrar(ctx, opts, database, func(h home.Home, r postgres.Registrar) (none home.Registration, err error) {
		if plugin != "pgoutput" {
			return none, fmt.Errorf("this release reads only the plugin pgoutput: run REGISTER EXTRACT %s PGPLUGINTYPE pgoutput", r.Group)
		}
		if err := checkUnregistered(h, r.Group); err != nil {
			return none, err
		}
		params, err := h.Params(paramfile.Extract, r.Group)
		if errors.Is(err, fs.ErrNotExist) {
			params, err = &paramfile.File{}, nil
		}
		if err != nil {
			return none, err
		}
		return r.Register(ctx, plugin, params)
	})
}

func checkUnregistered(h home.Home, group string) error {
	if h.Registrations().Has(group) {
		return fmt.Errorf("%s is already registered; UNREGISTER EXTRACT %[1]s drops its slot", group)
	}
	if !h.Extracts().Has(group) {
		return nil
	}
	saved, err := h.Extracts().Load(group)
	if err == nil && !saved.Position.IsZero() {
		return fmt.Errorf("%s has captured from an earlier slot, and a new one would leave a gap in its trail: run DELETE EXTRACT %[1]s, and give it a new trail", group)
	}
	return err
}

// Unregister drops what Register created.
func Unregister(ctx context.Context, opts Options, database paramfile.Database) (Registration, error) {
	return withRegistrar(ctx, opts, database, func(_ home.Home, r postgres.Registrar) (home.Registration, error) {
		return r.Unregister(ctx)
	})
}

func withRegistrar(ctx context.Context, opts Options, database paramfile.Database,
	do func(home.Home, postgres.Registrar) (home.Registration, error),
) (Registration, error) {
	h := home.Home(opts.Home)
	group, unlock, err := h.Lock(ctx, opts.Group)
	if err != nil {
		return Registration{}, err
	}
	defer unlock()
	reg, err := do(h, postgres.Registrar{Address: database.Address, Group: group, Records: h.Registrations(), Log: opts.log()})
	return Registration{Slot: reg.Slot, Publication: reg.Publication}, err
}
