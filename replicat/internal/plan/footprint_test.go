package plan

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/rule"
)

func uniqueRoute(t testing.TB, name, columns string) *Route {
	route := newRoute(t, name, columns)
	route.Unique = len(route.Key) > 0
	return route
}

func TestSplit(t *testing.T) {
	keyed, other, keyless := uniqueRoute(t, "t", "ID v"), uniqueRoute(t, "u", "ID v"), uniqueRoute(t, "k", "v")
	unindexed, tolerant, rekeyed := newRoute(t, "t", "ID v"), uniqueRoute(t, "t", "ID v"), uniqueRoute(t, "t", "id V")
	watched := watchedRoute(t, latestWins(rule.Befores{}))
	tolerant.Tolerate(true, true, true)
	numbered, err := NewRoute(keyless.Source, &catalog.Table{Columns: []catalog.Column{{Name: "v"}, {Name: "serial", HasDefault: true}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name           string
		earlier, later []Change
		want           string
	}{
		{"only shared rows wait", parse(keyed, "U 1 a, I 2 a"), parse(keyed, "U 1 b, D 2 _, U 3 b, I 4 b"), "update(3 b) insert(4 b) / delete(2 _) update(1 b)"},
		{"both keys of a move count", parse(keyed, "U 1 _>2 _"), parse(keyed, "I 1 b, U 2 b, U 3 b"), "update(3 b) / update(2 b) insert(1 b)"},
		{"tables do not share keys", parse(other, "U 1 a"), parse(keyed, "U 1 b"), "update(1 b) / "},
		{"keyless inserts go side by side", parse(keyless, "I a"), parse(keyless, "I a"), "insert(a) / "},
		{"a table that only grew is waited for as a whole", parse(keyed, "I 1 a"), parse(keyed, "U 2 b"), " / update(2 b)"},
		{"other keyless changes wait for the table", parse(keyless, "I a"), parse(keyless, "D b, I c"), " / delete(b) insert(c)"},
		{"a key without an index tells no rows apart", parse(unindexed, "U 1 a"), parse(unindexed, "U 2 a"), " / update(2 a)"},
		{"nor do two different keys", parse(keyed, "U 1 a"), parse(rekeyed, "U 2 b"), " / update(2 b)"},
		{"rows that the target numbers stay in order", parse(numbered, "I a"), parse(numbered, "I b"), " / insert(b)"},
		{"watched rows go ahead as others do", parse(watched, "U 1 1 1 1>1 2 1 1"), parse(watched, "U 1 2 1 1>1 3 1 1, U 2 1 1 1>2 2 1 1"), "update(_ 2 _ _) / update(_ 3 _ _)"},
		{"what would pass over a missing row waits", nil, parse(tolerant, "U 1 a"), " / update(1 a)"},
	} {
		var earlier, later Footprint
		earlier.Split(new(Planner).Fold(c.earlier), nil)
		early, late := later.Split(new(Planner).Fold(c.later), []*Footprint{&earlier})
		if got := describe(early) + " / " + describe(late); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestTruncatesAndTriggersAreNotSeparable(t *testing.T) {
	route := uniqueRoute(t, "t", "ID v")
	if !Separable(new(Planner).Fold(parse(route, "U 1 _>2 _"))) || Separable(new(Planner).Fold(parse(route, "I 1 a, T"))) {
		t.Error("a truncate makes no difference")
	}
	if route.Order = Total; Separable(new(Planner).Fold(parse(route, "I 1 a"))) {
		t.Error("a trigger makes no difference")
	}
}

// The early parts run before all else, the last batch's first.
func TestEarlyPartsDependOnNothing(t *testing.T) {
	route := uniqueRoute(t, "t", "ID a b")
	rapid.Check(t, func(t *rapid.T) {
		start := model{"1": {"1", "a", "a"}, "2": {"2", "b", "b"}}
		want := maps.Clone(start)
		var earlier []*Footprint
		var first, last []Step
		for range 3 {
			planner, footprint := Planner{FoldLimit: rapid.IntRange(0, 3).Draw(t, "fold limit")}, &Footprint{}
			early, late := footprint.Split(planner.Fold(want.undergo(t, route, 8)), earlier)
			earlier, first, last = append(earlier, footprint), append(early, first...), append(last, late...)
		}
		if err := start.run(append(first, last...)); err != nil || !maps.Equal(start, want) {
			t.Fatalf("%s / %s: %v\n got %v\nwant %v", describe(first), describe(last), err, start, want)
		}
	})
}
