package trail

import (
	"bytes"
	"os"
	"testing"
)

// The writer dies, any part of the unsynced tail is lost, and the source sends
// again what the trail lacks. A reader that had seen all of it and one that
// starts afresh both get each transaction once.
func TestRecoveryFromEveryCut(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	writeTransactions(t, w, 1, 1)
	synced, err := w.Sync()
	must(t, err)
	writeTransactions(t, w, 2, 3)
	write(t, w, insert(4, "x"))
	whole := contents(t, files.Path(0))

	for size := synced.Offset; size <= int64(len(whole)); size += 3 {
		files := newFiles(t)
		must(t, os.WriteFile(files.Path(0), whole, 0o600))
		ahead := reader(t, files, Start{})
		wantKeys(t, ahead, 1, 2, 3)
		must(t, os.Truncate(files.Path(0), size))

		w, err := OpenWriter(files, WriterOptions{ID: "test", FileSize: 1 << 20, Synced: synced})
		must(t, err)
		must(t, w.Start(Source{}))
		writeTransactions(t, w, int(w.Last().XID)+1, 5)
		must(t, w.Close())

		if rec, err := ahead.Next(); err != nil || rec.Op != OpAbandon {
			t.Fatalf("cut at %d: got %v, %v, want the open transaction abandoned", size, rec, err)
		}
		wantKeys(t, ahead, 4, 5)
		wantKeys(t, reader(t, files, Start{}), 1, 2, 3, 4, 5)
		if !bytes.Equal(contents(t, files.Path(0)), whole[:size]) {
			t.Fatalf("cut at %d: recovery changed the old file", size)
		}
	}
}

func TestWriterRefusesATrailShorterThanWhatWasSynced(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	writeTransactions(t, w, 1, 2)
	synced, err := w.Sync()
	must(t, err)
	opts := WriterOptions{ID: "test", Synced: synced}

	must(t, os.Truncate(files.Path(0), synced.Offset-1))
	_, err = OpenWriter(files, opts)
	wantError(t, err, "aa000000000", "were synced")
	must(t, os.Remove(files.Path(0)))
	_, err = OpenWriter(files, opts)
	wantError(t, err, "aa000000000", "missing")
}

func TestWriterRemembersTheLastCommitAcrossEmptyFiles(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	last := commit(1)
	last.Commit.Token = []byte("resume here")
	write(t, w, insert(1, "x"), last)
	for range 3 {
		must(t, w.Close())
		w = startWriter(t, files, 1<<20)
		if got := w.Last(); got.ID != id(1) || string(got.Token) != "resume here" {
			t.Fatalf("Last = %+v", got)
		}
	}
	wantError(t, w.Write(commit(1)), "cannot follow")
}
