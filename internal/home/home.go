// Package home knows the folders of a Trailgate home and the files in them.
package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trailgate/trailgate/internal/bucket"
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

// SamePath reports whether two such paths are the same, even if their folder goes by two names.
func (h Home) SamePath(a, b string) bool {
	if bucket.IsURL(a) || bucket.IsURL(b) {
		return a == b
	}
	a, errA := filepath.Abs(h.Path(a))
	b, errB := filepath.Abs(h.Path(b))
	if errA != nil || errB != nil || filepath.Base(a) != filepath.Base(b) {
		return false
	}
	folderA, errA := os.Stat(filepath.Dir(a))
	folderB, errB := os.Stat(filepath.Dir(b))
	return a == b || errA == nil && errB == nil && os.SameFile(folderA, folderB)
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
