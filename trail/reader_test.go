package trail

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestReaderFollowsALiveTrail(t *testing.T) {
	files := newFiles(t)
	r := reader(t, files, Start{})
	wantKeys(t, r)
	w := startWriter(t, files, 1000)
	for n := 1; n <= 20; n++ {
		writeTransactions(t, w, n, n)
		wantKeys(t, r, n)
	}
	if tail := r.Tail(); tail.State != Unsealed || tail.Position.Seq == 0 {
		t.Errorf("tail = %+v, want a later file, unsealed", tail)
	}
	must(t, w.Close())
	wantKeys(t, r)
	if r.Tail().State != Stopped {
		t.Errorf("tail = %+v, want it sealed by the stop", r.Tail())
	}
}

func TestRecordLargerThanABlockAndAFile(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	big := noise(3*maxRaw + 17)
	for _, rec := range []*Record{insert(1, "x"), insert(2, big), insert(3, "y"), commit(1)} {
		must(t, w.Write(rec))
	}
	must(t, w.Close())
	r := reader(t, files, Start{})
	for _, want := range []string{"x", big, "y"} {
		rec, err := r.Next()
		must(t, err)
		if string(rec.New[1].Text) != want {
			t.Fatalf("got a value of %d bytes, want the one of %d", len(rec.New[1].Text), len(want))
		}
	}
}

// Whatever the blocks, files, abandons and restarts, a reader that starts after
// a commit, between two or at a time gets exactly the later transactions.
func TestSeekFindsEveryStart(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		files := newFiles(t)
		size := rapid.Int64Range(400, 3000).Draw(rt, "file size")
		w := startWriter(t, files, size)
		var transactions [][]int
		var open []int
		for key, step := range rapid.SliceOfN(rapid.IntRange(0, 9), 0, 50).Draw(rt, "steps") {
			switch step {
			case 0:
				must(t, w.Abandon())
				open = nil
			case 1:
				must(t, w.Flush())
				must(t, w.file.Close())
				w, open = startWriter(t, files, size), nil
			case 2, 3:
				must(t, w.Flush())
			case 4, 5:
				transactions, open = append(transactions, open), nil
				must(t, w.Write(commit(len(transactions))))
			default:
				open = append(open, key)
				must(t, w.Write(insert(key, "x")))
			}
		}
		must(t, w.Close())
		for n := range len(transactions) + 2 {
			var want []int
			for _, keys := range transactions[min(n, len(transactions)):] {
				want = append(want, keys...)
			}
			between := CommitID{Epoch: 1, LSN: id(n).LSN + 5}
			for _, start := range []Start{After(id(n)), After(between), AfterTime(epoch.Add(time.Duration(n) * time.Second))} {
				r := NewReader(files, start)
				wantKeys(t, r, want...)
				r.Close()
			}
		}
	})
}

func TestCheckpointAheadOfTheTrailSkipsWhatIsResent(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	writeTransactions(t, w, 1, 1)
	r := reader(t, files, After(id(3)))
	for n := 2; n <= 3; n++ {
		write(t, w, insert(n, "x"))
		if rec, err := r.Next(); !errors.Is(err, ErrEnd) {
			t.Fatalf("got %v, %v from a transaction that was already applied", rec, err)
		}
		write(t, w, commit(n))
	}
	writeTransactions(t, w, 4, 4)
	wantKeys(t, r, 4)
}

func TestPeekFindsTheEndInALaterFile(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 600)
	for key := range 10 {
		write(t, w, insert(key, "x"))
	}
	r := reader(t, files, Start{})
	_, err := r.Next()
	must(t, err)
	if _, err := r.Peek(); !errors.Is(err, ErrEnd) || r.Tail().Position.Seq == 0 {
		t.Fatalf("Peek without a commit: %v, tail %+v", err, r.Tail())
	}
	write(t, w, commit(1), insert(10, "x"), &Record{Op: OpAbandon})
	if c, err := r.Peek(); err != nil || c.ID != id(1) {
		t.Fatalf("Peek = %v, %v, want commit %s", c, err, id(1))
	}
	for range 11 {
		_, err := r.Next()
		must(t, err)
	}
	if c, err := r.Peek(); c != nil || err != nil {
		t.Fatalf("Peek = %v, %v, want an abandon", c, err)
	}
}

func TestPurgedFilesAreAGapUnlessTheStartIsPastThem(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	writeTransactions(t, w, 1, 2)
	write(t, w, insert(30, "x"))
	w.fileSize = 1
	write(t, w, insert(31, "x"))
	w.fileSize = 1 << 20
	write(t, w, commit(3))
	writeTransactions(t, w, 4, 4)
	must(t, w.Close())
	must(t, os.Remove(files.Path(0)))

	for _, start := range []Start{{}, After(id(1)), After(id(2)), AfterTime(epoch)} {
		_, err := reader(t, files, start).Next()
		if gap, ok := errors.AsType[*GapError](err); !ok || gap.Earliest != id(3) {
			t.Errorf("start %v: got %v, want a gap that ends with commit %s", start, err, id(3))
		}
	}
	wantKeys(t, reader(t, files, After(id(3))), 4)
}

func TestFindTakesAPrefixAFolderOrAFile(t *testing.T) {
	files := newFiles(t)
	for n := 1; n <= 2; n++ {
		w := startWriter(t, files, 1<<20)
		writeTransactions(t, w, n, n)
		must(t, w.Close())
	}
	dir := filepath.Dir(files.String())
	for path, want := range map[string][]int{files.String(): {1, 2}, dir: {1, 2}, dir + "/": {1, 2}, files.Path(0): {1}} {
		found, err := Find(path)
		must(t, err)
		wantKeys(t, reader(t, found, Start{}), want...)
	}
	must(t, startWriter(t, At(filepath.Join(dir, "bb")), 1<<20).Close())
	_, err := Find(dir)
	wantError(t, err, "several trails (aa, bb)")
	_, err = Find(filepath.Join(dir, "cc"))
	wantError(t, err, "no trail at")
}

func TestCommitIDText(t *testing.T) {
	for text, want := range map[string]CommitID{"0/1A2B": {1, 0x1A2B, 0}, "2:F/0": {2, 0xF << 32, 0}, "0/1A2B+3": {1, 0x1A2B, 3}} {
		if got, err := ParseCommitID(text); err != nil || got != want || got.String() != text {
			t.Errorf("ParseCommitID(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "12", "0:0/1", "0/123456789", "0/1 "} {
		if got, err := ParseCommitID(text); err == nil {
			t.Errorf("ParseCommitID(%q) = %v, want an error", text, got)
		}
	}
}
