package trail

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/trailgate/trailgate/internal/fuzztest"
)

// memory is an FS that can only be read.
type memory struct {
	FS
	files map[string][]byte
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

func (m memory) Path(name string) string { return name }
func (m memory) List() ([]string, error) { return slices.Collect(maps.Keys(m.files)), nil }

func (m memory) Open(name string) (ReadFile, error) {
	if data, exists := m.files[name]; exists {
		return memoryFile{bytes.NewReader(data)}, nil
	}
	return nil, fs.ErrNotExist
}

// readAnyhow reads two files from their start and from a position. It must come
// to the end or to an error that says where, and yield only sound records.
func readAnyhow(t *testing.T, first, second []byte, lsn uint64) {
	files := In(memory{files: map[string][]byte{"fx000000000": first, "fx000000001": second}}, "fx")
	// Each block may hold a megabyte, which is inflated to seek, to peek and to read.
	blocks := bytes.Count(first, []byte(blockMagic)) + bytes.Count(second, []byte(blockMagic))
	fuzztest.Bounded(t, (1+blocks)*16*maxRaw, func() {
		for _, start := range []Start{{}, After(CommitID{Epoch: 1, LSN: lsn})} {
			r := NewReader(files, start)
			rec, err := r.Next()
			if err == nil {
				_, _ = r.Peek()
			}
			for ; err == nil; rec, err = r.Next() {
				if rec.Op <= OpDelete && !rec.hasItsRows() {
					t.Fatalf("got %+v", rec)
				}
			}
			_, damage := errors.AsType[*DamageError](err)
			_, gap := errors.AsType[*GapError](err)
			if !damage && !gap && !errors.Is(err, ErrEnd) && !errors.Is(err, errNewer) {
				t.Fatal(err)
			}
		}
	})
}

// A layout, an insert, a truncate, a commit and an abandon.
var forgedRecords = []byte("\x07\x1b\x00" + `{"columns":[{"name":"a"}]}` + "\x01\x05\x00\x00\x01\x03x" + "\x04\x03\x00\x01\x00" + "\x05\x05\x01\x0a\x00\x00\x00" + "\x06\x00")

// FuzzFiles changes bytes, which mostly breaks a checksum.
func FuzzFiles(f *testing.F) {
	first, second := forge([]byte(`{}`), []byte(`{"seq":1,"continues":true}`), forgedRecords, []byte{29, 1, 1, 0, 7, 1, 0, 0, 0, 4, 0, 0})
	f.Add(first, second, uint64(10))
	f.Fuzz(readAnyhow)
}

// FuzzContents changes what lies behind the checksums.
func FuzzContents(f *testing.F) {
	f.Add([]byte(`{"trail":"a"}`), []byte(`{"trail":"a","seq":1,"continues":true,"last_commit":{"id":"0/A"}}`), forgedRecords, []byte{29, 1, 1, 0, 19, 1, 2, 10}, uint64(10))
	f.Add([]byte(`{}`), []byte(`{"seq":1}`), forgedRecords, []byte{9, 1, 4, 0, 40, 1, 3, 0}, uint64(0))
	f.Add([]byte(`{}`), []byte(`{"seq":1}`), []byte("\x07\x1a\x00"+`{"tokens":[{"name":"a"}]}`+"\x80\x03\x01\x03x"+"\x01\x03\x00\x00\x00"), []byte{38, 1, 1, 0}, uint64(0))
	f.Fuzz(func(t *testing.T, firstHeader, secondHeader, records, cuts []byte, lsn uint64) {
		first, second := forge(firstHeader, secondHeader, records, cuts)
		readAnyhow(t, first, second, lsn)
	})
}

// forge gives any headers and records their right checksums. Each four bytes of
// cuts are a block of the first file: its size, kind, flags and last commit.
func forge(firstHeader, secondHeader, records, cuts []byte) (first, second []byte) {
	addBlock := func(file []byte, b block, raw []byte) []byte {
		h, _ := decodeHeader(bytes.NewReader(file))
		payload := compressor.EncodeAll(raw, nil)
		b.stored, b.raw, b.offset, b.crc = uint32(len(payload)), uint32(len(raw)), int64(len(file)), checksum(payload)
		return append(b.appendHeader(file, h.salt()), payload...)
	}
	first = frameHeader(firstHeader)
	for ; len(cuts) >= 4; cuts = cuts[4:] {
		n := min(int(cuts[0]), len(records))
		b := block{kind: blockKind(cuts[1] % 6), flags: blockFlags(cuts[2] % 9), progress: progress{last: CommitID{Epoch: uint32(min(cuts[3], 1)), LSN: uint64(cuts[3])}}}
		first, records = addBlock(first, b, records[:n]), records[n:]
	}
	// A later key in the JSON replaces this one.
	secondHeader = append(fmt.Appendf(nil, `{"previous_end":%d,`, len(first)), bytes.TrimPrefix(secondHeader, []byte("{"))...)
	return first, addBlock(frameHeader(secondHeader), block{kind: kindData, flags: hasEnds | hasLayouts}, records)
}
