package trail

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"testing"
)

type ring []Key

func (r ring) Keys() ([]Key, error) { return r, nil }

var oldKey, newKey = Key{Name: "shop", Secret: [32]byte{1}}, Key{Name: "shop", Secret: [32]byte{2}}

// encryptedFiles has transactions 1 to 3 under the old key, and 4 to 6 under the new one in a second and third file.
func encryptedFiles(t *testing.T) Files {
	files, current := newFiles(t).WithKeys(ring{oldKey, newKey}), oldKey
	start := func() *Writer {
		w, err := OpenWriter(files, WriterOptions{ID: "test", FileSize: 1 << 20, Key: func() (Key, error) { return current, nil }})
		must(t, err)
		must(t, w.Start(Source{Kind: "postgresql"}))
		return w
	}
	w := start()
	writeTransactions(t, w, 1, 3)
	current = newKey
	must(t, w.RollOver())
	writeTransactions(t, w, 4, 5)
	if w = start(); w.Last().ID != id(5) {
		t.Fatalf("the writer has recovered up to %s", w.Last().ID)
	}
	write(t, w, insert(6, "a secret"), commit(6))
	must(t, w.Close())
	return files
}

func TestEachFileHasTheKeyOfItsTime(t *testing.T) {
	files := encryptedFiles(t)
	wantKeys(t, reader(t, files, Start{}), 1, 2, 3, 4, 5, 6)
	wantKeys(t, reader(t, files.WithKeys(ring{newKey}).OnlyEncrypted(), After(id(4))), 5, 6)
	if b := contents(t, files.Path(2)); bytes.Contains(b, []byte("secret")) || bytes.Contains(b, []byte("items")) {
		t.Errorf("the file shows what it holds: %q", b)
	}
	keys, err := readKeys(reader(t, files.WithKeys(ring{oldKey}), Start{}))
	if wrong, is := errors.AsType[*KeyError](err); !is || *wrong != (KeyError{File: files.Path(1), Name: "shop", ID: newKey.ID(), Wrong: true}) || len(keys) != 3 {
		t.Errorf("got %v, %v", keys, err)
	}
	_, err = readKeys(reader(t, files.WithKeys(nil), Start{}))
	wantError(t, err, "missing key", "aa000000000")
	_, err = readKeys(reader(t, threeFiles(t).OnlyEncrypted(), Start{}))
	wantError(t, err, "is not encrypted")
}

func wantDamage(t *testing.T, files Files, seq uint32, bad []byte, what string) {
	t.Helper()
	good := contents(t, files.Path(seq))
	must(t, os.WriteFile(files.Path(seq), bad, 0o600))
	r := NewReader(files, Start{})
	defer r.Close()
	_, err := readKeys(r)
	if _, is := errors.AsType[*DamageError](err); !is && !errors.Is(err, errNewer) {
		t.Fatalf("%s of file %d: got %v", what, seq, err)
	}
	must(t, os.WriteFile(files.Path(seq), good, 0o600))
}

func TestDamageIsNeverTakenForAWrongKey(t *testing.T) {
	files := encryptedFiles(t)
	for seq := range uint32(3) {
		good := contents(t, files.Path(seq))
		for i := range good {
			bad := bytes.Clone(good)
			bad[i] ^= 0x10
			wantDamage(t, files, seq, bad, fmt.Sprint("byte ", i))
		}
	}
}

func TestAForgeryWithGoodChecksumsIsRefused(t *testing.T) {
	files := encryptedFiles(t)
	h, err := files.readHeader(0, "")
	must(t, err)
	good := contents(t, files.Path(0))
	for offset := h.size; offset < int64(len(good)); {
		b, err := parseBlock(good[offset:], h.salt())
		must(t, err)
		for i := offset + 4; i < b.end(); i++ {
			bad := bytes.Clone(good)
			if bad[i] ^= 1; i >= offset+60 && i < offset+blockHeaderSize || i >= offset+8 && i < offset+12 {
				continue
			}
			order.PutUint32(bad[offset+60:], checksum(bad[offset+blockHeaderSize:b.end()]))
			order.PutUint32(bad[offset+64:], crc32.Update(h.salt(), castagnoli, bad[offset:offset+64]))
			wantDamage(t, files, 0, bad, fmt.Sprint("byte ", i))
		}
		offset = b.end()
	}
	body := bytes.Replace(good[preambleSize:h.size-4], []byte("postgresql"), []byte("yugabytedb"), 1)
	wantDamage(t, files, 0, append(frameHeader(body), good[h.size:]...), "the header")
}

// testdata/v1/en is never written again.
func TestVersion1EncryptionStaysReadable(t *testing.T) {
	wantKeys(t, reader(t, At("testdata/v1/en").WithKeys(ring{oldKey, newKey}).OnlyEncrypted(), Start{}), 1, 2, 3, 4, 5, 6)
}
