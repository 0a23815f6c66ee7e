//go:build integration

package tests

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/rig"
)

// TestIntegrationMySQLAlterations holds the schema history against the server's catalog, and the target against the source.
func TestIntegrationMySQLAlterations(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/mysql/alterations.sql")
	must(t, err)
	p := newMySQLPipeline(t, ownMySQL(t).URL())
	cases := strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:]
	named := func(i int, sql string) string { return strings.ReplaceAll(sql, "@", fmt.Sprintf("t%02d", i)) }
	var setUp string
	for i := range cases {
		setUp += named(i, "CREATE TABLE @ (id int PRIMARY KEY, n int, s varchar(10) CHARSET latin1, e enum('a','b'), d decimal(6,2), at datetime(3), KEY by_n (n));"+
			"INSERT INTO @ VALUES (1, 10, 'één', 'a', 1.25, '2020-01-02 03:04:05.678'), (2, 20, 'twee', 'b', NULL, NULL);\n")
	}
	p.my(setUp)
	p.run("admin", "setup.oby")
	p.run("extract", rig.Extract, "--once")
	for i, c := range cases {
		p.my(named(i, c+"\n; DELETE FROM @ LIMIT 1"))
	}
	log := p.run("extract", rig.Extract, "--once")
	for i, c := range cases {
		if loaded := strings.Contains(log, named(i, "loaded: table="+mysqlDatabase+".@")); loaded != strings.HasPrefix(c, "-- loads") {
			t.Errorf("loaded is %v for: %s", loaded, c)
		}
	}
	p.checkHistory()
	p.run("replicat", rig.Replicat, "--once")
	if out := p.run("compare", "--replicat", rig.Replicat); strings.Contains(out, "on the source, and is compared as") {
		t.Errorf("a column has another type on the target:\n%s", out)
	}
}

func (p *pipeline) checkHistory() {
	p.t.Helper()
	history, err := home.Home(p.Home).Histories().Load(rig.Extract)
	must(p.t, err)
	c, err := mysql.Connect(p.t.Context(), p.Source)
	must(p.t, err)
	defer c.Close()
	now, err := c.Catalog(p.t.Context())
	must(p.t, err)
	for _, t := range slices.Concat(now.Tables(), history.Catalog.Tables()) {
		want, got := now.Table(t.Name), history.Catalog.Table(t.Name)
		if diff := gocmp.Diff(essentials(want, got), essentials(got, want)); diff != "" && (t == want || want == nil) {
			p.t.Errorf("%s (-catalog +history):\n%s", t.Name, diff)
		}
	}
}

// essentials leaves out the numbers, the order of indexes, and a default that one of the two cannot tell.
func essentials(t, other *mysql.Table) *mysql.Table {
	if t == nil || other == nil {
		return t
	}
	t = t.Clone()
	for i := range t.Columns {
		if t.Columns[i].ID = 0; i < len(other.Columns) && other.Columns[i].Default.Kind == mysql.Opaque {
			t.Columns[i].Default = other.Columns[i].Default
		}
	}
	for i := range t.Indexes {
		t.Indexes[i].ID = 0
	}
	t.Indexes = slices.SortedFunc(slices.Values(t.Indexes), func(a, b mysql.Index) int { return cmp.Compare(a.Name, b.Name) })
	t.Foreign = slices.SortedFunc(slices.Values(t.Foreign), func(a, b mysql.ForeignKey) int { return cmp.Compare(a.Name, b.Name) })
	return t
}
