package binlog

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"github.com/trailgate/trailgate/internal/mysql"
)

// guarded runs one of go-mysql's decoders, which trust their input.
func guarded(decode func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	return decode()
}

// gtid is zero for a transaction that has none.
type gtid struct {
	server uuid.UUID
	tag    wire.Tag
	number int64
}

func (g gtid) String() string {
	switch tag := g.tag.String(); {
	case g.number == 0:
		return ""
	case tag != "":
		return fmt.Sprintf("%s:%s:%d", g.server, tag, g.number)
	}
	return fmt.Sprintf("%s:%d", g.server, g.number)
}

// readGTID also returns when the transaction committed, as exactly as the server tells.
func readGTID(e event, oceanBase bool) (id gtid, committed time.Time, err error) {
	var tagged replication.GtidTaggedLogEvent
	g := &tagged.GTIDEvent
	err = guarded(func() error {
		if e.kind() == replication.GTID_TAGGED_LOG_EVENT {
			return tagged.Decode(e.body())
		}
		return g.Decode(e.body())
	})
	switch committed = time.Unix(int64(e.seconds()), 0); {
	case err != nil || len(g.SID) != len(id.server):
		return id, committed, errDamaged
	case oceanBase && g.LastCommitted != 0:
		committed = time.Unix(g.LastCommitted, g.SequenceNumber*1000)
	case g.ImmediateCommitTimestamp != 0:
		committed = time.UnixMicro(int64(g.ImmediateCommitTimestamp))
	}
	return gtid{uuid.UUID(g.SID), g.Tag, g.GNO}, committed.UTC(), nil
}

// query is a Query event.
type query struct{ settings, database, text []byte }

func readQuery(e event) (query, error) {
	const fixed = 13
	b := e.body()
	if len(b) < fixed {
		return query{}, errDamaged
	}
	database := fixed + int(little.Uint16(b[11:]))
	text := database + int(b[8]) + 1
	if text > len(b) {
		return query{}, errDamaged
	}
	return query{b[fixed:database], b[database : text-1], b[text:]}, nil
}

// The codes of the settings that matter.
const (
	settingMode       = 1
	settingCharsets   = 4
	settingTimestamps = 16
)

var settingSizes = map[byte]int{0: 4, settingMode: 8, 3: 4, settingCharsets: 6, 7: 2, 8: 2, 9: 8, 10: 4, 13: 3, settingTimestamps: 1, 17: 8, 18: 2, 19: 1, 20: 1}

// setting returns nil if there is none before one whose size is unknown.
func (q query) setting(wanted byte) []byte {
	for rest := q.settings; len(rest) > 1; {
		code, value := rest[0], rest[1:]
		size := settingSize(code, value)
		if size == 0 || size > len(value) {
			break
		}
		if code == wanted {
			return value[:size]
		}
		rest = value[size:]
	}
	return nil
}

func settingSize(code byte, value []byte) int {
	const oldCatalog, zone, catalog, invoker, databases, tooMany = 2, 5, 6, 11, 12, 254
	size := 1 + int(value[0])
	switch {
	case code == zone, code == catalog:
		return size
	case code == oldCatalog:
		return size + 1
	case code == invoker && size < len(value):
		return size + 1 + int(value[size])
	case code == databases:
		size = 1
		for range value[0] % tooMany {
			size += bytes.IndexByte(value[size:], 0) + 1
		}
		return size
	}
	return settingSizes[code]
}

// nested are events that come from within another, or were held back.
type nested struct {
	from io.Reader // nil if there are none
	// decoder is kept for the next compressed transaction.
	decoder *zstd.Decoder
	buffer  bytes.Buffer
}

// openPayload is for a transaction that binlog_transaction_compression has made into one event.
func (n *nested) openPayload(body []byte) (err error) {
	compressed := false
	for {
		field, rest, ok := mysql.Length(body)
		if body = rest; ok && field == replication.OTW_PAYLOAD_HEADER_END_MARK {
			break
		}
		size, rest, ok := mysql.Length(body)
		if !ok || size == 0 || size > uint64(len(rest)) {
			return errDamaged
		}
		compressed, body = compressed || field == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD && rest[0] == replication.ZSTD, rest[size:]
	}
	if n.from = bytes.NewReader(body); !compressed {
		return nil
	}
	if n.decoder == nil {
		if n.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true)); err != nil {
			return err
		}
	}
	err, n.from = n.decoder.Reset(n.from), n.decoder
	return err
}

// next returns nil after the last.
func (n *nested) next() (event, error) {
	n.buffer.Reset()
	got, err := io.CopyN(&n.buffer, n.from, headerSize)
	if got == 0 && err == io.EOF { //nolint:errorlint // a reader's is never wrapped
		n.from, n.buffer = nil, bytes.Buffer{}
		return nil, nil
	}
	if err == nil {
		_, err = io.CopyN(&n.buffer, n.from, int64(event(n.buffer.Bytes()).size())-headerSize)
	}
	if err != nil {
		return nil, errDamaged
	}
	return n.buffer.Bytes(), nil
}

// appendNested adds an event in the form that nested reads.
func appendNested(to []byte, e event) []byte {
	to = append(slices.Grow(to, len(e)), e...)
	little.PutUint32(to[len(to)-len(e)+9:], uint32(len(e)))
	return to
}
