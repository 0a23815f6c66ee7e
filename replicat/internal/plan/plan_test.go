package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/trail"
)

// newRoute returns one for a table of the given columns. Those in capitals are its key.
func newRoute(t testing.TB, name, columns string) *Route {
	t.Helper()
	source, target := &trail.Table{Identity: trail.IdentityFull}, &catalog.Table{Relation: catalog.Relation{Name: trail.Name{Schema: "s", Table: name}}}
	for column := range strings.FieldsSeq(columns) {
		source.Columns = append(source.Columns, trail.Column{Name: column, Key: column == strings.ToUpper(column)})
		target.Columns = append(target.Columns, catalog.Column{Name: column})
	}
	if columns != strings.ToLower(columns) {
		source.Identity = trail.IdentityDefault
	}
	route, err := NewRoute(source, target)
	if err != nil {
		t.Fatal(err)
	}
	return route
}

// row reads values apart by spaces: _ is absent and ~ is NULL.
func row(text string) (values []trail.Value) {
	for field := range strings.FieldsSeq(text) {
		kind := map[string]trail.Kind{"_": trail.Absent, "~": trail.Null}
		if k, special := kind[field]; special {
			values = append(values, trail.Value{Kind: k})
		} else {
			values = append(values, trail.Value{Kind: trail.Text, Text: []byte(field)})
		}
	}
	return values
}

func show(values []trail.Value) string {
	fields := make([]string, len(values))
	for i, v := range values {
		fields[i] = [...]string{"_", "~", string(v.Text)}[v.Kind]
	}
	return strings.Join(fields, " ")
}

// parse reads changes such as "I 1 a", "U 1 b", "U 1 _>2 b", "D 1 _" and "T", apart by commas.
func parse(route *Route, history string) (changes []Change) {
	for text := range strings.SplitSeq(history, ", ") {
		c := Change{Op: trail.Op(strings.Index(" IUDT", text[:1])), Route: route, New: row(text[1:])}
		if old, after, moved := strings.Cut(text[1:], ">"); moved {
			c.Old, c.New = row(old), row(after)
		} else if c.Op == trail.OpDelete {
			c.Old, c.New = c.New, nil
		}
		changes = append(changes, c)
	}
	return changes
}

func describe(steps []Step) string {
	var parts []string
	for _, step := range steps {
		var rows []string
		for _, c := range step.Changes {
			if step.Kind == Update || step.Kind == Insert {
				rows = append(rows, show(c.New))
			} else {
				rows = append(rows, show(c.Before()))
			}
		}
		parts = append(parts, fmt.Sprintf("%s(%s)", [...]string{"delete", "update", "ordered", "vacant", "insert"}[step.Kind], strings.Join(rows, ", ")))
	}
	return strings.Join(parts, " ")
}

