package trail

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// WriterOptions are what a Writer must know beyond its files.
type WriterOptions struct {
	// ID is the trail's. Existing files must have the same.
	ID string
	// FileSize is the size at which a file is full. It is passed by up to a
	// block and a record.
	FileSize int64
	// FirstSeq numbers the first file, if there is none yet.
	FirstSeq uint32
	// Synced is what an earlier Sync returned, if the caller kept it. A trail
	// that ends before it is refused.
	Synced Position
	// Key, if it is set, is asked for each new file which key is to encrypt it.
	Key func() (Key, error)
}

// Writer appends to a trail. The caller sees to it that a trail has only one.
// After any error the Writer keeps failing: a retried fsync proves nothing.
type Writer struct {
	files    Files
	fileSize int64
	header   header // of the current file
	salt     uint32
	key      func() (Key, error)
	cipher   *fileCipher
	file     WriteFile
	offset   int64 // the file's length
	synced   int64 // how much of it is on the disk
	dirty    bool  // it has records beyond synced
	err      error

	raw     []byte // records not yet in a block
	flags   blockFlags
	out     []byte
	body    []byte
	layouts map[*Table]uint64 // those declared in this file

	last     Commit
	progress progress
	open     bool // changes have been written that have no end yet
}

// OpenWriter recovers the trail, if it exists, and changes none of its bytes.
// Start must be called before Write.
func OpenWriter(files Files, opts WriterOptions) (*Writer, error) {
	w := &Writer{files: files, fileSize: opts.FileSize, key: opts.Key, layouts: map[*Table]uint64{}}
	w.header.ID, w.header.Seq = opts.ID, opts.FirstSeq
	if err := w.recover(opts.Synced); err != nil {
		return nil, err
	}
	return w, nil
}

// Last returns the trail's last commit, which is zero if there is none.
func (w *Writer) Last() Commit { return w.last }

// Start begins a new file. That abandons a transaction that a crash left open.
func (w *Writer) Start(source Source) error {
	if w.file != nil {
		return errors.New("the trail writer is already started")
	}
	w.header.Source = source
	w.publish()
	return w.err
}

// Write adds a record. It keeps only the record's tables.
func (w *Writer) Write(rec *Record) error {
	if err := w.check(rec); err != nil {
		return err
	}
	rows := rowSize(rec.Old) + rowSize(rec.New)
	if rows+rowSize(rec.Tokens) > maxRecord-2*binary.MaxVarintLen64 {
		return fmt.Errorf("a row of %s takes %d bytes, and a trail record holds at most 2 GiB", rec.Table.Name, rows)
	}
	// Layouts belong to a file, so the file is settled before they are declared.
	if w.offset >= w.fileSize {
		w.rollOver()
	}
	switch rec.Op {
	case OpTruncate:
		w.writeTruncate(rec.Truncate)
	case OpLoad, OpSchema, OpSequence:
		w.writeDirective(rec)
	case OpCommit, OpAbandon:
		w.writeEnd(rec)
	default:
		w.writeRow(rec, rows)
	}
	w.open = !rec.Op.Ends()
	return w.err
}

func (w *Writer) check(rec *Record) error {
	switch {
	case w.err != nil:
		return w.err
	case w.file == nil:
		return errors.New("the trail writer is not started")
	case rec.Op == OpAbandon, rec.Op == OpTruncate && rec.Truncate != nil, rec.Directive.suits(rec.Op) && rec.Table != nil:
		return nil
	case rec.Op == OpCommit && rec.Commit != nil:
		if id := rec.Commit.ID; id.Epoch == 0 || id.Compare(w.last.ID) <= 0 {
			return fmt.Errorf("commit %s cannot follow commit %s", id, w.last.ID)
		}
		return nil
	case rec.Op >= OpInsert && rec.Op <= OpDelete && rec.Table != nil && rec.hasItsRows() && len(rec.Tokens) == len(rec.Table.Tokens):
		return nil
	}
	return fmt.Errorf("a %s record lacks what it needs", rec.Op)
}

