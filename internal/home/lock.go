package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/trailgate/trailgate/internal/syntax"
)

// GroupName returns a group's name as the home's files spell it.
func GroupName(typed string) (string, error) {
	if !syntax.IsGroupName(typed) {
		return "", fmt.Errorf("%q is not %s", typed, syntax.GroupNameRule)
	}
	return strings.ToLower(typed), nil
}

func (h Home) lockPath(group string) string { return h.Path(filepath.Join("dirpcs", group+".lock")) }

// Lock makes the caller the only one to run or change the group, until it
// calls unlock or dies.
func (h Home) Lock(ctx context.Context, group string) (unlock func(), err error) {
	if err := MakeFolder(h.Path("dirpcs")); err != nil {
		return nil, err
	}
	// Alive holds the lock for a moment, and so does a process being killed.
	wait, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(h.lockPath(group), flock.SetPermissions(0o640))
	_, err = lock.TryLockContext(wait, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("group %s is already running in home %s; stop it first", group, h)
	}
	return func() { _ = lock.Close() }, err
}

// Alive reports whether a process holds the group's lock.
func (h Home) Alive(group string) (bool, error) {
	lock := flock.New(h.lockPath(group), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, lock.Close())
}
