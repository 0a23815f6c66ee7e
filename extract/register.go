package extract

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
)

// Registration names what an Extract has on its source.
type Registration struct {
	Slot, Plugin string
	// Publication is empty if the group reads those of STREAMINGOPTIONS, or none.
	Publication string
}

// Register creates an Extract's replication slot in a database. The plugin is
// test_decoding, pgoutput or yboutput; the last two get a publication of their
// own unless the parameter file names some. From then on the source keeps its
// log for the Extract, until Unregister.
func Register(ctx context.Context, opts Options, database paramfile.Database, plugin string) (Registration, error) {
	return withRegistrar(ctx, opts, database, func(h home.Home, r logical.Registrar) (none home.Registration, err error) {
		if !slices.Contains([]string{logical.TestDecoding, logical.PGOutput, logical.YBOutput}, plugin) {
			return none, fmt.Errorf("there is no plugin %q: use test_decoding, pgoutput or yboutput", plugin)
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
	return withRegistrar(ctx, opts, database, func(_ home.Home, r logical.Registrar) (home.Registration, error) {
		return r.Unregister(ctx)
	})
}

// Forget removes the home's record of what Register created, for a source that
// is gone. It opens no connection.
func Forget(ctx context.Context, opts Options) (Registration, error) {
	return withRegistrar(ctx, opts, paramfile.Database{}, func(_ home.Home, r logical.Registrar) (home.Registration, error) {
		reg, err := r.Records.Load(r.Group)
		if err == nil {
			err = r.Records.Delete(r.Group)
		}
		return reg, err
	})
}

// End returns the position that follows all that has committed on a registered
// Extract's source. If the source cannot tell, lsn is 0 and its time serves.
func End(ctx context.Context, opts Options, database paramfile.Database) (lsn uint64, now time.Time, err error) {
	_, err = withRegistrar(ctx, opts, database, func(_ home.Home, r logical.Registrar) (none home.Registration, err error) {
		end, err := r.End(ctx)
		lsn, now = end.LSN, end.Time
		return none, err
	})
	return lsn, now, err
}

func withRegistrar(ctx context.Context, opts Options, database paramfile.Database,
	do func(home.Home, logical.Registrar) (home.Registration, error),
) (Registration, error) {
	h := home.Home(opts.Home)
	group, unlock, err := h.Lock(ctx, opts.Group)
	if err != nil {
		return Registration{}, err
	}
	defer unlock()
	reg, err := do(h, logical.Registrar{Engines: engines, Address: database.Address, Group: group, Records: h.Registrations(), Log: opts.log()})
	return Registration{Slot: reg.Slot, Plugin: reg.Plugin, Publication: reg.Publication}, err
}
