package move

import (
	"cmp"
	"context"
	"fmt"
	"os"
)

// Abandon removes the home's sync, and all that it has on the source. The target keeps its tables and rows.
func Abandon(ctx context.Context, env Environment) error {
	m, held, err := takeOver(env, func(l locks) error { return l.enter(ctx, env) })
	if err != nil {
		return err
	}
	defer held.close()
	if m.Step == finished {
		m.say("The home's sync has been cut over, and has left nothing to remove.")
		return nil
	}
	if past, err := m.isPastReturn(ctx); past || err != nil {
		return cmp.Or(err, m.reopen(ctx))
	}
	// A source that is only down for a moment must not cost the sync.
	if err := m.source.reach(ctx); err != nil && m.admin.HasSlot(m.extract().Name) {
		return fmt.Errorf("%w\nIf it is gone for good, run %s first", err, m.command("admin -c 'STOP "+m.extract().Name+"' -c 'UNREGISTER EXTRACT "+m.extract().Name+", FORCE'"))
	}
	if err := m.reach(abandoned); err != nil {
		return err
	}
	if err := inOrder(ctx, m.removeBack, m.remove); err != nil {
		return err
	}
	m.say("The sync is removed. %s keeps its tables and rows, and no longer follows %s.", m.To, m.From)
	return os.Remove(statePath(m.Home))
}

// release ends a cutover.
func (m *mover) release(ctx context.Context) error {
	if err := m.remove(ctx); err != nil {
		return fmt.Errorf("the target is complete, but the sync is not all removed: %w\nRun %s again", err, m.command("cutover"))
	}
	m.say("The cutover is made: point the applications at %s.", m.To)
	if m.Back != nil {
		return m.turnBack(ctx)
	}
	m.Identities, m.Theirs, m.Copied = nil, nil, nil
	return m.reach(finished)
}

// remove leaves only the parameter files and the reports.
func (m *mover) remove(ctx context.Context) error {
	return inOrder(ctx, m.stopGroups, m.removeGroups, m.restoreIdentities, m.forgetPasswords)
}

func (m *mover) removeGroups(ctx context.Context) error {
	e, r := m.extract(), m.replicat()
	if m.Home.Registrations().Has(e.Name) {
		reg, err := m.admin.Unregister(ctx, e.Name, false, m.source.login)
		if err != nil {
			return err
		}
		if reg.Slot != "" {
			m.say("Replication slot %s is dropped, with its publication.", reg.Slot)
		}
	}
	if m.Home.Extracts().Has(e.Name) {
		if err := m.admin.Delete(ctx, e); err != nil {
			return err
		}
	}
	if m.Home.Replicats().Has(r.Name) {
		// A row that is left there harms no one, and the target may be gone.
		if _, err := m.admin.Decommission(ctx, r, m.target.login); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			m.log.Warn("the target may keep the Replicat's row in trailgate.checkpoint", "cause", err)
			if err := m.admin.Delete(ctx, r); err != nil {
				return err
			}
		}
	}
	return m.removeTrail()
}
