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
	// Runner holds the lock for a moment, and so does a process being killed.
	wait, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(h.lockPath(group), flock.SetPermissions(0o640))
	_, err = lock.TryLockContext(wait, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return "", nil, fmt.Errorf("group %s is already running in home %s, or another command is changing it; stop it first", group, h)
	}
	if err == nil {
		err = os.Truncate(h.lockPath(group), 0) // a killed process has left its name there
	}
	return group, func() { _ = lock.Close() }, err
}

// Exclusively runs a change that concerns more than one group, while no other such change runs.
func (h Home) Exclusively(ctx context.Context, change func() error) error {
	if err := MakeFolder(h.Path("dirpcs")); err != nil {
		return err
	}
	lock := flock.New(h.lockPath(".home"), flock.SetPermissions(0o640))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// Claim is Lock for a group that must exist. It leaves no trace in a folder
// that was taken for the home by mistake.
func Claim[T any](ctx context.Context, records Records[T], typed string) (group string, unlock func(), err error) {
	if group = strings.ToLower(typed); syntax.IsGroupName(typed) && !records.Has(group) {
		return "", nil, errors.New(records.absent(group))
	}
	return records.home.Lock(ctx, typed)
}

// Runner is the process that runs a group.
type Runner struct {
	PID  int    `json:"pid"`
	Host string `json:"host"`
}

// Announce says that the caller, who holds the group's lock, has it to run the group.
func (h Home) Announce(group string) error {
	host, _ := os.Hostname() // KILL then finds none to compare either
	return os.WriteFile(h.lockPath(group), fmt.Appendf(nil, "%d %s\n", os.Getpid(), host), 0o640)
}

// Runner is zero unless a live process has announced itself.
func (h Home) Runner(group string) (r Runner, err error) {
	lock := flock.New(h.lockPath(group), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if err = errors.Join(err, lock.Close()); free || errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return r, err
	}
	text, err := os.ReadFile(h.lockPath(group))
	_, _ = fmt.Sscan(string(text), &r.PID, &r.Host) // it is empty while a command holds the lock
	return r, err
}

// OutputPath returns where a process in the background has its standard error.
func (h Home) OutputPath(group string) string { return h.Path(filepath.Join("dirpcs", group+".err")) }
