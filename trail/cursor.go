package trail

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// Events that cursor.next reports in place of a block.
var (
	// errNextFile: the cursor now stands at the start of the next file.
	errNextFile = errors.New("next file")
	// errFileEnd: it stands where the next file says that this one ends.
	errFileEnd = errors.New("end of the file")
	// errVoided: a restarted writer has ended the file before the cursor, or
	// the file itself is no longer there.
	errVoided = errors.New("the trail has changed beneath its reader")
)

// Tail says how the files present end.
type Tail struct {
	File string
	// Position is where the last intact block ends.
	Position Position
	State    TailState
	// Last is the last commit in the files.
	Last CommitID
}

// TailState tells a whole trail from a cut one.
type TailState uint8

const (
	// Unsealed means that the writer is running or crashed, or the copy was cut.
	Unsealed TailState = iota
	// Stopped means that the writer sealed the file at a clean stop.
	Stopped
	// RolledOver means that the writer went on in a file that is not here.
	RolledOver
	// Short means that the next file is here, and says that this one is longer.
	Short
)

// listInterval limits how often a cursor that waits lists the folder. One that takes long to list is listed less often.
const listInterval = time.Second

// cursor walks a trail's blocks from file to file, and decides whether a block
// that it cannot read is damaged or just not written yet.
type cursor struct {
	file      *file
	offset    int64
	progress  progress
	state     TailState
	successor *header // nil until the next file is seen
	nextList  time.Time
}

func (f Files) openCursor(h header) (*cursor, error) {
	file, err := f.openFile(h)
	if err != nil {
		return nil, err
	}
	c := &cursor{file: file, offset: h.size, progress: h.progress()}
	// A fault in the next file is reported when the cursor gets there.
	_ = c.findSuccessor()
	return c, nil
}

// fork returns a cursor at the same place that moves on its own.
func (c *cursor) fork() (*cursor, error) {
	file, err := c.file.files.openBytes(c.file.header)
	if err != nil {
		return nil, err
	}
	fork := *c
	fork.file, file.cipher = file, c.file.cipher
	return &fork, nil
}

func (c *cursor) close() { c.file.close() }

func (c *cursor) position() Position { return Position{Seq: c.file.Seq, Offset: c.offset} }

// next returns the next block that holds records, and its payload, which is
// valid until the next call. It authenticates all that it passes.
func (c *cursor) next() (block, []byte, error) {
	for {
		b, payload, err := c.step()
		if err == nil {
			if payload, err = c.file.decrypt(b, payload); err != nil {
				c.offset = b.offset // so that it is met again
			}
		}
		if err != nil || b.kind == kindData {
			return b, payload, err
		}
	}
}

// step returns the next block of any kind, as it is stored.
func (c *cursor) step() (block, []byte, error) {
	b, payload, err := c.block()
	if errors.Is(err, errFileEnd) {
		err = c.leaveFile()
	}
	return b, payload, err
}

func (c *cursor) atEnd() bool { return c.successor != nil && c.offset >= c.successor.PreviousEnd }

// block is step within one file.
func (c *cursor) block() (block, []byte, error) {
	for fresh := false; ; {
		if c.atEnd() {
			return block{}, nil, errFileEnd
		}
		b, payload, err := c.file.blockAt(c.offset)
		switch {
		case err == nil:
			c.pass(b)
			return b, payload, nil
		case !mayBeTorn(err):
			return b, nil, err
		case fresh:
			return b, nil, c.judge(err)
		default:
			// The successor comes first: a file that has one is complete,
			// so what is read after seeing it is final.
			if err := errors.Join(c.findSuccessor(), c.file.refresh()); err != nil {
				return b, nil, err
			}
			fresh = true
		}
	}
}

func (c *cursor) pass(b block) {
	c.offset, c.progress = b.end(), b.progress
	switch b.kind {
	case kindStop:
		c.state = Stopped
	case kindRollover:
		c.state = RolledOver
	default:
		c.state = Unsealed
	}
}

