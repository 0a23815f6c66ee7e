// Package schema works out the statements that carry a source table's change to
// its counterpart. It does no I/O. What the target has already is not done
// again, so a change that someone has made by hand passes.
package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// State is what the target has of the things that a change names.
type State struct {
	Tables map[trail.Name]*trail.Definition
	// Filled holds for those of them that have rows.
	Filled    map[trail.Name]bool
	Labels    map[trail.Name][]string // of each enum
	Sequences map[trail.Name]bool
	Schemas   map[string]bool
	Ties      []Tie
	// Dropped are the tables that the open transaction has dropped.
	Dropped map[trail.Name]bool
	// Shared is set if the table may have rows that are not the source table's.
	Shared bool
	// MayGive is set if a new table can have the owner that it has on the source.
	MayGive bool
}

// Tie is a foreign key that refers to the table through one of its indexes or,
// without a Constraint, a table that inherits from it.
type Tie struct {
	Table             trail.Name
	Constraint, Index string
}

// Plan is what to do.
type Plan struct {
	Statements []string
	// Calls are the names in them that may stand for functions.
	Calls []string
	// Warnings tell what the target will not have.
	Warnings []string
}

type planner struct {
	Plan
	State
	cause trail.Cause
	// was and is are the source's table. have is the target's, as the statements so far leave it.
	was, is, have *trail.Definition
	created       bool
	renamedTypes  map[string]bool // by their old names
	err           error
}

// Make plans a change that has the target's names. It fails if the target's rows would not be the source's.
func Make(change *trail.Schema, has State) (Plan, error) {
	p := &planner{State: has, cause: change.Cause, was: change.Before, is: change.After, renamedTypes: map[string]bool{}}
	switch p.have = p.counterpart(); {
	case p.cause == trail.Observed:
		p.observe()
	case p.have == nil && p.was != nil:
		p.checkRowsStay()
	case p.is == nil:
		p.untie(func(Tie) bool { return true })
		p.add("DROP TABLE %s", session.Table(p.have.Name))
	case p.was == nil && p.cause == "" && p.have != nil && p.Filled[p.have.Name] && !p.Shared:
		p.fail("the source makes it, and the target has one with rows: drop, rename or empty that")
	case p.have != nil || !p.merged():
		p.conform()
	}
	return p.Plan, p.err
}

func (p *planner) add(format string, args ...any) {
	p.Statements = append(p.Statements, fmt.Sprintf(format, args...))
}

func (p *planner) alter(format string, args ...any) {
	p.add("ALTER TABLE %s %s", session.Table(p.have.Name), fmt.Sprintf(format, args...))
}

func (p *planner) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *planner) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, fmt.Errorf(format, args...))
}

// counterpart returns a copy. A partition with other bounds is none: it has other rows.
func (p *planner) counterpart() *trail.Definition {
	was, is := cmp.Or(p.was, p.is), cmp.Or(p.is, p.was)
	found := cmp.Or(p.Tables[was.Name], p.Tables[is.Name])
	if found == nil || found.Bound != "" && was.Bound != "" && found.Bound != was.Bound && found.Bound != is.Bound {
		return nil
	}
	return clone(found)
}

func clone(d *trail.Definition) *trail.Definition {
	c := *d
	c.Columns, c.Parts = slices.Clone(d.Columns), slices.Clone(d.Parts)
	return &c
}

// merged reports whether a new partition's rows have a place on the target without a counterpart.
func (p *planner) merged() bool {
	return p.Tables[p.is.Name] != nil || slices.ContainsFunc(p.is.Ancestors, func(name trail.Name) bool {
		return p.Tables[name] != nil && p.Tables[name].PartitionBy == ""
	})
}

func (p *planner) leavesParent() bool {
	return p.was != nil && p.was.ParentID != 0 && (p.is == nil || p.is.ParentID != p.was.ParentID)
}

// checkRowsStay is for a table without a counterpart. If it has rows to come, a load makes one, or they stop the group.
func (p *planner) checkRowsStay() {
	if !p.leavesParent() || slices.ContainsFunc(p.was.Ancestors, func(name trail.Name) bool { return p.Dropped[name] }) {
		return
	}
	if i := slices.IndexFunc(p.was.Ancestors, func(name trail.Name) bool { return p.Filled[name] }); i >= 0 {
		p.fail("the partition %s takes its rows away, and %s has them among others: delete them there", p.was.Bound, p.was.Ancestors[i])
	}
}

func (p *planner) untie(wanted func(Tie) bool) {
	for _, tie := range p.Ties {
		switch table := session.Table(tie.Table); {
		case !wanted(tie):
		case tie.Constraint == "":
			p.add("ALTER TABLE %s NO INHERIT %s", table, session.Table(p.have.Name))
		default:
			p.add("ALTER TABLE %s DROP CONSTRAINT %s", table, session.Identifier(tie.Constraint))
			p.warn("the foreign key %q of %s is dropped with what it refers to", tie.Constraint, tie.Table)
		}
	}
}

func (p *planner) conform() {
	p.conformEnums()
	if p.have == nil {
		p.create()
	} else {
		p.move("TABLE", p.have.Name, p.is.Name)
		p.have.Name = p.is.Name
	}
	p.leaveParents()
	p.removeParts()
	p.conformColumns()
	p.addParts()
	p.joinParents()
	if p.created && p.MayGive {
		p.alter("OWNER TO %s", session.Identifier(p.is.Owner))
	}
}

