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

func (h Home) lockPath(group string) string { return h.Path(filepath.Join("dirpcs", group+".lock")) }

// Lock makes the caller the only one to run or change a group, until it calls
// unlock or dies. It returns the name as the home's files spell it.
func (h Home) Lock(ctx context.Context, typed string) (group string, unlock func(), err error) {
	if !syntax.IsGroupName(typed) {
		return "", nil, fmt.Errorf("%q is not %s", typed, syntax.GroupNameRule)
	}
	group = strings.ToLower(typed)
	if err := MakeFolder(h.Path("dirpcs")); err != nil {
		return "", nil, err
	}
	// Alive holds the lock for a moment, and so does a process being killed.
	wait, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(h.lockPath(group), flock.SetPermissions(0o640))
	_, err = lock.TryLockContext(wait, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return "", nil, fmt.Errorf("group %s is already running in home %s; stop it first", group, h)
	}
	return group, func() { _ = lock.Close() }, err
}

// Claim is Lock for a group that must exist. It leaves no trace in a folder
// that was taken for the home by mistake.
func Claim[T any](ctx context.Context, records Records[T], typed string) (group string, unlock func(), err error) {
	if group = strings.ToLower(typed); syntax.IsGroupName(typed) && !records.Has(group) {
		return "", nil, errors.New(records.absent(group))
	}
	return records.home.Lock(ctx, typed)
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
