package logical

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// inventory is a database's tables, seen through a group's TABLE statements and plugin.
type inventory struct {
	all       []catalog.Relation
	byName    map[trail.Name]*catalog.Relation
	selection mapping.Selection
	engine    Engine
	plugin    string
	// former has the names that were right once, if the stream is to tell what became of them.
	former home.Registration
}

// withFormerNames lets a file that follows the schema go on naming a table or column that the source has renamed or dropped.
func (inv inventory) withFormerNames(reg home.Registration) inventory {
	if reg.FollowsSchema {
		inv.former = reg
	}
	return inv
}

func (s *server) inventory(ctx context.Context, selection mapping.Selection, plugin string) (inventory, error) {
	all, err := catalog.Relations(ctx, s.SQL)
	inv := inventory{all: all, byName: map[trail.Name]*catalog.Relation{}, selection: selection, engine: s.engine, plugin: plugin}
	for i, r := range all {
		inv.byName[r.Name] = &all[i]
	}
	return inv, err
}

func (inv inventory) selects(r catalog.Relation) bool {
	return len(inv.selection.MatchesOf(r)) > 0
}

func (inv inventory) selected() (tables []Selected) {
	for _, r := range inv.all {
		if matches := inv.selection.MatchesOf(r); !r.Partitioned && len(matches) > 0 {
			tables = append(tables, Selected{Relation: r, Truncates: carriesTruncates(matches)})
		}
	}
	return tables
}

func carriesTruncates(matches []mapping.Match) bool {
	return slices.ContainsFunc(matches, func(m mapping.Match) bool { return m.Rule.Truncates != paramfile.Ignore })
}

// obstacle says why a table's changes cannot be captured safely, and what to do
// about it. It is zero if they can.
func (inv inventory) obstacle(r catalog.Relation) finding.Finding {
	if !r.Logged {
		sql := "ALTER TABLE " + session.Table(r.Name) + " SET LOGGED"
		return finding.New(sql, "%s is unlogged: run %s, or leave it out with TABLEEXCLUDE %[1]s", r.Name, sql)
	}
	return cmp.Or(inv.engine.Obstacle(r, inv.plugin), unloggedBefores(r, inv.selection.MatchesOf(r)))
}

func (inv inventory) obstacles() (all []finding.Finding) {
	for _, table := range inv.selected() {
		if f := inv.obstacle(table.Relation); f.Message != "" {
			all = append(all, f)
		}
	}
	return all
}

func (inv inventory) matches(rule paramfile.Rule) bool {
	return slices.ContainsFunc(inv.all, func(r catalog.Relation) bool { return mapping.Selects(rule.Source, r.Name) })
}

func (inv inventory) hasMatched(rule paramfile.Rule) bool {
	return inv.former.HasMatched(rule.Source) || slices.ContainsFunc(inv.former.Tables, func(t home.KnownTable) bool { return mapping.Selects(rule.Source, t.Name) })
}

func (inv inventory) vanished() (warnings []finding.Finding) {
	for _, rule := range inv.selection.Rules {
		if !inv.matches(rule) && inv.hasMatched(rule) {
			warnings = append(warnings, source.Vanished(rule))
		}
	}
	return warnings
}

func (s *server) checkNames(ctx context.Context, inv inventory) error {
	for _, rule := range inv.selection.Rules {
		if err := s.checkName(ctx, inv, rule); err != nil {
			return err
		}
	}
	return nil
}

// checkName refuses a TABLE statement that matches nothing: it is a typing
// mistake more often than not, and would capture nothing without a word.
func (s *server) checkName(ctx context.Context, inv inventory, rule paramfile.Rule) error {
	if inv.matches(rule) || inv.hasMatched(rule) {
		return s.checkColumns(ctx, inv, rule)
	}
	schema, table := rule.Source.Expand("*", "*")
	kind, err := catalog.OtherKind(ctx, s.SQL, trail.Name{Schema: schema, Table: table})
	switch {
	case err != nil:
		return err
	case kind != "":
		return fmt.Errorf("%s: %s is %s, and only the changes of ordinary and partitioned tables can be captured: name the tables that its rows come from",
			rule.Where, rule.Source, kind)
	}
	return fmt.Errorf("%s: TABLE %s matches no table of the source: create the table or correct the name, which folds to lower case unless it is in double quotes",
		rule.Where, rule.Source)
}

// checkColumns refuses a COLSEXCEPT that leaves nothing out: what it was to hide would reach the trail.
func (s *server) checkColumns(ctx context.Context, inv inventory, rule paramfile.Rule) error {
	if !rule.Options.Except {
		return nil
	}
	var tables []uint32
	for _, r := range inv.all {
		if mapping.Selects(rule.Source, r.Name) {
			tables = append(tables, r.OID)
		}
	}
	var name string
	err := s.SQL.QueryRow(ctx, `SELECT coalesce(min(name), '') FROM unnest($1::text[]) name
		WHERE name NOT IN (SELECT attname::text FROM pg_attribute WHERE attrelid = ANY ($2::oid[])) AND name <> ALL (coalesce($3::text[], '{}'))`,
		rule.Options.Columns, tables, inv.former.LeftOut).Scan(&name)
	if name != "" {
		return fmt.Errorf("%s: COLSEXCEPT names %q, and no table of that statement has such a column: correct the name, which folds to lower case unless it is in double quotes", rule.Where, name)
	}
	return err
}

// checkInterval is how often the selected tables are compared with the publications.
const checkInterval = 10 * time.Second

// checkTables makes sure that every selected table is being captured: a
// wildcard matches tables made later, and a publication's list does not.
func (s *stream) checkTables(ctx context.Context) error {
	first := s.nextCheck.IsZero()
	defer func() { s.nextCheck = time.Now().Add(checkInterval) }()
	inv, err := s.inventory(ctx, s.selection, s.start.Plugin)
	if err == nil && first && (s.request.First || !s.followsSchema) {
		err = s.reviewNames(ctx, inv) // only at the start: a table dropped later has nothing more to capture
	}
	if err == nil {
		err = s.slot.Review(ctx, inv.selected())
	}
	if err == nil {
		err = s.remember(ctx, inv.all)
	}
	if err == nil {
		err = cmp.Or(s.checkFollowing(ctx), s.checkCoverage(ctx, inv, s.publications))
	}
	if err != nil {
		return err
	}
	return s.keepHeartbeat(ctx, inv)
}

func (s *stream) reviewNames(ctx context.Context, inv inventory) error {
	inv = inv.withFormerNames(*s.request.Registration)
	if err := s.checkNames(ctx, inv); err != nil {
		return err
	}
	for _, warning := range inv.vanished() {
		s.Log.Warn(warning.Message)
	}
	if !s.request.Registration.NoteNames(s.selection.Rules) {
		return nil
	}
	return s.request.Remember()
}
