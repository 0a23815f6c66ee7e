package move

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/retry"
)

// follow looks after the groups between the turns of other commands.
func (m *mover) follow(ctx context.Context, l locks) error {
	for told := false; ; {
		if over, err := m.yield(ctx, l); over || err != nil {
			return err
		}
		fault := m.checkGroups()
		s, isStop := errors.AsType[*stopped](fault)
		idle := isStop && s.State == ops.Stopped // by someone who knows of it
		if idle && !told {
			m.log.Warn(fault.Error() + "; the target does not follow until it is started again")
		}
		if told = idle; idle {
			continue
		}
		if err := m.mend(ctx, fault); err != nil {
			return err
		}
		if m.look(ctx); m.setAside {
			if err := m.completeForNow(ctx); err != nil {
				return err
			}
			m.Screen.Clear()
		}
	}
}

// yield offers the turn for a moment, and reports whether a cutover that took it has ended the sync.
func (m *mover) yield(ctx context.Context, l locks) (over bool, err error) {
	before, err := os.Stat(statePath(m.Home))
	if err = cmp.Or(err, l.turn.Unlock(), retry.Pause(ctx, 2*glance)); err != nil {
		return false, err
	}
	free, err := l.turn.TryLock()
	if !free && err == nil {
		if err = m.pause(ctx, false); err == nil {
			_, err = l.turn.TryLockContext(ctx, glance)
		}
	}
	if after, _ := os.Stat(statePath(m.Home)); err != nil || free && after != nil && after.ModTime().Equal(before.ModTime()) {
		return false, err
	}
	now, err := loadState(m.Home)
	if m.followLog(); err != nil {
		return false, err
	}
	if !now.isOpen() || now.Name != m.Name {
		m.Step = finished
		m.say("The cutover has finished the sync.")
		return true, nil
	}
	*m.state = *now
	if err := m.reopen(ctx); err != nil {
		return false, err
	}
	return false, m.mend(ctx, m.startGroups(ctx))
}
