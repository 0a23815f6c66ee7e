package trail

import (
	"errors"
	"fmt"
	"slices"
)

// recover finds where the last file ends and which commit is its last. Whole
// blocks beyond the synced offset are kept, since a reader may have seen them.
func (w *Writer) recover(synced Position) error {
	seqs, err := w.files.List()
	if err != nil {
		return err
	}
	if len(seqs) == 0 || seqs[len(seqs)-1] < synced.Seq {
		if synced == (Position{}) {
			return nil
		}
		return w.files.missing(synced.Seq)
	}
	if w.header, err = w.files.readHeader(seqs[len(seqs)-1], w.header.ID); err != nil {
		return err
	}
	// The sync comes first, so that what is then read is on the disk.
	if err := errors.Join(w.files.fs.Sync(w.files.name(w.header.Seq)), w.files.fs.Sync(".")); err != nil {
		return err
	}
	file, err := w.files.openFile(w.header)
	if err != nil {
		return err
	}
	defer file.close()
	if err := w.scan(file); err != nil {
		return err
	}
	if end := (Position{Seq: file.Seq, Offset: w.offset}); end.Compare(synced) < 0 {
		return w.files.errorAt(end, fmt.Errorf("the file is intact only up to here, but %d bytes of it were synced", synced.Offset))
	}
	w.synced = w.offset
	return nil
}

func (w *Writer) scan(f *file) error {
	w.offset, w.last, w.progress = f.size, f.Last, f.progress()
	var lastCommitAt int64
	for {
		b, _, fault := f.blockAt(w.offset)
		if mayBeTorn(fault) {
			if damaged, err := f.syncedBeyond(w.offset); err != nil {
				return err
			} else if damaged {
				return f.errorAt(w.offset, fault)
			}
			break
		}
		if fault != nil {
			return fault
		}
		if b.last != w.progress.last {
			lastCommitAt = b.offset
		}
		w.offset, w.progress = b.end(), b.progress
	}
	if lastCommitAt == 0 {
		return nil
	}
	return w.readLastCommit(f, lastCommitAt)
}

func (w *Writer) readLastCommit(f *file, offset int64) error {
	b, payload, err := f.blockAt(offset)
	if err == nil {
		payload, err = f.decrypt(b, payload)
	}
	if err != nil {
		return err
	}
	ends, err := f.endsOf(b, payload)
	for _, commit := range slices.Backward(ends) {
		if commit != nil {
			w.last = *commit
			break
		}
	}
	return err
}
