package home

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// storedVersion is the format of the files in dirchk and dircrd.
const storedVersion = 1

type envelope[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

func load[T any](path string) (record T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	var stored envelope[json.RawMessage]
	if err = json.Unmarshal(data, &stored); stored.Version > storedVersion {
		return record, fmt.Errorf("%s has format version %d, from a newer Trailgate; upgrade to use it", path, stored.Version)
	}
	if err == nil {
		err = json.Unmarshal(stored.Record, &record)
	}
	if err != nil {
		return record, fmt.Errorf("%s is damaged (%w); restore it from a backup of the home", path, err)
	}
	return record, nil
}

func save[T any](path string, record T, mode fs.FileMode) error {
	data, err := json.MarshalIndent(envelope[T]{storedVersion, record}, "", "  ")
	if err != nil {
		return err
	}
	return Replace(path, append(data, '\n'), mode)
}

// Replace writes a file atomically and durably. One that exists keeps its mode.
func Replace(path string, data []byte, mode fs.FileMode) error {
	folder := filepath.Dir(path)
	if err := MakeFolder(folder); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, mode, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	return syncFolder(folder)
}
