package postgres

import (
	"testing"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

func TestAFailureOutlivesItsBatch(t *testing.T) {
	name := trail.Name{Schema: "public", Table: "t"}
	route, err := plan.NewRoute(&trail.Table{Name: name, Columns: []trail.Column{{Name: "id", Key: true, InIdentity: true}}},
		&catalog.Table{Relation: catalog.Relation{Name: name}, Columns: []catalog.Column{{Name: "id"}}})
	if err != nil {
		t.Fatal(err)
	}
	text := []byte("7")
	c := &plan.Change{Op: trail.OpDelete, Route: route, Old: []trail.Value{{Kind: trail.Text, Text: text}}}
	failure := newFailure(c, false, wrongCount(0))
	*c, text[0] = plan.Change{}, '8'
	if got := failure.Error(); got != `DELETE on public.t (id = "7"): the target has no such row` {
		t.Errorf("got %s", got)
	}
}
