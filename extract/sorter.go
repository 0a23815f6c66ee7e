package extract

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/report"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/sqlexec"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// maxLayouts bounds what is kept of tables that come and go.
const maxLayouts = 100_000

// sorter takes each change through the TABLE statements, into the trails.
type sorter struct {
	params    *paramfile.File
	slot      string
	selection mapping.Selection
	env       *mapping.Env
	lookups   *lookups
	trails    outputs
	discards  *report.Discards
	tally     report.Tally
	meter     meter
	log       hclog.Logger

	fans     map[madeTable]fan
	passed   map[madeTable]bool
	subjects map[trail.Name]*trail.Table
	badRows  int // of loads
	mapped   []mapping.Output
	record   trail.Record

	// These two are the open transaction's. Until it has a change, the maker is the loader.
	events rule.Events
	maker  rule.Maker

	transactions, changes int64
}

type fan struct {
	branches mapping.Fan
	// These have one for each branch.
	gauges  []gauge
	layouts []*trail.Table
	plain   bool
}

func newSorter(p *live.Process, trails outputs, discards *report.Discards) *sorter {
	params, log := p.Params(), p.Log
	s := &sorter{
		params: params, meter: meter{book: p.Stats},
		selection: mapping.Of(params), env: mapping.NewEnv(paramfile.Extract, params.Group, log), lookups: &lookups{params: params},
		trails: trails, discards: discards, tally: report.Tally{}, log: log, fans: map[madeTable]fan{}, passed: map[madeTable]bool{}, subjects: map[trail.Name]*trail.Table{},
	}
	s.env.Database = s.lookups
	return s
}

func (s *sorter) learn(source trail.Source) {
	s.slot = source.Slot
	var facts map[expr.Fact]string
	// A stream has connected with this address, and a pump may have none.
	if config, err := session.Config(s.params.Database.Address); err == nil && s.params.Database.Address != "" {
		facts = sqlexec.Facts(config, source.Version)
	}
	s.env.Learn(source, facts)
}

func (s *sorter) disconnect() {
	s.lookups.close()
	s.env.Reconnected()
	clear(s.fans)
	clear(s.passed)
}

// ways returns where a table's changes go, and under which names.
func (s *sorter) ways(table *trail.Table) ([]mapping.Way, error) {
	var ways []mapping.Way
	for _, match := range s.selection.Matches(table.Name, table.Ancestors) {
		if !match.Rule.Options.Takes(s.maker) {
			continue
		}
		way := mapping.Way{Rule: match.Rule, Via: table.Name, Target: table.Name, Above: table.Ancestors}
		if !match.Rule.Target.IsZero() {
			way.Via, way.Target, way.Above = match.Names[0], mapping.Target(match.Rule, match.Names[0]), nil
			for _, name := range match.Names[1:] {
				if above := mapping.Target(match.Rule, name); above != way.Target {
					way.Above = append(way.Above, above)
				}
			}
		}
		ways = append(ways, way)
	}
	return s.env.Distinct(ways)
}

func (s *sorter) fanOf(table *trail.Table) (fan, error) {
	f, known := s.fans[madeTable{table, s.maker}]
	if known {
		return f, nil
	}
	ways, err := s.ways(table)
	if err != nil {
		return f, err
	}
	bare := withTokens(table, nil)
	for _, way := range ways {
		branch, err := s.env.Bind(bare, way, nil)
		if err != nil {
			return f, err
		}
		f.branches, f.gauges = append(f.branches, branch), append(f.gauges, s.gauge(table, way))
		f.layouts = append(f.layouts, withTokens(branch.Layout, slices.Concat(branch.Layout.Tokens, table.Tokens)))
	}
	if len(s.fans) == maxLayouts {
		clear(s.fans)
	}
	f.plain = !slices.ContainsFunc(f.branches, func(b *mapping.Branch) bool { return !b.Plain() })
	s.fans[madeTable{table, s.maker}] = f
	return f, nil
}

// withTokens serves a pump, whose changes keep the tokens that they came with, behind any of its own.
func withTokens(table *trail.Table, tokens []trail.Token) *trail.Table {
	if len(tokens) == len(table.Tokens) {
		return table
	}
	other := *table
	other.Tokens = tokens
	return &other
}

func (s *sorter) gauge(table *trail.Table, way mapping.Way) gauge {
	return gauge{flow: stats.Flow{Trail: s.params.Trails[way.Rule.Trail], From: table.Name, To: way.Target}}
}

// beat passes on the group's own heartbeats. Other Extracts may share their table.
func (s *sorter) beat(rec *trail.Record) error {
	if heartbeat.Sender(rec) != s.slot {
		return nil
	}
	return s.trails.each(func(o *output) error { return o.add(heartbeat.Record(s.params.Group)) })
}

