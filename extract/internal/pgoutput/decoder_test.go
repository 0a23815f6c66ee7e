package pgoutput

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trailgate/trailgate/internal/fuzztest"
	"github.com/trailgate/trailgate/trail"
)

const (
	begin    = "B\x00\x00\x00\x00\x00\x00\x01\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x07"
	commit   = "C\x00" + "\x00\x00\x00\x00\x00\x00\x01\x00" + "\x00\x00\x00\x00\x00\x00\x01\x30" + "\x00\x00\x00\x00\x00\x0f\x42\x40"
	relation = "R\x00\x00\x00\x09public\x00t\x00d\x00\x02" + "\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff" + "\x00v\x00\x00\x00\x00\x19\xff\xff\xff\xff"
	one      = "t\x00\x00\x00\x011"
	insert   = "I\x00\x00\x00\x09N\x00\x02" + one + "n"
	update   = "U\x00\x00\x00\x09K\x00\x02" + one + "n" + "N\x00\x02" + "t\x00\x00\x00\x00" + "u"
	remove   = "D\x00\x00\x00\x09O\x00\x02" + one + "n"
	truncate = "T\x00\x00\x00\x01\x02\x00\x00\x00\x09"
)

var layout = &trail.Table{Columns: []trail.Column{{Name: "id", InIdentity: true}, {Name: "v"}}}

func inTransaction(t testing.TB) *Decoder {
	t.Helper()
	d := NewDecoder(1)
	d.Define(9, layout)
	if _, _, err := d.Decode([]byte(begin)); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestNullEmptyAndAbsentStayApart(t *testing.T) {
	id, null := trail.Value{Kind: trail.Text, Text: []byte("1")}, trail.Value{Kind: trail.Null}
	for msg, want := range map[string]trail.Record{
		insert:   {Op: trail.OpInsert, Table: layout, New: []trail.Value{id, null}},
		update:   {Op: trail.OpUpdate, Table: layout, Old: []trail.Value{id, {}}, New: []trail.Value{{Kind: trail.Text}, {}}},
		remove:   {Op: trail.OpDelete, Table: layout, Old: []trail.Value{id, null}},
		truncate: {Op: trail.OpTruncate, Truncate: &trail.Truncate{Tables: []*trail.Table{layout}, RestartIdentity: true}},
	} {
		got, _, err := inTransaction(t).Decode([]byte(msg))
		if diff := cmp.Diff(&want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", msg, err, diff)
		}
	}
}

func TestCommitIsIdentifiedByItsLastByte(t *testing.T) {
	rec, _, err := inTransaction(t).Decode([]byte(commit))
	if err != nil || rec.Commit.ID.String() != "0/12F" || rec.Commit.XID != 7 || rec.Commit.Time.UTC().String() != "2000-01-01 00:00:01 +0000 UTC" {
		t.Errorf("got %+v, %v", rec.Commit, err)
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	d, msg := inTransaction(t), []byte(update)
	if n := testing.AllocsPerRun(100, func() { _, _, _ = d.Decode(msg) }); n != 0 {
		t.Errorf("%v allocations for a row", n)
	}
}

func TestStrayAbortIsCountedAndOtherSurprisesAreErrors(t *testing.T) {
	d := NewDecoder(1)
	if rec, _, err := d.Decode([]byte("A\x00\x00\x00\x01\x00\x00\x00\x02")); rec != nil || err != nil || d.StrayAborts != 1 {
		t.Errorf("stray abort: %v, %v", rec, err)
	}
	for _, msg := range []string{"Z", begin, "I\x00\x00\x00\x08N\x00\x00", "I\x00\x00\x00\x09N\x00\x01n", "D\x00\x00\x00\x09N\x00\x02nn"} {
		if _, _, err := inTransaction(t).Decode([]byte(msg)); err == nil {
			t.Errorf("%q was accepted", msg)
		}
	}
	for _, msg := range []string{commit, relation, insert, update, remove, truncate} {
		for size := range len(msg) {
			if _, _, err := inTransaction(t).Decode([]byte(msg[:size])); err == nil {
				t.Errorf("the cut message %q was accepted", msg[:size])
			}
		}
	}
}

// FuzzDecoder sends three messages, since one can describe the rows of the next.
func FuzzDecoder(f *testing.F) {
	for _, msg := range []string{insert, update, remove, truncate, "Y\x00\x00\x00\x19a\x00b\x00"} {
		f.Add([]byte(relation), []byte(msg), []byte(commit))
	}
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		fuzztest.Bounded(t, 200*(len(first)+len(second)+len(third)), func() { decodeAnyhow(t, first, second, third) })
	})
}

func decodeAnyhow(t *testing.T, messages ...[]byte) {
	d := inTransaction(t)
	for _, msg := range messages {
		rec, rel, err := d.Decode(msg)
		switch {
		case err != nil:
			return
		case rel != nil:
			d.Define(rel.OID, &trail.Table{Columns: make([]trail.Column, len(rel.Columns))})
		case rec != nil && rec.Table != nil:
			if width := len(rec.Table.Columns); len(rec.Old) != 0 && len(rec.Old) != width || rec.Op != trail.OpDelete && len(rec.New) != width {
				t.Fatalf("%d and %d values for %d columns", len(rec.Old), len(rec.New), width)
			}
		}
	}
}
