package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// Options say what to copy, and how. Without addresses, the home's sync is resumed.
type Options struct {
	From, To         string
	Tables, Excludes []paramfile.Pattern
	// Replace lets the target's tables be emptied. NoOwner leaves out owners and grants, and DataOnly the schema.
	Replace, NoOwner, DataOnly bool
	Limits                     Limits
	// Once ends the run when the target has caught up, and DryRun when the checks are passed.
	Once, DryRun, NoCompare bool
}

// Sync takes the target to a verified copy of the source, and follows until ctx ends or a cutover has finished.
func Sync(ctx context.Context, env Environment, o Options) (err error) {
	m, err := open(ctx, env, o)
	if err != nil {
		return err
	}
	var p *plan
	if m.Step == "" { // a refusal leaves no trace, not even in the home
		if p, err = m.propose(ctx); err != nil || o.DryRun {
			return err
		}
	} else if o.DryRun {
		return fmt.Errorf("home %s has a sync already, so --dry-run has nothing to try", env.Home)
	}
	l, err := locksOf(env.Home)
	if err != nil {
		return err
	}
	defer l.close()
	if err := l.enter(ctx, env); err != nil {
		return err
	}
	// Another command may have come between.
	if now, err := loadState(env.Home); err != nil || now.isOpen() != (p == nil) || p == nil && now.Name != m.Name {
		return cmp.Or(err, errors.New("another command has just changed the home's sync: run this one again"))
	} else if p == nil {
		*m.state = *now
	}
	m.patient = !o.Once
	err = m.sync(ctx, o, p, l)
	m.leave(ctx)
	return m.part(ctx, o, err)
}

// open returns the home's sync, or a new one without a step.
func open(ctx context.Context, env Environment, o Options) (*mover, error) {
	s, err := loadState(env.Home)
	switch {
	case err != nil:
		return nil, err
	case o.From == "" && !s.isOpen():
		return nil, fmt.Errorf("home %s has no sync to resume: give --from and --to", env.Home)
	case o.From == "":
		m := newMover(env, s)
		return m, m.recallPasswords()
	}
	source, target, c, err := o.choice()
	if err != nil {
		return nil, err
	}
	if !s.isOpen() {
		s = &state{choice: c, Limits: o.Limits, Replace: o.Replace, Copied: map[string]string{}}
	} else if !c.resumes(s.choice) {
		return nil, fmt.Errorf("home %s has another sync, with %s. %s resumes that, and %s removes it; or give another --home",
			env.Home, s.flags(), env.command("sync"), env.command("sync --abandon"))
	}
	m := newMover(env, s)
	if m.source.place, m.source.password, m.target.password = source.place, source.password, target.password; s.Step == "" {
		return m, m.chooseName(ctx, "move")
	}
	return m, m.recallPasswords()
}

func (o Options) choice() (source, target end, c choice, err error) {
	if source, err = parseEnd(o.From); err != nil {
		return source, target, c, fmt.Errorf("--from: %w", err)
	}
	if target, err = parseEnd(o.To); err == nil && target.isMySQL() {
		err = session.ErrMySQL
	}
	if err != nil {
		return source, target, c, fmt.Errorf("--to: %w", err)
	}
	a, _ := mysql.ParseAddress(source.place) // it is zero for PostgreSQL
	if a.Cascades == mysql.ByTarget {
		return source, target, c, errors.New("--from: the target gets its foreign keys only at the cutover, so they cannot cascade before it: give cascades=reload")
	}
	if o.NoOwner && source.isMySQL() {
		return source, target, c, errors.New("MySQL's users and grants are never copied: leave out --no-owner")
	}
	c = choice{From: source.place, To: target.place, NoOwner: o.NoOwner, DataOnly: o.DataOnly}
	if c.Tables, err = spell(o.Tables); err == nil {
		c.Excludes, err = spell(o.Excludes)
	}
	if len(c.Tables) == 0 {
		c.Tables = []string{"*.*"}
		if a.Database != "" {
			c.Tables[0] = mapping.Exactly(a.Database) + ".*"
		}
	}
	return source, target, c, err
}

