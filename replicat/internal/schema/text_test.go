package schema

import (
	"slices"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/trail"
)

func withCheck(sql string) (Plan, error) {
	table := &trail.Definition{Name: trail.Name{Schema: "s", Table: "t"}, Parts: []trail.Part{{Name: "c", Kind: trail.Check, SQL: sql}}}
	return Make(&trail.Schema{After: table}, State{})
}

func TestSQLThatCouldBeMoreThanItsPartIsRefused(t *testing.T) {
	for _, sql := range []string{
		`CHECK (true); DROP TABLE u`, `CHECK (true), DROP COLUMN a`, `CHECK (true)) OR ((true)`, `CHECK ((true)`, `CHECK (true -- )`, `CHECK (true /* ) */`,
		`CHECK (a = E'\') , DROP a --')`, `CHECK (a = $$)$$`, `CHECK (U&"f\0031"(a))`, `CHECK (a = 'open)`, `CHECK (a) \! ls`,
	} {
		if _, err := withCheck(sql); err == nil || !strings.Contains(err.Error(), "is not SQL as a server prints it") {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestEveryWayToCallAFunctionIsNoted(t *testing.T) {
	p, err := withCheck(`CHECK (Plain (a) AND s.qualified(b) AND "Quo""ted"('in(side); --', ARRAY[1, 2]) AND (c).field)`)
	for _, name := range []string{"plain", "qualified", `Quo"ted`, "field"} {
		if err != nil || !slices.Contains(p.Calls, name) {
			t.Errorf("%s is not among %q: %v", name, p.Calls, err)
		}
	}
	if slices.Contains(p.Calls, "in") {
		t.Error("a string was taken for a call")
	}
}

func TestOnlyATypeIsAType(t *testing.T) {
	for text, want := range map[string]bool{
		`timestamp(3) with time zone[]`: true, `public."a""b"`: true, `numeric(5,-2)`: true, `interval day to second(2)`: true,
		`int DEFAULT f()`: false, `int, b int`: false, `"a" "b"`: false, ``: false,
	} {
		if IsType(text) != want {
			t.Errorf("IsType(%q) is not %v", text, want)
		}
	}
}
