package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/retry"
)

// CutoverOptions say how a sync ends.
type CutoverOptions struct {
	// Reverse leaves the old source following the target.
	Reverse bool
	// Quiet is how long the source must be without a write before the comparing begins.
	Quiet time.Duration
	// AcceptSchema lets the cutover be made although columns or constraints differ.
	AcceptSchema bool
}

// Cutover finishes the home's sync, if the source is no longer written to and the target equals it.
func Cutover(ctx context.Context, env Environment, o CutoverOptions) error {
	m, l, err := takeOver(env, func(l locks) error { return l.awaitTurn(ctx, env) })
	if err != nil {
		return err
	}
	defer l.close()
	if o.Reverse && m.source.isMySQL() {
		return errors.New("MySQL and OceanBase can be only sources, so there is no way back: leave out --reverse")
	}
	switch m.Step {
	case finished:
		m.say("The cutover from %s to %s has been made already.", m.From, m.To)
		if o.Reverse {
			return errors.New("the target may have been written to since, so the way back needs a load: run sync the other way, with --replace")
		}
		return nil
	case planned:
		return fmt.Errorf("the sync has not begun to load: run %s", m.command("sync"))
	}
	ran := slices.DeleteFunc(m.groups(), func(g ops.Group) bool { return !m.runs(g) })
	if err = m.cutover(ctx, o); err == nil {
		return nil
	}
	m.leave(ctx)
	if m.Step == releasing || m.Step == abandoned || m.Step == finished {
		return err
	}
	if ctx.Err() == nil && m.Step == closing && !l.followed() { // a sync that follows does this itself
		m.restart(ctx, ran)
	}
	keeps := ", and keeps the sync's replication slot"
	if m.source.isMySQL() {
		keeps = ""
	}
	return fmt.Errorf("%w\nThe cutover has not been made: the source is still the database to use%s", cmp.Or(ctx.Err(), err), keeps)
}

// takeOver returns the home's sync when lock has got it.
func takeOver(env Environment, lock func(locks) error) (m *mover, l locks, err error) {
	none := fmt.Errorf("home %s has no sync: name the folder in which sync was run, with --home", env.Home)
	if s, err := loadState(env.Home); s == nil {
		return nil, l, cmp.Or(err, none)
	}
	if l, err = locksOf(env.Home); err != nil {
		return nil, l, err
	}
	var s *state
	if err = lock(l); err == nil {
		s, err = loadState(env.Home)
	}
	if s != nil {
		m = newMover(env, s)
		err = m.recallPasswords()
	}
	if err != nil || s == nil {
		l.close()
		return nil, l, cmp.Or(err, none)
	}
	return m, l, nil
}

// restart puts back the groups that ran in the background.
func (m *mover) restart(ctx context.Context, groups []ops.Group) {
	err := m.reopen(ctx)
	for i := 0; i < len(groups) && err == nil; i++ {
		if !m.runs(groups[i]) {
			err = m.admin.Start(ctx, groups[i])
		}
	}
	if err != nil {
		m.log.Warn("the groups have not been started again: run "+m.command("sync"), "cause", err)
	}
}

func (m *mover) cutover(ctx context.Context, o CutoverOptions) error {
	if past, err := m.isPastReturn(ctx); err != nil || past {
		if err == nil && o.Reverse && m.Back == nil {
			err = errors.New("an earlier cutover, without --reverse, has dropped the slot: finish it without --reverse")
		}
		if err != nil {
			return err
		}
		return m.release(ctx)
	}
	if err := inOrder(ctx, m.findPrograms, m.reopen); err != nil {
		return err
	}
	if o.Reverse { // a fault is better found before the comparing
		if _, _, err := m.planBack(ctx); err != nil {
			return err
		}
	}
	v, err := m.settle(ctx, o)
	if err == nil {
		err = m.close(ctx, v, o)
	}
	if err == nil {
		err = m.reach(releasing)
	}
	if err != nil {
		return err
	}
	return m.release(ctx)
}

