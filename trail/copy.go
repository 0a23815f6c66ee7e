package trail

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"
)

// Head is what a file says of itself. It can be read without a key.
type Head struct {
	Info
	Seq uint32 `json:"seq"`
	// Sum differs between two files that were written under one name.
	Sum uint32 `json:"sum"`
	// PreviousEnd is the length of the file before it, or zero in a trail's first.
	PreviousEnd int64 `json:"previous_end,omitempty"`
	// These are of the key that it is encrypted with, if any.
	KeyName string `json:"key_name,omitempty"`
	KeyID   string `json:"key_id,omitempty"`
}

func (h *header) head() Head {
	head := Head{Info: h.Info, Seq: h.Seq, Sum: h.crc, PreviousEnd: h.PreviousEnd}
	if e := h.Encryption; e != nil {
		head.KeyName, head.KeyID = e.KeyName, e.KeyID
	}
	return head
}

// ReadHead reads the beginning of a trail file.
func ReadHead(r io.Reader) (Head, error) {
	h, err := decodeHeader(r)
	return h.head(), err
}

// Head reads a file's. It fails with fs.ErrNotExist if there is no such file.
func (f Files) Head(seq uint32) (Head, error) {
	h, err := f.readHeader(seq, "")
	return h.head(), err
}

// Intact returns where a file's first block begins that is incomplete or fails a checksum.
func (f Files) Intact(seq uint32) (int64, error) {
	h, err := f.readHeader(seq, "")
	if err != nil {
		return 0, err
	}
	file, err := f.openBytes(h)
	if err != nil {
		return 0, err
	}
	defer file.close()
	for offset := h.size; ; {
		b, _, err := file.blockAt(offset)
		if mayBeTorn(err) {
			return offset, nil
		} else if err != nil {
			return 0, err
		}
		offset = b.end()
	}
}

// Piece is some bytes of a file, just as they are.
type Piece struct {
	Trail string // its ID
	At    Position
	Bytes []byte
	// Final is set if the file ends with them for good, and Full if more of it may be waiting.
	Final, Full bool
	// Last is the last commit up to their end, and Latest the highest commit time.
	Last   CommitID
	Latest time.Time
}

// End is where the next piece of the file begins.
func (p *Piece) End() Position {
	return Position{Seq: p.At.Seq, Offset: p.At.Offset + int64(len(p.Bytes))}
}

// pieceSize is passed by up to a block.
const pieceSize = 4 << 20

// Copier reads a trail's files as they grow, for a copy that is to equal them byte for
// byte. It hands out nothing that is damaged, or that a crash could yet take back.
type Copier struct {
	// Layouts, if it is set, is shown each layout of a file before any bytes that follow it are handed out. Only that needs a key.
	Layouts func(*Table) error

	files  Files
	at     Position // of the next piece
	cursor *cursor
	synced bool // the file's name is
	ended  bool // its final piece has been handed out
	buffer []byte
}

// NewCopier starts at a file's beginning, or where a piece or Intact has ended.
func NewCopier(files Files, at Position) *Copier { return &Copier{files: files, at: at} }

// Close releases the open file.
func (c *Copier) Close() {
	if c.cursor != nil {
		c.cursor.close()
	}
}

// Next returns the next piece, which is valid until the next call, or ErrEnd. Any other error is final.
func (c *Copier) Next() (Piece, error) {
	if err := c.place(); err != nil {
		return Piece{}, err
	}
	p, err := c.gather()
	if err != nil {
		return p, err
	}
	// A writer that restarts keeps every whole block that is on the disk.
	if err = c.files.fs.Sync(c.files.name(p.At.Seq)); err == nil && !c.synced {
		err = c.files.fs.Sync(".")
	}
	c.at, c.buffer, c.synced, c.ended = p.End(), p.Bytes, true, p.Final
	return p, err
}

