package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// site is a table of an ID, a time, a name and a counter, whose values are all numbers.
type site struct {
	rows map[string][]trail.Value
	met  []string
}

func watchedRoute(t testing.TB, c rule.Conflicts) *Route {
	t.Helper()
	route := newRoute(t, "t", "ID at name n")
	route.Unique, route.Columns[3].Unbounded = true, "integer"
	if err := route.WatchFor(&c, false, func(int) bool { return false }); err != nil {
		t.Fatal(err)
	}
	return route
}

func latestWins(update rule.Befores) rule.Conflicts {
	latest := rule.Resolution{Method: rule.UseMax, By: []string{"at"}}
	return rule.Conflicts{Update: update, Delete: rule.Befores{Kind: rule.AllColumns}, Resolutions: [rule.ConflictTypes][]rule.Resolution{
		rule.InsertRowExists: {latest}, rule.UpdateRowExists: {{Method: rule.UseDelta, Columns: []string{"n"}}, latest},
		rule.UpdateRowMissing: {{Method: rule.Overwrite}}, rule.DeleteRowExists: {{Method: rule.Keep}}, rule.DeleteRowMissing: {{Method: rule.Keep}},
	}}
}

func number(v trail.Value) int {
	n, _ := strconv.Atoi(string(v.Text))
	return n
}

// examine does what a target does for one change.
func (s *site) examine(c *Change) error {
	var cells []Cell
	whole := c.Whole()
	for i, v := range s.rows[string(c.Before()[0].Text)] {
		sum := row(strconv.Itoa(number(v) + number(whole[i]) - number(c.old(i))))[0]
		cells = append(cells, Cell{Value: v, Same: same(v, c.old(i)), Order: cmp.Compare(number(whole[i]), number(v)), Sum: sum})
	}
	write, met, err := c.Decide(cells)
	if err != nil {
		return err
	}
	if met != nil {
		s.met = append(s.met, fmt.Sprint(c.Index, " ", met.Type, " ", met.Winner))
	}
	s.write(&write)
	return nil
}

func (s *site) write(c *Change) {
	if c.Op == 0 {
		return
	}
	key, stored := string(c.Before()[0].Text), make([]trail.Value, 4)
	copy(stored, s.rows[key])
	if delete(s.rows, key); c.Op != trail.OpDelete {
		overlay(stored, c.New)
		s.rows[string(stored[0].Text)] = stored
	}
}

// expects is the condition of a set's statement.
func (s *site) expects(c *Change) bool {
	stored := s.rows[string(c.Before()[0].Text)]
	for i := range stored {
		if old := c.old(i); old.Kind != trail.Absent && !same(old, stored[i]) {
			return false
		}
	}
	return (stored == nil) == (c.Op == trail.OpInsert)
}

func (s *site) run(steps []Step) (err error) {
	for _, step := range steps {
		for _, c := range step.Changes {
			if step.Kind != Ordered && s.expects(c) {
				s.write(c)
				continue
			}
			parts := c.Parts
			if parts == nil {
				parts = []*Change{c}
			}
			for _, part := range parts {
				err = cmp.Or(err, s.examine(part))
			}
		}
	}
	slices.Sort(s.met)
	return err
}

func (s *site) String() (text string) {
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		text += show(s.rows[key]) + "; "
	}
	return text + fmt.Sprint(s.met)
}

