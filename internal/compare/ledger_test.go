package compare

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func TestALedgerNamesEachKeyWhoseRowsDoNotCancelOut(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	// NULL, the empty text and a zero byte must stay apart.
	value := rapid.SampledFrom([][]byte{nil, {}, {0}, {1}, []byte("a"), make([]byte, 200)})
	rapid.Check(t, func(t *rapid.T) {
		l := newLedger(rapid.SampledFrom([]int{0, 300, ledgerMemory}).Draw(t, "memory"))
		defer l.close()
		balances := map[[2]string]int8{}
		for range rapid.IntRange(0, 100).Draw(t, "rows") {
			values, sign := rapid.SliceOfN(value, 2, 2).Draw(t, "row"), rapid.SampledFrom([]int8{1, -1}).Draw(t, "sign")
			if diff := cmp.Diff(values, unpack(pack(nil, values))); diff != "" {
				t.Fatal(diff)
			}
			key, rest := pack(nil, values[:1]), pack(nil, values[1:])
			balances[[2]string{string(key), string(rest)}] += sign
			if err := l.enter(key, rest, sign); err != nil {
				t.Fatal(err)
			}
		}
		want := map[string]bool{}
		for row, balance := range balances {
			if balance != 0 {
				want[row[0]] = true
			}
		}
		var got []string
		if err := l.unmatched(2, func(keys []string) error { got = append(got, keys...); return nil }); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(slices.Sorted(maps.Keys(want)), slices.Sorted(slices.Values(got)), cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}