func TestFold(t *testing.T) {
	for _, c := range []struct{ name, columns, history, want string }{
		{"an unsent value survives", "ID big n", "I 1 x 0, U 1 _ 1, U 1 _ 2", "insert(1 x 2)"},
		{"updates group by the columns sent", "ID big n", "U 1 _ 5, U 2 y 0, U 3 ~ 0", "update(1 _ 5) update(2 y 0, 3 ~ 0)"},
		{"keys sort as numbers", "ID v", "U 10 a, U 9 a, U 10 b", "update(9 a, 10 b)"},
		{"key parts stay apart", "A B v", "U ab c 1, D a bc _", "delete(a bc _) update(ab c 1)"},
		{"rows leave before others arrive", "ID e", "I 2 b, D 1 _, I 1 c, I 3 d, D 3 _", "delete(1 _) vacant(3 d) insert(1 c, 2 b)"},
		{"only moved keys keep their order", "ID v", "U 1 _>9 _, U 5 a, U 9 b, I 1 c", "update(5 a) ordered(1 _, 9 b, 1 c)"},
		{"an old key need not be a new one", "K v", "U k _>_ 2, U k _>_ 3", "update(_ 3)"},
		{"an impossible history is left to fail", "ID v", "I 1 a, U 1 b, I 1 c", "ordered(1 a, 1 b, 1 c)"},
		{"a truncate is a barrier", "ID v", "I 1 a, T, I 1 b", "insert(1 a) ordered() insert(1 b)"},
		{"keyless inserts are copied", "a", "I 1, I 1", "insert(1, 1)"},
		{"a keyless row is followed by its values", "a b", "I 1 x, U 1 x>1 y, U 2 x>3 _, U 3 x>4 _, I 5 x, D 5 x, U 6 x>7 x, D 7 x", "delete(6 x) update(4 _) insert(1 y)"},
		{"keyless sets agree in their NULLs", "a b", "D 1 ~, D 2 x, D 3 ~", "delete(1 ~, 3 ~) delete(2 x)"},
		{"equal keyless rows go one by one", "a", "D 1, D 2, D 1", "delete(2) ordered(1, 1)"},
		{"no keyless set makes a row that is sought", "a", "U 2>3, U 1>2, U 4>4", "update(3, 4) ordered(1)"},
		{"a keyless row that is not told whole keeps the order", "a b", "D 1 _, D 2 x", "ordered(1 _, 2 x)"},
	} {
		if got := describe(new(Planner).Fold(parse(newRoute(t, "t", c.columns), c.history))); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestOrderAcrossRoutes(t *testing.T) {
	a, b := newRoute(t, "a", "ID v"), newRoute(t, "b", "ID v")
	changes := slices.Concat(parse(a, "U 1 x"), parse(b, "U 2 x, U 2 y"), parse(a, "U 1 y"))
	for order, want := range []string{Free: "update(1 y) update(2 y)", Kept: "update(2 y) ordered(1 x, 1 y)", Total: "ordered(1 x, 2 x, 2 y, 1 y)"} {
		a.Order = Order(order)
		if got := describe(new(Planner).Fold(changes)); got != want {
			t.Errorf("order %d: got %s, want %s", order, got, want)
		}
	}
	older, newer := newRoute(t, "a", "ID v"), newRoute(t, "a", "w ID")
	changes = slices.Concat(parse(older, "U 1 x, U 2 x"), parse(newer, "U y 1"))
	if got, want := describe(new(Planner).Fold(changes)), "update(2 x) ordered(1 x, y 1)"; got != want {
		t.Errorf("two layouts of one row: got %s, want %s", got, want)
	}
}

// model is a table of an ID and two more columns.
type model map[string][3]string

func (m model) apply(op trail.Op, c *Change) error {
	key := string(c.Before()[0].Text)
	stored, exists := m[key]
	if exists == (op == trail.OpInsert) {
		return fmt.Errorf("%s of key %s, which exists: %v", op, key, exists)
	}
	delete(m, key)
	if op != trail.OpDelete {
		for i, v := range c.New {
			if v.Kind != trail.Absent {
				stored[i] = show(c.New[i : i+1])
			}
		}
		if _, taken := m[stored[0]]; taken {
			return fmt.Errorf("duplicate key %s", stored[0])
		}
		m[stored[0]] = stored
	}
	return nil
}

func (m model) run(steps []Step) error {
	for _, step := range steps {
		for _, c := range step.Changes {
			ops := [...][]trail.Op{Delete: {trail.OpDelete}, Update: {trail.OpUpdate}, Ordered: {c.Op}, Vacant: {trail.OpInsert, trail.OpDelete}, Insert: {trail.OpInsert}}
			for _, op := range ops[step.Kind] {
				if err := m.apply(op, c); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// undergo applies random changes that are possible, and returns them.
func (m model) undergo(t *rapid.T, route *Route, most int) (changes []Change) {
	key, value := rapid.SampledFrom([]string{"1", "2", "3", "4"}), rapid.SampledFrom([]string{"x", "y", "~", "_"})
	for range rapid.IntRange(0, most).Draw(t, "changes") {
		form := rapid.SampledFrom([]string{"I new", "U new", "U old _ _>new", "D old _ _"}).Draw(t, "form")
		values := key.Draw(t, "key") + " " + value.Draw(t, "a") + " " + value.Draw(t, "b")
		c := parse(route, strings.NewReplacer("new", values, "old", key.Draw(t, "old key")).Replace(form))[0]
		if maps.Clone(m).apply(c.Op, &c) == nil {
			_, changes = m.apply(c.Op, &c), append(changes, c)
		}
	}
	return changes
}

func TestFoldingEqualsRowByRow(t *testing.T) {
	route := newRoute(t, "t", "ID a b")
	rapid.Check(t, func(t *rapid.T) {
		start := model{"1": {"1", "a", "a"}, "2": {"2", "b", "b"}}
		want := maps.Clone(start)
		changes := want.undergo(t, route, 40)
		planner := Planner{FoldLimit: rapid.IntRange(0, 9).Draw(t, "fold limit"), StepLimit: rapid.IntRange(0, 2).Draw(t, "step limit")}
		steps := planner.Fold(changes)
		if err := start.run(steps); err != nil || !maps.Equal(start, want) {
			t.Fatalf("plan %s: %v\n got %v\nwant %v", describe(steps), err, start, want)
		}
	})
}
