package trail

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// FS is the folder that holds a trail. Names are those of files in it.
type FS interface {
	// Open fails with fs.ErrNotExist if there is no such file.
	Open(name string) (ReadFile, error)
	// Create makes a file, or empties it.
	Create(name string) (WriteFile, error)
	Rename(from, to string) error
	// Sync makes a file's contents durable, or with "." the folder's names.
	Sync(name string) error
	List() ([]string, error)
	// Path is what messages call the file.
	Path(name string) string
}

// ReadFile is a file that may grow while it is read.
type ReadFile interface {
	io.ReaderAt
	io.Closer
}

// WriteFile is a file that is only appended to.
type WriteFile interface {
	io.WriteCloser
	Sync() error
}

// folder is an FS on the operating system's files.
type folder string

func (f folder) Path(name string) string { return filepath.Join(string(f), name) }

func (f folder) Open(name string) (ReadFile, error) { return os.Open(f.Path(name)) }

func (f folder) Create(name string) (WriteFile, error) {
	// A trail holds the database's rows: other users get no access.
	return os.OpenFile(f.Path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
}

func (f folder) Rename(from, to string) error { return os.Rename(f.Path(from), f.Path(to)) }

func (f folder) Sync(name string) error {
	file, err := os.Open(f.Path(name))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (f folder) List() ([]string, error) {
	entries, err := os.ReadDir(string(f))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}
