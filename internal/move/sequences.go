package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// sequence is one of the source's, and the column that owns it, if one does.
type sequence struct {
	Name   trail.Name `json:"name"`
	Table  trail.Name `json:"table"`
	Column string     `json:"column"`
	// Users are the tables that own it or have it in a default.
	Users []int64 `json:"users"`
	// Definition is in the words of ALTER SEQUENCE.
	Definition string `json:"definition"`
	state      trail.Sequence
}

const sequencesSQL = `
	SELECT json_build_object('name', json_build_object('schema', nspname, 'table', c.relname),
	  'table', json_build_object('schema', nspname, 'table', t.relname), 'column', a.attname,
	  'definition', (SELECT format('AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', seqtypid::regtype, seqincrement, seqmin, seqmax, seqstart, seqcache,
	    CASE WHEN NOT seqcycle THEN 'NO ' END) FROM pg_sequence WHERE seqrelid = c.oid),
	  'users', ARRAY(SELECT adrelid::int8 FROM pg_depend u JOIN pg_attrdef ad ON u.classid = 'pg_attrdef'::regclass AND ad.oid = u.objid WHERE u.refobjid = c.oid) || t.oid::int8)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = d.classid AND d.deptype IN ('a', 'i')
	LEFT JOIN pg_class t ON t.oid = d.refobjid LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid
	WHERE c.relkind = 'S' AND c.relpersistence <> 't' AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
	ORDER BY nspname, c.relname`

// sequences returns those that the scope's tables use, and those of its whole schemas that no table owns.
func (m *mover) sequences(ctx context.Context) (all []sequence, s scope, err error) {
	if s, err = m.sourceScope(ctx); err != nil {
		return nil, s, err
	}
	selected := map[int64]bool{}
	for _, r := range s.tables {
		selected[int64(r.OID)] = true
	}
	all, err = list[sequence](ctx, m.source, sequencesSQL)
	return slices.DeleteFunc(all, func(q sequence) bool {
		free := q.Column == "" && s.hasSchema(q.Name.Schema) && !s.Excluded(q.Name, nil) && !mapping.IsOwn(q.Name)
		return !free && !slices.ContainsFunc(q.Users, func(oid int64) bool { return selected[oid] })
	}), s, err
}

// sequenceStatements has a wildcard where that takes no more than the scope, since it also takes later sequences.
func (m fromPostgres) sequenceStatements(ctx context.Context) (text string, err error) {
	all, s, err := m.sequences(ctx)
	for _, r := range s.Rules {
		if takesAllTables(r.Source) && len(s.ExcludesOf(r)) == 0 {
			text += "SEQUENCE " + r.Source.String() + ";\n"
			all = slices.DeleteFunc(all, func(q sequence) bool { return mapping.Selects(r.Source, q.Name) })
		}
	}
	for _, q := range all {
		text += statementFor("SEQUENCE", q.Name)
	}
	return text, err
}

func (m fromPostgres) readSequences(ctx context.Context) ([]sequence, error) {
	all, _, err := m.sequences(ctx)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	byName := map[trail.Name]*sequence{}
	for i, q := range all {
		byName[q.Name] = &all[i]
	}
	states, err := ask(ctx, m.source, func(ctx context.Context, conn *pgx.Conn) ([]catalog.Sequence, error) {
		return catalog.Sequences(ctx, conn, func(name, _ trail.Name) bool { return byName[name] != nil })
	})
	if err != nil {
		return nil, fmt.Errorf("a sequence of the source cannot be read: %w. The role needs SELECT on it, or --exclude leaves it out", err)
	}
	for _, q := range states {
		byName[q.Name].state = q.Sequence
	}
	return all, nil
}

// defineSequences gives those that the sync has made the source's bounds and steps, of which no stream tells.
// One that is changed gets the source's state too, since its own may be out of the new bounds.
func (m *mover) defineSequences(ctx context.Context) error {
	all, err := m.origin().readSequences(ctx)
	if err != nil {
		return err
	}
	have, err := list[sequence](ctx, m.target, sequencesSQL)
	if err != nil {
		return err
	}
	defined := map[trail.Name]string{}
	for _, q := range have {
		defined[q.Name] = q.Definition
	}
	return m.target.on(ctx, func(conn *pgx.Conn) error {
		for _, q := range all {
			if was := defined[q.Name]; was == "" || was == q.Definition || m.Theirs[dump.KeyOf(dump.Sequence, q.Name.Schema, q.Name.Table)] {
				continue
			}
			name := session.Table(q.Name)
			sql := fmt.Sprintf("ALTER SEQUENCE %s %s RESTART; SELECT setval(%s, %d, %t)", name, q.Definition, session.Literal(name), q.state.Value, q.state.Called)
			if err := conn.PgConn().Exec(ctx, sql).Close(); err != nil {
				return fmt.Errorf("the target's sequence %s cannot be defined as the source's: %w. Have its owner run %s", q.Name, err, sql)
			}
		}
		return nil
	})
}

// setSequences finds a column's sequence by the column: in a table that the target had, it may have another name.
func (m *mover) setSequences(ctx context.Context, all []sequence) (missing []string, err error) {
	theirs, err := list[sequence](ctx, m.target, sequencesSQL)
	if err != nil {
		return nil, err
	}
	type column struct {
		table trail.Name
		name  string
	}
	owned := map[column]trail.Name{}
	for _, q := range theirs {
		if q.Column != "" {
			owned[column{q.Table, q.Column}] = q.Name
		}
	}
	err = m.target.on(ctx, func(conn *pgx.Conn) error {
		for _, q := range all {
			name := cmp.Or(owned[column{q.Table, q.Column}], q.Name)
			if found, err := catalog.SetSequence(ctx, conn, catalog.Sequence{Name: name, Sequence: q.state}); err != nil {
				return fmt.Errorf("the target's sequence %s cannot be set: %w. It needs the source's bounds, and the role needs UPDATE on it", name, err)
			} else if !found {
				missing = append(missing, "SEQUENCE "+name.String()+", which the target lacks")
			}
		}
		return nil
	})
	return missing, err
}
