package trail

import (
	"errors"
	"fmt"
	"io/fs"
)

// Before returns the ID after which a Reader starts with the first transaction
// that commits at or beyond a position.
func (f Files) Before(p Position) (CommitID, error) {
	h, err := f.readHeader(p.Seq, "")
	if errors.Is(err, fs.ErrNotExist) {
		return CommitID{}, fmt.Errorf("there is no trail file %s", f.Path(p.Seq))
	}
	if err != nil {
		return CommitID{}, err
	}
	c, err := f.openCursor(h)
	if err != nil {
		return CommitID{}, err
	}
	defer c.close()
	last := c.progress.last
	for c.offset < p.Offset {
		reached := c.offset
		b, _, err := c.next()
		if errors.Is(err, errNextFile) {
			reached = c.file.PreviousEnd
		} else if errors.Is(err, ErrEnd) {
			reached = c.offset
		} else if err != nil {
			return CommitID{}, err
		}
		if err != nil && reached < p.Offset {
			return CommitID{}, fmt.Errorf("trail file %s ends at offset %d, before %d", f.Path(p.Seq), reached, p.Offset)
		}
		if err != nil || b.offset >= p.Offset {
			break
		}
		last = b.last
	}
	// The zero ID would ask for the trail's first file.
	return CommitID{Epoch: max(last.Epoch, 1), LSN: last.LSN, Step: last.Step}, nil
}

// FirstNeeded returns the first file that a Reader needs in order to start
// after id. That is the one in which its first transaction begins, or will.
func (f Files) FirstNeeded(id CommitID) (uint32, error) {
	r := NewReader(f, After(id))
	h, err := r.startFile()
	if err != nil {
		return 0, err
	}
	m, err := r.findMark(h)
	if !errors.Is(err, ErrEnd) {
		return m.file.Seq, err
	}
	// The trail has not reached id. Its open transaction may be the first one wanted.
	for h.Continues {
		previous, err := f.readHeader(h.Seq-1, r.id)
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if h = previous; err != nil {
			return 0, err
		}
	}
	return h.Seq, nil
}
