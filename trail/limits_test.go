package trail

import (
	"slices"
	"testing"
)

func TestWhatExceedsTheFormatIsRefusedBeforeItIsWritten(t *testing.T) {
	megabyte, wide := Value{Kind: Text, Text: make([]byte, 1<<20)}, &Table{Name: items.Name, Columns: make([]Column, 2048)}
	w := startWriter(t, newFiles(t), 1<<20)
	wantError(t, w.Write(&Record{Op: OpInsert, Table: wide, New: slices.Repeat([]Value{megabyte}, 2048)}), "shop.items", "at most 2 GiB")
	write(t, w, insert(1, "x"), commit(1))
	wantError(t, w.Write(&Record{Op: OpInsert, Table: &Table{Name: items.Name, Bound: noise(maxRaw)}}), "the layout of shop.items", "at most 1 MiB")
}

func TestABlockThatClaimsTooMuchIsRefusedUnread(t *testing.T) {
	for _, b := range []block{{kind: kindData, stored: 1 << 31}, {kind: kindData, raw: maxRaw + 1}} {
		file := frameHeader([]byte(`{}`))
		b.offset = int64(len(file))
		_, err := NewReader(In(memory{files: map[string][]byte{"fx000000000": b.appendHeader(file, new(header).salt())}}, "fx"), Start{}).Next()
		wantError(t, err, "a block claims", "at most 1 MiB")
	}
}
