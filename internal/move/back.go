package move

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// The way back is a sync of its own, from the target to the source, that loads nothing. It starts from
// a moment at which the two are equal and neither is written to.

// wayBack returns the mover of such a sync, which is stored within this one's state.
func (m *mover) wayBack(s *state) *mover {
	back := newMover(m.Environment, s)
	back.root, back.programs = m.state, m.programs
	back.source, back.target = m.target, m.source // they keep the names by which the user knows them
	return back
}

// planBack changes nothing.
func (m *mover) planBack(ctx context.Context) (*mover, *plan, error) {
	s := &state{choice: m.choice, Limits: m.Limits, Reversed: true, Copied: map[string]string{}}
	s.From, s.To = m.To, m.From
	back, p := m.wayBack(s), &plan{}
	version, err := back.source.version(ctx)
	if p.yugabyte.source = version.IsYugabyte(); err == nil {
		err = inOrder(ctx,
			m.checkStatements,
			func(context.Context) (err error) { s.Tables, err = m.plainPatterns(); return err },
			func(ctx context.Context) error { return back.chooseName(ctx, "back") },
			func(ctx context.Context) error { return back.checkPatterns(ctx, p) },
			func(ctx context.Context) error { return back.checkSource(ctx, p) },
			func(ctx context.Context) error { return m.findStrangers(ctx, p) },
			func(ctx context.Context) error { return m.checkWhole(ctx, p) })
	}
	if err != nil {
		return nil, nil, fmt.Errorf("there can be no way back: %w", err)
	}
	return back, p, nil
}

// checkStatements refuses one whose tables have gone. The way there lets it stay, but a new Extract would not.
func (m *mover) checkStatements(ctx context.Context) error {
	s, err := m.targetScope(ctx)
	if err != nil {
		return err
	}
	if r, found := s.idleRule(); found {
		return fmt.Errorf("%s: TABLE %s matches no table of the target: remove that statement", r.Where, r.Source)
	}
	return nil
}

// plainPatterns returns those of the Extract's file, which may have been edited. What
// else a statement may have been given since, such as a filter, cannot be turned round.
func (m *mover) plainPatterns() ([]string, error) {
	var patterns []paramfile.Pattern
	for g, text := range map[ops.Group]string{m.extract(): m.extractText(nil), m.replicat(): m.replicatText()} {
		written, err := paramfile.Parse(g.Name, strings.NewReader(text))
		if err != nil {
			return nil, err
		}
		params, err := paramfile.Load(string(m.Home), m.Home.ParamsPath(g.Name))
		if err != nil {
			return nil, err
		}
		for _, r := range params.Rules {
			if plain := written.Rules[0]; r.Target.String() != plain.Target.String() || !reflect.DeepEqual(r.Options, plain.Options) {
				return nil, fmt.Errorf("%s renames, filters or changes rows: cut over without --reverse, and write groups of your own for the other direction", r.Where)
			}
			if g == m.extract() {
				patterns = append(patterns, r.Source)
			}
		}
	}
	return spell(patterns)
}

// findStrangers lists the tables that only the target has. Their changes would have nowhere to go.
func (m *mover) findStrangers(ctx context.Context, p *plan) error {
	s, err := m.sourceScope(ctx)
	known := s.names()
	for _, r := range p.scope.tables {
		if !known[r.Name] && !slices.ContainsFunc(r.Ancestors, func(name trail.Name) bool { return known[name] }) {
			p.strangers = append(p.strangers, r.Name)
		}
	}
	return err
}

// checkWhole refuses a table of which the target has only some partitions. The way back would
// take the rows of the others for extra ones, which a repair deletes.
func (m *mover) checkWhole(ctx context.Context, p *plan) error {
	s, err := m.sourceScope(ctx)
	selected := s.names()
	var missing []string
	for _, r := range s.all {
		leftOut := !selected[r.Name] && slices.ContainsFunc(r.Ancestors, func(name trail.Name) bool { return selected[name] })
		if leftOut && !slices.ContainsFunc(p.scope.all, func(c catalog.Relation) bool { return c.Name == r.Name }) {
			missing = append(missing, r.Name.String())
		}
	}
	if len(missing) > 0 {
		return errors.New("these partitions are left out, so the source's tables would never equal the target's. Detach them, or cut over without --reverse:" + indented(missing))
	}
	return err
}

func (m *mover) setUpBack(ctx context.Context) error {
	back, p, err := m.planBack(ctx)
	if err != nil {
		return err
	}
	back.foreign = append(back.foreign, p.strangers...)
	if err := back.adopt(ctx, m.Theirs); err != nil {
		return err
	}
	m.Back = back.state
	if err := back.setUp(ctx, p); err != nil {
		return fmt.Errorf("the way back cannot be set up: %w", err)
	}
	var faults []string
	for _, f := range m.admin.Validate(ctx, back.replicat()) {
		if !f.Warning {
			faults = append(faults, strings.TrimSuffix(f.Message+": "+f.SQL, ": "))
		}
	}
	if len(faults) > 0 {
		return errors.New("there can be no way back, since the source could not apply the target's changes:" + indented(faults))
	}
	m.sayAll("For the way back, the target has got:", p.sourceChanges())
	return back.reach(verified)
}

// adopt has a way back look after the originals of what was copied, as if they were the copies. It leaves
// alone those that the other side had of its own, and those that a failed cutover would withdraw.
func (m *mover) adopt(ctx context.Context, uncopied map[string]bool) error {
	if m.DataOnly {
		return nil
	}
	p, err := ask(ctx, m.target, powersOf)
	if err != nil {
		return err
	}
	var s schemas
	if s.wanted, s.have, err = m.readBoth(ctx, ""); err != nil {
		return err
	}
	wanted := s.wanted.ByKey()
	for _, e := range without(s.have, p.held(s.have)).Entries {
		if w := wanted[e.Key]; w != nil && !uncopied[e.Key] {
			m.Copied[e.Key] = w.Digest()
		}
	}
	m.noteTheirs(s)
	return nil
}

// removeBack undoes setUpBack, however far that has got.
func (m *mover) removeBack(ctx context.Context) error {
	if m.Back == nil {
		return nil
	}
	back := m.wayBack(m.Back)
	if err := back.remove(ctx); err != nil {
		return err
	}
	for _, g := range back.groups() { // no one has seen them, and the next attempt takes the name
		if err := os.Remove(m.Home.ParamsPath(g.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	m.Back = nil
	return m.save()
}

// turnBack makes the way back the home's sync, and starts its groups in the background.
func (m *mover) turnBack(ctx context.Context) error {
	if err := m.Back.store(m.Home); err != nil {
		return err
	}
	m.Step = finished
	for _, g := range m.Back.groups() {
		if err := m.admin.Start(ctx, g); err != nil {
			return fmt.Errorf("the target can be used, but the old source does not follow it yet: %w. Nothing is lost; %s starts it", err, m.command("sync"))
		}
	}
	m.say("The old source now follows it, through %s and %s.\n%s looks after them and purges their trail. %s goes back, and %s gives up the way back.",
		m.Back.extract(), m.Back.replicat(), m.command("sync"), m.command("cutover"), m.command("sync --abandon"))
	return nil
}