func (p *planner) needSchema(name string) {
	if !p.Schemas[name] {
		p.add("CREATE SCHEMA IF NOT EXISTS %s", session.Identifier(name))
	}
}

func (p *planner) move(kind string, from, to trail.Name) {
	if from.Schema != to.Schema {
		p.needSchema(to.Schema)
		p.add("ALTER %s %s SET SCHEMA %s", kind, session.Table(from), session.Identifier(to.Schema))
		from.Schema = to.Schema
	}
	if from != to {
		p.add("ALTER %s %s RENAME TO %s", kind, session.Table(from), session.Identifier(to.Table))
	}
}

// parent returns the counterpart of the table that the source's is a partition of, or nil.
func (p *planner) parent() *trail.Definition {
	if len(p.is.Ancestors) == 0 {
		return nil
	}
	return p.Tables[p.is.Ancestors[0]]
}

// create makes a bare table, or one that is like its parent.
func (p *planner) create() {
	var body string
	if parent := p.parent(); parent != nil {
		p.have, body = clone(parent), fmt.Sprintf("PARTITION OF %s %s", session.Table(parent.Name), p.clause(p.is.Bound))
		p.have.Ancestors = p.is.Ancestors
	} else {
		body = p.ownBody()
	}
	if p.is.PartitionBy != "" {
		body += " PARTITION BY " + p.clause(p.is.PartitionBy)
	}
	p.have.Name, p.have.Owner, p.created = p.is.Name, "", true
	p.needSchema(p.is.Name.Schema)
	p.add("CREATE TABLE %s %s", session.Table(p.is.Name), body)
}

// ownBody declares the columns that the table does not inherit.
func (p *planner) ownBody() string {
	var columns, parents []string
	p.have = &trail.Definition{}
	for _, name := range p.is.Inherits {
		if parent := p.Tables[name]; parent != nil {
			parents, p.have.Inherits = append(parents, session.Table(name)), append(p.have.Inherits, name)
			for _, c := range parent.Columns {
				if c.Identity != "" {
					c.Identity, c.Sequence = "", trail.SequenceDefinition{}
				}
				p.have.Columns = append(p.have.Columns, c)
			}
			p.have.Parts = append(p.have.Parts, slices.DeleteFunc(slices.Clone(parent.Parts), func(part trail.Part) bool {
				return part.Kind != trail.Check || strings.Contains(part.SQL, ") NO INHERIT")
			})...)
		}
	}
	for _, c := range p.is.Columns {
		if named(p.have, c.Name) == nil {
			columns, p.have.Columns = append(columns, p.declare(c)), append(p.have.Columns, bare(c))
		}
	}
	body := "(" + strings.Join(columns, ", ") + ")"
	if len(parents) > 0 {
		body += " INHERITS (" + strings.Join(parents, ", ") + ")"
	}
	return body
}

func (p *planner) isPartition() bool { return len(p.have.Ancestors) > 0 }

func (p *planner) leaveParents() {
	if p.leavesParent() && p.isPartition() {
		p.add("ALTER TABLE %s DETACH PARTITION %s", session.Table(p.have.Ancestors[0]), session.Table(p.have.Name))
		p.have.Ancestors = nil
	}
	for _, parent := range p.have.Inherits {
		if p.was != nil && slices.Contains(p.was.Inherits, parent) && !slices.Contains(p.is.Inherits, parent) {
			p.alter("NO INHERIT %s", session.Table(parent))
		}
	}
}

func (p *planner) joinParents() {
	was := cmp.Or(p.was, &trail.Definition{})
	switch parent := p.parent(); {
	case parent == nil || p.isPartition() || was.ParentID == p.is.ParentID:
	case parent.PartitionBy != "":
		p.add("ALTER TABLE %s ATTACH PARTITION %s %s", session.Table(parent.Name), session.Table(p.have.Name), p.clause(p.is.Bound))
	case p.was != nil:
		p.fail("it brings its rows to %s, which is not partitioned: move them there, and drop the table", parent.Name)
	}
	for _, parent := range p.is.Inherits {
		if p.Tables[parent] != nil && !slices.Contains(p.have.Inherits, parent) && !slices.Contains(was.Inherits, parent) && (p.created || p.was != nil) {
			p.alter("INHERIT %s", session.Table(parent))
		}
	}
}

// Assumed returns the state of a target that is as the source was before the change.
func Assumed(change *trail.Schema) State {
	s := State{Tables: map[trail.Name]*trail.Definition{}, Filled: map[trail.Name]bool{}, Labels: map[trail.Name][]string{}}
	if is := change.After; is != nil {
		for _, name := range slices.Concat(is.Ancestors, is.Inherits) {
			s.Tables[name] = &trail.Definition{Name: name, PartitionBy: "some key", Columns: is.Columns}
		}
	}
	if was := change.Before; was != nil {
		s.Tables[was.Name], s.Filled[was.Name] = was, true
		for _, enum := range was.Enums {
			s.Labels[enum.Name] = texts(enum.Labels)
		}
	}
	return s
}
