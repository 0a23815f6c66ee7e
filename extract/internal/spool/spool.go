// Package spool keeps the messages of transactions that have not ended yet, in
// memory up to a budget and on disk beyond it. Nothing in it outlives the
// process: the source sends such a transaction again.
package spool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/trailgate/trailgate/internal/home"
)

// ErrNoRoom wraps what kept a message from the disk.
var ErrNoRoom = errors.New("the spool has no room")

// Spool is the room that one goroutine's queues share.
type Spool struct {
	Folder string
	// MaxMemory and MaxDisk are in bytes. A MaxDisk of zero is no limit.
	MaxMemory, MaxDisk int64

	memory, disk int64
	failed       bool
}

// Failed reports whether a queue has ever met ErrNoRoom.
func (s *Spool) Failed() bool { return s.failed }

// A queue's memory comes in chunks, so that it grows without copying.
const chunkSize = 64 << 10

// Queue is messages in order. All are added before the first is taken.
type Queue struct {
	spool   *Spool
	file    *os.File // has those before the chunks
	written int64
	chunks  [][]byte

	reader  *bufio.Reader
	message []byte
}

// NewQueue returns one that must be closed.
func (s *Spool) NewQueue() *Queue { return &Queue{spool: s} }

// Add appends one message, made of the parts.
func (q *Queue) Add(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	var length [binary.MaxVarintLen64]byte
	err := q.write(binary.AppendUvarint(length[:0], uint64(size)))
	for i := 0; i < len(parts) && err == nil; i++ {
		err = q.write(parts[i])
	}
	if err != nil {
		q.spool.failed = true
		return fmt.Errorf("%w in %s: %w", ErrNoRoom, q.spool.Folder, err)
	}
	return nil
}

func (q *Queue) write(data []byte) error {
	for len(data) > 0 {
		if len(q.chunks) == 0 || len(q.chunks[len(q.chunks)-1]) == chunkSize {
			if err := q.addChunk(); err != nil {
				return err
			}
		}
		last := &q.chunks[len(q.chunks)-1]
		n := min(len(data), chunkSize-len(*last))
		*last, data = append(*last, data[:n]...), data[n:]
	}
	return nil
}

// addChunk leaves each queue one, whatever the budget. One that has gone to disk keeps no more.
func (q *Queue) addChunk() error {
	if len(q.chunks) == 0 || q.file == nil && q.spool.memory+chunkSize <= q.spool.MaxMemory {
		q.chunks = append(q.chunks, make([]byte, 0, chunkSize))
		q.spool.memory += chunkSize
		return nil
	}
	if err := q.spill(); err != nil {
		return err
	}
	q.spool.memory -= int64(len(q.chunks)-1) * chunkSize
	q.chunks = [][]byte{q.chunks[0][:0]}
	return nil
}

func (q *Queue) spill() (err error) {
	if q.file == nil {
		if q.file, err = createNameless(q.spool.Folder); err != nil {
			return err
		}
	}
	for _, chunk := range q.chunks {
		if s := q.spool; s.MaxDisk > 0 && s.disk+chunkSize > s.MaxDisk {
			return fmt.Errorf("it has reached its limit of %d bytes", s.MaxDisk)
		}
		if _, err := q.file.Write(chunk); err != nil {
			return err
		}
		q.written, q.spool.disk = q.written+chunkSize, q.spool.disk+chunkSize
	}
	return nil
}

// createNameless makes a file that is gone when the process is, however that ends.
func createNameless(folder string) (*os.File, error) {
	if err := home.MakeFolder(folder); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "spool-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// Next returns a message that is valid until the next call, or io.EOF.
func (q *Queue) Next() ([]byte, error) {
	if q.reader == nil {
		all := []io.Reader{io.NewSectionReader(q.file, 0, q.written)}
		for _, chunk := range q.chunks {
			all = append(all, bytes.NewReader(chunk))
		}
		q.reader = bufio.NewReaderSize(io.MultiReader(all...), chunkSize)
	}
	size, err := binary.ReadUvarint(q.reader)
	if err != nil {
		return nil, err
	}
	if size > uint64(q.written)+uint64(len(q.chunks))*chunkSize {
		return nil, fmt.Errorf("a spool file in %s is damaged", q.spool.Folder)
	}
	q.message = slices.Grow(q.message[:0], int(size))[:size]
	if _, err = io.ReadFull(q.reader, q.message); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return q.message, err
}

// Close gives back the queue's room.
func (q *Queue) Close() {
	q.spool.memory -= int64(len(q.chunks)) * chunkSize
	q.spool.disk -= q.written
	if q.file != nil {
		_ = q.file.Close() // nothing in it is wanted any more
	}
}
