package message

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

var (
	orders = Table{Group: "rshop", Database: "shop", Name: trail.Name{Schema: "public", Table: "orders"}, Layout: &trail.Table{Columns: []trail.Column{
		{Name: "id", Type: "integer", Key: true, NotNull: true}, {Name: "total", Type: "numeric(10,2)", NotNull: true}, {Name: `no"te`, Type: "text"},
	}}}
	commit = &trail.Commit{ID: trail.CommitID{Epoch: 1, LSN: 0x16B3747}, XID: 734, Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)}
)

// row reads "NULL" as that, and "-" as absent.
func row(texts ...string) (values []trail.Value) {
	for _, text := range texts {
		switch text {
		case "-":
			values = append(values, trail.Value{})
		case "NULL":
			values = append(values, trail.Value{Kind: trail.Null})
		default:
			values = append(values, trail.Value{Kind: trail.Text, Text: []byte(text)})
		}
	}
	return values
}

// Consumers rely on these bytes, and a key's decide its partition.
func TestMessagesMatchTheFixtures(t *testing.T) {
	changes := []Change{
		{Op: trail.OpInsert, New: row("1", "19.99", "<a & \"b\">\r\n")},
		{Op: trail.OpUpdate, New: row("1", "-", "-")},
		{Op: trail.OpUpdate, Old: row("1", "19.99", "bell\a"), New: row("1", "20.00", "-")},
		{Op: trail.OpUpdate, Old: row("1", "-", "-"), New: row("2", "20.00", "NULL")},
		{Op: trail.OpDelete, Old: row("2", "-", "-")},
		{Op: trail.OpTruncate},
	}
	for name, format := range map[string]rule.Format{"debezium": {}, "debezium-bare": {NoSchemas: true, DecimalStrings: true}, "json": {Kind: rule.JSON}, "xml": {Kind: rule.XML}} {
		e, err := NewEncoder(format, orders)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for i, c := range changes {
			c.Commit, c.Number, c.Now = commit, uint32(i+1), commit.Time.Add(time.Second)
			messages, err := e.Encode(c)
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range messages {
				if format.Kind != rule.XML && (m.Key != nil && !json.Valid(m.Key) || m.Value != nil && !json.Valid(m.Value)) {
					t.Errorf("not JSON: %s %s", m.Key, m.Value)
				}
				fmt.Fprintf(&got, "key=%s\n", m.Key)
				if m.Header != "" {
					fmt.Fprintf(&got, "%s=%s\n", m.Header, m.OtherKey)
				}
				fmt.Fprintf(&got, "value=%s\n", m.Value)
			}
		}
		want, err := os.ReadFile("testdata/" + name + ".txt")
		if diff := cmp.Diff(string(want), got.String()); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestWhatCannotBeWritten(t *testing.T) {
	e, _ := NewEncoder(rule.Format{}, orders)
	if _, err := e.Encode(Change{Op: trail.OpDelete, Old: row("-", "1", "-"), Commit: commit}); err == nil || !strings.Contains(err.Error(), "part of the key") {
		t.Errorf("a delete without its key gave %v", err)
	}
	odd := orders
	odd.Name.Table = "bell\a"
	if _, err := NewEncoder(rule.Format{Kind: rule.XML}, odd); err == nil {
		t.Error("XML took a name that it cannot hold")
	}
	for typ, text := range map[string]string{"timestamp without time zone": "294276-01-01 00:00:00", "interval": "178000000 years", "integer[]": "[0:0]={1}", "numeric(3,1)": "NaN"} {
		if got, ok := connectTypeOf(typ, false).convert(nil, []byte(text)); ok {
			t.Errorf("%s of type %s became %s", text, typ, got)
		}
	}
}

func TestLayoutsOfOneTableAgreeOnTheKey(t *testing.T) {
	key := func(names ...string) string {
		layout := &trail.Table{Ancestors: []trail.Name{orders.Name}}
		for _, name := range names {
			layout.Columns = append(layout.Columns, trail.Column{Name: name, Type: "text", Key: true, NotNull: names[0] == "a"})
		}
		e, _ := NewEncoder(rule.Format{}, Table{Layout: layout})
		messages, err := e.Encode(Change{Op: trail.OpInsert, New: row(names...), Commit: commit})
		if err != nil {
			t.Fatal(err)
		}
		return string(messages[0].Key)
	}
	if one, other := key("a", "b"), key("b", "a"); one != other {
		t.Errorf("%s differs from %s", one, other)
	}
}

// A trail is data: no type or value in it may break out of its place in a message.
func FuzzValuesStayJSON(f *testing.F) {
	for _, typ := range []string{"integer", "numeric(5,2)", "numeric", "real", "money", "bit(9)", "point", "bytea", "date", "interval", "time with time zone", "timestamp(3) with time zone", "text[]", "numeric(\"", "text[][]"} {
		for _, text := range []string{"", "1", `1,"x":2`, `{"a\`, "{,}", "(1,2)", "2020-01-01 01:02:03+00", "1 day", "01:02:03+01"} {
			f.Add(typ, text)
		}
	}
	f.Fuzz(func(t *testing.T, typ, text string) {
		if !utf8.ValidString(typ + text) {
			return
		}
		for _, kind := range []rule.FormatKind{rule.Debezium, rule.JSON} {
			e, _ := NewEncoder(rule.Format{Kind: kind}, Table{Layout: &trail.Table{Columns: []trail.Column{{Name: text, Type: typ}}}})
			if messages, err := e.Encode(Change{Op: trail.OpInsert, New: row(text), Commit: commit}); err == nil && !json.Valid(messages[0].Value) {
				t.Errorf("not JSON: %s", messages[0].Value)
			}
		}
	})
}
