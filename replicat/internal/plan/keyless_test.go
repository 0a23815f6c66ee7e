package plan

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/trail"
)

// bag is a table without a key: how many it has of each row.
type bag map[string]int

// run reports whether every row that the steps seek was there.
func (b bag) run(steps []Step) bool {
	for _, step := range steps {
		seen := maps.Clone(b) // a statement does not see its own work
		for _, c := range step.Changes {
			if step.Kind == Ordered {
				seen = b
			}
			after := slices.Clone(c.New)
			if old := show(c.Old); c.Op != trail.OpInsert {
				if seen[old] == 0 || b[old] == 0 {
					return false
				}
				b[old]--
				after = slices.Clone(c.Old)
				overlay(after, c.New)
			}
			if c.Op != trail.OpDelete {
				b[show(after)]++
			}
		}
	}
	maps.DeleteFunc(b, func(_ string, n int) bool { return n == 0 })
	return true
}

// The histories need not be possible: where row by row a row is missing, the plan must miss one too.
func TestKeylessFoldingEqualsRowByRow(t *testing.T) {
	route := newRoute(t, "t", "a b")
	whole := rapid.SampledFrom([]string{"1 x", "2 x", "3 x", "1 ~", "2 ~"})
	rapid.Check(t, func(t *rapid.T) {
		start := bag{}
		for _, row := range rapid.SliceOfN(whole, 0, 12).Draw(t, "rows") {
			start[row]++
		}
		var changes []Change
		for range rapid.IntRange(1, 8).Draw(t, "changes") {
			old, after := whole.Draw(t, "old"), whole.Draw(t, "new")
			changes = append(changes, parse(route, rapid.SampledFrom([]string{"U " + old + ">" + after, "U " + old + ">" + after[:2] + "_", "I " + after, "D " + old}).Draw(t, "change"))...)
		}
		planner := Planner{StepLimit: rapid.IntRange(0, 2).Draw(t, "step limit")}
		steps, want := planner.Fold(changes), maps.Clone(start)
		if found, possible := start.run(steps), want.run(InOrder(changes)); found != possible || found && !maps.Equal(start, want) {
			t.Fatalf("plan %s\n got %v, %v\nwant %v, %v", describe(steps), found, start, possible, want)
		}
	})
}
