package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// Text is a parameter file as someone at another machine sees it, with *** for each password.
type Text struct {
	File string `json:"file,omitempty"`
	Text string `json:"text"`
	// Version is empty for a template. A text is saved only if the file is still at its version.
	Version string `json:"version"`
}

// Verdict is what checkprm finds in a text.
type Verdict struct {
	Findings []*paramfile.Finding `json:"findings"`
	// Runs is set if a process could start by it.
	Runs bool `json:"runs"`
	// Version is that of the file, once it is saved.
	Version string `json:"version,omitempty"`
}

// ErrStale means that a file is no longer as it was read.
var ErrStale = errors.New("someone else has changed the file meanwhile")

// versionOf tells nothing of the passwords, as a hash of the text would.
func versionOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return strconv.FormatInt(info.ModTime().UnixNano(), 36) + "-" + strconv.FormatInt(info.Size(), 36)
}

// OpenParams returns a file's text or, if there is none, a template.
func (a Admin) OpenParams(name string) (t Text, err error) {
	path := a.Home.ParamsPath(name)
	if t = (Text{File: a.shown(path), Version: versionOf(path)}); t.Version != "" {
		t.Text, err = a.ParamsText(name)
		return t, err
	}
	template, err := a.template(name)
	t.Text = string(template)
	return t, err
}

// shown is a path from the home on.
func (a Admin) shown(path string) string {
	if within, err := filepath.Rel(a.Home.Path("."), path); err == nil && filepath.IsLocal(within) {
		return within
	}
	return path
}

// EditParams checks an edited text and, with save, writes it if it can run.
func (a Admin) EditParams(ctx context.Context, name string, t Text, save bool) (v Verdict, err error) {
	if err := a.Readable(a.Home.ParamsPath(name)); err != nil {
		return v, err
	}
	d, err := a.DraftParams(name)
	if err != nil {
		return v, err
	}
	defer func() { err = errors.Join(err, d.Discard()) }()
	if versionOf(d.final) != t.Version {
		return v, ErrStale
	}
	original, _ := syntax.ReadText(d.final, bytes.NewReader(d.original), syntax.MaxSize) // one that is too long has not been shown
	text, err := syntax.Unmasked(strings.ReplaceAll(t.Text, "\r\n", "\n"), original)
	if finding, is := errors.AsType[*paramfile.Finding](err); is {
		finding.File = a.shown(d.final)
		return Verdict{Findings: []*paramfile.Finding{finding}}, nil
	}
	if err := os.WriteFile(d.Path, []byte(text), 0o600); err != nil {
		return v, err
	}
	found, runs, err := d.Check()
	v = Verdict{Findings: append([]*paramfile.Finding{}, found...), Runs: runs && err == nil}
	for _, f := range found {
		f.File = a.shown(f.File)
	}
	if !save || !v.Runs {
		return v, err
	}
	_, err = d.Save(ctx)
	v.Version = versionOf(d.final)
	return v, err
}

// Readable refuses, for a remote caller, a file that lies outside the home or among its secrets.
func (a Admin) Readable(path string) error {
	if a.Caller == "" {
		return nil
	}
	return a.Home.Confine(syntax.Path{Name: a.shown(path), Folder: "."})
}

// allowed returns a remote caller's test for the paths in an edit of a file. What the file names already may stay.
func (a Admin) allowed(file string) func(syntax.Path) error {
	if a.Caller == "" {
		return nil
	}
	had := map[[2]string]bool{}
	_, _ = a.Home.Check(file, func(p syntax.Path) error { had[[2]string{p.Name, p.Folder}] = true; return nil }) // it may be a new one
	return func(p syntax.Path) error {
		if had[[2]string{p.Name, p.Folder}] {
			return nil
		}
		return a.Home.Confine(p)
	}
}

// Tail is the end of a file.
type Tail struct {
	File   string `json:"file"`
	Exists bool   `json:"exists"`
	Text   string `json:"text"`
	// Cut is set if earlier lines are left out.
	Cut bool `json:"cut"`
}

// Tail returns the last lines of a report or discard file.
func (a Admin) Tail(path string) (Tail, error) {
	const most = 256 << 10
	t := Tail{File: a.shown(path)}
	if err := a.Readable(path); err != nil {
		return t, err
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	text, unread := io.ReadAll(io.NewSectionReader(file, max(size-most, 0), most))
	if t.Exists, t.Cut = true, size > most; t.Cut {
		text = text[bytes.IndexByte(text, '\n')+1:]
	}
	t.Text = string(text)
	return t, cmp.Or(err, unread)
}