func (m *mover) propose(ctx context.Context) (*plan, error) {
	p, err := m.preflight(ctx)
	if err == nil {
		m.show(p)
	}
	return p, err
}

// sync has a plan if it is new.
func (m *mover) sync(ctx context.Context, o Options, p *plan, l locks) (err error) {
	if p == nil {
		if p, err = m.resume(ctx, o); err != nil {
			return err
		}
	}
	if p != nil {
		if err := m.setUp(ctx, p); err != nil {
			return err
		}
	}
	if err := inOrder(ctx, m.origin().prepare, m.load); err != nil {
		return err
	}
	if m.Step == built && !o.NoCompare {
		if err := m.verify(ctx, false); err != nil {
			return err
		}
		if err := m.reach(verified); err != nil {
			return err
		}
	}
	if o.Once {
		m.say("The target has caught up.")
		return nil
	}
	m.say("The target follows the source. When the source's applications have stopped, run %s.", m.command("cutover"))
	return m.follow(ctx, l)
}

// resume returns a plan if the set-up is to be made again.
func (m *mover) resume(ctx context.Context, o Options) (*plan, error) {
	m.say("Resuming the sync from %s to %s.", m.From, m.To)
	// A mistyped password must not take the place of one that works.
	for _, e := range m.logins() {
		if err := e.reach(ctx); err != nil {
			return nil, err
		}
	}
	if err := inOrder(ctx, m.storePasswords, m.findPrograms, m.reopen, m.changeOptions); err != nil {
		return nil, err
	}
	if err := m.changeLimits(ctx, o.Limits); err != nil || m.Step != planned {
		return nil, err
	}
	m.Replace = m.Replace || o.Replace
	if err := m.unwind(ctx); err != nil {
		return nil, err
	}
	return m.propose(ctx)
}

// load starts the groups, and returns when the target has caught up and has the rest of the schema.
func (m *mover) load(ctx context.Context) error {
	if err := m.mend(ctx, m.startGroups(ctx)); err != nil {
		return err
	}
	if err := m.catchUp(ctx); err != nil {
		return err
	}
	if m.Step != created {
		return m.completeForNow(ctx)
	}
	m.say("The target has the rows and their indexes.")
	if err := m.insist(ctx, m.analyze); err != nil {
		return err
	}
	if err := m.completeForNow(ctx); err != nil {
		return err
	}
	return m.reach(built)
}

// completeForNow is content with a warning: the rows can follow without a view or a foreign key.
func (m *mover) completeForNow(ctx context.Context) error {
	err := m.complete(ctx)
	if _, isStop := errors.AsType[*stopped](err); err == nil || isStop || ctx.Err() != nil {
		return err
	}
	m.setAside = false
	m.log.Warn("the target lacks a part of the schema, without which there is no cutover", "cause", err)
	return nil
}

// part says what stays on the source. A sync that follows is there to be stopped, so that is no failure.
func (m *mover) part(ctx context.Context, o Options, err error) error {
	if m.Step == finished {
		return err
	}
	if err == nil || ctx.Err() != nil && !o.Once && m.Step != planned {
		m.say("%s", m.remains())
		return nil
	}
	if m.setAside {
		err = fmt.Errorf("%w\nThe target is without its views and triggers until the sync has caught up", err)
	}
	return fmt.Errorf("%w\n%s", cmp.Or(ctx.Err(), err), m.remains())
}

func (m *mover) remains() string {
	if m.source.isMySQL() {
		return fmt.Sprintf("%s goes on, as long as the source has not purged its binlog meanwhile. %s removes the sync.", m.command("sync"), m.command("sync --abandon"))
	}
	next := fmt.Sprintf("%s goes on, and %s removes all that it has on the source.", m.command("sync"), m.command("sync --abandon"))
	if reg, err := m.Home.Registrations().Load(m.extract().Name); err == nil {
		return fmt.Sprintf("The source keeps its log for replication slot %s, and fills its disk while no Extract reads it.\n%s", reg.Slot, next)
	}
	return "The sync has no replication slot on the source. " + next
}
