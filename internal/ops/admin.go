// Package ops holds the operations that administer a home, apart from any way
// of asking for them or showing their results.
package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
)

// Admin acts on one home, for one person or program.
type Admin struct {
	Home home.Home
	// Program is the trailgate that runs the processes that are started.
	Program string
	// Log gets the warnings.
	Log hclog.Logger
	// Resident is set inside a group's own process, whose variables must be left as they are.
	Resident bool
	// Caller says who is acting through the Manager, if anyone is. Such a one is kept inside the home.
	Caller string
	// Approve is told what an operation is about to lose. Its error leaves all as it was.
	Approve func(loss string) error
}

func (a Admin) approvef(format string, args ...any) error {
	return a.Approve(fmt.Sprintf(format, args...))
}

func (a Admin) extract(group string) extract.Options {
	return extract.Options{Home: string(a.Home), Group: group, Log: a.Log}
}

func (a Admin) replicat(group string) replicat.Options {
	return replicat.Options{Home: string(a.Home), Group: group, Log: a.Log}
}

// Group names a process of the home.
type Group struct {
	Process paramfile.Process `json:"program"`
	Name    string            `json:"group"`
}

// Manager is the one process that is no group, but is started and stopped like one.
var Manager = Group{paramfile.Manager, home.Manager}

func (g Group) String() string {
	if g == Manager {
		return "Manager"
	}
	return string(g.Process) + " " + strings.ToUpper(g.Name)
}

// Groups returns the Extracts, the paths and then the Replicats, each by name.
func (a Admin) Groups() (all []Group, err error) {
	if _, err := os.Stat(a.Home.Path(".")); err != nil {
		return nil, fmt.Errorf("there is no such home: %w", err)
	}
	add := func(kind paramfile.Process, list func() ([]string, error)) {
		names, unlisted := list()
		for _, name := range names {
			all = append(all, Group{kind, name})
		}
		err = cmp.Or(err, unlisted)
	}
	add(paramfile.Extract, a.Home.Extracts().Groups)
	add(paramfile.Path, a.Home.Paths().Groups)
	add(paramfile.Replicat, a.Home.Replicats().Groups)
	return all, err
}

// Select returns at least one group, or the Manager by either of its names.
func (a Admin) Select(wanted rule.Groups) (selected []Group, err error) {
	if wanted.Kind == "" && (wanted.Pattern == home.Manager || wanted.Pattern == "manager") {
		return []Group{Manager}, nil
	}
	all, err := a.Groups()
	var names []string
	for _, g := range all {
		if names = append(names, g.Name); wanted.Has(string(g.Process), g.Name) {
			selected = append(selected, g)
		} else if g.Name == wanted.Pattern {
			return nil, fmt.Errorf("%s is a group of kind %s", g.Name, g.Process)
		}
	}
	if err != nil || len(selected) > 0 {
		return selected, err
	}
	hint := syntax.Suggestion(wanted.Pattern, append(names, home.Manager))
	if hint == "" {
		hint = "; INFO ALL lists them"
	}
	return nil, fmt.Errorf("no %s matches %s in home %s%s", strings.TrimSpace(wanted.Kind+" group"), wanted.Pattern, a.Home, hint)
}

// Record notes a command in ggserr.log, if this is a home at all.
func (a Admin) Record(command string, failure error) {
	if _, err := os.Stat(a.Home.Path("dirpcs")); err != nil {
		return
	}
	globals, _ := a.globals() // a fault in it stops no command that can do without
	log := logs.Messages(a.Home, globals.Running.Log.JSON).Named("admin")
	if a.Caller != "" {
		log.Info("command", "text", command, "failed", failure != nil, "by", a.Caller)
	} else {
		log.Info("command", "text", command, "failed", failure != nil, "uid", os.Getuid())
	}
}

// globals is empty if there is no such file, or a fault in it.
func (a Admin) globals() (*paramfile.File, error) {
	globals, err := paramfile.Load(string(a.Home), a.Home.ParamsPath("globals"))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return cmp.Or(globals, &paramfile.File{}), err
}

// locked runs change while no process runs the group.
func (a Admin) locked(ctx context.Context, group string, change func() error) error {
	_, unlock, err := a.Home.Lock(ctx, group)
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

// edit changes the record of a group that exists and is not running.
func edit[T any](ctx context.Context, records home.Records[T], group string, change func(*T) error) error {
	_, unlock, err := home.Claim(ctx, records, group)
	if err != nil {
		return err
	}
	defer unlock()
	record, err := records.Load(group)
	if err == nil {
		err = change(&record)
	}
	if err != nil {
		return err
	}
	return records.Save(group, record)
}

// withParams runs work with a group's file, under that file's variables.
func (a Admin) withParams(g Group, work func(*paramfile.File) error) error {
	if a.Resident {
		params, err := a.Home.Params(g.Process, g.Name)
		if err != nil {
			return err
		}
		return work(params)
	}
	var params *paramfile.File
	err := home.Shared(func() (err error) { params, err = a.Home.Params(g.Process, g.Name); return err })
	if err != nil {
		return err
	}
	if err := params.Complete(); err != nil {
		return fmt.Errorf("%s: %w", params.Name, err)
	}
	return under(params, func() error { return work(params) })
}

// underGlobals runs work under the variables that every group gets.
func (a Admin) underGlobals(work func() error) error {
	var globals *paramfile.File
	if err := home.Shared(func() (err error) { globals, err = a.globals(); return err }); err != nil {
		return err
	}
	return under(globals, work)
}

// under runs work under a file's variables. It keeps others waiting only if the file sets any.
func under(params *paramfile.File, work func() error) error {
	if len(params.Running.Environment) == 0 {
		return home.Shared(work)
	}
	return home.Isolated(func() error {
		if err := home.Heed(params, silent); err != nil {
			return err
		}
		return work()
	})
}
