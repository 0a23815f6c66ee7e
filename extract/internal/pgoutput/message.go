package pgoutput

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"
)

var errMalformed = errors.New("the message is malformed")

// message reads the fields of one message. Its error sticks, and after one
// every field reads as zero.
type message struct {
	rest []byte
	err  error
}

func (m *message) fail() { m.rest, m.err = nil, errMalformed }

var zeros [8]byte

func (m *message) take(n int) []byte {
	if n < 0 || n > len(m.rest) {
		m.fail()
		return zeros[:]
	}
	b := m.rest[:n:n]
	m.rest = m.rest[n:]
	return b
}

func (m *message) byte() byte     { return m.take(1)[0] }
func (m *message) uint16() uint16 { return binary.BigEndian.Uint16(m.take(2)) }
func (m *message) uint32() uint32 { return binary.BigEndian.Uint32(m.take(4)) }
func (m *message) uint64() uint64 { return binary.BigEndian.Uint64(m.take(8)) }

// postgresEpoch is 2000-01-01 in Unix microseconds.
const postgresEpoch = 946_684_800_000_000

func (m *message) time() time.Time { return time.UnixMicro(postgresEpoch + int64(m.uint64())) }

func (m *message) string() string {
	text, rest, found := bytes.Cut(m.rest, zeros[:1])
	if m.rest = rest; !found {
		m.fail()
	}
	return string(text)
}
