package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/replicat/internal/plan"
)

// The queue is sent when it holds this much.
const (
	queueStatements = 2000
	queueBytes      = 1 << 20
)

const anyRows = -1

// expectation is what a queued statement must do.
type expectation struct {
	rows int
	// change is the statement's, or the first of its set. It is nil for
	// transaction control and the checkpoint.
	change *plan.Change
	set    bool
}

func (e expectation) check(tag pgconn.CommandTag, err error) error {
	switch rows := int(tag.RowsAffected()); {
	case err == nil && (e.rows == anyRows || e.rows == rows):
		return nil
	case e.change == nil && err == nil:
		return ErrOvertaken
	case e.change == nil:
		return err
	case err == nil:
		err = wrongCount(rows)
	}
	return &Failure{Change: e.change, Set: e.set, Err: err}
}

// queue sends statements without waiting for each one's result.
type queue struct {
	conn     *pgconn.PgConn
	batch    *pgconn.Batch
	expected []expectation
	bytes    int
}

func (q *queue) expect(e expectation) *pgconn.Batch {
	if q.batch == nil {
		q.batch = &pgconn.Batch{}
	}
	q.expected = append(q.expected, e)
	return q.batch
}

func (q *queue) command(sql string) { q.addText(sql, nil, expectation{rows: anyRows}) }

func (q *queue) addText(sql string, values [][]byte, e expectation) {
	q.expect(e).ExecParams(sql, values, nil, nil, nil)
}

// add copies the values.
func (q *queue) add(ctx context.Context, s *statement, values [][]byte, e expectation) error {
	q.expect(e).ExecPrepared(s.name, values, s.formats, nil)
	for _, v := range values {
		q.bytes += len(v)
	}
	if len(q.expected) < queueStatements && q.bytes < queueBytes {
		return nil
	}
	return q.flush(ctx)
}

func (q *queue) discard() { q.batch, q.expected, q.bytes = nil, q.expected[:0], 0 }

// flush runs the queue, and returns the first statement's fault.
func (q *queue) flush(ctx context.Context) error {
	if q.batch == nil {
		return nil
	}
	defer q.discard()
	results := q.conn.ExecBatch(ctx, q.batch)
	for _, e := range q.expected {
		var tag pgconn.CommandTag
		var err error
		if results.NextResult() {
			tag, err = results.ResultReader().Close()
		} else {
			err = results.Close()
		}
		if err = e.check(tag, err); err != nil {
			_ = results.Close() // later faults follow from this one
			return err
		}
	}
	return results.Close()
}
