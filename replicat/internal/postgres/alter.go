package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/schema"
	"github.com/trailgate/trailgate/trail"
)

// Alter carries a schema change in the open transaction, and returns what it has done.
// If that is anything, even after an error, earlier routes are stale.
func (t *Target) Alter(ctx context.Context, carried mapping.Carried) (schema.Plan, error) {
	change := &carried.Schema
	if err := t.queue.flush(ctx); err != nil {
		return schema.Plan{}, err
	}
	state, err := t.survey(ctx, change)
	if err != nil {
		return schema.Plan{}, err
	}
	state.Shared = carried.Shared
	p, err := schema.Make(change, state)
	if err != nil || len(p.Statements) == 0 {
		return p, err
	}
	if err := t.checkCalls(ctx, p.Calls); err != nil {
		return p, err
	}
	if change.After == nil {
		t.dropped[change.Before.Name] = true
	}
	return p, t.unchecked(ctx, p.Statements...)
}

// unchecked runs statements that a table with checks pending would refuse.
func (t *Target) unchecked(ctx context.Context, statements ...string) error {
	t.deferConstraints("IMMEDIATE")
	if err := t.queue.flush(ctx); err != nil {
		return err
	}
	for _, sql := range statements {
		if _, err := t.conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, nil).Close(); err != nil {
			return fmt.Errorf("%.300s: %w%s", sql, err, detailOf(err))
		}
	}
	t.deferConstraints("DEFERRED")
	return t.queue.flush(ctx)
}

// checkCalls keeps whoever may alter a source table from acting with the rights of the target's role.
func (t *Target) checkCalls(ctx context.Context, names []string) error {
	var unsafe string
	err := t.conn.QueryRow(ctx, `
		SELECT coalesce(min(proname::text), '') FROM pg_proc JOIN pg_language l ON l.oid = prolang
		WHERE proname = ANY ($1::text[]) AND (lanname IN ('internal', 'c') OR pronamespace = 'pg_catalog'::regnamespace) AND (provolatile = 'v' OR proname ~ '_to_xml')
		AND proname !~ '^(nextval|clock_timestamp|timeofday|random(_normal)?|gen_random_(uuid|bytes)|uuid(_generate_)?v[0-9](mc)?)$'`, names).Scan(&unsafe)
	if unsafe != "" {
		return fmt.Errorf("it calls %s, which would run with the rights of the target's role", unsafe)
	}
	return err
}

func (t *Target) survey(ctx context.Context, change *trail.Schema) (s schema.State, err error) {
	s = schema.State{
		Tables: map[trail.Name]*trail.Definition{}, Filled: map[trail.Name]bool{}, Labels: map[trail.Name][]string{},
		Sequences: map[trail.Name]bool{}, Schemas: map[string]bool{}, Dropped: t.dropped,
	}
	var tables, others []trail.Name
	for _, d := range []*trail.Definition{change.Before, change.After} {
		if d == nil {
			continue
		}
		tables, others = slices.Concat(tables, []trail.Name{d.Name}, d.Ancestors, d.Inherits), append(others, d.Name)
		for _, enum := range d.Enums {
			others = append(others, enum.Name)
		}
		for _, c := range d.Columns {
			if c.Sequence.ID != 0 {
				others = append(others, c.Sequence.Name)
			}
		}
	}
	for _, name := range tables {
		if _, known := s.Tables[name]; known {
			continue
		}
		if s.Tables[name], err = catalog.DefineNamed(ctx, t.conn, name); s.Tables[name] != nil {
			s.Filled[name], err = t.hasRows(ctx, session.Table(name))
		}
		if err != nil {
			return s, err
		}
	}
	if err := t.surveyNames(ctx, &s, others); err != nil {
		return s, err
	}
	table := cmp.Or(s.Tables[tables[0]], &trail.Definition{})
	err = t.conn.QueryRow(ctx, `
		SELECT current_setting('is_superuser')::bool AND EXISTS (SELECT FROM pg_roles WHERE rolname = $2::text), (
			SELECT coalesce(json_agg(json_build_object('Table', json_build_object('schema', nspname, 'table', c.relname), 'Constraint', conname, 'Index', i.relname)), '[]')
			FROM (SELECT conrelid, conname, conindid FROM pg_constraint WHERE confrelid = $1 AND conrelid <> $1 AND conparentid = 0
				UNION ALL SELECT inhrelid, NULL, 0 FROM pg_inherits WHERE inhparent = $1) tie
			JOIN pg_class c ON c.oid = conrelid AND (conname IS NOT NULL OR NOT relispartition) JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_class i ON i.oid = conindid)`,
		table.ID, mapping.Subject(change).Owner).Scan(&s.MayGive, &s.Ties)
	return s, err
}

func (t *Target) surveyNames(ctx context.Context, s *schema.State, names []trail.Name) error {
	var name trail.Name
	var isSequence, isEnum bool
	var labels []string
	rows, _ := t.conn.Query(ctx, `
		SELECT "schema", "table", EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = "table" AND relkind = 'S'),
			e.oid IS NOT NULL, ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = e.oid ORDER BY enumsortorder)
		FROM json_to_recordset($1) AS wanted("schema" text, "table" text) JOIN pg_namespace n ON nspname = "schema"
		LEFT JOIN pg_type e ON typnamespace = n.oid AND typname = "table" AND typtype = 'e'`, names)
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Table, &isSequence, &isEnum, &labels}, func() error {
		if s.Schemas[name.Schema], s.Sequences[name] = true, isSequence; isEnum {
			s.Labels[name] = slices.Clone(labels)
		}
		return nil
	})
	return err
}

func (t *Target) hasRows(ctx context.Context, from string) (has bool, err error) {
	err = t.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+from+")", pgx.QueryExecModeExec).Scan(&has)
	return has, err
}

// HasRows works in the open transaction.
func (t *Target) HasRows(ctx context.Context, table *catalog.Table) (bool, error) {
	if err := t.queue.flush(ctx); err != nil {
		return false, err
	}
	return t.hasRows(ctx, only(table))
}

// Empty removes a table's rows for a load, in the open transaction. Rows that refer to them stay.
func (t *Target) Empty(ctx context.Context, table *catalog.Table) error {
	switch {
	case !table.ForeignKeys:
		return t.unchecked(ctx, t.dialect.empty(&plan.Truncate{Tables: []*catalog.Table{table}}))
	case !t.replica && table.Cascades:
		return fmt.Errorf("emptying %s would cascade to other tables: drop the foreign keys that refer to it until it is loaded", table.Name)
	}
	return t.unchecked(ctx, "DELETE FROM "+only(table))
}

// SetSequence reports whether the target has it. A rollback does not undo this.
func (t *Target) SetSequence(ctx context.Context, s catalog.Sequence) (bool, error) {
	if err := t.queue.flush(ctx); err != nil {
		return false, err
	}
	return catalog.SetSequence(ctx, t.conn, s)
}
