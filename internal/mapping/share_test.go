package mapping

import (
	"strings"
	"testing"
)

func shareIn(t *testing.T, options string) Share {
	t.Helper()
	return Way{Rule: selection(t, "MAP s.t, TARGET s.t"+options+";").Rules[0]}.Share()
}

func TestShareIsReadFromFilters(t *testing.T) {
	for options, want := range map[string]string{
		"":                         "all rows",
		", FILTER (@range (2, 4))": "part 2 of 4",
		`, FILTER (@RANGE (3, 4, ID, "B") OR @RANGE (1, 4, id, "B"))`: "part 1 and 3 of 4 by (id, B)",
		", FILTER (a > 1 AND @RANGE (1, 2)), WHERE (b = 2)":           "part 1 of 2 a > 1 AND b = 2",
		", FILTER (@RANGE (1, 2) OR @RANGE (1, 3))":                   "all rows @RANGE (1, 2) OR @RANGE (1, 3)",
		", FILTER (ON INSERT, @RANGE (1, 2))":                         "all rows @RANGE (1, 2)",
	} {
		if s := shareIn(t, options); strings.TrimSpace(s.String()+" "+s.Rest) != want {
			t.Errorf("%s: got %s %s, want %s", options, s, s.Rest, want)
		}
	}
}

func TestSharesOverlap(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"@RANGE (1, 2)", "@RANGE (2, 2)", false},
		{"@RANGE (1, 2)", "@RANGE (1, 2)", true},
		{"@RANGE (1, 2)", "@RANGE (3, 4)", true},
		{"@RANGE (1, 2, a)", "@RANGE (2, 2, b)", true},
		{"@RANGE (1, 3) OR @RANGE (2, 3)", "@RANGE (2, 3)", true},
		{"@RANGE (1, 2) AND a = 1", "@RANGE (1, 2)", true},
		{"@RANGE (1, 2) AND a = 1", "@RANGE (1, 2) AND a = 2", false},
	} {
		a, b := shareIn(t, ", FILTER ("+c.a+")"), shareIn(t, ", FILTER ("+c.b+")")
		if a.Overlaps(b) != c.want || b.Overlaps(a) != c.want {
			t.Errorf("%s and %s: want %v", c.a, c.b, c.want)
		}
	}
}
