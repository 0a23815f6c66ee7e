package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Begin is where a command tells an Extract to start. Its zero value is the slot.
type Begin struct {
	Point home.Point
	// Epoch is that of the position as it was typed.
	Epoch uint32
	EOF   bool
}

// Login returns the database of DBLOGIN, or why there is none.
type Login func() (paramfile.Database, error)

func (a Admin) resolve(ctx context.Context, group string, b Begin, login Login) (point home.Point, err error) {
	switch {
	case b.EOF:
		err = a.withDatabase(Group{paramfile.Extract, group}, login, func(database paramfile.Database) (err error) {
			point.LSN, point.Time, err = extract.End(ctx, a.extract(group), database)
			return err
		})
		return point, err
	case b.Epoch > 1: // a bare LSN is one of the present source
		reg, err := a.Home.Registrations().Load(group)
		if err == nil && b.Epoch != reg.Since.Epoch {
			err = fmt.Errorf("that position is in epoch %d, and the source of %s is in epoch %d: give a position of the present source", b.Epoch, group, reg.Since.Epoch)
		}
		return b.Point, err
	case time.Until(b.Point.Time) > time.Minute:
		a.Log.Warn("that time is in the future, and all changes until then will be skipped: check its time zone, and correct it with ALTER EXTRACT before the Extract runs")
	}
	return b.Point, nil
}

// withDatabase runs work on the database of a group's file or, if that names none, on login's.
func (a Admin) withDatabase(g Group, login Login, work func(paramfile.Database) error) error {
	return home.Isolated(func() error {
		params, err := a.Home.Params(g.Process, g.Name)
		var database paramfile.Database
		switch {
		case err == nil && params.Database.Address != "":
			database, err = params.Database, home.Heed(params, silent)
		case err == nil || errors.Is(err, fs.ErrNotExist):
			database, err = login()
		}
		if err != nil {
			return err
		}
		return work(database)
	})
}

// AddExtract creates an Extract, and returns the point before which it skips all.
func (a Admin) AddExtract(ctx context.Context, group string, b Begin, setup home.Setup, login Login) (home.Point, error) {
	point, err := a.resolve(ctx, group, b, login)
	setup.Added = time.Now().UTC()
	record := home.Extract{Begin: point, Setup: setup}
	if err == nil {
		err = a.checkBegin(group, record)
	}
	if err != nil {
		return point, err
	}
	return point, a.add(ctx, group, func() error { return a.Home.Extracts().Save(group, record) })
}

// MoveExtract makes a stopped Extract skip all that committed before a point, which it returns.
func (a Admin) MoveExtract(ctx context.Context, group string, b Begin, login Login) (home.Point, error) {
	if _, err := a.Home.Extracts().Load(group); err != nil {
		return home.Point{}, err
	}
	point, err := a.resolve(ctx, group, b, login)
	if err != nil {
		return point, err
	}
	return point, edit(ctx, a.Home.Extracts(), group, func(record *home.Extract) error {
		record.Begin = point
		if err := a.checkBegin(group, *record); err != nil {
			return err
		}
		return a.approvef("Extract %s will never capture %s, as far as it has not yet.", group, point.Skips())
	})
}

// checkBegin leaves a group that is not registered yet to its first run.
func (a Admin) checkBegin(group string, record home.Extract) error {
	if !a.Home.Registrations().Has(group) {
		return nil
	}
	reg, err := a.Home.Registrations().Load(group)
	if err != nil {
		return err
	}
	return record.CheckBegin(reg)
}

// NextFiles returns the files with which a stopped Extract's next run begins.
func (a Admin) NextFiles(ctx context.Context, group string) (paths []string, err error) {
	err = edit(ctx, a.Home.Extracts(), group, func(e *home.Extract) error {
		for _, t := range e.Trails {
			files, next := trail.At(a.Home.Path(t.Prefix)), t.FirstSeq
			seqs, err := files.List()
			if err != nil {
				return err
			}
			if len(seqs) > 0 {
				next = seqs[len(seqs)-1] + 1
			}
			paths = append(paths, files.Path(next))
		}
		return nil
	})
	return paths, err
}

// NewSource is extract.NewSource.
func (a Admin) NewSource(ctx context.Context, group string) (h extract.Handover, err error) {
	err = home.Isolated(func() error {
		h, err = extract.NewSource(ctx, a.extract(group))
		return err
	})
	return h, err
}

// Register is extract.Register or, for MySQL and OceanBase, extract.RegisterBinlog. The plugin may be empty.
func (a Admin) Register(ctx context.Context, group string, database paramfile.Database, plugin string, start extract.Start) (none extract.Registration, err error) {
	switch {
	case syntax.IsReserved(group):
		return none, fmt.Errorf("commands would take %s for a keyword: choose another name", group)
	case a.Home.IsPump(group):
		return none, fmt.Errorf("%s is a pump, which reads a trail and needs no slot", group)
	case isMySQL(database) && plugin != "":
		return none, errors.New("a binlog is read without a plugin: leave out PGPLUGINTYPE")
	case !isMySQL(database) && start != extract.Start{}:
		return none, errors.New("a slot starts when it is made, so only MySQL and OceanBase can be registered at an earlier place: give a later one to ADD EXTRACT")
	}
	// A file that cannot be used yet is left to the first start.
	err = a.withParams(Group{paramfile.Extract, group}, func(params *paramfile.File) error {
		if params.Database == database {
			return nil
		}
		return a.compare(ctx, database, params.Database)
	})
	if errors.Is(err, errElsewhere) {
		return none, err
	}
	if isMySQL(database) {
		return extract.RegisterBinlog(ctx, a.extract(group), database, start)
	}
	return extract.Register(ctx, a.extract(group), database, cmp.Or(plugin, "test_decoding"))
}

// Unregister drops an Extract's slot and publication. With force it only forgets them.
func (a Admin) Unregister(ctx context.Context, group string, force bool, login Login) (none extract.Registration, err error) {
	var database paramfile.Database
	if force = force || a.ReadsBinlog(group); !force {
		if database, err = login(); err != nil {
			return none, err
		}
	}
	reg, err := a.Home.Registrations().Load(group)
	if err == nil {
		err = a.locked(ctx, group, func() error {
			without := "slot " + reg.Slot
			if reg.ReadsBinlog() {
				without = "its schema history"
			}
			return a.approvef("Without %s, the changes that %s has not captured are lost to it, and its trails cannot be continued.", without, group)
		})
	}
	switch {
	case err != nil:
		return none, err
	case force:
		return extract.Forget(ctx, a.extract(group))
	}
	return extract.Unregister(ctx, a.extract(group), database)
}
