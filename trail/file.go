package trail

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// errIncomplete means that the file ends before the block does.
var errIncomplete = errors.New("the file ends inside a block")

// readAhead spares a file of small blocks a system call for each.
const readAhead = 64 << 10

// file reads the blocks of one trail file.
type file struct {
	header
	files    Files
	salt     uint32
	cipher   *fileCipher
	plain    []byte // the payload last decrypted
	handle   ReadFile
	window   []byte // the bytes last read
	windowAt int64
}

func (f Files) openFile(h header) (*file, error) {
	file, err := f.openBytes(h)
	if err != nil || f.keyless {
		return file, err
	}
	if file.cipher, err = f.cipherOf(&h); err != nil {
		file.close()
		return nil, err
	}
	return file, nil
}

// openBytes needs no key, and its file's blocks can only be checked and copied.
func (f Files) openBytes(h header) (*file, error) {
	handle, err := f.reopen(h)
	if err != nil {
		return nil, err
	}
	return &file{header: h, files: f, salt: h.salt(), handle: handle}, nil
}

// reopen returns errVoided unless the name still belongs to the file with that
// header. A crash can take a new file's name, and the next writer uses it again.
func (f Files) reopen(h header) (ReadFile, error) {
	handle, err := f.open(h.Seq)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errVoided
	}
	if err != nil {
		return nil, err
	}
	var crc [4]byte
	if n, _ := handle.ReadAt(crc[:], h.size-4); n == 4 && order.Uint32(crc[:]) != h.crc {
		_ = handle.Close()
		return nil, errVoided
	}
	return handle, nil
}

// close cannot lose anything: the file was only read.
func (f *file) close() { _ = f.handle.Close() }

// refresh forgets all that was read, and follows the name to the file that now
// has it: rsync replaces a file rather than appending to it.
func (f *file) refresh() error {
	handle, err := f.files.reopen(f.header)
	if err != nil {
		return err
	}
	f.close()
	f.handle, f.window = handle, f.window[:0]
	return nil
}

func (f *file) errorAt(offset int64, err error) error {
	return f.files.errorAt(Position{Seq: f.Seq, Offset: offset}, err)
}

// read returns the n bytes at offset, or those there are and errIncomplete.
// They are valid until the next read.
func (f *file) read(offset int64, n int) ([]byte, error) {
	if offset < f.windowAt || offset+int64(n) > f.windowAt+int64(len(f.window)) {
		size := max(n, readAhead)
		f.window = slices.Grow(f.window[:0], size)[:size]
		got, err := f.handle.ReadAt(f.window, offset)
		f.window, f.windowAt = f.window[:got], offset
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if got < n {
			return f.window, errIncomplete
		}
	}
	return f.window[offset-f.windowAt:][:n], nil
}

// blockAt returns the block at offset if all of it is there and intact. An
// error for which mayBeTorn is false is final.
func (f *file) blockAt(offset int64) (block, []byte, error) {
	h, err := f.read(offset, blockHeaderSize)
	if err != nil {
		return block{}, nil, err
	}
	b, err := parseBlock(h, f.salt)
	if err != nil {
		return b, nil, err
	}
	if err := b.check(offset); err != nil {
		return b, nil, f.errorAt(offset, err)
	}
	payload, err := f.read(offset+blockHeaderSize, int(b.stored))
	if err == nil && checksum(payload) != b.crc {
		err = errPayloadCRC
	}
	return b, payload, err
}

// mayBeTorn reports whether a crash or a write in progress could explain err.
func mayBeTorn(err error) bool {
	return errors.Is(err, errIncomplete) || errors.Is(err, errHeaderCRC) || errors.Is(err, errPayloadCRC)
}

// decrypt returns a payload as it was before encryption, if any. That is valid until the next call.
func (f *file) decrypt(b block, payload []byte) (_ []byte, err error) {
	if f.cipher == nil {
		return payload, nil
	}
	if f.plain, err = f.cipher.decrypt(f.plain[:0], &b, payload); err != nil {
		return nil, f.errorAt(b.offset, err)
	}
	return f.plain, nil
}

// inflate appends the contents of b, whose payload is given, to dst.
func (f *file) inflate(dst []byte, b block, payload []byte) ([]byte, error) {
	dst = slices.Grow(dst, int(b.raw))
	start, end := len(dst), len(dst)+int(b.raw)
	raw, err := decompressor.DecodeAll(payload, dst[start:start:end])
	if err == nil && len(raw) != int(b.raw) {
		err = errors.New("the block is shorter than its header says")
	}
	if err != nil {
		return nil, f.errorAt(b.offset, err)
	}
	return append(dst, raw...), nil
}

// syncedBeyond reports whether a later block states that the byte at offset
// had reached the disk. If so, a fault there is damage and not a torn write.
func (f *file) syncedBeyond(offset int64) (bool, error) {
	for at := offset; ; {
		chunk, err := f.read(at, readAhead)
		if err != nil && !errors.Is(err, errIncomplete) {
			return false, err
		}
		for rest := chunk; ; rest = rest[1:] {
			i := bytes.Index(rest, []byte(blockMagic))
			if i < 0 || len(rest)-i < blockHeaderSize {
				break
			}
			rest = rest[i:]
			if b, err := parseBlock(rest, f.salt); err == nil && b.synced > offset {
				return true, nil
			}
		}
		if len(chunk) < readAhead {
			return false, nil
		}
		at += readAhead - blockHeaderSize
	}
}

// isDamagedSeal reports whether the file ends, at offset, in a seal with one
// wrong byte. Nothing follows a seal that could vouch for it.
func (f *file) isDamagedSeal(offset int64, p progress) bool {
	tail, _ := f.read(offset, blockHeaderSize+tagSize+1)
	if len(tail) < blockHeaderSize {
		return false
	}
	for _, kind := range []blockKind{kindStop, kindRollover} {
		seal := block{kind: kind, offset: offset, synced: offset, progress: p}
		want, wrong := seal.frame(make([]byte, blockHeaderSize), f.salt, f.cipher), 0
		for i := 0; i < len(want) && len(want) == len(tail); i++ {
			if tail[i] != want[i] {
				wrong++
			}
		}
		if wrong == 1 {
			return true
		}
	}
	return false
}
