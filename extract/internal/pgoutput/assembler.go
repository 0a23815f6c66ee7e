package pgoutput

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/trailgate/trailgate/extract/internal/spool"
)

// Message is one of the plugin's, and the position that the server gave it.
type Message struct {
	LSN  uint64
	Data []byte
}

// Assembler turns protocol 2 into protocol 1. The server sends a large
// transaction in blocks while it is still open, between other transactions.
// The Assembler holds those back until it commits, and then gives it whole.
type Assembler struct {
	spool *spool.Spool
	held  map[uint32]*held
	// block is the transaction whose block is arriving, and committed the one being given out.
	block, committed *held
	message          []byte
}

// held is a transaction. Each of its messages is queued as lsn(8) subtransaction(4) message.
type held struct {
	queue *spool.Queue
	start uint64
	xid   uint32
	// fates has each subtransaction that has messages.
	fates map[uint32]fate
	// newer has a key for each relation that it describes. The value is a description that has
	// been given out since, if any. The server counts on that one after this transaction too.
	newer map[uint32][]byte
	// last is what follows the queue.
	last []Message
}

type fate uint8

const (
	unreported fate = iota
	// aborted was reported by the server, which then sends its descriptions again.
	aborted
	undone
)

// NewAssembler returns one that must be closed.
func NewAssembler(s *spool.Spool) *Assembler { return &Assembler{spool: s, held: map[uint32]*held{}} }

// InBlock reports whether more of an open transaction is on its way.
func (a *Assembler) InBlock() bool { return a.block != nil }

// Take returns the message to decode in place of msg, which has no Data if there
// is none. After a held transaction's Begin, Rest returns the others.
func (a *Assembler) Take(msg Message) (Message, error) {
	m := message{rest: msg.Data}
	kind := m.byte()
	if a.block != nil {
		return Message{}, a.hold(kind, msg.LSN, &m)
	}
	if kind != 'S' && kind != 'A' && kind != 'c' {
		return a.giveOut(msg), nil
	}
	xid := m.uint32()
	t := a.held[xid]
	switch {
	case kind == 'S':
		if first := m.byte() == 1; first != (t == nil) {
			return Message{}, fmt.Errorf("a block of transaction %d is out of place", xid)
		} else if first {
			a.held[xid] = &held{queue: a.spool.NewQueue(), start: msg.LSN, xid: xid, fates: map[uint32]fate{}, newer: map[uint32][]byte{}}
		}
		a.block = a.held[xid]
	case kind == 'A' && t == nil: // a stray one, which the decoder counts
		return msg, nil
	case t == nil:
		return Message{}, fmt.Errorf("transaction %d commits, but none of it was sent", xid)
	case kind == 'c':
		return a.commit(xid, msg.LSN, &m)
	default:
		a.abort(xid, m.uint32())
	}
	return Message{}, m.err
}

func (a *Assembler) hold(kind byte, lsn uint64, m *message) error {
	var head [8 + 4 + 1]byte
	binary.BigEndian.PutUint64(head[:], lsn)
	switch head[12] = kind; kind {
	case 'E':
		a.block = nil
		return nil
	case 'I', 'U', 'D', 'T', 'R', 'Y':
		if copy(head[8:12], m.take(4)); kind == 'R' && len(m.rest) >= 4 {
			a.block.newer[binary.BigEndian.Uint32(m.rest)] = nil
		}
		if by := binary.BigEndian.Uint32(head[8:]); by != a.block.xid && a.block.fates[by] == unreported {
			a.block.fates[by] = unreported
		}
	case 'O':
	default:
		return fmt.Errorf("the message type %q has no place in a block of an open transaction", kind)
	}
	if m.err != nil {
		return m.err
	}
	return a.block.queue.Add(head[:], m.rest)
}

func (a *Assembler) abort(xid, subtransaction uint32) {
	if t := a.held[xid]; subtransaction != xid {
		t.fates[subtransaction] = aborted
	} else {
		t.queue.Close()
		delete(a.held, xid)
	}
}

func (a *Assembler) commit(xid uint32, lsn uint64, m *message) (Message, error) {
	fields := m.take(1 + 8 + 8 + 8) // as in a Commit: flags, start, end, time
	if m.err != nil {
		return Message{}, m.err
	}
	t := a.held[xid]
	delete(a.held, xid)
	for _, description := range t.newer {
		if description != nil {
			t.last = append(t.last, Message{Data: description})
		}
	}
	a.committed, t.last = t, append(t.last, Message{lsn, append([]byte{'C'}, fields...)})
	a.message = append(append(append(a.message[:0], 'B'), fields[1:9]...), fields[17:]...)
	return Message{t.start, binary.BigEndian.AppendUint32(a.message, xid)}, nil
}

// Unreported returns the subtransactions of the transaction that has just committed, for which no abort
// has come. That proves nothing: the server omits it for one whose changes it had read back from its disk.
func (a *Assembler) Unreported() (xids []uint32) {
	for xid, f := range a.committed.fates {
		if f == unreported {
			xids = append(xids, xid)
		}
	}
	return xids
}

// Undo leaves out the changes of one of those.
func (a *Assembler) Undo(xid uint32) { a.committed.fates[xid] = undone }

// Pending reports whether Rest has a message.
func (a *Assembler) Pending() bool { return a.committed != nil }

// Rest returns the next message of a transaction that has committed. It is valid until the next call.
func (a *Assembler) Rest() (Message, error) {
	for t := a.committed; ; {
		entry, err := t.queue.Next()
		if errors.Is(err, io.EOF) {
			msg := t.last[0]
			if t.last = t.last[1:]; len(t.last) == 0 {
				t.queue.Close()
				a.committed = nil
			}
			return a.giveOut(msg), nil
		}
		m := message{rest: entry}
		lsn, subtransaction := m.uint64(), m.uint32()
		if f := t.fates[subtransaction]; err != nil || f == unreported || f == undone && (m.rest[0] == 'R' || m.rest[0] == 'Y') {
			return a.giveOut(Message{lsn, m.rest}), err
		}
	}
}

func (a *Assembler) giveOut(msg Message) Message {
	if len(msg.Data) > 4 && msg.Data[0] == 'R' {
		oid := binary.BigEndian.Uint32(msg.Data[1:])
		for _, t := range a.held {
			if _, describes := t.newer[oid]; describes {
				t.newer[oid] = bytes.Clone(msg.Data)
			}
		}
	}
	return msg
}

// Close drops all that is held.
func (a *Assembler) Close() {
	for xid := range a.held {
		a.abort(xid, xid)
	}
	if a.committed != nil {
		a.committed.queue.Close()
	}
}