// place sees to it that the cursor is in the file of the next piece, at its beginning.
func (c *Copier) place() error {
	if c.cursor == nil {
		return c.open()
	}
	if !c.ended {
		return nil
	}
	if _, _, err := c.cursor.step(); !errors.Is(err, errNextFile) {
		return cmp.Or(err, c.cursor.file.errorAt(c.at.Offset, errors.New("the file goes on after its seal")))
	}
	c.at, c.synced, c.ended = Position{Seq: c.cursor.file.Seq}, false, false
	return nil
}

func (c *Copier) open() error {
	h, err := c.files.readHeader(c.at.Seq, "")
	if errors.Is(err, fs.ErrNotExist) {
		return c.files.missing(c.at.Seq)
	} else if err != nil {
		return err
	}
	files := c.files
	files.keyless = c.Layouts == nil
	if c.cursor, err = files.openCursor(h); err != nil {
		return err
	}
	for c.cursor.offset < c.at.Offset && !c.cursor.atEnd() && err == nil {
		_, _, err = c.block()
	}
	if err != nil && !errors.Is(err, ErrEnd) && !errors.Is(err, errFileEnd) {
		return err
	}
	if _, err := c.cursor.file.read(max(c.at.Offset-1, 0), 1); err != nil || c.at.Offset > 0 && c.cursor.offset != c.at.Offset && !c.cursor.atEnd() {
		return c.cursor.file.errorAt(c.cursor.offset, fmt.Errorf("the copy of the file goes on to offset %d, and the file itself does not", c.at.Offset))
	}
	return nil
}

func (c *Copier) gather() (p Piece, err error) {
	p = Piece{Trail: c.cursor.file.ID, At: c.at, Bytes: c.buffer[:0]}
	if c.at.Offset == 0 {
		err = c.take(&p, c.cursor.file.size)
	}
	for err == nil && !p.Final && len(p.Bytes) < pieceSize {
		err = c.takeBlock(&p)
	}
	p.Full = err == nil && !p.Final
	if p.Last = c.cursor.progress.last; !p.Last.IsZero() {
		p.Latest = time.UnixMicro(c.cursor.progress.latest).UTC()
	}
	if errors.Is(err, ErrEnd) && len(p.Bytes) > 0 {
		return p, nil
	}
	return p, err
}

func (c *Copier) take(p *Piece, n int64) error {
	b, err := c.cursor.file.read(p.End().Offset, int(n))
	p.Bytes = append(p.Bytes, b...)
	return err
}

func (c *Copier) takeBlock(p *Piece) error {
	if c.cursor.atEnd() { // what a crash has left beyond the end is void, and is copied all the same
		err := c.take(p, readAhead)
		if p.Final = errors.Is(err, errIncomplete); p.Final {
			return nil
		}
		return err
	}
	b, payload, err := c.block()
	if errors.Is(err, errFileEnd) {
		return nil
	} else if err != nil {
		return err
	}
	p.Bytes = append(b.appendHeader(p.Bytes, c.cursor.file.salt), payload...)
	p.Final = b.kind == kindStop || b.kind == kindRollover
	return nil
}

func (c *Copier) block() (block, []byte, error) {
	b, payload, err := c.cursor.block()
	if err == nil && c.Layouts != nil && b.flags&hasLayouts != 0 {
		err = c.showLayouts(b, payload)
	}
	return b, payload, err
}

func (c *Copier) showLayouts(b block, payload []byte) error {
	f := c.cursor.file
	payload, err := f.decrypt(b, payload)
	if err != nil {
		return err
	}
	raw, err := f.inflate(nil, b, payload)
	if err != nil {
		return err
	}
	d := newDecoder()
	err = eachRecord(raw, func(typ byte, body []byte) (bool, error) {
		if typ != typeLayout {
			return true, nil
		}
		return true, d.declare(body)
	})
	if err != nil {
		return f.errorAt(b.offset, err)
	}
	for _, table := range d.layouts {
		err = cmp.Or(err, c.Layouts(table))
	}
	return err
}
