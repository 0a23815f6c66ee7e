package trail

import (
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Whatever the files' sizes, crashes and abandons, those before FirstNeeded can
// go: beneath a reader that has got that far, and before one that starts there.
func TestNoReaderMissesTheFilesBeforeFirstNeeded(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		files, size := newFiles(t), rapid.Int64Range(500, 1200).Draw(r, "size")
		w := startWriter(t, files, size)
		n := rapid.IntRange(1, 5).Draw(r, "transactions")
		var keys [][]int
		for i := 1; i <= n+1; i++ {
			switch rapid.IntRange(0, 5).Draw(r, "event") {
			case 0:
				write(t, w, insert(-1, noise(600)), &Record{Op: OpAbandon})
			case 1:
				write(t, w, insert(-1, noise(600)), insert(-1, "x"))
				w = startWriter(t, files, size)
			}
			keys = append(keys, nil)
			for range rapid.IntRange(1, 3).Draw(r, "changes") {
				write(t, w, insert(i, noise(300)))
				keys[i-1] = append(keys[i-1], i)
			}
			if i <= n { // the last one is still open
				write(t, w, commit(i))
			}
		}
		done := rapid.IntRange(1, n).Draw(r, "done")
		position := CommitID{Epoch: 1, LSN: id(done).LSN + rapid.Uint64Range(0, 1).Draw(r, "beyond")}
		following := reader(t, files, Start{})
		for rec := (&Record{}); rec.Op != OpCommit || rec.Commit.ID != id(done); {
			var err error
			rec, err = following.Next()
			must(t, err)
		}
		first, err := files.FirstNeeded(position)
		must(t, err)
		for seq := range first {
			must(t, os.Remove(files.Path(seq)))
		}
		write(t, w, commit(n+1))
		must(t, w.Close())
		wantKeys(t, following, slices.Concat(keys[done:]...)...)
		wantKeys(t, reader(t, files, After(position)), slices.Concat(keys[done:]...)...)
	})
}

func TestBeforeFindsTheFirstCommitFromAPosition(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 700)
	writeTransactions(t, w, 1, 6)
	must(t, w.Close())
	r := reader(t, files, Start{})
	for n := 1; n <= 6; {
		rec, err := r.Next()
		if must(t, err); rec.Op != OpCommit {
			continue
		}
		for offset, want := range map[int64]CommitID{rec.Position.Offset: id(n - 1), rec.Position.Offset + 1: id(n)} {
			if got, err := files.Before(Position{Seq: rec.Position.Seq, Offset: offset}); got != want || err != nil {
				t.Errorf("file %d, offset %d: got %s, %v, want %s", rec.Position.Seq, offset, got, err, want)
			}
		}
		n++
	}
	_, err := files.Before(Position{Offset: 5000})
	wantError(t, err, "ends at offset")
}