func (c *cursor) findSuccessor() error {
	if c.successor != nil {
		return nil
	}
	h, err := c.file.files.readHeader(c.file.Seq+1, c.file.ID)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errShortHeader) {
		return nil // not there yet, or just being copied
	}
	if err == nil {
		c.successor = &h
	}
	return err
}

func (c *cursor) leaveFile() error {
	h := *c.successor
	if c.offset > h.PreviousEnd {
		return errVoided
	}
	if c.file.Encryption != nil && c.offset == c.file.size {
		return c.file.errorAt(c.offset, errors.New("the file is encrypted, but has no block that vouches for its header"))
	}
	if h.Last.ID != c.progress.last {
		return c.file.files.errorAt(Position{Seq: h.Seq},
			fmt.Errorf("the file follows commit %s, but the one before it ends with commit %s", h.Last.ID, c.progress.last))
	}
	next, err := c.file.files.openCursor(h)
	if err != nil {
		return err
	}
	c.close()
	*c = *next
	return errNextFile
}

// judge returns ErrEnd, unless there is evidence that the unreadable block at
// the cursor was once whole or that a file is missing.
func (c *cursor) judge(fault error) error {
	incomplete := errors.Is(fault, errIncomplete)
	if c.successor != nil {
		if !incomplete {
			return c.file.errorAt(c.offset, fault)
		}
		c.state = Short
		return ErrEnd
	}
	if c.file.isDamagedSeal(c.offset, c.progress) {
		return c.file.errorAt(c.offset, fault)
	}
	if !incomplete {
		if err := c.checkUnsynced(); err != nil {
			return err
		}
	}
	return c.checkNoLaterFile()
}

func (c *cursor) checkUnsynced() error {
	synced, err := c.file.syncedBeyond(c.offset)
	if !synced {
		return err
	}
	// The writer may have finished the block since it was read.
	if err := c.file.refresh(); err != nil {
		return err
	}
	if _, _, err = c.file.blockAt(c.offset); mayBeTorn(err) {
		return c.file.errorAt(c.offset, err)
	}
	return err
}

func (c *cursor) checkNoLaterFile() error {
	begun := time.Now()
	if begun.Before(c.nextList) {
		return ErrEnd
	}
	files, next := c.file.files, c.file.Seq+1
	seqs, err := files.List()
	if c.nextList = begun.Add(max(listInterval, 20*time.Since(begun))); err != nil {
		return err
	}
	if len(seqs) == 0 || seqs[len(seqs)-1] < next {
		return ErrEnd
	}
	_, err = files.readHeader(next, c.file.ID)
	switch last := seqs[len(seqs)-1] == next; {
	case errors.Is(err, fs.ErrNotExist):
		return files.missing(next)
	case err == nil: // it has only just appeared
		return ErrEnd
	case last && errors.Is(err, errShortHeader):
		c.state = RolledOver
		return ErrEnd
	}
	return err
}

// firstEnd returns the next commit ahead of the cursor, or nil if an abandon
// comes first. It inflates only the block that holds it.
func (c *cursor) firstEnd() (*Commit, error) {
	for {
		b, payload, err := c.next()
		switch {
		case errors.Is(err, errVoided), errors.Is(err, errNextFile) && !c.file.Continues:
			return nil, nil
		case errors.Is(err, errNextFile):
		case err != nil:
			return nil, err
		case b.flags&hasEnds != 0:
			ends, err := c.file.endsOf(b, payload)
			if err != nil {
				return nil, err
			}
			return ends[0], nil
		}
	}
}

// endsOf returns the commits of a block that has the flag hasEnds, with nil
// for each abandon.
func (f *file) endsOf(b block, payload []byte) ([]*Commit, error) {
	raw, err := f.inflate(nil, b, payload)
	if err != nil {
		return nil, err
	}
	var ends []*Commit
	err = eachRecord(raw, func(typ byte, body []byte) (bool, error) {
		end, found, err := decodeEnd(typ, body)
		if found {
			ends = append(ends, end)
		}
		return true, err
	})
	if err == nil && len(ends) == 0 {
		err = errMalformed
	}
	if err != nil {
		return nil, f.errorAt(b.offset, err)
	}
	return ends, nil
}
