package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/trail"
)

// A watched row is changed only by a statement that also compares it, or while it is locked.
// So a local write either comes first and is seen, or waits.

// applyWatchedSets changes the rows that are as expected. The others' changes then go one by one.
func (t *Target) applyWatchedSets(ctx context.Context, step plan.Step) error {
	done, start := make([]bool, len(step.Changes)), 0
	for changes := range slices.Chunk(step.Changes, setRows) {
		places := done[start:]
		start += len(changes)
		err := t.queueSet(ctx, plan.Step{Kind: step.Kind, Changes: changes}, func(row [][]byte) {
			place, _ := strconv.Atoi(string(row[0])) // it is ours
			places[place] = true
		})
		if err != nil {
			return err
		}
	}
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	var contested []*plan.Change
	for i, c := range step.Changes {
		if !done[i] {
			contested = append(contested, c.Parts...)
		}
	}
	slices.SortFunc(contested, func(a, b *plan.Change) int { return cmp.Compare(a.Index, b.Index) })
	return t.queueRows(ctx, contested)
}

// expected returns the conditions that a folded change's row must meet beyond its key.
func (r rowSQL) expected() (sql string) {
	for i, v := range r.Old {
		if v.Kind != trail.Absent && !r.Route.Source.Columns[i].Key {
			sql += " AND " + r.unchanged(i)
		}
	}
	return sql
}

// unchanged holds if a column has the change's old value. It is no condition that an index or a join could use.
func (r rowSQL) unchanged(i int) string {
	column := r.Route.Columns[i]
	value := cast(r.text(operand{column: i, before: true}), column.Bounded)
	if column.Equals == "" {
		return fmt.Sprintf("(%s = pg_catalog.format('%%L', %s))", r.asText(i), value)
	}
	return fmt.Sprintf("coalesce(t.%[1]s %[2]s %[3]s, pg_catalog.num_nulls(t.%[1]s, %[3]s) = 2)", r.name(i), column.Equals, value)
}

// errEarlyConflict keeps a row from being judged by a state that an earlier batch may yet change.
var errEarlyConflict = errors.New("a conflict is resolved only after all earlier batches")

// queueWatched locks a change's row, and queues what is to be done about it.
func (t *Target) queueWatched(ctx context.Context, c *plan.Change) error {
	row, err := t.examine(ctx, c)
	if err != nil {
		return err
	}
	write, met, err := c.Decide(row)
	if err != nil {
		return newFailure(c, false, err)
	}
	if met != nil && t.early {
		return errEarlyConflict
	}
	if met != nil {
		t.conflicts = append(t.conflicts, met)
	}
	if write.Op == 0 {
		return nil
	}
	return t.queueRow(ctx, &write)
}

// examine returns nil if the target has no such row.
func (t *Target) examine(ctx context.Context, c *plan.Change) (row []plan.Cell, err error) {
	probe := &plan.Change{Op: c.Op, Route: c.Route, Old: c.Before(), New: c.Whole(), Index: c.Index}
	t.shape = append(t.shape[:0], 0xFF) // no other shape starts so
	for _, i := range c.Route.Key {
		t.shape = append(t.shape, byte(probe.Old[i].Kind))
	}
	s, err := t.prepared(ctx, probe, false, func(s *statement) (string, error) {
		return rowSQL{probe, func(o operand) string { return "$" + s.number(o) }}.examination()
	})
	if err == nil {
		err = t.queue.add(ctx, s, t.bind(s, probe), expectation{rows: anyRows, change: c, visit: func(values [][]byte) { row = cellsOf(c.Route.Watch, values) }})
	}
	if err == nil {
		err = t.queue.flush(ctx)
	}
	return row, err
}

// examination selects the row's values, then a digit for each that tells whether it is unchanged,
// and then each order and sum. The digits share a column, since a result can have only so many.
func (r rowSQL) examination() (string, error) {
	if lacksKey(r.Change) {
		return "", errNoIdentity
	}
	var values, digits, more []string
	for i, w := range r.Route.Watch.Columns {
		own, digit := "t."+r.name(i), "1"
		if w.Compared() {
			digit = r.unchanged(i) + "::int"
		}
		values, digits = append(values, own), append(digits, digit)
		if w.Ranked {
			value := cast(r.text(operand{column: i}), r.Route.Columns[i].Bounded)
			more = append(more, fmt.Sprintf("(%[1]s > %[2]s)::int - (%[1]s < %[2]s)::int", value, own))
		}
		if w.Summed {
			number := func(sql string) string { return "coalesce(" + exactly(sql, r.Route.Columns[i].Unbounded) + ", 0)" }
			more = append(more, number(own)+" + "+number(r.value(operand{column: i}))+" - "+number(r.value(operand{column: i, before: true})))
		}
	}
	values = append(values, "pg_catalog.array_to_string(ARRAY["+strings.Join(digits, ", ")+"], '')")
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s FOR NO KEY UPDATE", strings.Join(append(values, more...), ", "), r.table(), join(r.Route.Key, " AND ", r.keyEquals)), nil
}

// exactly makes a number numeric. A float goes by its text, since its own cast keeps only 6 or 15 digits.
func exactly(number, sqlType string) string {
	if sqlType == "real" || sqlType == "double precision" {
		number += "::text"
	}
	return number + "::numeric"
}

func cellsOf(watch *plan.Watch, values [][]byte) []plan.Cell {
	value := func(text []byte) trail.Value {
		if text == nil {
			return trail.Value{Kind: trail.Null}
		}
		return trail.Value{Kind: trail.Text, Text: bytes.Clone(text)}
	}
	row := make([]plan.Cell, len(watch.Columns))
	digits, more := values[len(row)], values[len(row)+1:]
	for i, w := range watch.Columns {
		row[i] = plan.Cell{Value: value(values[i]), Same: digits[i] == '1'}
		if w.Ranked {
			row[i].Order, _ = strconv.Atoi(string(more[0])) // NULL is 0
			more = more[1:]
		}
		if w.Summed {
			row[i].Sum, more = value(more[0]), more[1:]
		}
	}
	return row
}

// Conflicts returns those that the last Apply resolved.
func (t *Target) Conflicts() []*plan.Conflict { return t.conflicts }