func (s *sorter) change(ctx context.Context, rec *trail.Record) error {
	if rec.Table != nil && rec.Table.Name == heartbeat.Seed {
		return s.beat(rec)
	}
	if s.changes++; rec.Op == trail.OpTruncate {
		return s.truncate(rec.Truncate)
	}
	f, err := s.fanOf(rec.Table)
	if f.plain {
		for i, branch := range f.branches {
			s.meter.counts(&f.gauges[i]).Count(rec.Op, rec.Old, rec.New)
			if err := s.trails[branch.Rule.Trail].add(rec); err != nil {
				return err
			}
		}
		return nil
	}
	if err != nil {
		return err
	}
	s.env.Memory.Reset()
	s.env.Row = mapping.Row{Op: rec.Op, Old: rec.Old, New: rec.New}
	s.mapped, err = s.env.Map(ctx, f.branches, s.mapped[:0])
	for i := 0; i < len(s.mapped) && err == nil; i++ {
		err = s.pass(rec, &f, &s.mapped[i])
	}
	return err
}

func (s *sorter) pass(rec *trail.Record, f *fan, out *mapping.Output) error {
	branch, g := f.branches[out.Branch], &f.gauges[out.Branch]
	if out.Err != nil {
		return s.respond(rec.Table, g, branch.Rule.Options.Responses, out.Err)
	}
	if out.Events != 0 {
		event := report.Event{Actions: out.Events, Statement: branch.Rule.Where, Change: mapping.Describe(rec.Table, rec.Op, rec.Old, rec.New)}
		if err := s.note(rec.Table, g, event); err != nil {
			return err
		}
	}
	if out.Op == 0 {
		return nil
	}
	s.meter.counts(g).Count(out.Op, out.Old, out.New)
	s.record = trail.Record{Op: out.Op, Table: f.layouts[out.Branch], Old: out.Old, New: out.New, Tokens: append(slices.Clip(out.Tokens), rec.Tokens...)}
	return s.trails[branch.Rule.Trail].add(&s.record)
}

func (s *sorter) respond(table *trail.Table, g *gauge, responses rule.Responses, failure *mapping.Error) error {
	switch action := responses.To(failure.Code, rule.Default).Action; {
	case failure.Fatal:
		return failure
	case action == rule.Abend && table.Loaded:
		return s.spare(table, g, failure)
	case action == rule.Abend:
		return fmt.Errorf("%w. The Extract stays before it: correct the statement, or give it REPERROR (DEFAULT, DISCARD), and start again", failure)
	case action == rule.Discard:
		return s.discard(table, g, failure.Message)
	}
	s.tally[report.Outcome{Table: table.Name, How: report.Ignored}]++
	return nil
}

// spare discards a load's row, if MAXBADROWS has room for it.
func (s *sorter) spare(table *trail.Table, g *gauge, fault error) error {
	if s.badRows++; s.badRows > s.params.Running.Load.MaxBadRows {
		return fmt.Errorf("%w. That is bad row %d of this run: correct the statement or the row, or raise INITIALLOADOPTIONS MAXBADROWS, and start again", fault, s.badRows)
	}
	return s.discard(table, g, fault.Error())
}

// reject is spare for a row that the source could not hand over whole.
func (s *sorter) reject(table *trail.Table, row []trail.Value, fault error) error {
	f, err := s.fanOf(table)
	if err != nil || len(f.gauges) == 0 {
		return err
	}
	s.env.Row = mapping.Row{Op: trail.OpInsert, New: row}
	return s.spare(table, &f.gauges[0], fault)
}

func (s *sorter) discard(table *trail.Table, g *gauge, cause string) error {
	s.tally[report.Outcome{Table: table.Name, How: report.Discarded}]++
	s.meter.counts(g).Discards++
	return s.discards.Write(report.Entry{Table: table, Row: s.env.Row, Cause: cause})
}

func (s *sorter) note(table *trail.Table, g *gauge, event report.Event) error {
	if event.Actions&rule.Abort != 0 {
		return event.Abort()
	}
	event.Log(s.log, s.changes)
	if s.events |= event.Actions; event.Actions&rule.DiscardRecord != 0 {
		return s.discard(table, g, event.Cause())
	}
	return nil
}

// commit returns the transaction's events.
func (s *sorter) commit(rec *trail.Record) (rule.Events, error) {
	events := s.events
	if events&rule.IgnoreTransaction != 0 {
		return events, s.abandon()
	}
	s.events, s.maker = 0, rule.Loader
	s.transactions++
	s.meter.commit()
	s.env.BeginTransaction()
	for _, out := range s.trails {
		if err := out.commit(rec); err != nil {
			return 0, err
		}
	}
	return events, nil
}

func (s *sorter) abandon() error {
	s.events, s.maker = 0, rule.Loader
	s.meter.abandon()
	s.env.BeginTransaction()
	return s.trails.each((*output).abandon)
}

// sync puts on record what has been left out so far.
func (s *sorter) sync() error {
	s.tally.Log(s.log)
	return s.discards.Sync()
}
