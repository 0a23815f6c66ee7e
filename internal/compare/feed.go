package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/sqlexec"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// feed is a path, with what the catalogs and the statements say of its rows.
type feed struct {
	*path
	table  *catalog.Table
	layout *trail.Table
	// mysql is set if the table stands for that.
	mysql *mysql.Table
	// destinations has one for each of the ways, or nil.
	destinations []*mapping.Destination
	// origins are by the names of the target's columns.
	origins map[string]origin
	key     []string
	// filtered is set if the statements take only some of the rows, and relayed
	// if the source cannot tell by itself what the target should have.
	filtered, relayed bool
	keepsDeleted      bool
	predicate         string
}

// origin is where a target column's values come from, through both statements.
type origin struct {
	// place is the column's in the mapped row.
	place int
	// copies is nil unless the values are a source column's own.
	copies *catalog.Column
	// constant is absent unless all rows have it.
	constant trail.Value
	// volatile is set if a row alone does not decide it, and looksUp if a SQLEXEC may.
	volatile, looksUp bool
}

// stage is a process's statements for one table, of which one is followed.
type stage struct {
	env     *mapping.Env
	fan     mapping.Fan
	chosen  int
	outputs []mapping.Output
}

func (s *stage) branch() *mapping.Branch { return s.fan[s.chosen] }

// mapper does to a row what the groups would. It serves one goroutine.
type mapper []*stage

// noLookups finds no row for any SQLEXEC. A comparison runs none, since they may have effects.
type noLookups struct{}

func (noLookups) Look(context.Context, *rule.Lookup, [][]byte) ([]string, [][]byte, error) {
	return nil, nil, nil
}

func (c *comparison) newStage(params *paramfile.File, config *pgx.ConnConfig, version string, chosen int) *stage {
	params = cmp.Or(params, &paramfile.File{Process: paramfile.Replicat})
	s := &stage{env: mapping.NewEnv(params.Process, params.Group, hclog.NewNullLogger()), chosen: chosen}
	s.env.Database = noLookups{}
	var facts map[expr.Fact]string
	if config != nil {
		facts = sqlexec.Facts(config, version)
	}
	s.env.Learn(c.source.described, facts)
	return s
}

func (c *comparison) newMapper(f *feed) (m mapper, err error) {
	layout := f.layout
	bind := func(s *stage, ways []mapping.Way, destinations []*mapping.Destination) {
		s.fan = make(mapping.Fan, len(ways))
		for i := 0; i < len(ways) && err == nil; i++ {
			s.fan[i], err = s.env.Bind(layout, ways[i], destinations[i])
		}
		if err == nil {
			m, layout = append(m, s), s.branch().Layout
		}
	}
	if f.captures != nil {
		bind(c.newStage(c.Extract, c.Source, c.source.described.Version, f.capture), f.captures, make([]*mapping.Destination, len(f.captures)))
	}
	bind(c.newStage(c.Replicat, c.Target, c.target.described.Version, f.way), f.ways, f.destinations)
	return m, err
}

// apply maps a row as an insert that commits now. It returns nil if the row does not reach the target.
func (m mapper) apply(ctx context.Context, row []trail.Value, now *trail.Commit) (_ []trail.Value, err error) {
	var tokens []trail.Value
	for _, s := range m {
		s.env.Memory.Reset()
		s.env.Row = mapping.Row{Op: trail.OpInsert, New: row, Tokens: tokens, Commit: now, First: true, Last: true}
		if s.outputs, err = s.env.Map(ctx, s.fan, s.outputs[:0]); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(s.outputs, func(o mapping.Output) bool { return o.Branch == s.chosen })
		if i < 0 {
			return nil, nil
		}
		out := &s.outputs[i]
		if out.Err != nil && s.branch().Rule.Options.Responses.To(out.Err.Code, rule.Default).Action == rule.Abend {
			return nil, out.Err
		}
		if out.Err != nil || out.Op == 0 {
			return nil, nil //nolint:nilerr // the group would pass over the row, too
		}
		row, tokens = out.New, out.Tokens
	}
	return row, nil
}

func commitNow() *trail.Commit { return &trail.Commit{Time: time.Now()} }

