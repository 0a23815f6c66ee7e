package binlog

import (
	"context"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

func selects(selection mapping.Selection, name trail.Name) bool {
	return !mysql.IsSystem(name.Schema) && len(selection.Matches(name, nil)) > 0
}

func selected(selection mapping.Selection, all *mysql.Catalog) []*mysql.Table {
	return slices.DeleteFunc(all.Tables(), func(t *mysql.Table) bool { return !selects(selection, t.Name) })
}

// Tables implements source.Stream.
func (s *stream) Tables(ctx context.Context) (tables []home.Pending, err error) {
	now, err := s.conn.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range selected(s.selection, now) {
		tables = append(tables, home.Pending{Name: t.Name})
	}
	return tables, nil
}

// Sequences implements source.Stream.
func (s *stream) Sequences(ctx context.Context, wanted func(name, owner trail.Name) bool) ([]catalog.Sequence, error) {
	return sequences(ctx, s.conn, s.log.catalog, wanted)
}

func sequences(ctx context.Context, c *mysql.Conn, tables *mysql.Catalog, wanted func(name, owner trail.Name) bool) (all []catalog.Sequence, err error) {
	counters, err := c.Counters(ctx, tables.Tables())
	for _, q := range counters {
		if wanted(q.Name, q.Table) {
			all = append(all, catalog.Sequence{Name: q.Name, Sequence: q.Sequence})
		}
	}
	return all, err
}

// checkTenant is for a file whose names have three parts.
func checkTenant(c *mysql.Conn, params *paramfile.File) error {
	named := params.Running.Tenant
	if pattern, _ := paramfile.ParsePattern(named + ".*"); named == "" || pattern.Caseless().Match(c.Tenant(), "") { // it was part of a pattern
		return nil
	}
	return fmt.Errorf("%s names tables of tenant %s, and its user is of tenant %q: an Extract reads one tenant, so correct the one or the other", params.Name, named, c.Tenant())
}

// vanished is given the tables that the source has now.
func vanished(selection mapping.Selection, tables []*mysql.Table, reg home.Registration) (warnings []finding.Finding) {
	for _, rule := range selection.Rules {
		if reg.HasMatched(rule.Source) && !slices.ContainsFunc(tables, func(t *mysql.Table) bool { return mapping.Selects(rule.Source, t.Name) }) {
			warnings = append(warnings, source.Vanished(rule))
		}
	}
	return warnings
}

// checkName refuses a statement that matches nothing, or a COLSEXCEPT that hides nothing: either is a typing mistake more often than not.
func checkName(rule paramfile.Rule, tables []*mysql.Table, reg home.Registration) error {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *mysql.Table) bool { return !mapping.Selects(rule.Source, t.Name) })
	if len(tables) == 0 && !reg.HasMatched(rule.Source) {
		return fmt.Errorf("%s: TABLE %s matches no table that the source shows this user: create the table, correct the name, which is database.table, or grant SELECT on it", rule.Where, rule.Source)
	}
	for _, name := range rule.Options.Columns {
		has := func(t *mysql.Table) bool {
			return t.Unknown != "" || slices.ContainsFunc(t.Columns, func(c mysql.Column) bool { return c.Name == name })
		}
		if rule.Options.Except && !slices.Contains(reg.LeftOut, name) && !slices.ContainsFunc(tables, has) {
			return fmt.Errorf("%s: COLSEXCEPT names %q, and no table of that statement has such a column: correct the name, which folds to lower case unless it is in double quotes", rule.Where, name)
		}
	}
	return nil
}