func TestConflictsAreDecidedByGroup(t *testing.T) {
	all, changed := rule.Befores{Kind: rule.AllColumns}, rule.Befores{Kind: rule.KeyAndChanged}
	for _, c := range []struct {
		name         string
		compared     rule.Befores
		change, want string
	}{
		{"none", all, "U 1 5 7 10>1 6 8 11", "1 6 8 11; []"},
		{"the later wins its whole group", all, "U 1 4 3 10>1 6 _ 10", "1 6 3 10; [0 UPDATEROWEXISTS incoming]"},
		{"the earlier still adds its delta", all, "U 1 3 3 0>1 4 4 2", "1 5 7 12; [0 UPDATEROWEXISTS both]"},
		{"a tie loses", all, "U 1 4 3 10>1 5 4 10", "1 5 7 10; [0 UPDATEROWEXISTS existing]"},
		{"NULL loses", all, "U 1 4 3 10>1 ~ 4 10", "1 5 7 10; [0 UPDATEROWEXISTS existing]"},
		{"a group without a conflict needs no new time", all, "U 1 5 7 0>1 5 8 0", "1 5 8 10; [0 UPDATEROWEXISTS both]"},
		{"what is neither changed nor compared stays", changed, "U 1 5 0 0>1 6 0 0", "1 6 7 10; []"},
		{"what decides is always compared", rule.Befores{}, "U 1 2 0 10>1 3 1 10", "1 5 7 10; [0 UPDATEROWEXISTS existing]"},
		{"a group that is left alone wins nothing", all, "U 1 9 9 0>1 9 9 1", "1 5 7 11; [0 UPDATEROWEXISTS both]"},
		{"nor does an update that changes nothing", all, "U 1 9 9 0>1 9 9 0", "1 5 7 10; [0 UPDATEROWEXISTS existing]"},
		{"a later insert", all, "I 1 6 1 1", "1 6 1 1; [0 INSERTROWEXISTS incoming]"},
		{"a missing row comes back whole", all, "U 2 1 9 1>2 2 _ 1", "1 5 7 10; 2 2 9 1; [0 UPDATEROWMISSING incoming]"},
		{"a changed row is not deleted", all, "D 1 4 7 10", "1 5 7 10; [0 DELETEROWEXISTS existing]"},
	} {
		s := &site{rows: map[string][]trail.Value{"1": row("1 5 7 10")}}
		if err := s.run(InOrder(parse(watchedRoute(t, latestWins(c.compared)), c.change))); err != nil || s.String() != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.name, s, err, c.want)
		}
	}
}

func TestFoldingKeepsTheFirstOldValuesAndTheLastNewOnes(t *testing.T) {
	route := watchedRoute(t, latestWins(rule.Befores{Kind: rule.KeyAndChanged}))
	steps := new(Planner).Fold(parse(route, "U 1 1 7 10>1 2 7 13, U 1 2 7 13>1 3 7 17"))
	if net := steps[0].Changes[0]; len(steps) != 1 || steps[0].Kind != Update || show(net.Old)+">"+show(net.New) != "1 1 _ 10>_ 3 _ 17" {
		t.Errorf("got %s, from %s", describe(steps), show(net.Old))
	}
}

func TestFoldingMeetsTheSameConflictsAsRowByRow(t *testing.T) {
	var routes []*Route
	for _, compared := range []rule.Befores{{}, {Kind: rule.KeyAndChanged}, {Kind: rule.AllColumns}, {Kind: rule.KeyIncluding, Columns: []string{"name"}}} {
		routes = append(routes, watchedRoute(t, latestWins(compared)))
	}
	rapid.Check(t, func(t *rapid.T) {
		route, digit := rapid.SampledFrom(routes).Draw(t, "route"), rapid.IntRange(0, 2)
		start := map[string][]trail.Value{"0": row("0 0 0 0"), "1": row("1 0 0 0")}
		source, target := &site{rows: maps.Clone(start)}, &site{rows: maps.Clone(start)}
		var changes []Change
		for range rapid.IntRange(0, 30).Draw(t, "changes") {
			// A site's own changes are sent, unless they are the target's or have come from a third.
			at := rapid.SampledFrom([]string{"source", "source", "source", "source", "third", "target"}).Draw(t, "at")
			s, key := map[bool]*site{true: target, false: source}[at == "target"], strconv.Itoa(digit.Draw(t, "key"))
			c := Change{Op: trail.OpUpdate, Route: route, Index: len(changes), Old: s.rows[key], New: row(fmt.Sprint(key, " ", digit.Draw(t, "at"), digit.Draw(t, "name"), digit.Draw(t, "n")))}
			if c.Old == nil {
				c.Op = trail.OpInsert
			} else if rapid.IntRange(0, 6).Draw(t, "fate") == 0 {
				c.Op, c.New = trail.OpDelete, nil
			}
			if s.write(&c); at == "source" {
				changes = append(changes, c)
			}
		}
		folded, steps := &site{rows: maps.Clone(target.rows)}, new(Planner).Fold(changes)
		if err := cmp.Or(target.run(InOrder(changes)), folded.run(steps)); err != nil || folded.String() != target.String() {
			t.Fatalf("plan %s: %v\n got %s\nwant %s", describe(steps), err, folded, target)
		}
	})
}
