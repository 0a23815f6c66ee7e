package logical

import (
	"slices"
	"testing"

	"github.com/jackc/pglogrepl"
	"pgregory.net/rapid"

	"github.com/trailgate/trailgate/internal/rule"
)

// An open transaction on the source keeps the restart point where it is.
func TestStretchesStayWithinTheirLimitAndReadInProportion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := rule.CatchUp{From: rapid.IntRange(1, 1000).Draw(t, "from"), To: rapid.IntRange(1, 100_000).Draw(t, "to")}
		b := Backlog{Restart: 100, End: 100 + pglogrepl.LSN(rapid.IntRange(0, 200_000).Draw(t, "backlog"))}
		var read pglogrepl.LSN
		for from := b.Restart; ; {
			end := b.stretchEnd(from, rapid.SampledFrom([]pglogrepl.LSN{0, from}).Draw(t, "last commit"), limits)
			if end == 0 {
				break
			}
			if end <= from || end > b.End || end-b.Restart > pglogrepl.LSN(limits.To) {
				t.Fatalf("a stretch from %d ends at %d", from, end)
			}
			from, read = end, read+end-b.Restart
		}
		if read > 2*(b.End-b.Restart) || read == 0 && b.End-b.Restart >= pglogrepl.LSN(limits.From) {
			t.Fatalf("the source reads %d bytes", read)
		}
	})
}

func TestAStretchThatGaveNothingIsFollowedByALongOne(t *testing.T) {
	b, limits := Backlog{Restart: 100, End: 10_000}, rule.CatchUp{From: 10}
	if first, gave, gaveNothing := b.stretchEnd(100, 50, limits), b.stretchEnd(110, 105, limits), b.stretchEnd(110, 50, limits); first != 110 || gave != 140 || gaveNothing != b.End {
		t.Errorf("they end at %d, and then at %d or %d", first, gave, gaveNothing)
	}
}

func FuzzStretchRow(f *testing.F) {
	row := slices.Concat(rowStart, []byte{0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 2}, []byte("hi"))
	if xlog, err := (&stretch{}).parse(slices.Concat(copyHeader, row)); xlog.WALStart != 256 || string(xlog.WALData) != "hi" {
		f.Errorf("got %v, %v", xlog, err)
	}
	for n := range row {
		f.Add(row[:n])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if xlog, err := (&stretch{begun: true}).parse(data); err == nil && len(xlog.WALData) != len(data)-18 && !slices.Equal(data, copyTrailer) {
			t.Errorf("%q gave %q", data, xlog.WALData)
		}
	})
}
