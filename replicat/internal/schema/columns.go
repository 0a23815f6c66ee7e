package schema

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

func named(d *trail.Definition, name string) *trail.ColumnDefinition {
	if i := slices.IndexFunc(d.Columns, func(c trail.ColumnDefinition) bool { return c.Name == name }); i >= 0 {
		return &d.Columns[i]
	}
	return nil
}

// bare is what declare makes of a column.
func bare(c trail.ColumnDefinition) trail.ColumnDefinition {
	b := trail.ColumnDefinition{Name: c.Name, Type: c.Type, Collation: c.Collation, Generated: c.Generated}
	if c.Generated != "" {
		b.Default = c.Default
	}
	return b
}

func (p *planner) declare(c trail.ColumnDefinition) string {
	sql := session.Identifier(c.Name) + " " + p.typeOf(c)
	if c.Generated != "" {
		sql += fmt.Sprintf(" GENERATED ALWAYS AS %s %s", p.expression(c.Default), p.word(c.Generated, "STORED", "VIRTUAL"))
	}
	return sql
}

func (p *planner) typeOf(c trail.ColumnDefinition) string {
	if c.Collation == (trail.Name{}) {
		return p.typeName(c.Type)
	}
	return p.typeName(c.Type) + " COLLATE " + session.Table(c.Collation)
}

// conformColumns leaves it to a partition's parent which columns there are, and of what types.
func (p *planner) conformColumns() {
	before, renamed := cmp.Or(p.was, &trail.Definition{}), false
	for _, was := range before.Columns {
		is, have := mapping.ColumnByID(p.is, was.ID), named(p.have, was.Name)
		switch renamed = renamed || is != nil && is.Name != was.Name; {
		case have == nil || p.isPartition():
		case is == nil:
			p.alter("DROP COLUMN %s", session.Identifier(was.Name))
			p.have.Columns = slices.DeleteFunc(p.have.Columns, func(c trail.ColumnDefinition) bool { return c.Name == was.Name })
		case is.Name != was.Name:
			p.alter("RENAME COLUMN %s TO %s", session.Identifier(was.Name), session.Identifier(is.Name))
			have.Name = is.Name
		}
	}
	for _, is := range p.is.Columns {
		switch was, have := mapping.ColumnByID(before, is.ID), named(p.have, is.Name); {
		case have == nil && was == nil && !p.isPartition():
			p.addColumn(is)
		case have == nil:
		case p.created:
			p.alterColumn(*have, is, *have)
		case was == nil && p.was != nil && !p.isPartition():
			p.adoptColumn(is, *have)
		case was != nil && !renamed: // a new name is all that its statement changes, though expressions show it
			p.alterColumn(*was, is, *have)
		}
	}
}

// addColumn gives the rows that exist the value that they got on the source, and never computes a default.
func (p *planner) addColumn(is trail.ColumnDefinition) {
	have, sql := bare(is), p.declare(is)
	switch {
	case is.Generated != "":
	case is.Missing != nil:
		have.Default = session.Literal(*is.Missing)
		sql += " DEFAULT " + have.Default
	case p.was == nil && p.Filled[p.have.Name] && (is.Default != "" || is.Sequence.ID != 0 || is.Unknown):
		p.fail("it is not known which values its rows have in the new column %q: add that, and run RELOAD TABLE", is.Name)
	}
	p.alter("ADD COLUMN %s", sql)
	p.alterColumn(have, is, have)
}

// adoptColumn completes one that the target got first. It overwrites no value.
func (p *planner) adoptColumn(is, have trail.ColumnDefinition) {
	if name := session.Identifier(is.Name); is.Missing != nil && have.Generated == "" && p.Filled[p.have.Name] && !reflect.DeepEqual(is.Missing, have.Missing) {
		p.add("UPDATE %s SET %s = %s WHERE %[2]s IS NULL", session.Table(p.have.Name), name, session.Literal(*is.Missing))
		p.warn("%s had the column %q before the source, and keeps the values that it had there: COMPARE shows if they differ", p.have.Name, is.Name)
	}
	p.alterColumn(bare(is), is, have)
}

