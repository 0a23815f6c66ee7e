package trail

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
)

func threeFiles(t *testing.T) Files {
	files := newFiles(t)
	w := startWriter(t, files, 800)
	writeTransactions(t, w, 1, 7)
	must(t, w.Close())
	if w.header.Seq != 2 {
		t.Fatalf("the trail ends in file %d, want 2", w.header.Seq)
	}
	return files
}

func TestEveryFlippedByteIsRefusedByFileAndOffset(t *testing.T) {
	files := threeFiles(t)
	for seq := range uint32(3) {
		path := files.Path(seq)
		good := contents(t, path)
		for i := range good {
			bad := bytes.Clone(good)
			bad[i] ^= 0x10
			must(t, os.WriteFile(path, bad, 0o600))
			r := NewReader(files, Start{})
			_, err := readKeys(r)
			r.Close()
			if damage, ok := errors.AsType[*DamageError](err); !ok || damage.File != path || damage.Offset > int64(i) {
				t.Fatalf("byte %d of %s: got %v", i, path, err)
			}
		}
		must(t, os.WriteFile(path, good, 0o600))
	}
}

func TestSyncedBytesOfAnUnsealedFileAreProtected(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	writeTransactions(t, w, 1, 2)
	synced, err := w.Sync()
	must(t, err)
	bad := contents(t, files.Path(0))
	bad[synced.Offset-1] ^= 1
	must(t, os.WriteFile(files.Path(0), bad, 0o600))

	_, err = readKeys(reader(t, files, Start{}))
	wantError(t, err, "aa000000000, offset", "checksum")
	_, err = OpenWriter(files, WriterOptions{ID: "test"})
	wantError(t, err, "aa000000000, offset", "checksum")
}

func TestACutCopyIsAShorterTrailThatNeverLooksComplete(t *testing.T) {
	files := threeFiles(t)
	whole := contents(t, files.Path(2))
	for size := range whole {
		must(t, os.WriteFile(files.Path(2), whole[:size], 0o600))
		r := NewReader(files, Start{})
		keys, err := readKeys(r)
		if !errors.Is(err, ErrEnd) || r.Tail().State == Stopped || !slices.Equal(keys, []int{1, 2, 3, 4, 5, 6, 7}[:len(keys)]) {
			t.Fatalf("cut at %d: keys %v, tail %+v, error %v", size, keys, r.Tail(), err)
		}
		r.Close()
	}
}

func TestAShortMiddleFileIsWaitedFor(t *testing.T) {
	files := threeFiles(t)
	whole := contents(t, files.Path(1))
	must(t, os.WriteFile(files.Path(1), whole[:len(whole)-10], 0o600))
	r := reader(t, files, Start{})
	before, err := readKeys(r)
	if !errors.Is(err, ErrEnd) || r.Tail().State != Short {
		t.Fatalf("tail %+v, error %v", r.Tail(), err)
	}
	must(t, os.WriteFile(files.Path(1)+".new", whole, 0o600))
	must(t, os.Rename(files.Path(1)+".new", files.Path(1)))
	after, err := readKeys(r)
	if !errors.Is(err, ErrEnd) || len(before) == 0 || len(after) == 0 || after[len(after)-1] != 7 {
		t.Fatalf("keys %v, then %v, error %v", before, after, err)
	}
}

func TestWrongFilesAreNamed(t *testing.T) {
	other := newFiles(t)
	w, err := OpenWriter(other, WriterOptions{ID: "other", FileSize: 1})
	must(t, err)
	must(t, w.Start(Source{}))
	writeTransactions(t, w, 1, 1)
	newer := order.AppendUint32(order.AppendUint32([]byte(fileMagic), FormatVersion+1), 0)

	for want, spoil := range map[string]func(Files) error{
		"the file is missing":          func(f Files) error { return os.Remove(f.Path(1)) },
		`belongs to trail "other"`:     func(f Files) error { return os.Rename(other.Path(1), f.Path(1)) },
		"was written as aa000000002":   func(f Files) error { return os.WriteFile(f.Path(1), contents(t, f.Path(2)), 0o600) },
		"ends inside its header":       func(f Files) error { return os.Truncate(f.Path(1), 0) },
		"version 2 comes from a newer": func(f Files) error { return os.WriteFile(f.Path(1), order.AppendUint32(newer, checksum(newer)), 0o600) },
	} {
		files := threeFiles(t)
		must(t, spoil(files))
		_, err := readKeys(reader(t, files, Start{}))
		wantError(t, err, "aa000000001, offset 0", want)
	}
}

func TestOptionalRecordsAreSkippedAndOthersRefused(t *testing.T) {
	files := newFiles(t)
	w := startWriter(t, files, 1<<20)
	w.writeSmall(typeOptional+1, []byte("later"))
	writeTransactions(t, w, 1, 1)
	r := reader(t, files, Start{})
	wantKeys(t, r, 1)
	w.writeSmall(42, nil)
	must(t, w.Flush())
	_, err := r.Next()
	wantError(t, err, "record type 42 comes from a newer Trailgate")
}
