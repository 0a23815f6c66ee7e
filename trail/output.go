package trail

import (
	"cmp"
	"fmt"
	"time"
)

func (w *Writer) fail(err error) {
	if w.err == nil && err != nil {
		w.err = fmt.Errorf("writing trail file %s: %w", w.files.Path(w.header.Seq), err)
	}
}

// writeBlocks empties w.raw. It is longer than a block only if it holds a
// single record, which is then written in fragments.
func (w *Writer) writeBlocks() {
	raw := w.raw
	for ; len(raw) > maxRaw; raw = raw[maxRaw:] {
		w.writeBlock(kindData, hasMore, raw[:maxRaw])
	}
	if len(raw) > 0 {
		w.writeBlock(kindData, w.flags, raw)
		w.dirty = true
	}
	if w.raw, w.flags = w.raw[:0], 0; cap(w.raw) > 2*maxRaw {
		w.raw = nil
	}
}

func (w *Writer) writeBlock(kind blockKind, flags blockFlags, raw []byte) {
	if w.err != nil {
		return
	}
	w.out = append(w.out[:0], make([]byte, blockHeaderSize)...)
	if len(raw) > 0 {
		w.out = compressor.EncodeAll(raw, w.out)
	}
	b := block{kind: kind, flags: flags, raw: uint32(len(raw)), offset: w.offset, synced: w.synced, progress: w.progress}
	w.out = b.frame(w.out, w.salt, w.cipher)
	w.append(w.out)
}

func (w *Writer) append(b []byte) {
	n, err := w.file.Write(b)
	w.offset += int64(n)
	w.fail(err)
}

func (w *Writer) sync() {
	if w.err == nil {
		w.fail(w.file.Sync())
	}
	if w.err == nil {
		w.synced, w.dirty = w.offset, false
	}
}

// seal closes the file. The seal vouches for every byte before it.
func (w *Writer) seal(kind blockKind) {
	w.writeBlocks()
	w.sync()
	w.writeBlock(kind, 0, nil)
	w.sync()
	w.fail(w.file.Close())
	w.file = nil
}

// publish starts the next file. It gets its name only once its header is on
// the disk, and the previous file is there up to w.offset.
func (w *Writer) publish() {
	if w.err != nil {
		return
	}
	h := header{
		Info: w.header.Info, Seq: w.header.Seq, Created: time.Now().UTC(),
		PreviousEnd: w.offset, Continues: w.open, Last: w.last, LatestTime: w.progress.latest,
	}
	if h.PreviousEnd > 0 {
		h.Seq++
	}
	encoded := w.begin(h)
	if w.err != nil {
		return
	}
	name := w.files.name(h.Seq)
	file, err := w.files.fs.Create(name + ".tmp")
	if w.fail(err); err != nil {
		return
	}
	w.file = file
	if w.append(encoded); w.cipher != nil {
		w.writeBlock(kindMark, 0, nil) // only a block can vouch for the header
	}
	if w.sync(); w.err == nil {
		w.fail(w.files.fs.Rename(name+".tmp", name))
		w.fail(w.files.fs.Sync("."))
	}
}

// begin makes a header the current one, with the key that is current now, and returns its bytes.
func (w *Writer) begin(h header) []byte {
	w.header, w.salt, w.offset, w.synced = h, h.salt(), 0, 0
	clear(w.layouts)
	var key Key
	var err error
	if w.key != nil {
		key, err = w.key()
		w.header.Encryption = newEncryption(key)
	}
	encoded, unencoded := w.header.encode()
	if w.fail(cmp.Or(err, unencoded)); w.key != nil {
		w.cipher = key.cipherFor(&w.header)
	}
	return encoded
}
