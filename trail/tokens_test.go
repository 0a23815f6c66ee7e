package trail

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTokensStayWithTheirChanges(t *testing.T) {
	tagged := *items
	tagged.Tokens = []Token{{Name: "who"}, {Name: "when", Commit: "GGHEADER COMMITTIMESTAMP"}}
	var records []*Record
	// The sizes put tokens in the row's block, in the one before, and in fragments.
	for i, sizes := range [][2]int{{1, 1}, {maxRaw - 20, 100}, {2 * maxRaw, 1}, {1, 2 * maxRaw}} {
		rec := insert(i, noise(sizes[1]))
		rec.Table, rec.Tokens = &tagged, []Value{text(noise(sizes[0])), {}}
		records = append(records, rec, insert(i, "untagged"))
	}
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	for _, rec := range records {
		must(t, w.Write(rec))
	}
	wantError(t, w.Write(&Record{Op: OpInsert, Table: &tagged, New: records[0].New}), "lacks what it needs")
	must(t, w.Close())

	r := reader(t, files, Start{})
	for i, want := range records {
		got, err := r.Next()
		must(t, err)
		if !cmp.Equal(describeRow(want.Tokens), describeRow(got.Tokens)) || !cmp.Equal(describeRow(want.New), describeRow(got.New)) || !cmp.Equal(want.Table, got.Table) {
			t.Errorf("record %d has the tokens %v and the row %v", i, describeRow(got.Tokens), describeRow(got.New))
		}
	}
}