func (w *Writer) writeRow(rec *Record, rows int) {
	number := w.declare(rec.Table)
	if len(rec.Tokens) > 0 {
		w.beginRecord(typeTokens, rowSize(rec.Tokens))
		w.raw = appendRow(w.raw, rec.Tokens)
	}
	w.beginRecord(byte(rec.Op), uvarintSize(number)+rows)
	w.raw = appendRow(appendRow(binary.AppendUvarint(w.raw, number), rec.Old), rec.New)
	if len(w.raw) > maxRaw {
		w.writeBlocks()
	}
}

func (w *Writer) writeTruncate(t *Truncate) {
	body := []byte{0}
	if t.RestartIdentity {
		body[0] = truncateRestartsIdentity
	}
	body = binary.AppendUvarint(body, uint64(len(t.Tables)))
	for _, table := range t.Tables {
		body = binary.AppendUvarint(body, w.declare(table))
	}
	w.writeSmall(byte(OpTruncate), body)
}

func (w *Writer) writeDirective(rec *Record) {
	text, err := json.Marshal(rec.Directive)
	w.fail(err)
	body := append(binary.AppendUvarint(nil, w.declare(rec.Table)), text...)
	w.beginRecord(byte(rec.Op), len(body))
	if w.raw = append(w.raw, body...); len(w.raw) > maxRaw {
		w.writeBlocks()
	}
}

func (w *Writer) writeEnd(rec *Record) {
	if w.body = w.body[:0]; rec.Op == OpCommit {
		w.body = appendCommit(w.body, rec.Commit)
	}
	w.writeSmall(byte(rec.Op), w.body)
	w.flags |= hasEnds
	if rec.Op == OpCommit {
		token := append([]byte(nil), rec.Commit.Token...)
		w.last, w.last.Token = *rec.Commit, token
		w.progress.advance(rec.Commit)
	}
}

// declare returns the table's number in this file, writing its layout first
// if need be.
func (w *Writer) declare(table *Table) uint64 {
	number, known := w.layouts[table]
	if !known {
		number = uint64(len(w.layouts))
		w.layouts[table] = number
		layout, err := json.Marshal(table)
		if w.fail(err); len(layout) > maxRaw-2*binary.MaxVarintLen64 {
			w.fail(fmt.Errorf("the layout of %s takes %d bytes, and a block holds at most 1 MiB: leave the table out", table.Name, len(layout)))
		}
		w.writeSmall(typeLayout, append(binary.AppendUvarint(nil, number), layout...))
		w.flags |= hasLayouts
	}
	return number
}

// writeSmall writes a record that a seek must find whole in one block.
func (w *Writer) writeSmall(typ byte, body []byte) {
	if frameSize(len(body)) > maxRaw {
		w.fail(fmt.Errorf("a %s record takes %d bytes, and a block holds at most 1 MiB", Op(typ), len(body)))
		return
	}
	w.beginRecord(typ, len(body))
	w.raw = append(w.raw, body...)
}

func (w *Writer) beginRecord(typ byte, bodySize int) {
	if len(w.raw)+frameSize(bodySize) > maxRaw {
		w.writeBlocks()
	}
	w.raw = appendFrame(w.raw, typ, bodySize)
}

// RollOver goes on in a new file, however full the present one is.
func (w *Writer) RollOver() error {
	if w.file != nil && w.err == nil {
		w.rollOver()
	}
	return w.err
}

func (w *Writer) rollOver() {
	w.seal(kindRollover)
	w.publish()
}

// Flush lets readers see all that was written.
func (w *Writer) Flush() error {
	w.writeBlocks()
	return w.err
}

// Sync makes all that was written durable, and returns where it ends.
func (w *Writer) Sync() (Position, error) {
	if w.writeBlocks(); w.dirty {
		w.sync()
		// Without the mark, damage to the last blocks would pass as a torn write.
		w.writeBlock(kindMark, 0, nil)
	}
	return Position{Seq: w.header.Seq, Offset: w.synced}, w.err
}

// Abandon ends the open transaction, if there is one, without a commit.
func (w *Writer) Abandon() error {
	if !w.open {
		return w.err
	}
	return w.Write(&Record{Op: OpAbandon})
}

// Close abandons the open transaction, and syncs and seals the file.
func (w *Writer) Close() error {
	if w.file != nil {
		w.fail(w.Abandon())
		w.seal(kindStop)
	}
	return w.err
}
