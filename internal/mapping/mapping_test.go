package mapping

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

func selection(t *testing.T, text string) Selection {
	t.Helper()
	params, err := paramfile.Parse("x.prm", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return Of(params)
}

func name(text string) trail.Name {
	schema, table, _ := strings.Cut(text, ".")
	return trail.Name{Schema: schema, Table: table}
}

func TestMatches(t *testing.T) {
	root := []trail.Name{name("s.root")}
	for _, c := range []struct{ params, table, want string }{
		{"TABLE s.*;", "s.leaf", "[s.leaf s.root]"},
		{"TABLE s.root;", "s.leaf", "[s.root]"},
		{"TABLE s.leaf; TABLEEXCLUDE s.root", "s.leaf", ""},
		{"TABLE *.c*;", "trailgate.checkpoint", ""},
		{"TABLE trailgate.checkpoint;", "trailgate.checkpoint", "[trailgate.checkpoint]"},
	} {
		got := ""
		for _, match := range selection(t, c.params).Matches(name(c.table), root) {
			got += fmt.Sprint(match.Names)
		}
		if got != c.want {
			t.Errorf("%s on %s: got %q, want %q", c.params, c.table, got, c.want)
		}
	}
}

func TestShared(t *testing.T) {
	for params, want := range map[string]bool{
		"MAP a.*, TARGET dw.*;":                                      false,
		"MAP a.t, TARGET dw.t; MAP a.*, TARGET dw.*;":                false,
		"MAP a.t, TARGET dw.t; MAP b.*, TARGET dw.old_*;":            false,
		"MAP a.*, TARGET dw.*; MAP b.*, TARGET dw.*;":                true,
		"MAP a.*, TARGET dw.*; MAP b.*, TARGET dw.*; MAPEXCLUDE b.t": false,
		"MAP a.t, TARGET dw.t; MAP a.u, TARGET dw.t;":                true,
		"MAP *.t, TARGET dw.*;":                                      true,
		"MAP a.?, TARGET dw.t;":                                      true,
	} {
		if got := selection(t, params).Shared(name("a.t"), name("dw.t")); got != want {
			t.Errorf("%s: got %v", params, got)
		}
	}
}

func TestMayOverlap(t *testing.T) {
	for params, want := range map[string]bool{
		"TABLE *.*; TABLE a.t;":   true,
		"TABLE a.t; TABLE A.T;":   true,
		"TABLE a.t*; TABLE a.tx;": true,
		"TABLE a.t; TABLE a.tx;":  false,
		"TABLE a.*; TABLE b.*;":   false,
	} {
		rules := selection(t, params).Rules
		if got := MayOverlap(rules[0].Source, rules[1].Source); got != want {
			t.Errorf("%s: got %v", params, got)
		}
	}
}
