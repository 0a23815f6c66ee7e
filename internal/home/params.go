package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// Manager is the name under which the Manager has its files, as a group does.
const Manager = "mgr"

// setup is zero for a name that is no group's. Who needs the record itself meets any fault in it.
func (h Home) setup(group string) Setup {
	if e, err := h.Extracts().Load(group); err == nil {
		return e.Setup
	}
	if p, err := h.Paths().Load(group); err == nil {
		return p.Setup
	}
	r, _ := h.Replicats().Load(group)
	return r.Setup
}

// ReportPath returns where a group's report is.
func (h Home) ReportPath(group string) string {
	return h.Path(cmp.Or(h.setup(group).Report, filepath.Join("dirrpt", group+".rpt")))
}

// ParamsPath returns where a group's parameter file is or belongs. Its name may be in any letter case.
func (h Home) ParamsPath(group string) string {
	if group == "globals" {
		return h.Path("GLOBALS")
	}
	if path := h.setup(group).Params; path != "" {
		return h.Path(path)
	}
	path := h.Path(filepath.Join("dirprm", group+".prm"))
	if _, err := os.Stat(path); err != nil {
		entries, _ := os.ReadDir(filepath.Dir(path)) // opening the file reports what is wrong
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), group+".prm") {
				path = filepath.Join(filepath.Dir(path), entry.Name())
			}
		}
	}
	return path
}

// Params reads a group's parameter file, and resolves its USERIDALIAS. If there
// is no such file, the error is fs.ErrNotExist.
func (h Home) Params(process paramfile.Process, group string) (*paramfile.File, error) {
	if process == paramfile.Path {
		return h.pathParams(group)
	}
	path := h.ParamsPath(group)
	params, err := paramfile.Load(string(h), path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && process == paramfile.Manager:
		return paramfile.Parse(path, strings.NewReader("PORT 7809"))
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s %s needs a parameter file, which EDIT PARAMS %[2]s starts: %w", process, group, err)
	case err != nil || process == paramfile.Manager:
		return params, err
	case params.Process != process || params.Group != group && (params.Group != "" || !params.Running.Special):
		return nil, fmt.Errorf("%s must hold the line: %s %s", path, process, group)
	}
	params.Group = group // a SPECIALRUN need not say
	params.Running.Pump = h.IsPump(group)
	if alias := params.Running.Alias; alias != (login.Alias{}) {
		if params.Database.Address, err = h.Address(alias, params.Database.Address); err != nil {
			return nil, fmt.Errorf("%s: %w", params.Name, err)
		}
	}
	return params, nil
}

// pathParams are those of GLOBALS, since a DISTPATH has no file.
func (h Home) pathParams(group string) (*paramfile.File, error) {
	params := &paramfile.File{Name: "DISTPATH " + group, Process: paramfile.Path, Group: group}
	globals, err := paramfile.Load(string(h), h.ParamsPath("globals"))
	if errors.Is(err, fs.ErrNotExist) {
		return params, nil
	} else if err == nil {
		params.Running = rule.Process{Environment: globals.Running.Environment, Log: globals.Running.Log}
	}
	return params, err
}

// Adopt checks that a group can run by its file, logs the notices, and sets the file's variables.
func Adopt(params *paramfile.File, log hclog.Logger) error {
	if err := params.Complete(); err != nil {
		return fmt.Errorf("%s: %w", params.Name, err)
	}
	return Heed(params, log)
}

// Heed is Adopt for a file that need not be complete.
func Heed(params *paramfile.File, log hclog.Logger) error {
	for _, notice := range params.Notices {
		log.Warn(notice)
	}
	for _, setting := range params.Running.Environment {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: SETENV %s: %w", params.Name, name, err)
		}
	}
	return nil
}

var environment sync.RWMutex

// Shared is Isolated for work that only reads variables. Any number run at once, so one that waits for a database holds up no other.
func Shared(work func() error) error {
	environment.RLock()
	defer environment.RUnlock()
	return work()
}

// Isolated runs work that reads or sets variables, in a process that deals with
// several groups. One file's SETENV must not choose another's database.
func Isolated(work func() error) error {
	environment.Lock()
	defer environment.Unlock()
	before := variables()
	defer func() { // others may be reading those that stay
		for name := range variables() {
			if _, was := before[name]; !was {
				_ = os.Unsetenv(name) // it has a valid name
			}
		}
		for name, value := range before {
			_ = os.Setenv(name, value)
		}
	}()
	return work()
}

func variables() map[string]string {
	all := map[string]string{}
	for _, setting := range os.Environ() {
		name, value, _ := strings.Cut(setting, "=")
		all[name] = value
	}
	return all
}

// Check is paramfile.Check, which cannot know by itself that a file is a pump's. Allow may be nil.
func (h Home) Check(path string, allow func(syntax.Path) error) ([]*paramfile.Finding, error) {
	group := strings.ToLower(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	return paramfile.Checker{Home: string(h), Pump: h.IsPump(group), Allow: allow}.Check(path)
}