func (j *job) newFeed(ctx context.Context, w *worker, p *path) (f *feed, err error) {
	f = &feed{path: p}
	if j.source.identity == j.target.identity && p.source.Within(j.name) {
		return nil, errors.New("it is its own source")
	}
	if j.source.foreign {
		err = f.describeMySQL(ctx, w)
	} else if f.table, err = w.describe(ctx, atSource, p.source.Name); f.table != nil {
		f.layout = f.table.Layout(true)
	}
	if f.table == nil || err != nil {
		return nil, cmp.Or(err, fmt.Errorf("the source no longer has %s", p.source.Name))
	}
	for _, way := range p.ways {
		table := j.table
		if way.Target != table.Name {
			if table, err = w.describe(ctx, atTarget, way.Target); err != nil {
				return nil, err
			}
		}
		f.destinations = append(f.destinations, mapping.DestinationOf(table))
	}
	m, err := j.newMapper(f)
	if err != nil {
		return nil, err
	}
	if err := f.trace(m); err != nil {
		return nil, err
	}
	// Unless it has this partition's bounds, the target's table may hold the rows of those that are left out.
	f.filtered = f.filtered || p.gaps && f.table.Bound != j.table.Bound
	if f.relayed = f.relayed || j.source.foreign; p.foreign {
		j.result.note("the partitions of %s that are foreign tables are not compared", rootOf(p.source))
	}
	return f, nil
}

// reads is false for a column that the first statements leave out unseen.
func (f *feed) reads(column string) bool {
	first := f.ways
	if f.captures != nil {
		first = f.captures
	}
	return slices.ContainsFunc(first, func(way mapping.Way) bool { return mapping.MayRead(way.Rule, column) })
}

// trace follows each column, and what decides about a row, through the stages.
func (f *feed) trace(m mapper) error {
	origins := make([]origin, len(f.layout.Columns))
	for i, c := range f.layout.Columns {
		origins[i] = origin{copies: f.table.Column(c.Name)}
	}
	lookedUp := false // a token may then hold a result
	for _, s := range m {
		if err := f.judge(s, origins); err != nil {
			return err
		}
		b := s.branch()
		next := make([]origin, len(b.Layout.Columns))
		for i := range next {
			next[i] = follow(b, i, origins, lookedUp)
		}
		origins, lookedUp = next, len(b.Rule.Options.Lookups) > 0
	}
	f.origins = map[string]origin{}
	for i, c := range m[len(m)-1].branch().Layout.Columns {
		origins[i].place = i
		if f.origins[c.Name] = origins[i]; c.Key {
			f.key = append(f.key, c.Name)
		}
	}
	return nil
}

func follow(b *mapping.Branch, column int, inputs []origin, lookedUp bool) (o origin) {
	own := b.Origin(column)
	if own.Copies >= 0 {
		return inputs[own.Copies]
	}
	o.volatile, o.looksUp = own.Volatile, own.LooksUp || own.Volatile && lookedUp
	for _, i := range own.Reads {
		o.volatile, o.looksUp = o.volatile || inputs[i].volatile, o.looksUp || inputs[i].looksUp
	}
	if len(own.Reads) == 0 && !o.volatile {
		o.constant = b.Constant(column)
	}
	return o
}

// judge refuses a statement under which the target's rows depend on the source's history.
func (f *feed) judge(s *stage, inputs []origin) error {
	b := s.branch()
	o, where := &b.Rule.Options, b.Rule.Where
	switch {
	case o.InsertAll || o.InsertUpdates || o.InsertDeletes:
		return incomparable(where + " keeps a history of changes")
	case o.IgnoreInserts || o.IgnoreUpdates || o.UpdateInserts:
		return incomparable(where + " leaves out inserts or updates")
	case o.Reading.Query != "":
		return incomparable(where + " loads it from a query")
	}
	for i, rival := range s.fan[:s.chosen+1] {
		if i < s.chosen && !o.FirstMatch && !rival.Rule.Options.FirstMatch {
			continue
		}
		if reads, alone := rival.FiltersByRow(); !alone || slices.ContainsFunc(reads, func(i int) bool { return inputs[i].volatile }) {
			return incomparable(rival.Rule.Where + " filters by more than a row's values")
		}
	}
	f.predicate = cmp.Or(f.predicate, o.Reading.Predicate)
	f.relayed, f.keepsDeleted = f.relayed || b.Filtered(), f.keepsDeleted || o.IgnoreDeletes || o.UpdateDeletes
	f.filtered = f.relayed || f.predicate != ""
	return nil
}
