package trail

import (
	"encoding/binary"
	"math/bits"
)

// A record is type(1) | length(uvarint) | body. An Op is the type of its records.
const (
	typeLayout   = 7
	typeOptional = 0x80 // from here up, a reader skips the types it does not know
	typeTokens   = typeOptional

	truncateRestartsIdentity = 1

	// A value's tag is its Kind, plus its length if it is Text.
	tagText = uint64(Text)
)

// maxRecord leaves room for an old and a new row of PostgreSQL's largest size.
const maxRecord = 2<<30 - 1

func uvarintSize(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

func appendFrame(dst []byte, typ byte, bodySize int) []byte {
	return binary.AppendUvarint(append(dst, typ), uint64(bodySize))
}

func frameSize(bodySize int) int { return 1 + uvarintSize(uint64(bodySize)) + bodySize }

func rowSize(row []Value) int {
	size := uvarintSize(uint64(len(row)))
	for _, v := range row {
		if v.Kind == Text {
			size += uvarintSize(tagText+uint64(len(v.Text))) + len(v.Text)
		} else {
			size++
		}
	}
	return size
}

func appendRow(dst []byte, row []Value) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(row)))
	for _, v := range row {
		if v.Kind == Text {
			dst = append(binary.AppendUvarint(dst, tagText+uint64(len(v.Text))), v.Text...)
		} else {
			dst = append(dst, byte(v.Kind))
		}
	}
	return dst
}

func appendCommit(dst []byte, c *Commit) []byte {
	dst = binary.AppendUvarint(dst, uint64(c.ID.Epoch))
	dst = binary.AppendUvarint(dst, c.ID.LSN)
	dst = binary.AppendVarint(dst, c.Time.UnixMicro())
	dst = binary.AppendUvarint(dst, c.XID)
	dst = binary.AppendUvarint(dst, uint64(len(c.Token)))
	if dst = append(dst, c.Token...); c.ID.Step > 0 {
		dst = binary.AppendUvarint(dst, c.ID.Step)
	}
	return dst
}
