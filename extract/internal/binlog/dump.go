package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
)

// event is one without its checksum.
type event []byte

var little = binary.LittleEndian

const headerSize = replication.EventHeaderSize

func (e event) seconds() uint32             { return little.Uint32(e) }
func (e event) kind() replication.EventType { return replication.EventType(e[4]) }
func (e event) origin() uint32              { return little.Uint32(e[5:]) }
func (e event) size() uint32                { return little.Uint32(e[9:]) }
func (e event) flags() uint16               { return little.Uint16(e[17:]) }
func (e event) body() []byte                { return e[headerSize:] }

// end is the low half of the offset that follows it, or zero if it is not from that place of a file.
func (e event) end() uint32 { return little.Uint32(e[13:]) }

func (e event) isHeartbeat() bool {
	return e.kind() == replication.HEARTBEAT_EVENT || e.kind() == replication.HEARTBEAT_LOG_EVENT_V2
}

var errDamaged = errors.New("an event of the binlog is damaged or cut short")

// dump is a session over which the server sends its log. It receives one batch of events while another is in use.
type dump struct {
	conn       *mysql.Conn
	full, free chan *batch
	stop       context.CancelFunc
	checksums  bool // belongs to the receiver

	current *batch
	taken   int
	// The server has been waited for, since it last sent something, for as long as silent.
	silent, patience time.Duration
}

type batch struct {
	bytes.Buffer
	spans [][2]int
	err   error // follows the events
}

// openDump starts at a place, in a session of its own.
func openDump(ctx context.Context, beside *mysql.Conn, from *place, patience time.Duration) (*dump, error) {
	conn, err := beside.Another(ctx)
	if err != nil {
		return nil, err
	}
	const second = "1000000000"
	err = conn.Exec(ctx, "SET @master_binlog_checksum = 'CRC32'", "SET @source_binlog_checksum = 'CRC32'", "SET @master_heartbeat_period = "+second, "SET @source_heartbeat_period = "+second)
	if command, argument := dumpRequest(from); err == nil {
		err = conn.Send(ctx, command, argument)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	d := &dump{conn: conn, full: make(chan *batch), free: make(chan *batch, 2), current: &batch{}, patience: patience}
	d.free <- &batch{}
	ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	go d.receive(ctx)
	return d, nil
}

// dumpRequest makes up a server id, since the source ends any other dump that has the same.
func dumpRequest(from *place) (command byte, argument []byte) {
	id := 1<<30 | rand.Uint32N(1<<30) //nolint:gosec // no secret
	if !from.ByGTID {
		argument = little.AppendUint16(little.AppendUint32(nil, uint32(from.Offset)), 0)
		return wire.COM_BINLOG_DUMP, append(little.AppendUint32(argument, id), from.File...)
	}
	const throughGTID = 4
	set := from.set.Encode()
	argument = little.AppendUint32(little.AppendUint32(little.AppendUint16(nil, throughGTID), id), 0)
	argument = little.AppendUint32(little.AppendUint64(argument, firstOffset), uint32(len(set)))
	return wire.COM_BINLOG_DUMP_GTID, append(argument, set...)
}

func (d *dump) close() {
	d.stop()
	d.conn.Close()
}

func (d *dump) receive(ctx context.Context) {
	const batchBytes, keptBytes = 256 << 10, 4 << 20
	for failed := false; !failed; {
		var b *batch
		select {
		case b = <-d.free:
		case <-ctx.Done():
			return
		}
		if b.Reset(); b.Cap() > keptBytes {
			b.Buffer = bytes.Buffer{}
		}
		for b.spans = b.spans[:0]; b.err == nil && (b.Len() == 0 || b.Len() < batchBytes && d.conn.Ready()); {
			b.err = d.receiveEvent(ctx, b)
		}
		failed = b.err != nil
		select {
		case d.full <- b:
		case <-ctx.Done():
			return
		}
	}
}

func (d *dump) receiveEvent(ctx context.Context, b *batch) error {
	start := b.Len() + 1
	if err := d.conn.Receive(ctx, &b.Buffer); err != nil {
		return err
	}
	if b.Bytes()[start-1] == wire.EOF_HEADER {
		return fmt.Errorf("%w: the server has ended the binlog dump", session.ErrInterrupted)
	}
	e, err := d.verified(b.Bytes()[start:])
	if err == nil {
		b.spans = append(b.spans, [2]int{start, start + len(e)})
	}
	return err
}

func (d *dump) verified(e event) (event, error) {
	const sum = replication.BinlogChecksumLength
	if len(e) < headerSize || int(e.size()) != len(e) {
		return nil, errDamaged
	}
	kind := e.kind()
	switch {
	case kind == replication.FORMAT_DESCRIPTION_EVENT:
		d.checksums = e[len(e)-sum-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32)
		return e, nil
	case e.isHeartbeat(), !d.checksums && kind != replication.ROTATE_EVENT:
		return e, nil
	case len(e) >= headerSize+sum && crc32.ChecksumIEEE(e[:len(e)-sum]) == little.Uint32(e[len(e)-sum:]):
		return e[:len(e)-sum], nil
	case kind == replication.ROTATE_EVENT && e.end() == 0, !d.checksums: // the one that announces a file precedes its description
		return e, nil
	}
	return nil, errDamaged
}

// next returns nil if no event comes in time. One is valid until the next call.
func (d *dump) next(ctx context.Context, wait time.Duration) (event, error) {
	for d.taken == len(d.current.spans) {
		if d.current.err != nil {
			return nil, d.current.err
		}
		b, err := d.await(ctx, wait)
		if b == nil {
			return nil, err
		}
		d.free <- d.current
		d.current, d.taken, d.silent = b, 0, 0
	}
	span := d.current.spans[d.taken]
	d.taken++
	return d.current.Bytes()[span[0]:span[1]], nil
}

func (d *dump) await(ctx context.Context, wait time.Duration) (*batch, error) {
	select {
	case b := <-d.full:
		return b, nil
	default:
		if wait == 0 {
			return nil, nil
		}
	}
	select {
	case b := <-d.full:
		return b, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(wait):
	}
	if d.silent += wait; d.silent > d.patience {
		return nil, fmt.Errorf("%w: the source has sent nothing for %v", session.ErrInterrupted, d.patience)
	}
	return nil, nil
}
