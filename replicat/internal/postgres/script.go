package postgres

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/schema"
	"github.com/trailgate/trailgate/trail"
)

// Script prints transactions as SQL for psql. Having no target to ask, it
// takes the target's tables to be like the source's.
type Script struct {
	out *bufio.Writer // its error sticks, and Flush returns it
}

// NewScript prints the session's settings.
func NewScript(w io.Writer, fireTriggers bool) *Script {
	s := &Script{out: bufio.NewWriterSize(w, 64<<10)}
	// To psql, a count of 1 is true, and any other is not.
	s.printf("%s", `\set ON_ERROR_STOP on
\set one_row '\\if :ROW_COUNT \\else \\\\ DO $$BEGIN RAISE ''the target does not have exactly one such row''; END$$; \\endif'
`)
	for _, setting := range session.Formats {
		s.printf("SET %s = %s;\n", setting.Name, session.Literal(setting.Value))
	}
	if !fireTriggers {
		s.printf("DO $$BEGIN IF current_setting('session_replication_role') <> 'replica' THEN SET session_replication_role = replica; END IF; END$$;\n")
	}
	return s
}

func (s *Script) printf(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format, args...) }

// Find is Target.Find for an assumed table, whose columns are not known yet.
func (s *Script) Find(_ context.Context, source *trail.Table, name trail.Name) (*catalog.Table, error) {
	// ONLY is needed for a parent of inheritance children, and is wrong for a
	// partitioned table, which any other might be.
	return &catalog.Table{Relation: catalog.Relation{Name: name, Partitioned: !source.Inherited}, Bound: source.Bound}, nil
}

// Route takes the table to have the layout's columns.
func (s *Script) Route(source *trail.Table, found *catalog.Table) (*plan.Route, error) {
	table := new(*found)
	var key []string
	for _, c := range source.Columns {
		column := catalog.Column{Name: c.Name, Generated: c.Generated, AlwaysIdentity: c.AlwaysIdentity}
		if builtIn := !strings.Contains(c.Type, "."); c.Key && builtIn {
			column.Equals = "="
		}
		if table.Columns = append(table.Columns, column); c.Key {
			key = append(key, c.Name)
		}
	}
	if key != nil {
		table.Keys, table.Leading = [][]string{key}, key
	}
	return plan.NewRoute(source, table)
}

// Begin starts the transaction with the given commit.
func (s *Script) Begin(c *trail.Commit) {
	s.printf("\n-- position %s, committed %s, xid %d\nBEGIN;\n", c.ID, c.Time.Format("2006-01-02 15:04:05.000000Z07:00"), c.XID)
}

// Write prints a change.
func (s *Script) Write(c *plan.Change) error {
	if c.Op == trail.OpTruncate {
		s.printf("%s;\n", postgreSQL{}.empty(c.Truncate))
		return nil
	}
	sql, err := rowSQL{c, func(o operand) string { return literal(o.of(c)) }}.statement(postgreSQL{})
	if err != nil {
		return newFailure(c, false, err)
	}
	if c.Op == trail.OpInsert {
		s.printf("%s;\n", sql)
	} else {
		s.printf("%s; :one_row\n", sql)
	}
	return nil
}

// Commit ends the transaction.
func (s *Script) Commit() { s.printf("COMMIT;\n") }

// Flush writes out what is buffered.
func (s *Script) Flush() error { return s.out.Flush() }

// literal keeps a value on one line, and escapes whatever psql or a terminal
// might act on.
func literal(v trail.Value) string {
	if v.Kind != trail.Text {
		return "NULL"
	}
	var b strings.Builder
	prefix := ""
	for text := v.Text; len(text) > 0; {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\\':
			prefix = "E"
			b.WriteString(`\\`)
		case unicode.IsControl(r) || r == utf8.RuneError:
			prefix = "E"
			for _, c := range text[:size] {
				fmt.Fprintf(&b, `\x%02x`, c)
			}
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return prefix + session.Literal(b.String())
}

// Alter takes the target's table to be as the source's was, so a mere description changes nothing.
func (s *Script) Alter(_ context.Context, change mapping.Carried) (schema.Plan, error) {
	if change.Cause != "" {
		return schema.Plan{}, nil
	}
	p, err := schema.Make(&change.Schema, schema.Assumed(&change.Schema))
	for i := 0; i < len(p.Statements) && err == nil; i++ {
		s.printf("%s;\n", p.Statements[i])
	}
	return schema.Plan{Warnings: p.Warnings}, err
}

// HasRows leaves the check to the script.
func (s *Script) HasRows(_ context.Context, table *catalog.Table) (bool, error) {
	s.printf("DO %s;\n", session.Literal(fmt.Sprintf("BEGIN IF EXISTS (SELECT FROM %s) THEN RAISE 'a table that is to be loaded has rows'; END IF; END", only(table))))
	return false, nil
}

// Empty deletes, which a foreign key does not prevent.
func (s *Script) Empty(_ context.Context, table *catalog.Table) error {
	s.printf("DELETE FROM %s;\n", only(table))
	return nil
}

// SetSequence passes over one that the target lacks.
func (s *Script) SetSequence(_ context.Context, q catalog.Sequence) (bool, error) {
	s.printf("SELECT pg_catalog.setval(pg_catalog.to_regclass(%s), %d, %t);\n", session.Literal(session.Table(q.Name)), q.Value, q.Called)
	return true, nil
}
