package trail

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var (
	items = &Table{Name: Name{"shop", "items"}, Identity: IdentityDefault, Columns: []Column{
		{Name: "id", Type: "integer", NotNull: true, InIdentity: true, Key: true},
		{Name: "note", Type: "text"},
	}}
	epoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

func text(s string) Value { return Value{Kind: Text, Text: []byte(s)} }

func id(n int) CommitID { return CommitID{Epoch: 1, LSN: uint64(10 * n)} }

func insert(key int, note string) *Record {
	return &Record{Op: OpInsert, Table: items, New: []Value{text(fmt.Sprint(key)), text(note)}}
}

func commit(n int) *Record {
	return &Record{Op: OpCommit, Commit: &Commit{ID: id(n), Time: epoch.Add(time.Duration(n) * time.Second), XID: uint64(n)}}
}

// noise returns n bytes that hardly compress.
func noise(n int) string {
	random, b := rand.New(rand.NewPCG(uint64(n), 1)), make([]byte, n)
	for i := range b {
		b[i] = byte('!' + random.IntN(90))
	}
	return string(b)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFiles(t testing.TB) Files { return At(filepath.Join(t.TempDir(), "aa")) }

func startWriter(t testing.TB, files Files, fileSize int64) *Writer {
	t.Helper()
	w, err := OpenWriter(files, WriterOptions{ID: "test", FileSize: fileSize})
	must(t, err)
	must(t, w.Start(Source{Kind: "postgresql"}))
	return w
}

// write gives each record a block of its own.
func write(t testing.TB, w *Writer, records ...*Record) {
	t.Helper()
	for _, rec := range records {
		must(t, w.Write(rec))
		must(t, w.Flush())
	}
}

// writeTransactions writes transactions from..to, each inserting its own number.
func writeTransactions(t testing.TB, w *Writer, from, to int) {
	t.Helper()
	for n := from; n <= to; n++ {
		write(t, w, insert(n, "x"), commit(n))
	}
}

// readKeys returns the keys of the committed inserts, and the error that ended
// the reading.
func readKeys(r *Reader) (committed []int, err error) {
	var open []int
	for {
		rec, err := r.Next()
		if err != nil {
			return committed, err
		}
		switch rec.Op {
		case OpCommit:
			committed, open = append(committed, open...), nil
		case OpAbandon:
			open = nil
		default:
			var key int
			_, _ = fmt.Sscan(string(rec.New[0].Text), &key)
			open = append(open, key)
		}
	}
}

func wantKeys(t testing.TB, r *Reader, want ...int) {
	t.Helper()
	got, err := readKeys(r)
	if !errors.Is(err, ErrEnd) {
		t.Fatalf("after keys %v: %v", got, err)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("keys (-want +got):\n%s", diff)
	}
}

func reader(t testing.TB, files Files, start Start) *Reader {
	r := NewReader(files, start)
	t.Cleanup(r.Close)
	return r
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	b, err := os.ReadFile(path)
	must(t, err)
	return b
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}
