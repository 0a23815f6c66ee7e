package trail

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"
)

// FormatVersion is the version of the files that this release writes, and the
// highest that it reads.
const FormatVersion = 1

// A file starts with magic(8) | version(4) | length(4) | crc(4), which keep
// this shape in every version, then the header as JSON and its own crc(4).
const (
	fileMagic     = "TGTRAIL\n"
	preambleSize  = 20
	maxHeaderSize = 1 << 20
)

var (
	order      = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Info is what every file says about its trail.
type Info struct {
	// ID is the same in all files of a trail, and in no other's.
	ID     string `json:"trail"`
	Source Source `json:"source"`
}

// Source says where a trail's changes come from.
type Source struct {
	Kind     string `json:"kind"`
	Version  string `json:"version"`
	System   string `json:"system"`
	Database string `json:"database"`
	// Encoding is the database's own. The trail is UTF-8 whatever it is.
	Encoding string `json:"encoding"`
	// Monetary is its lc_monetary, which says what a money value's number means.
	Monetary string `json:"monetary,omitempty"`
	Slot     string `json:"slot"`
	// Stream is YugabyteDB's id for the slot. Its positions mean nothing in another.
	Stream string `json:"stream,omitempty"`
	Plugin string `json:"plugin"`
	// Since is the position after which capture began, and SinceTime when that was.
	Since     CommitID  `json:"since"`
	SinceTime time.Time `json:"since_time,omitzero"`
}

type header struct {
	Info
	Seq     uint32    `json:"seq"`
	Created time.Time `json:"created"`
	// PreviousEnd is final: bytes of the previous file beyond it are void.
	// It is zero in a trail's first file.
	PreviousEnd int64 `json:"previous_end,omitzero"`
	// Continues is set if a transaction that began earlier goes on here.
	// Otherwise one that the previous file left open is abandoned.
	Continues  bool        `json:"continues,omitzero"`
	Last       Commit      `json:"last_commit,omitzero"`
	LatestTime int64       `json:"latest_time,omitzero"`
	Encryption *encryption `json:"encryption,omitempty"`

	size int64 // where the first block starts
	// These are of the JSON.
	crc    uint32
	digest [sha256.Size]byte
}

func (h *header) progress() progress { return progress{last: h.Last.ID, latest: h.LatestTime} }

// salt ties a block's header to its file, so that stale blocks which a crash
// exposes on the disk never pass as this file's.
func (h *header) salt() uint32 { return checksum(order.AppendUint32([]byte(h.ID), h.Seq)) }

func (h *header) encode() ([]byte, error) {
	body, err := json.Marshal(h)
	h.digest = sha256.Sum256(body)
	return frameHeader(body), err
}

func frameHeader(body []byte) []byte {
	b := order.AppendUint32([]byte(fileMagic), FormatVersion)
	b = order.AppendUint32(b, uint32(len(body)))
	b = order.AppendUint32(b, checksum(b))
	return order.AppendUint32(append(b, body...), checksum(body))
}

var errShortHeader = errors.New("the file ends inside its header")

// readHeader checks that the file is the one its name says, and of the trail
// with the given id, if there is one.
func (f Files) readHeader(seq uint32, id string) (header, error) {
	file, err := f.open(seq)
	if err != nil {
		return header{}, err
	}
	defer file.Close()
	r := &faultReader{Reader: io.NewSectionReader(file, 0, preambleSize+maxHeaderSize+4)}
	h, err := decodeHeader(r)
	switch {
	case r.fault != nil:
		return header{}, r.fault
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errShortHeader
	case err != nil:
	case id != "" && h.ID != id:
		err = fmt.Errorf("the file belongs to trail %q, not %q", h.ID, id)
	case h.Seq != seq:
		err = fmt.Errorf("the file was written as %s", f.name(h.Seq))
	case h.Encryption != nil && h.Encryption.Cipher != cipherName:
		err = fmt.Errorf("encryption by %q %w", h.Encryption.Cipher, errNewer)
	}
	if err != nil {
		return header{}, f.errorAt(Position{Seq: seq}, err)
	}
	return h, nil
}

// faultReader tells a file that cannot be read just now from one that holds the wrong bytes.
type faultReader struct {
	io.Reader
	fault error
}

func (r *faultReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	if !errors.Is(err, io.EOF) {
		r.fault = err
	}
	return n, err
}

func decodeHeader(r io.Reader) (h header, err error) {
	var pre [preambleSize]byte
	if _, err := io.ReadFull(r, pre[:]); err != nil {
		return h, err
	}
	version, size := order.Uint32(pre[8:]), order.Uint32(pre[12:])
	switch {
	case string(pre[:8]) != fileMagic:
		return h, errors.New("the file does not start as a Trailgate trail does")
	case checksum(pre[:16]) != order.Uint32(pre[16:]):
		return h, errors.New("the file header fails its checksum")
	case version > FormatVersion:
		return h, fmt.Errorf("format version %d %w", version, errNewer)
	case size > maxHeaderSize:
		return h, fmt.Errorf("the file header claims %d bytes", size)
	}
	body := make([]byte, size+4)
	if _, err := io.ReadFull(r, body); err != nil {
		return h, err
	}
	if checksum(body[:size]) != order.Uint32(body[size:]) {
		return h, errors.New("the file header fails its checksum")
	}
	h.size, h.crc, h.digest = preambleSize+int64(len(body)), order.Uint32(body[size:]), sha256.Sum256(body[:size])
	return h, json.Unmarshal(body[:size], &h)
}
