package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// setRows bounds a statement, so that the server runs one while the next is encoded.
const setRows = 4096

func (t *Target) queueSets(ctx context.Context, step plan.Step) error {
	for changes := range slices.Chunk(step.Changes, setRows) {
		if err := t.queueSet(ctx, plan.Step{Kind: step.Kind, Changes: changes}, nil); err != nil {
			return err
		}
	}
	return nil
}

// queueSet queues one statement, with an array for each column. If it updates or
// deletes watched rows, found is given the place of each one that was as expected.
func (t *Target) queueSet(ctx context.Context, step plan.Step, found func([][]byte)) error {
	first := step.Changes[0]
	t.shape = append(t.shape[:0], 0, byte(step.Kind)) // no row's shape starts with 0
	if step.Kind != plan.Delete && step.Kind != plan.Vacant {
		for _, v := range first.New {
			t.shape = append(t.shape, flag(v.Kind == trail.Absent))
		}
	}
	write := setSQL
	if len(first.Route.Key) == 0 && step.Kind != plan.Insert {
		write = keylessSQL
		for _, v := range first.Old {
			t.shape = append(t.shape, byte(v.Kind))
		}
	} else if found != nil {
		for _, v := range first.Old {
			t.shape = append(t.shape, flag(v.Kind == trail.Absent))
		}
	}
	s, err := t.prepared(ctx, first, true, func(s *statement) (string, error) { return write(step.Kind, first, s), nil })
	if err != nil {
		return err
	}
	t.values, t.buffer = t.values[:0], t.buffer[:0]
	for _, o := range s.parameters {
		start := len(t.buffer)
		t.buffer = appendArray(t.buffer, step.Changes, o)
		t.values = append(t.values, t.buffer[start:])
	}
	expected := expectation{rows: len(step.Changes), change: first, set: true}
	switch route := first.Route; step.Kind {
	case plan.Vacant, plan.Overwrite:
		expected.rows, expected.tolerant = 0, route.Overwrites
	case plan.Insert:
		if route.Overwrites {
			expected.rows = anyRows
		}
	case plan.Update:
		expected.tolerant = route.PassesUpdates
	case plan.Delete:
		expected.tolerant = route.PassesDeletes
	}
	if expected.visit = found; found != nil {
		expected.rows = anyRows
	}
	return t.queue.add(ctx, s, t.values, expected)
}

// appendArray writes a text[] in the binary format, which needs no escaping.
func appendArray(dst []byte, changes []*plan.Change, o operand) []byte {
	const dimensions, mayHoldNulls, lowerBound, null = 1, 1, 1, 0xFFFFFFFF
	for _, field := range [...]uint32{dimensions, mayHoldNulls, pgtype.TextOID, uint32(len(changes)), lowerBound} {
		dst = binary.BigEndian.AppendUint32(dst, field)
	}
	for i, c := range changes {
		if o == placeInSet {
			start := len(dst)
			dst = strconv.AppendInt(append(dst, 0, 0, 0, 0), int64(i), 10)
			dst[start+3] = byte(len(dst) - start - 4)
		} else if v := o.of(c); v.Kind == trail.Text {
			dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(v.Text))), v.Text...)
		} else {
			dst = binary.BigEndian.AppendUint32(dst, null)
		}
	}
	return dst
}

// setSQL writes a statement that reports one row for each that it was meant to touch.
func setSQL(kind plan.Kind, c *plan.Change, s *statement) string {
	r := rowSQL{c, func(o operand) string { return "u.v" + s.number(o) }}
	if kind == plan.Insert && !c.Route.Overwrites {
		values := r.values(written(c))
		return fmt.Sprintf("%s SELECT %s FROM %s", r.into(written(c)), values, s.unnested())
	}
	key := c.Route.Key
	where, set, values := join(key, " AND ", r.keyEquals), "", ""
	if kind == plan.Insert {
		values = r.values(written(c))
	}
	if kind == plan.Update || kind == plan.Overwrite {
		columns := slices.DeleteFunc(written(c), func(i int) bool { return slices.Contains(key, i) })
		// A row whose identity column changes is not found, and goes the ordered way.
		if same := r.sameIdentities(slices.Clone(columns)); same != "" {
			where += " AND " + same
		}
		set = r.assignments(columns)
	}
	keys := join(key, ", ", func(i int) string { return r.text(operand{column: i, before: true}) })
	if c.Watched() {
		where, keys = where+r.expected(), r.text(placeInSet)
	}
	rows := s.unnested()

	sql, returning := fmt.Sprintf("SELECT %s FROM %s, %s WHERE %s", keys, r.table(), rows, where), ""
	switch {
	case kind == plan.Insert: // only the rows that Overwrite did not find
		return fmt.Sprintf("%s SELECT %s FROM %s WHERE NOT EXISTS (SELECT FROM %s WHERE %s)", r.into(written(c)), values, rows, r.table(), where)
	case kind == plan.Delete, kind == plan.Vacant && c.Route.Overwrites:
		sql, returning = fmt.Sprintf("DELETE FROM %s USING %s WHERE %s", r.table(), rows, where), " RETURNING "+keys
	case set != "":
		sql, returning = fmt.Sprintf("UPDATE %s SET %s FROM %s WHERE %s", r.table(), set, rows, where), " RETURNING "+keys
	}
	if c.Watched() {
		return sql + returning
	}
	if c.Route.Unique || kind == plan.Vacant {
		return sql
	}
	// Without a unique index, a doubled row could make up for a missing one.
	return fmt.Sprintf("WITH u AS (%s%s) SELECT FROM u GROUP BY %s HAVING count(*) = 1", sql, returning, keys)
}

// unnested returns the statement's arrays as the rows of u. In a select list,
// unnest streams; in FROM it would store its rows first.
func (s *statement) unnested(columns ...string) string {
	for i := range s.parameters {
		columns = append(columns, fmt.Sprintf("unnest($%d) AS v%[1]d", i+1))
	}
	return "(SELECT " + strings.Join(columns, ", ") + ") AS u"
}
