package trail

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// testdata/v1 was written by format version 1 and is never regenerated. It has
// a rollover inside a transaction, a record in fragments, an abandon record, a
// crash with a torn tail, a second epoch and a clean stop.
func TestVersion1TrailStaysReadable(t *testing.T) {
	r := reader(t, At("testdata/v1/fx"), Start{})
	var got strings.Builder
	seen := map[*Table]bool{}
	for {
		rec, err := r.Next()
		if errors.Is(err, ErrEnd) {
			break
		}
		must(t, err)
		if table := rec.Table; table != nil && !seen[table] {
			seen[table] = true
			fmt.Fprintf(&got, "layout %s %s unsent=%v ancestors=%v bound=%q inherited=%v\n",
				table.Name, table.Identity, table.Unsent, table.Ancestors, table.Bound, table.Inherited)
			for _, c := range table.Columns {
				fmt.Fprintf(&got, "  %s %s notnull=%v identity=%v key=%v generated=%v always=%v\n",
					c.Name, c.Type, c.NotNull, c.InIdentity, c.Key, c.Generated, c.AlwaysIdentity)
			}
		}
		fmt.Fprintf(&got, "%d:%d %s%s\n", rec.Position.Seq, rec.Position.Offset, rec.Op, describe(rec))
	}
	want, err := os.ReadFile("testdata/v1.txt")
	must(t, err)
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if r.Tail().State != Stopped {
		t.Errorf("tail = %+v", r.Tail())
	}
}

func TestVersion1TokensAndPartialTruncatesStayReadable(t *testing.T) {
	r := reader(t, At("testdata/v1/tk"), Start{})
	rec, err := r.Next()
	must(t, err)
	if got := fmt.Sprint(rec.Table.Tokens, describeRow(rec.Tokens)); got != `[{who } {when GGHEADER COMMITTIMESTAMP}] ["eshop"(5) absent]` {
		t.Errorf("got %s", got)
	}
	if rec, err = r.Next(); err != nil || !rec.Truncate.Tables[0].Partial {
		t.Errorf("got %+v, %v", rec, err)
	}
}

func describe(rec *Record) string {
	switch rec.Op {
	case OpAbandon:
		return ""
	case OpCommit:
		return fmt.Sprintf(" %s %s xid=%d token=%q", rec.Commit.ID, rec.Commit.Time, rec.Commit.XID, rec.Commit.Token)
	case OpTruncate:
		return fmt.Sprintf(" %s and %d more, restart=%v", rec.Truncate.Tables[0].Name, len(rec.Truncate.Tables)-1, rec.Truncate.RestartIdentity)
	}
	return fmt.Sprintf(" %s old=%v new=%v", rec.Table.Name, describeRow(rec.Old), describeRow(rec.New))
}

func describeRow(row []Value) (values []string) {
	for _, v := range row {
		values = append(values, [...]string{"absent", "null", fmt.Sprintf("%.20q(%d)", v.Text, len(v.Text))}[v.Kind])
	}
	return values
}

// testdata/v1/ld is what an Extract wrote for a load, a schema change and a sequence.
func TestVersion1DirectivesStayReadable(t *testing.T) {
	r := reader(t, At("testdata/v1/ld"), Start{})
	var got strings.Builder
	for rec, err := r.Next(); !errors.Is(err, ErrEnd); rec, err = r.Next() {
		must(t, err)
		if rec.Directive == nil {
			fmt.Fprintf(&got, "%s%s loaded=%v\n", rec.Op, describe(rec), rec.Table != nil && rec.Table.Loaded)
			continue
		}
		text, err := json.Marshal(rec.Directive)
		must(t, err)
		fmt.Fprintf(&got, "%s %s %s\n", rec.Op, rec.Table.Name, text)
	}
	want, err := os.ReadFile("testdata/v1-ld.txt")
	must(t, err)
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