// alterColumn does what differs between was and is, as far as have lacks it.
func (p *planner) alterColumn(was, is, have trail.ColumnDefinition) {
	alter := func(format string, args ...any) {
		p.alter("ALTER COLUMN %s %s", session.Identifier(is.Name), fmt.Sprintf(format, args...))
	}
	if p.isPartition() {
		was.Type, was.Collation, was.Identity, was.Sequence, have.Sequence = is.Type, is.Collation, is.Identity, is.Sequence, is.Sequence
	} else if is.Sequence.ID != 0 && was.Sequence.ID == is.Sequence.ID && !p.created {
		p.alterSequence(was.Sequence, is.Sequence, have.Sequence)
		was.Sequence, have.Sequence = is.Sequence, is.Sequence
	}
	newDefault := defaultOf(was) != defaultOf(is) && defaultOf(have) != defaultOf(is)
	newIdentity := was.Identity != is.Identity && have.Identity != is.Identity
	switch {
	case have.Generated != "" && was.Generated != "" && is.Generated == "":
		alter("DROP EXPRESSION")
	case newIdentity && is.Identity == "":
		alter("DROP IDENTITY")
	case newDefault && have.Generated == "" && defaultOf(have) != "":
		alter("DROP DEFAULT")
	}
	if sql := p.retyping(was, is, have); sql != "" {
		alter("TYPE %s", sql)
	}
	if was.NotNull != is.NotNull && have.NotNull != is.NotNull {
		alter("%s NOT NULL", map[bool]string{true: "SET", false: "DROP"}[is.NotNull])
	}
	switch {
	case newIdentity && is.Identity != "" && have.Identity != "":
		alter("SET GENERATED %s", p.word(is.Identity, "ALWAYS", "BY DEFAULT"))
	case newIdentity && is.Identity != "":
		alter("ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)", p.word(is.Identity, "ALWAYS", "BY DEFAULT"), session.Table(is.Sequence.Name), bounds(is.Sequence))
	case !newDefault || defaultOf(is) == "":
	case is.Generated == "":
		p.needSequence(is)
		alter("SET DEFAULT %s", p.expression(defaultOf(is)))
	case have.Generated != "" && slices.Equal(types(p.was), types(p.is)): // or the text differs only in its casts
		alter("SET EXPRESSION AS %s", p.expression(is.Default))
	}
}

func types(d *trail.Definition) (all []string) {
	for _, c := range cmp.Or(d, &trail.Definition{}).Columns {
		all = append(all, c.Type)
	}
	return all
}

// retyping returns what follows TYPE, or "". Where the source has computed new values, the table has been emptied.
func (p *planner) retyping(was, is, have trail.ColumnDefinition) string {
	same := func(c trail.ColumnDefinition) bool { return c.Type == is.Type && c.Collation == is.Collation }
	switch {
	case same(was) || same(have) || p.renamedTypes[strings.TrimSuffix(was.Type, "[]")]:
		return ""
	case have.Type != was.Type:
		p.warn("the column %q of %s stays %s: the source's has gone from %s to %s", is.Name, p.have.Name, have.Type, was.Type, is.Type)
		return ""
	case p.Filled[p.have.Name] || have.Generated != "":
		return p.typeOf(is)
	}
	return p.typeOf(is) + " USING NULL" // there may be no cast
}

func defaultOf(c trail.ColumnDefinition) string {
	if c.Sequence.ID == 0 || c.Identity != "" {
		return c.Default
	}
	return fmt.Sprintf("nextval(%s::regclass)", session.Literal(session.Table(c.Sequence.Name)))
}

func bounds(s trail.SequenceDefinition) string {
	return fmt.Sprintf("INCREMENT %d MINVALUE %d MAXVALUE %d START %d %sCYCLE", s.Increment, s.Min, s.Max, s.Start, map[bool]string{false: "NO "}[s.Cycle])
}

func (p *planner) needSequence(c trail.ColumnDefinition) {
	s, name := c.Sequence, session.Table(c.Sequence.Name)
	if s.ID == 0 || p.Sequences[s.Name] {
		return
	}
	p.needSchema(s.Name.Schema)
	p.add("CREATE SEQUENCE IF NOT EXISTS %s AS %s %s", name, p.typeName(s.Type), bounds(s))
	if p.have.Owner != "" {
		p.add("ALTER SEQUENCE %s OWNER TO %s", name, session.Identifier(p.have.Owner))
	}
	if s.Owned {
		p.add("ALTER SEQUENCE %s OWNED BY %s.%s", name, session.Table(p.have.Name), session.Identifier(c.Name))
	}
}

func (p *planner) alterSequence(was, is, have trail.SequenceDefinition) {
	if have.ID == 0 {
		return
	}
	if have.Owned { // it has moved with its table
		have.Name.Schema = p.have.Name.Schema
	}
	if was.Name != is.Name {
		p.move("SEQUENCE", have.Name, is.Name)
		have.Name = is.Name
	}
	if was.Type != is.Type || bounds(was) != bounds(is) {
		p.add("ALTER SEQUENCE %s AS %s %s", session.Table(have.Name), p.typeName(is.Type), bounds(is))
	}
}

// observe adds the columns that the stream has shown, to the topmost table that takes the rows.
func (p *planner) observe() {
	for _, name := range p.is.Ancestors {
		p.have = cmp.Or(p.Tables[name], p.have)
	}
	if p.have == nil || p.isPartition() {
		return
	}
	for _, is := range p.is.Columns {
		if named(p.have, is.Name) != nil || is.Type == "" {
			continue
		}
		if i := slices.IndexFunc(p.have.Columns, func(c trail.ColumnDefinition) bool { return named(p.is, c.Name) == nil }); i >= 0 {
			p.fail("the source has a column %q, and none called %q, so it may have renamed that: rename or add the column", is.Name, p.have.Columns[i].Name)
		}
		p.addColumn(is)
	}
}
