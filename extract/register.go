package extract

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/extract/internal/binlog"
	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
)

// Registration names what an Extract has on its source.
type Registration struct {
	Slot, Plugin string
	// Publication is empty if the group reads those of STREAMINGOPTIONS, or none.
	Publication string
	// Start is set for a binlog, which has neither: it is the place where the Extract is to start.
	Start string
}

// Start is a place in a binlog. Its zero value is the log's end.
type Start = binlog.Start

// RegisterBinlog checks a MySQL or OceanBase server, and records where an Extract
// is to start and what the tables are like there. It leaves nothing on the server.
func RegisterBinlog(ctx context.Context, opts Options, database paramfile.Database, start Start) (Registration, error) {
	var at home.Place
	made, err := withRegistrar(ctx, opts, database, func(h home.Home, r logical.Registrar) (reg home.Registration, err error) {
		params, err := paramsToRegister(h, r.Group)
		if err == nil {
			reg, at, err = binlog.Registrar{Home: h, Group: r.Group, Address: r.Address, Log: r.Log}.Register(ctx, params, start)
		}
		return reg, err
	})
	made.Start = at.String()
	return made, err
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
		params, err := paramsToRegister(h, r.Group)
		if err != nil {
			return none, err
		}
		return r.Register(ctx, plugin, params)
	})
}

func paramsToRegister(h home.Home, group string) (*paramfile.File, error) {
	if err := checkUnregistered(h, group); err != nil {
		return nil, err
	}
	params, err := h.Params(paramfile.Extract, group)
	if errors.Is(err, fs.ErrNotExist) {
		return &paramfile.File{}, nil
	}
	return params, err
}

func checkUnregistered(h home.Home, group string) error {
	if h.Registrations().Has(group) {
		return fmt.Errorf("%s is already registered; UNREGISTER EXTRACT %[1]s undoes that", group)
	}
	if !h.Extracts().Has(group) {
		return nil
	}
	saved, err := h.Extracts().Load(group)
	if err == nil && !saved.Position.IsZero() {
		return fmt.Errorf("%s has captured under an earlier registration, and a new one would leave a gap in its trail: run DELETE EXTRACT %[1]s, and give it a new trail", group)
	}
	return err
}

// Unregister drops what Register created.
func Unregister(ctx context.Context, opts Options, database paramfile.Database) (Registration, error) {
	return withRegistrar(ctx, opts, database, func(h home.Home, r logical.Registrar) (home.Registration, error) {
		if reg, err := r.Records.Load(r.Group); err == nil && reg.ReadsBinlog() {
			return forget(h, r.Group)
		}
		return r.Unregister(ctx)
	})
}

// Forget removes the home's record of what Register created, for a source that
// is gone. It opens no connection.
func Forget(ctx context.Context, opts Options) (Registration, error) {
	return withRegistrar(ctx, opts, paramfile.Database{}, func(h home.Home, r logical.Registrar) (home.Registration, error) {
		return forget(h, r.Group)
	})
}

func forget(h home.Home, group string) (home.Registration, error) {
	reg, err := h.Registrations().Load(group)
	if err == nil {
		err = h.Registrations().Delete(group)
	}
	if err == nil && h.Histories().Has(group) {
		err = h.Histories().Delete(group)
	}
	return reg, err
}

// End returns the position that follows all that has committed on a registered
// Extract's source. If the source cannot tell, lsn is 0 and its time serves.
func End(ctx context.Context, opts Options, database paramfile.Database) (lsn uint64, now time.Time, err error) {
	if isMySQL(database) { // the Extract may be running
		end, err := binlog.Registrar{Home: home.Home(opts.Home), Group: strings.ToLower(opts.Group), Address: database.Address}.End(ctx)
		return end.LSN, end.Time, err
	}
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
