package trail

import (
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"
)

// A block is a header, then a zstd frame of records. The header is
//
//	magic(4) kind(1) flags(1) zero(2) stored(4) raw(4) offset(8) synced(8)
//	epoch(4) lsn(8) step(8) latest(8) payload-crc(4) header-crc(4)
const (
	blockMagic      = "TGBK"
	blockHeaderSize = 68
	maxRaw          = 1 << 20
	maxStored       = maxRaw + 4096 // zstd adds a little to what it cannot shrink, and encryption its tag
)

type blockKind uint8

const (
	kindData     blockKind = iota + 1
	kindMark               // no records: it only states the synced offset
	kindStop               // the seal of a clean stop
	kindRollover           // the seal of a full file
)

type blockFlags uint8

const (
	hasLayouts blockFlags = 1 << iota
	hasEnds               // it holds a commit or an abandon
	hasMore               // its record goes on in the next block
	knownFlags = hasLayouts | hasEnds | hasMore
)

// progress is how far the source had got at some place in the trail. Neither
// field ever falls, though commit times themselves may.
type progress struct {
	last   CommitID
	latest int64 // the highest commit time so far, in Unix microseconds
}

func (p *progress) advance(c *Commit) {
	p.last, p.latest = c.ID, max(p.latest, c.Time.UnixMicro())
}

type block struct {
	kind        blockKind
	flags       blockFlags
	spare       uint16 // zero, and kept so that a copy is exact
	stored, raw uint32
	offset      int64
	synced      int64
	progress    // at the block's end
	crc         uint32
}

func (b *block) end() int64 { return b.offset + blockHeaderSize + int64(b.stored) }

// frame makes a whole block of out, which has room for the header and then the payload, not yet encrypted.
func (b *block) frame(out []byte, salt uint32, c *fileCipher) []byte {
	if b.stored = uint32(len(out) - blockHeaderSize); c != nil {
		b.stored += tagSize
		out = c.encrypt(out[:blockHeaderSize], b, out[blockHeaderSize:])
	}
	b.crc = checksum(out[blockHeaderSize:])
	b.appendHeader(out[:0], salt)
	return out
}

func (b *block) appendHeader(dst []byte, salt uint32) []byte {
	start := len(dst)
	dst = order.AppendUint32(b.appendFields(dst), b.crc)
	return order.AppendUint32(dst, crc32.Update(salt, castagnoli, dst[start:]))
}

// appendFields appends the header up to its checksums.
func (b *block) appendFields(dst []byte) []byte {
	dst = append(append(dst, blockMagic...), byte(b.kind), byte(b.flags))
	dst = order.AppendUint16(dst, b.spare)
	dst = order.AppendUint32(dst, b.stored)
	dst = order.AppendUint32(dst, b.raw)
	dst = order.AppendUint64(dst, uint64(b.offset))
	dst = order.AppendUint64(dst, uint64(b.synced))
	dst = order.AppendUint32(dst, b.last.Epoch)
	dst = order.AppendUint64(dst, b.last.LSN)
	dst = order.AppendUint64(dst, b.last.Step)
	return order.AppendUint64(dst, uint64(b.latest))
}

var (
	errHeaderCRC  = errors.New("the block header fails its checksum")
	errPayloadCRC = errors.New("the block fails its checksum")
)

// parseBlock reads the header in h, wherever in the file it was found.
func parseBlock(h []byte, salt uint32) (block, error) {
	if string(h[:4]) != blockMagic || crc32.Update(salt, castagnoli, h[:64]) != order.Uint32(h[64:]) {
		return block{}, errHeaderCRC
	}
	return block{
		kind:   blockKind(h[4]),
		spare:  order.Uint16(h[6:]),
		flags:  blockFlags(h[5]),
		stored: order.Uint32(h[8:]),
		raw:    order.Uint32(h[12:]),
		offset: int64(order.Uint64(h[16:])),
		synced: int64(order.Uint64(h[24:])),
		progress: progress{
			last:   CommitID{Epoch: order.Uint32(h[32:]), LSN: order.Uint64(h[36:]), Step: order.Uint64(h[44:])},
			latest: int64(order.Uint64(h[52:])),
		},
		crc: order.Uint32(h[60:]),
	}, nil
}

// check vets a header whose checksum holds, so a fault is never a torn write.
func (b *block) check(offset int64) error {
	switch {
	case b.kind < kindData || b.kind > kindRollover || b.flags&^knownFlags != 0:
		return fmt.Errorf("a block of kind %d with flags %#x %w", b.kind, b.flags, errNewer)
	case b.stored > maxStored || b.raw > maxRaw:
		return fmt.Errorf("a block claims %d bytes, and one holds at most 1 MiB", max(b.stored, b.raw))
	case b.offset != offset:
		return fmt.Errorf("this block was written at offset %d", b.offset)
	}
	return nil
}

// The options are constants that the library accepts, so neither call fails.
var (
	compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxRaw))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(8*maxRaw))
)
