package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/trailgate/trailgate/internal/home"
)

// locks keep a home's commands apart. A sync holds presence for as long as it runs. Whoever acts on the groups
// or the databases holds the turn, which a sync that only follows takes for moments, so that a cutover can come between.
type locks struct{ presence, turn *flock.Flock }

func locksOf(h home.Home) (locks, error) {
	named := func(name string) *flock.Flock {
		return flock.New(h.Path("dirpcs/."+name+".lock"), flock.SetPermissions(0o640))
	}
	return locks{named("sync"), named("turn")}, home.MakeFolder(h.Path("dirpcs"))
}

func (l locks) close() {
	_ = l.turn.Close() // the process's end frees them too
	_ = l.presence.Close()
}

// within reports whether it has got the lock soon. A process that is being killed has it for a moment longer.
func within(ctx context.Context, lock *flock.Flock, patience time.Duration) (bool, error) {
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	got, err := lock.TryLockContext(wait, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return got, err
}

func (l locks) enter(ctx context.Context, env Environment) error {
	if got, err := within(ctx, l.presence, time.Second); !got {
		return cmp.Or(err, fmt.Errorf("a sync is running in home %s: stop that first, or give another --home", env.Home))
	}
	return l.awaitTurn(ctx, env)
}

func (l locks) awaitTurn(ctx context.Context, env Environment) error {
	if got, err := within(ctx, l.turn, 2*time.Second); got || err != nil {
		return err
	}
	env.Screen.Log.Info("waiting for the home's sync to finish its load, or for another cutover")
	_, err := l.turn.TryLockContext(ctx, 10*time.Millisecond)
	return err
}

// followed reports, to another command, whether a sync is running.
func (l locks) followed() bool {
	free, _ := l.presence.TryLock() // if it cannot be told, the groups are left alone
	_ = l.presence.Unlock()
	return !free
}
