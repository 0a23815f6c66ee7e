// Package home knows the folders of a Trailgate home and the files in them.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
		entries, _ := os.ReadDir(filepath.Dir(path)) // ReadParams reports what is wrong
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), group+".prm") {
				path = filepath.Join(filepath.Dir(path), entry.Name())
			}
		}
	}
	params, err := ReadParams(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %s needs a parameter file: %w", process, group, err)
	}
	if err == nil && (params.Process != process || params.Group != group) {
		return nil, fmt.Errorf("%s must hold the line: %s %s", path, process, group)
	}
	return params, err
}

// ReadParams reads the parameter file at path.
func ReadParams(path string) (*paramfile.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return paramfile.Parse(path, file)
}
