// Package home knows the folders of a Trailgate home and the files in them.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/paramfile"
)

// Home is the path of a home. Its folders are made when they are needed.
type Home string

// Path resolves a path from a parameter or command, which starts at the home.
func (h Home) Path(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(string(h), path)
}

// SamePath reports whether two such paths are the same.
func (h Home) SamePath(a, b string) bool {
	a, errA := filepath.Abs(h.Path(a))
	b, errB := filepath.Abs(h.Path(b))
	return errA == nil && errB == nil && a == b
}

// MakeFolder makes a folder and the ones above it, durably.
func MakeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Params reads a group's parameter file, whose name may be in any letter case.
// If there is none, the error is fs.ErrNotExist.
func (h Home) Params(process paramfile.Process, group string) (*paramfile.File, error) {
	path := h.Path(filepath.Join("dirprm", group+".prm"))
	if _, err := os.Stat(path); err != nil {
		entries, _ := os.ReadDir(filepath.Dir(path)) // Load reports what is wrong
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), group+".prm") {
				path = filepath.Join(filepath.Dir(path), entry.Name())
			}
		}
	}
	params, err := paramfile.Load(string(h), path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %s needs a parameter file: %w", process, group, err)
	}
	if err == nil && (params.Process != process || params.Group != group && (params.Group != "" || !params.Running.Special)) {
		return nil, fmt.Errorf("%s must hold the line: %s %s", path, process, group)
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

// Append opens a file that only its owner may read, making it durably if need be.
func Append(path string) (*os.File, error) {
	if err := MakeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return file, syncFolder(filepath.Dir(path))
}
