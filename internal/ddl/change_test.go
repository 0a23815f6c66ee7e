package ddl

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trailgate/trailgate/trail"
)

func inserted(version, definition string) *trail.Record {
	rec := &trail.Record{Op: trail.OpInsert, Table: &trail.Table{Columns: []trail.Column{{Name: "version"}, {Name: "filled"}, {Name: "definition"}}}}
	for _, text := range []string{version, "t", definition} {
		rec.New = append(rec.New, trail.Value{Kind: trail.Text, Text: []byte(text)})
	}
	return rec
}

// testdata/v1.json is a definition as version 1 stores it, with every key. It is never regenerated.
func TestAVersion1DefinitionOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	change, err := Read(inserted("1", string(stored)))
	if err != nil || !change.Filled || change.Before != nil {
		t.Fatalf("got %+v, %v", change, err)
	}
	again, _ := json.Marshal(change.After) // the comparison fails if this does
	var want, got any
	_, _ = json.Unmarshal(stored, &want), json.Unmarshal(again, &got)
	if diff := cmp.Diff(want, got); diff != "" || got == nil {
		t.Errorf("(-stored +read):\n%s", diff)
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	if _, err := Read(inserted("2", "{}")); err == nil || !strings.Contains(err.Error(), "version 2, from a newer Trailgate") {
		t.Error(err)
	}
}
