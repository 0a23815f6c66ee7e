package postgres

import (
	"context"
	"fmt"
	"io"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

func (t *Target) copyRows(ctx context.Context, changes []*plan.Change) error {
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	first := changes[0]
	rows := &copyReader{changes: changes, columns: written(first)}
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN", session.Table(first.Route.Target.Name), join(rows.columns, ", ", rowSQL{Change: first}.name))
	return expectation{rows: len(changes), change: first, set: true}.check(t.conn.PgConn().CopyFrom(ctx, rows, sql))
}

// copyReader writes rows in COPY's text format as they are asked for, so the
// server works on some while the next are being written.
type copyReader struct {
	changes []*plan.Change
	columns []int
	buffer  []byte
	unread  []byte
}

func (r *copyReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if len(r.changes) == 0 {
			return 0, io.EOF
		}
		for r.buffer = r.buffer[:0]; len(r.changes) > 0 && len(r.buffer) < len(p)/2; r.changes = r.changes[1:] {
			for _, column := range r.columns {
				r.buffer = append(appendCopyValue(r.buffer, r.changes[0].New[column]), '\t')
			}
			r.buffer[len(r.buffer)-1] = '\n'
		}
		r.unread = r.buffer
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCopyValue(dst []byte, v trail.Value) []byte {
	if v.Kind != trail.Text {
		return append(dst, `\N`...)
	}
	plain := 0
	for i, b := range v.Text {
		if escape := copyEscapes[b]; escape != 0 {
			dst, plain = append(append(dst, v.Text[plain:i]...), '\\', escape), i+1
		}
	}
	return append(dst, v.Text[plain:]...)
}
