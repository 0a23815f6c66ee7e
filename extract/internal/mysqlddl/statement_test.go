package mysqlddl

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// What each statement does is tested against a real server, in tests/mysql_history_test.go.

func catalogAfter(t testing.TB, sql string) *mysql.Catalog {
	catalog := mysql.NewCatalog(true)
	catalog.Databases["shop"] = "utf8mb4"
	catalog, _, err := Statement{SQL: sql, Database: "Shop"}.Apply(catalog)
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

const orders = "CREATE TABLE Orders (id int PRIMARY KEY, n int, e enum('a'), KEY (n), FOREIGN KEY (n) REFERENCES orders (id))"

func TestWhatIsNotUnderstoodLosesTheTableAndShowsNoLiteral(t *testing.T) {
	for _, sql := range []string{"ALTER TABLE ORDERS FROBNICATE 'sesame'", "ALTER TABLE shop.orders ADD x int 'sesame'", "CREATE INDEX i FROM ON orders (n)", "ALTER TABLE orders DROP absent"} {
		after, changes, err := Statement{SQL: sql, Database: "shop"}.Apply(catalogAfter(t, orders))
		if why := after.Table(trail.Name{Schema: "shop", Table: "orders"}).Unknown; err != nil || len(changes) != 1 || why == "" || strings.Contains(why, "sesame") {
			t.Errorf("%s gave %q, %d changes, %v", sql, why, len(changes), err)
		}
	}
	if _, _, err := (Statement{SQL: "RENAME TABLE orders AROUND"}).Apply(catalogAfter(t, orders)); err == nil {
		t.Error("a statement whose tables cannot be told is accepted")
	}
}

func FuzzStatement(f *testing.F) {
	for _, sql := range []string{
		orders, "ALTER TABLE orders CHANGE n m bigint FIRST, ADD p point INVISIBLE, DROP e", "RENAME TABLE orders TO b", "DROP DATABASE shop",
		"ALTER TABLE orders ADD KEY ((n + 1)), ALTER n SET DEFAULT 1", "/*!1 UPDATE */ `a``b` SET x = 'y'", "CREATE TABLE c LIKE orders",
	} {
		f.Add(sql, uint64(0))
	}
	before := catalogAfter(f, orders)
	want, _ := json.Marshal(before)
	f.Fuzz(func(t *testing.T, sql string, mode uint64) {
		st := Statement{SQL: sql, Database: "shop", Mode: mode}
		if st.Written(); st.Kind() != Tables {
			return
		}
		_, changes, _ := st.Apply(before)
		for _, c := range changes {
			c.Steps(mysql.Rules{})
		}
		if got, _ := json.Marshal(before); string(got) != string(want) {
			t.Errorf("the catalog from before has become %s", got)
		}
	})
}
