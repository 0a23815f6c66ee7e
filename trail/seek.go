package trail

import (
	"errors"
	"io/fs"
	"slices"
	"time"
)

// Start says where a Reader begins. The zero Start is the trail's beginning.
type Start struct {
	id   CommitID
	time time.Time
}

// After starts with the first transaction whose ID is greater than id.
func After(id CommitID) Start { return Start{id: id} }

// AfterTime starts with the first transaction that committed later than t.
func AfterTime(t time.Time) Start { return Start{time: t} }

// skips reports whether every transaction up to p lies before the start.
func (s Start) skips(p progress) bool {
	if !s.time.IsZero() {
		return p.latest <= s.time.UnixMicro()
	}
	return p.last.Compare(s.id) <= 0
}

// mark is a place between two transactions: after the first ends of a block.
type mark struct {
	file   header
	offset int64
	ends   int
}

// seek places the cursor at r.start. A transaction's identity is in its last
// record, so this takes two passes: one finds the place, one goes there.
func (r *Reader) seek() error {
	h, err := r.startFile()
	if err != nil {
		return err
	}
	m, err := r.findMark(h)
	if err != nil {
		return err
	}
	if r.cursor, err = r.files.openCursor(m.file); err != nil {
		return err
	}
	if err := r.goTo(m); err != nil {
		r.Close()
		return err
	}
	r.tail = Tail{}
	return nil
}

// startFile returns the last file that no wanted commit precedes.
func (r *Reader) startFile() (header, error) {
	first, seqs, err := r.files.first(r.id)
	if err != nil {
		return first, err
	}
	r.id = first.ID
	if r.start == (Start{}) {
		if first.PreviousEnd != 0 {
			return first, r.gapBefore(first)
		}
		return first, nil
	}
	for _, seq := range slices.Backward(seqs) {
		// A file with a bad header is reported when the cursor gets there.
		h, err := r.files.readHeader(seq, r.id)
		if _, damaged := errors.AsType[*DamageError](err); damaged || errors.Is(err, errNewer) || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || r.start.skips(h.progress()) {
			return h, err
		}
	}
	return first, r.gapBefore(first)
}

func (r *Reader) gapBefore(first header) error {
	gap := &GapError{First: r.files.Path(first.Seq), Needs: r.files.Path(first.Seq - 1)}
	gap.Earliest = CommitID{Epoch: max(first.Last.ID.Epoch, 1), LSN: first.Last.ID.LSN, Step: first.Last.ID.Step}
	if !first.Continues {
		return gap
	}
	gap.Earliest = CommitID{}
	c, err := r.files.openCursor(first)
	if err != nil {
		return err
	}
	defer c.close()
	if commit, _ := c.firstEnd(); commit != nil {
		gap.Earliest = commit.ID
	}
	return gap
}

// findMark looks for the last skipped end in h's file, and in earlier ones for
// as long as they hold the beginning of the first wanted transaction.
func (r *Reader) findMark(h header) (mark, error) {
	for newest := true; ; newest = false {
		m, err := r.lastSkippedEnd(h, newest)
		if err != nil || m.ends > 0 || !h.Continues {
			return m, err
		}
		previous, err := r.files.readHeader(h.Seq-1, r.id)
		if errors.Is(err, fs.ErrNotExist) {
			return m, r.gapBefore(h)
		}
		if err != nil {
			return m, err
		}
		h = previous
	}
}

func (r *Reader) lastSkippedEnd(h header, newest bool) (mark, error) {
	m := mark{file: h, offset: h.size}
	if r.start == (Start{}) {
		return m, nil
	}
	c, err := r.files.openCursor(h)
	if err != nil {
		return m, err
	}
	defer c.close()
	for {
		before := c.progress
		b, payload, err := c.next()
		switch {
		case errors.Is(err, errNextFile):
			if newest && r.start.skips(c.progress) {
				// The file appeared after the folder was listed.
				return r.findMark(c.file.header)
			}
			return m, nil
		case errors.Is(err, errVoided):
			return r.lastSkippedEnd(h, newest)
		case errors.Is(err, ErrEnd) && newest && r.start.time.IsZero() && before.last == r.start.id:
			return m, nil
		case errors.Is(err, ErrEnd):
			// The trail has not reached the start, so the next transaction
			// may yet be one to skip. A later call seeks again.
			r.tail = c.tail()
			return m, err
		case err != nil:
			return m, err
		case b.flags&hasEnds == 0:
		case r.start.skips(b.progress):
			m.offset, m.ends = b.offset, allEnds
		default:
			ends, err := c.file.endsOf(b, payload)
			if n := r.start.countSkipped(ends, before); n > 0 {
				m.offset, m.ends = b.offset, n
			}
			return m, err
		}
	}
}

// allEnds is more than a block can hold.
const allEnds = maxRaw

func (s Start) countSkipped(ends []*Commit, p progress) int {
	for i, commit := range ends {
		if commit != nil {
			if p.advance(commit); !s.skips(p) {
				return i
			}
		}
	}
	return len(ends)
}

// goTo moves the cursor from its file's start to m, and takes in the layouts
// on the way.
func (r *Reader) goTo(m mark) error {
	clear(r.decoder.layouts)
	r.rest, r.partial = nil, false
	for m.ends > 0 {
		b, payload, err := r.cursor.next()
		if errors.Is(err, errNextFile) || errors.Is(err, errVoided) {
			return ErrEnd // the writer restarted between the passes
		}
		if err != nil {
			return err
		}
		if b.offset < m.offset && b.flags&hasLayouts == 0 {
			continue
		}
		if err := r.inflate(b, payload); err != nil {
			return err
		}
		if b.offset >= m.offset {
			return r.drop(m.ends)
		}
		if err := r.drop(0); err != nil {
			return err
		}
	}
	return nil
}

// drop takes in all layouts of the current block, and leaves in r.rest what
// follows the given number of ends, or the last one if there are fewer.
func (r *Reader) drop(ends int) error {
	for raw := r.rest; len(raw) > 0; {
		typ, body, rest, err := cutRecord(raw)
		if err == nil && typ == typeLayout {
			err = r.decoder.declare(body)
		}
		if err != nil {
			return r.files.errorAt(r.at, err)
		}
		if raw = rest; Op(typ).Ends() && ends > 0 {
			r.rest = rest
			ends--
		}
	}
	return nil
}
