package trail

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// copyAll appends what a Copier has to a copy.
func copyAll(t testing.TB, c *Copier, to Files) {
	for {
		p, err := c.Next()
		if errors.Is(err, ErrEnd) {
			return
		}
		must(t, err)
		have, _ := os.ReadFile(to.Path(p.At.Seq)) // it may be a new one
		must(t, os.WriteFile(to.Path(p.At.Seq), append(have[:p.At.Offset], p.Bytes...), 0o600))
	}
}

func TestACopyEqualsItsTrailWhateverHappensToEither(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		from, to, opts := newFiles(t), newFiles(t), WriterOptions{ID: "test", FileSize: rapid.Int64Range(500, 3000).Draw(r, "size")}
		if rapid.Bool().Draw(r, "encrypted") {
			opts.Key = func() (Key, error) { return oldKey, nil }
		}
		start := func() *Writer {
			w, err := OpenWriter(from.WithKeys(ring{oldKey}), opts)
			must(t, err)
			must(t, w.Start(Source{}))
			return w
		}
		w, c := start(), NewCopier(from, Position{})
		defer func() { c.Close() }()
		for n := 1; n < 12; n++ {
			writeTransactions(t, w, n, n)
			switch rapid.IntRange(0, 4).Draw(r, "event") {
			case 0: // a crash in the middle of a write
				w.append([]byte(noise(rapid.SampledFrom([]int{0, 9, 200, 3 * readAhead}).Draw(r, "torn"))))
				must(t, w.file.Close())
				w = start()
			case 1:
				must(t, w.Close())
				copyAll(t, c, to)
				w = start()
			case 2: // a break, with some of the last piece lost
				copyAll(t, c, to)
				seq := rapid.Uint32Range(0, w.header.Seq).Draw(r, "file")
				h, err := to.readHeader(seq, "")
				must(t, err)
				must(t, os.Truncate(to.Path(seq), rapid.Int64Range(h.size, int64(len(contents(t, to.Path(seq))))).Draw(r, "kept")))
				offset, err := to.Intact(seq)
				must(t, err)
				c.Close()
				c = NewCopier(from, Position{Seq: seq, Offset: offset})
			}
		}
		must(t, w.Close())
		copyAll(t, c, to)
		for seq := range w.header.Seq + 1 {
			if !bytes.Equal(contents(t, from.Path(seq)), contents(t, to.Path(seq))) {
				r.Fatalf("file %d differs", seq)
			}
		}
	})
}

func TestACopierStopsAtDamageAndAtACopyThatIsAhead(t *testing.T) {
	files := threeFiles(t)
	good := contents(t, files.Path(2))
	for _, offset := range []int{len(good) + 1, len(good) - 1} {
		c := NewCopier(files, Position{Seq: 2, Offset: int64(offset)})
		_, err := c.Next()
		wantError(t, err, "the file itself does not")
		c.Close()
	}
	bad := contents(t, files.Path(0))
	bad[len(bad)-blockHeaderSize-1]++
	must(t, os.WriteFile(files.Path(0), bad, 0o600))
	c := NewCopier(files, Position{})
	defer c.Close()
	_, err := c.Next()
	wantError(t, err, "aa000000000", "checksum")
}

func TestACopierShowsLayoutsBeforeTheirBytes(t *testing.T) {
	files := encryptedFiles(t)
	for _, offset := range []int{0, len(contents(t, files.Path(0))) - blockHeaderSize - tagSize} {
		c := NewCopier(files, Position{Offset: int64(offset)})
		c.Layouts = func(table *Table) error { return errors.New(table.Name.String()) }
		_, err := c.Next()
		wantError(t, err, "shop.items")
		c.Close()
	}
}
