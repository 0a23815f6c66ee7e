package scripted

import (
	"context"
	"errors"
	"io"
	"regexp"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"
)

// startSyntax admits only the options that every release takes.
var startSyntax = regexp.MustCompile(`^START_REPLICATION SLOT (\w+) LOGICAL (\S+) +` +
	`\((?:proto_version '1', publication_names '(?:[^']|'')+'|"include-xids" '1', "include-timestamp" '1')\)$`)

// Started returns the latest START_REPLICATION command.
func (s *Server) Started() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.started
}

// sender is the state of one stream.
type sender struct {
	*session
	slot      *slot
	from      uint64 // the first commit to send
	described map[uint32]string
	frozen    bool
}

func (c *session) stream(ctx context.Context, command string) error {
	words := startSyntax.FindStringSubmatch(command)
	if words == nil {
		c.violate("not every release takes %s", command)
		return io.EOF
	}
	from, err := pglogrepl.ParseLSN(words[2])
	if err != nil {
		return err
	}
	c.mu.Lock()
	s := &sender{session: c, slot: c.slots[words[1]], described: map[uint32]string{}}
	s.from, c.started = max(uint64(from), s.slot.acknowledged+1), command
	c.mu.Unlock()
	if c.takeFault(at(AtResend)) != nil {
		s.from = 0
	}
	s.frozen = c.takeFault(at(AtIdle)) != nil
	c.client.Send(&pgproto3.CopyBothResponse{})
	if err := s.strike(AtStart); err != nil {
		return err
	}
	return s.run(ctx)
}

func at(place string) func(*Fault) bool { return func(f *Fault) bool { return f.At == place } }

func (s *sender) strike(place string) error {
	fault := s.takeFault(at(place))
	if fault == nil {
		return nil
	}
	if fault.Code != "" {
		s.client.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: fault.Code, Message: fault.Message})
	}
	return errors.Join(io.EOF, s.client.Flush())
}

// run sends what is new whenever the client reports its status.
func (s *sender) run(ctx context.Context) error {
	for {
		if err := s.sendNew(); err != nil {
			return err
		}
		msg, err := s.client.Receive()
		if err != nil {
			return err
		}
		status, ok := msg.(*pgproto3.CopyData)
		if !ok {
			return s.ready(&pgproto3.CopyDone{}, &pgproto3.CommandComplete{CommandTag: []byte("START_REPLICATION")})
		}
		const flushed = 9 // after the type and the written position
		if err := s.acknowledge(ctx, s.slot, bigEndian.Uint64(status.Data[flushed:]), s.frozen); err != nil {
			return err
		}
	}
}

func (s *sender) sendNew() error {
	s.mu.Lock()
	log, end := s.slot.log, s.slot.end()
	s.mu.Unlock()
	for _, t := range log {
		if t.commit >= s.from {
			if err := s.sendTransaction(t); err != nil {
				return err
			}
			s.from = t.commit + 1
		}
	}
	// A keepalive can bear the position of a commit that is yet to be sent.
	s.client.Send(&pgproto3.CopyData{Data: append(appendTime(bigEndian.AppendUint64([]byte{'k'}, end+3), time.Now()), 0)})
	return s.client.Flush()
}

func (s *sender) sendTransaction(t transaction) error {
	text := s.slot.plugin == "test_decoding"
	lsn := t.commit - uint64(len(t.changes)) - 1
	s.send(lsn, t.begin(text))
	for i, c := range t.changes {
		switch {
		case c.raw != nil:
			s.send(lsn+uint64(i)+1, c.raw)
		case text:
			s.send(lsn+uint64(i)+1, c.text())
		default:
			s.describe(c.table)
			s.send(lsn+uint64(i)+1, c.binary())
		}
		if err := s.strike(AtRow); err != nil {
			return err
		}
	}
	s.send(t.commit+1, t.end(text))
	return nil
}

func (s *sender) describe(t table) {
	if frozen, known := s.slot.identities[t.OID]; known {
		t.Identity = frozen
	}
	// Older releases may not flag the key.
	if relation := t.relation(!s.old()); s.described[t.OID] != string(relation) {
		s.described[t.OID] = string(relation)
		s.send(0, relation)
	}
}

func (s *sender) send(lsn uint64, message []byte) {
	header := bigEndian.AppendUint64(bigEndian.AppendUint64([]byte{'w'}, lsn), lsn)
	s.client.Send(&pgproto3.CopyData{Data: append(appendTime(header, time.Now()), message...)})
}