// settle returns when the source has been quiet for a time, and the target equals it.
func (m *mover) settle(ctx context.Context, o CutoverOptions) (v vigil, err error) {
	if m.Step == created {
		err = m.load(ctx)
	} else {
		err = m.mend(ctx, m.startGroups(ctx))
	}
	if err == nil {
		v, err = m.beginVigil(ctx)
	}
	if err != nil {
		return v, err
	}
	m.Screen.Show(progress.Gauge{Name: "waiting", Left: o.Quiet, Detail: "to see that the source is not written to"})
	return v, inOrder(ctx,
		func(ctx context.Context) error { return retry.Pause(ctx, o.Quiet) },
		func(ctx context.Context) error { return v.check(ctx, m.catchUp) },
		m.complete,
		func(ctx context.Context) error {
			err := m.checkLeftBehind(ctx, o.AcceptSchema)
			if err == nil && !o.AcceptSchema {
				err = m.checkDrift(ctx)
			}
			if err == nil {
				err = m.verify(ctx, true)
			}
			if err != nil && ctx.Err() == nil { // a write explains it better
				return cmp.Or(v.checkTrail(ctx), err)
			}
			return err
		})
}

// close stops the groups, and makes the target ready for the application. Until it has returned, all of that can be undone.
func (m *mover) close(ctx context.Context, v vigil, o CutoverOptions) error {
	if err := cmp.Or(m.reach(closing), m.stopGroups(ctx)); err != nil {
		return err
	}
	// A Manager could restart a Replicat that is left abended.
	if err := m.admin.Stop(ctx, m.replicat()); err != nil && !errors.Is(err, ops.ErrNotRunning) {
		return err
	}
	m.leave(ctx)
	d, err := m.origin().finishSchema(ctx)
	if err == nil && !o.AcceptSchema {
		err = d.err()
	}
	if err != nil {
		return err
	}
	notes, err := m.origin().uncopied(ctx) // some may have come since the plan was shown
	if err != nil {
		return err
	}
	// No Replicat can now set an older sample over these.
	missing, err := m.setSequences(ctx, v.sequences)
	if err == nil && o.Reverse {
		err = m.setUpBack(ctx)
	}
	if err == nil {
		err = v.check(ctx, func(ctx context.Context) error {
			return home.Isolated(func() error {
				return extract.Run(ctx, extract.Options{Home: string(m.Home), Group: m.extract().Name, Once: true})
			})
		})
	}
	if err != nil {
		return err
	}
	m.say("The target has the exact state of %s.", counted(len(v.sequences)-len(missing), "sequence"))
	how := "; pg_dump --schema-only shows how"
	if m.source.isMySQL() {
		how = ""
	}
	m.sayAll("These are not defined on the target as they are on the source"+how+":", append(d.all(), missing...))
	m.sayAll("Note:", notes)
	return nil
}

// isPastReturn reports whether a cutover has dropped the slot.
func (m *mover) isPastReturn(ctx context.Context) (bool, error) {
	if m.Step != releasing || !m.Home.Registrations().Has(m.extract().Name) {
		return m.Step == releasing, nil
	}
	reg, err := m.Home.Registrations().Load(m.extract().Name)
	if err != nil || reg.ReadsBinlog() {
		return false, err
	}
	slot, err := ask(ctx, m.source, func(ctx context.Context, conn *pgx.Conn) (catalog.Slot, error) {
		return catalog.SlotNamed(ctx, conn, reg.Slot)
	})
	return slot.Missing, err
}

// reopen undoes what a cutover has begun, so that the groups can run again.
func (m *mover) reopen(ctx context.Context) error {
	switch past, err := m.isPastReturn(ctx); {
	case err != nil:
		return err
	case past:
		return fmt.Errorf("a cutover has dropped the slot, and was then interrupted: finish it with %s", m.command("cutover"))
	case m.Step == abandoned:
		return fmt.Errorf("the sync is partly removed: finish that with %s", m.command("sync --abandon"))
	case m.Step != closing && m.Step != releasing:
		return nil
	}
	if err := inOrder(ctx, m.removeBack, m.origin().withdraw); err != nil {
		return err
	}
	return m.reach(verified)
}
