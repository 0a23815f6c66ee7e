package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
)

// The queue is sent when it holds this much.
const (
	queueStatements = 2000
	queueBytes      = 256 << 10
)

const anyRows = -1

// expectation is what a queued statement must do.
type expectation struct {
	rows int
	// change is the statement's, or the first of its set. It is nil for
	// transaction control and the checkpoint.
	change *plan.Change
	set    bool
	guard  bool
	// tolerant makes another number of rows a Collision.
	tolerant bool
	// visit, if it is set, is given each row of the result.
	visit func(values [][]byte)
}

// Collision is rows of one set that were there already, or else missing.
type Collision struct {
	First   *plan.Change
	Rows    int
	Existed bool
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
	failure := newFailure(e.change, e.set, err)
	failure.Stale = e.guard && session.Code(err) == session.FeatureNotSupported
	return failure
}

// queue sends statements without waiting for each one's result, and fills up
// again while the server works on those it has sent.
type queue struct {
	conn       *pgconn.PgConn
	batch      *pgconn.Batch
	expected   []expectation
	bytes      int
	collisions []Collision
	singly     bool // add sends each statement by itself

	results *pgconn.MultiResultReader // while it is set, the connection is busy
	awaited []expectation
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

// add copies the values. Its error is an earlier statement's.
func (q *queue) add(ctx context.Context, s *statement, values [][]byte, e expectation) error {
	if q.singly {
		if err := q.send(ctx); err != nil {
			return err
		}
	}
	q.expect(e).ExecPrepared(s.name, values, s.formats, nil)
	for _, v := range values {
		q.bytes += len(v)
	}
	if len(q.expected) < queueStatements && q.bytes < queueBytes && !q.singly {
		return nil
	}
	return q.send(ctx)
}

// flush runs the queue, and returns the first statement's fault.
func (q *queue) flush(ctx context.Context) error {
	if err := q.send(ctx); err != nil {
		return err
	}
	return q.await()
}

// send drops the queue instead if what it sent before has failed. So after any
// error the queue is empty and the connection idle.
func (q *queue) send(ctx context.Context) error {
	err := q.await()
	if err == nil && q.batch != nil {
		q.results, q.awaited, q.expected = q.conn.ExecBatch(ctx, q.batch), q.expected, q.awaited
	}
	q.batch, q.expected, q.bytes = nil, q.expected[:0], 0
	return err
}

func (q *queue) await() error {
	results := q.results
	if q.results = nil; results == nil {
		return nil
	}
	for _, e := range q.awaited {
		var tag pgconn.CommandTag
		var err error
		if results.NextResult() {
			reader := results.ResultReader()
			for e.visit != nil && reader.NextRow() {
				e.visit(reader.Values())
			}
			tag, err = reader.Close()
		} else {
			err = results.Close()
		}
		if extra := int(tag.RowsAffected()) - e.rows; err == nil && e.tolerant && extra != 0 {
			q.collisions = append(q.collisions, Collision{e.change, max(extra, -extra), extra > 0})
		} else if err = e.check(tag, err); err != nil {
			_ = results.Close() // later faults follow from this one
			return err
		}
	}
	return results.Close()
}
