package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// isPrivate refuses a file of secrets that others can read.
func isPrivate(path, secrets string) (exists bool, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err == nil && info.Mode().Perm()&0o077 != 0 {
		err = fmt.Errorf("other users have access to the %s in %s: run chmod 600 on it", secrets, path)
	}
	return true, err
}

// loadPrivate returns the entries of such a file. One that does not exist has none.
func loadPrivate[T any](path, secrets string) ([]T, error) {
	if exists, err := isPrivate(path, secrets); !exists || err != nil {
		return nil, err
	}
	return load[[]T](path)
}

func changePrivate[T any](ctx context.Context, h Home, path string, read func() ([]T, error), change func([]T) ([]T, error)) error {
	return h.Exclusively(ctx, func() error {
		all, err := read()
		if err == nil {
			all, err = change(all)
		}
		if err != nil {
			return err
		}
		return save(path, all, 0o600)
	})
}
