package ops

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// ParamsText returns a parameter file as it is, with *** for what may be a password.
func (a Admin) ParamsText(name string) (string, error) {
	if err := a.Readable(a.Home.ParamsPath(name)); err != nil {
		return "", err
	}
	file, err := os.Open(a.Home.ParamsPath(name))
	if errors.Is(err, fs.ErrNotExist) && a.Home.Paths().Has(name) {
		return "", errNoFile(name)
	} else if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no file %s yet: EDIT PARAMS %s starts it", a.Home.ParamsPath(name), name)
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := syntax.ReadText(file.Name(), file, syntax.MaxSize)
	return syntax.Masked(text), err
}

func errNoFile(path string) error {
	return fmt.Errorf("%s is a DISTPATH, which has no parameter file and discards nothing: see INFO and ALTER DISTPATH", path)
}

// DiscardPath returns where a group's parameters put its discard file.
func (a Admin) DiscardPath(g Group) (string, error) {
	if g.Process == paramfile.Path {
		return "", errNoFile(g.Name)
	}
	params, err := paramfile.Load(string(a.Home), a.Home.ParamsPath(g.Name))
	if err != nil {
		return "", err
	}
	return report.DiscardPath(a.Home, g.Name, params.Running.Discards), nil
}

// Draft is a parameter file on its way through an editor. It has the file's
// name in a folder of its own, so that no process ever starts by half a file.
type Draft struct {
	Path     string
	admin    Admin
	final    string
	original []byte // nil if there was no file
}

// unwritten is the time of a group's draft that the editor has not saved. Its template is of no use as it stands.
var unwritten = time.Unix(1e9, 0)

// DraftParams copies a parameter file, or starts one from a commented template.
func (a Admin) DraftParams(name string) (d *Draft, err error) {
	d = &Draft{admin: a, final: a.Home.ParamsPath(name)}
	if resolved, err := filepath.EvalSymlinks(d.final); err == nil {
		d.final = resolved
	}
	text, err := os.ReadFile(d.final)
	if d.original = text; errors.Is(err, fs.ErrNotExist) {
		text, err = a.template(name)
	}
	if err = cmp.Or(err, home.MakeFolder(a.Home.Path("dirtmp"))); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(a.Home.Path("dirtmp"), "edit-")
	if err != nil {
		return nil, err
	}
	d.Path = filepath.Join(folder, filepath.Base(a.Home.ParamsPath(name)))
	if err := os.WriteFile(d.Path, text, 0o600); err != nil || syntax.IsReserved(name) {
		return d, err
	}
	return d, os.Chtimes(d.Path, unwritten, unwritten)
}

// Check returns the findings on the draft, under the file's own name, and whether it can run.
func (d *Draft) Check() (findings []*paramfile.Finding, runs bool, err error) {
	findings, err = d.admin.Home.Check(d.Path, d.admin.allowed(d.final))
	for _, f := range findings {
		if f.File == d.Path {
			f.File = d.final
		}
	}
	return findings, !slices.ContainsFunc(findings, func(f *paramfile.Finding) bool { return f.Kind != syntax.Ignored }), err
}

// Save puts the draft in the file's place, unless someone else has changed that meanwhile.
func (d *Draft) Save(ctx context.Context) (changed bool, err error) {
	if info, err := os.Stat(d.Path); err != nil || info.ModTime().Equal(unwritten) {
		return false, err
	}
	text, err := os.ReadFile(d.Path)
	if err != nil || d.original != nil && slices.Equal(text, d.original) {
		return false, err
	}
	return true, d.admin.Home.Exclusively(ctx, func() error {
		if now, _ := os.ReadFile(d.final); !slices.Equal(now, d.original) {
			return ErrStale
		}
		return home.Replace(d.final, text, 0o600) // it may hold a password
	})
}

// Discard removes the draft.
func (d *Draft) Discard() error { return os.RemoveAll(filepath.Dir(d.Path)) }

//go:embed templates
var templates embed.FS

// template guesses the kind of a group that has not been added, from its name.
func (a Admin) template(name string) ([]byte, error) {
	kind, prefix := "extract", "dirdat/aa"
	switch {
	case name == home.Manager || name == "globals":
		kind = name
	case a.Home.Paths().Has(name):
		return nil, errNoFile(name)
	case a.Home.IsPump(name):
		kind, prefix = "pump", "dirdat/rt"
		if e, err := a.Home.Extracts().Load(name); err == nil && len(e.Trails) > 0 {
			prefix = e.Trails[0].Name()
		}
	case a.Home.Extracts().Has(name) || a.Home.Registrations().Has(name):
		if e, err := a.Home.Extracts().Load(name); err == nil && len(e.Trails) > 0 {
			prefix = e.Trails[0].Prefix
		}
	case a.Home.Replicats().Has(name) || name[0] == 'r':
		kind = "replicat"
	}
	text, err := templates.ReadFile("templates/" + kind + ".prm")
	return []byte(strings.NewReplacer("$GROUP", name, "$TRAIL", prefix).Replace(string(text))), err
}
