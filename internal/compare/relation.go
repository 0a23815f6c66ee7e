package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// relation is rows of one table, in the job's shape.
type relation struct {
	// feed is nil for the target's.
	feed *feed
	// part is a condition on the table's own columns, or empty.
	part string
}

func (r relation) side() side {
	if r.feed == nil {
		return atTarget
	}
	return atSource
}

func (r relation) relayed() bool { return r.feed != nil && r.feed.relayed }

func (j *job) relations() []relation {
	all := []relation{{}}
	for _, f := range j.feeds {
		all = append(all, relation{feed: f})
	}
	return all
}

func only(table *catalog.Table) string {
	if table.Partitioned {
		return session.Table(table.Name)
	}
	return "ONLY " + session.Table(table.Name)
}

// stored returns the FROM and WHERE of a relation's table.
func (j *job) stored(r relation) string {
	table, conditions := j.table, []string{"true", r.part, j.scope}
	if r.feed != nil {
		if table, conditions[2] = r.feed.table, ""; r.feed.predicate != "" {
			conditions[2] = "(\n" + r.feed.predicate + "\n)"
		}
	}
	return " FROM " + only(table) + " WHERE " + strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " AND ")
}

// stamps returns the SQL for a row's version, which changes whenever it is written, and for its address.
func (j *job) stamps(s side) (version, address string) {
	if j.server(s).hasRowAddresses() {
		return "xmin::text", "tableoid::text || ' ' || ctid::text"
	}
	return "''::text", "''::text"
}

// from returns the FROM item r, of a relation that is not relayed.
func (j *job) from(r relation) string {
	version, address := j.stamps(r.side())
	list := []string{version + " AS version", address + " AS address"}
	for _, c := range j.columns {
		name := c.Name
		if r.feed != nil {
			name = r.feed.origins[name].copies.Name
		}
		list = append(list, fmt.Sprintf("%s AS c%d", session.Identifier(name), c.number))
	}
	return " FROM (SELECT " + strings.Join(list, ", ") + j.stored(r) + ") AS r"
}

// among returns a condition that the values are those of some row of the arrays.
func among(values []string, columns []*column) string {
	types := []string{"bigint"}
	match := values[0] + " = u.v0"
	if columns != nil {
		types = nil
		match = join(columns, " AND ", func(i int, c *column) string {
			types = append(types, c.sought())
			return fmt.Sprintf("%s %s u.v%d", values[i], c.equals(), i)
		})
	}
	return "EXISTS (SELECT FROM " + unnested(types) + " WHERE " + match + ")"
}

// read visits the selected values of all of a relation's rows for which a condition on r holds.
func (j *job) read(ctx context.Context, w *worker, r relation, selected []string, condition string, visit visitor) error {
	list := "SELECT " + strings.Join(selected, ", ")
	if r.relayed() {
		return j.relay(ctx, w, r, nil, list, visit)
	}
	return w.fetch(ctx, r.side(), list+j.from(r)+" WHERE "+condition, j.FetchSize, visit)
}

// seek visits at least the rows that have one of the keys.
func (j *job) seek(ctx context.Context, w *worker, r relation, selected []string, keys textArrays, visit visitor) error {
	list := "SELECT " + strings.Join(selected, ", ")
	if !r.relayed() {
		values := j.rowKey()
		for i, c := range j.key {
			values[i] = c.ref()
		}
		_, err := w.query(ctx, r.side(), list+j.from(r)+" WHERE "+among(values, j.key), keys, visit)
		return err
	}
	if j.source.foreign {
		r.part = j.narrowing(r.feed, keys)
		return j.relay(ctx, w, r, nil, list, visit)
	}
	// The source can narrow its rows down by those columns of the key that are its own.
	var columns []*column
	var values []string
	var arrays textArrays
	for i, c := range j.key {
		if j.copiesAsItIs(r.feed, c) {
			columns, arrays = append(columns, c), append(arrays, keys[i])
			values = append(values, session.Table(r.feed.table.Name)+"."+session.Identifier(r.feed.origins[c.Name].copies.Name))
		}
	}
	if columns != nil {
		r.part = among(values, columns)
	}
	return j.relay(ctx, w, r, arrays, list, visit)
}

// A relay passes on so many rows or bytes at a time.
const (
	relayRows  = 10_000
	relayBytes = 8 << 20
)

// relay maps a feed's rows here, and has the target evaluate the select list over them. Only
// the target can tell how it would store a value, and it then prints and hashes it as it does its own.
func (j *job) relay(ctx context.Context, w *worker, r relation, parameters textArrays, list string, visit visitor) error {
	m, err := j.newMapper(r.feed)
	if err != nil {
		return err
	}
	types, names, places := []string{"text"}, "u.v0 AS version, ''::text AS address", []int{}
	for _, c := range j.columns {
		types, names = append(types, c.stored()), names+fmt.Sprintf(", %s AS c%d", c.held(fmt.Sprint("u.v", c.number+1)), c.number)
		places = append(places, r.feed.origins[c.Name].place)
	}
	var batch textArrays
	rows, bytes, now := 0, 0, commitNow()
	flush := func() (err error) {
		if rows > 0 {
			_, err = w.query(ctx, atTarget, list+" FROM (SELECT "+names+" FROM "+unnested(types)+") AS r", batch, visit)
		}
		batch, rows, bytes = nil, 0, 0
		return err
	}
	in, out := make([]trail.Value, len(r.feed.layout.Columns)), make([][]byte, len(types))
	take := func(row [][]byte) error {
		mapped, err := m.apply(ctx, valuesOf(in, row[1:]), now)
		if mapped == nil {
			return err
		}
		out[0] = row[0]
		for i, place := range places {
			if out[i+1], err = j.textOf(mapped[place], j.columns[i]); err != nil {
				return err
			}
			bytes += len(out[i+1])
		}
		batch.add(out...)
		if rows++; rows == relayRows || bytes > relayBytes {
			return flush()
		}
		return nil
	}
	if j.source.foreign {
		err = readMySQL(ctx, w, r, take)
	} else if sql := j.unmapped(r); parameters == nil {
		err = w.fetch(ctx, atSource, sql, j.FetchSize, take)
	} else {
		_, err = w.query(ctx, atSource, sql, parameters, take)
	}
	if err != nil {
		return err
	}
	return flush()
}

// unmapped selects a row's version and the columns that are read.
func (j *job) unmapped(r relation) string {
	list, _ := j.stamps(atSource)
	for _, c := range r.feed.layout.Columns {
		if r.feed.reads(c.Name) {
			list += ", " + session.Identifier(c.Name)
		} else {
			list += ", NULL"
		}
	}
	return "SELECT " + list + j.stored(r)
}

func valuesOf(values []trail.Value, row [][]byte) []trail.Value {
	for i, text := range row {
		if values[i] = (trail.Value{Kind: trail.Text, Text: text}); text == nil {
			values[i].Kind = trail.Null
		}
	}
	return values
}

// textOf learns of a column that is MISSING: the target then has its default, or whatever it had before.
func (j *job) textOf(v trail.Value, c *column) ([]byte, error) {
	switch {
	case v.Kind == trail.Absent:
		j.learn(func() { j.unset[c.Name] = true })
		return nil, errLearnt
	case v.Kind == trail.Null:
		return nil, nil
	case v.Text == nil:
		return []byte{}, nil
	}
	return v.Text, nil
}

func (j *job) learn(lesson func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lesson()
}
