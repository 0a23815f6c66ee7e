package trail

import (
	"errors"
	"fmt"
)

// Reader reads a trail's records in order, while it is being written or after.
// It yields each committed transaction once, whatever crashes the writer had.
// It is not safe for concurrent use.
type Reader struct {
	files Files
	id    string
	// start is where to seek to while cursor is nil. It follows the commits read.
	start   Start
	cursor  *cursor
	decoder decoder

	raw     []byte   // the current block's contents
	rest    []byte   // the part of raw not yet decoded
	at      Position // where raw starts
	partial bool     // raw holds the first fragments of a record
	open    bool     // Next has returned changes that have no end yet
	tail    Tail     // what the last seek found, if it ran into the end
}

// NewReader returns a reader that starts at start. The files need not exist yet.
func NewReader(files Files, start Start) *Reader {
	return &Reader{files: files, start: start, decoder: newDecoder()}
}

// Close releases the open file.
func (r *Reader) Close() {
	if r.cursor != nil {
		r.cursor.close()
		r.cursor = nil
	}
}

// Next returns the next record, or ErrEnd. The record and its values are valid
// until the next call: copy what you keep. Its tables stay valid.
func (r *Reader) Next() (*Record, error) {
	for {
		if len(r.rest) == 0 {
			abandoned, err := r.load()
			if err != nil {
				return nil, err
			}
			if abandoned {
				r.open = false
				return &Record{Op: OpAbandon, Position: r.at}, nil
			}
			continue
		}
		rec, err := r.decodeNext()
		if rec != nil || err != nil {
			return rec, err
		}
	}
}

func (r *Reader) decodeNext() (rec *Record, err error) {
	typ, body, rest, err := cutRecord(r.rest)
	if err == nil {
		rec, err = r.decoder.decode(typ, body)
	}
	if err == nil && rec != nil && rec.Op == OpCommit && rec.Commit.ID.Compare(r.start.id) <= 0 {
		err = fmt.Errorf("commit %s follows commit %s", rec.Commit.ID, r.start.id)
	}
	if err != nil {
		return nil, r.files.errorAt(r.at, err)
	}
	r.rest = rest
	if rec == nil {
		return nil, nil
	}
	rec.Position, r.open = r.at, !rec.Op.Ends()
	if rec.Op == OpCommit {
		r.start = After(rec.Commit.ID)
	}
	return rec, nil
}

// load takes one step towards more records. It reports whether that step
// abandons changes that Next has returned.
func (r *Reader) load() (abandoned bool, err error) {
	if r.cursor == nil {
		if err := r.seek(); !errors.Is(err, errVoided) {
			return false, err
		}
		return false, nil
	}
	b, payload, err := r.cursor.next()
	switch {
	case errors.Is(err, errNextFile):
		clear(r.decoder.layouts)
		r.partial = false
		return r.open && !r.cursor.file.Continues, nil
	case errors.Is(err, errVoided):
		r.Close()
		r.partial = false
		return r.open, nil
	case err != nil:
		return false, err
	}
	return false, r.inflate(b, payload)
}

func (r *Reader) inflate(b block, payload []byte) (err error) {
	if !r.partial {
		r.at = Position{Seq: r.cursor.file.Seq, Offset: b.offset}
		if r.raw = r.raw[:0]; cap(r.raw) > 2*maxRaw {
			r.raw = nil // one huge record must not hold its memory for ever
		}
	}
	if len(r.raw) > maxRecord {
		return r.files.errorAt(r.at, errors.New("a record is longer than the format allows"))
	}
	if r.raw, err = r.cursor.file.inflate(r.raw, b, payload); err != nil {
		return err
	}
	if r.partial = b.flags&hasMore != 0; !r.partial {
		r.rest = r.raw
	}
	return nil
}

// Peek looks ahead, at the cost of reading but not of decoding, for the end of
// the transaction that Next is in. It returns the commit, nil if the
// transaction is abandoned, or ErrEnd if its end is not written yet.
func (r *Reader) Peek() (commit *Commit, err error) {
	found := false
	err = eachRecord(r.rest, func(typ byte, body []byte) (more bool, err error) {
		commit, found, err = decodeEnd(typ, body)
		return !found, err
	})
	switch {
	case err != nil:
		return nil, r.files.errorAt(r.at, err)
	case found:
		return commit, nil
	case r.cursor == nil:
		return nil, ErrEnd
	}
	ahead, err := r.cursor.fork()
	if errors.Is(err, errVoided) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer ahead.close()
	commit, err = ahead.firstEnd()
	r.tail = ahead.tail()
	return commit, err
}

// Tail says how the files end, once Next or Peek has returned ErrEnd. Its File
// is empty if there are none.
func (r *Reader) Tail() Tail {
	if r.cursor != nil && r.cursor.position().Compare(r.tail.Position) >= 0 {
		return r.cursor.tail()
	}
	return r.tail
}

func (c *cursor) tail() Tail {
	return Tail{File: c.file.files.Path(c.file.Seq), Position: c.position(), State: c.state, Last: c.progress.last}
}
