package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Carried is a schema change as one statement passes it on, under the target's names.
type Carried struct {
	trail.Schema
	Rule paramfile.Rule
	// Shared is set if the target may have other rows than the table's.
	Shared bool
}

// Subject is the table's definition after a change or, if it is dropped, before.
func Subject(s *trail.Schema) *trail.Definition { return cmp.Or(s.After, s.Before) }

// Wants reports whether the DDL parameter lets a change through.
func Wants(d paramfile.DDL, s *trail.Schema) bool {
	operation := "ALTER"
	switch {
	case s.After == nil:
		operation = "DROP"
	case s.Before == nil && s.Cause != trail.Observed:
		operation = "CREATE"
	}
	selects := func(c paramfile.DDLClause) bool {
		names := func(d *trail.Definition) bool {
			return d != nil && excludes([]paramfile.Pattern{c.Table}, append([]trail.Name{d.Name}, d.Ancestors...))
		}
		return cmp.Or(c.Operation, operation) == operation && (c.Table.IsZero() || names(s.Before) || names(s.After))
	}
	return (len(d.Includes) == 0 || slices.ContainsFunc(d.Includes, selects)) && !slices.ContainsFunc(d.Excludes, selects)
}

// Takes reports whether some statement applies to a table, which may be nil.
func (s Selection) Takes(d *trail.Definition) bool { return len(s.matchesOf(d)) > 0 }

func (s Selection) matchesOf(d *trail.Definition) []Match {
	if d == nil {
		return nil
	}
	return s.Matches(d.Name, d.Ancestors)
}

// Carry returns a change for each target of its table. It fails if one could not get it faithfully.
func (e *Env) Carry(s Selection, change *trail.Schema) (all []Carried, err error) {
	before, err := e.waysOf(s, change.Before)
	if err != nil {
		return nil, err
	}
	after, err := e.waysOf(s, change.After)
	if err != nil {
		return nil, err
	}
	for _, pair := range paired(before, after) {
		c, err := e.carry(s, change, pair[0], pair[1])
		if err != nil {
			name, next := Subject(change).Name, "Let the statement treat both names alike, and start again"
			if !errors.Is(err, errMappedOtherwise) {
				next = "Make the change on the target as it needs it, and run past this transaction with DDL INCLUDE MAPPED EXCLUDE OBJNAME " + name.String()
			}
			if e.process != extract && shards(&c.Rule.Options) {
				next = "Wait until every shard has stopped here. " + next
			}
			return nil, fmt.Errorf("%s: a schema change to %s cannot be carried: %w. %s", c.Rule.Where, name, err, next)
		}
		all = append(all, c)
	}
	return all, nil
}

func (e *Env) waysOf(s Selection, d *trail.Definition) (ways []Way, err error) {
	for _, m := range s.matchesOf(d) {
		if !m.Rule.Target.IsZero() || e.process == extract {
			ways = append(ways, Way{Rule: m.Rule, Via: d.Name, Target: Counterpart(m.Rule, d.Name, m.Names[0])})
		}
	}
	return e.Distinct(ways)
}

// paired joins the ways that a table had to those that it has: first by their statements, then in order.
func paired(before, after []Way) (pairs [][2]*Way) {
	var newcomers []*Way
	for _, w := range after {
		if i := slices.IndexFunc(before, func(b Way) bool {
			return b.Rule.Where == w.Rule.Where && b.Rule.Target.String() == w.Rule.Target.String()
		}); i >= 0 {
			pairs, before = append(pairs, [2]*Way{new(before[i]), &w}), slices.Delete(before, i, i+1)
		} else {
			newcomers = append(newcomers, &w)
		}
	}
	for _, w := range newcomers {
		if i := slices.IndexFunc(before, func(b Way) bool { return b.Rule.Trail == w.Rule.Trail }); i >= 0 {
			pairs, before = append(pairs, [2]*Way{new(before[i]), w}), slices.Delete(before, i, i+1)
		} else {
			pairs = append(pairs, [2]*Way{nil, w})
		}
	}
	for _, w := range before {
		pairs = append(pairs, [2]*Way{&w, nil})
	}
	return pairs
}

func (e *Env) carry(s Selection, change *trail.Schema, was, is *Way) (c Carried, err error) {
	way := cmp.Or(is, was)
	c.Rule, c.Cause = way.Rule, change.Cause
	if is == nil && change.After != nil { // it leaves the statement
		switch is = new(*was); {
		case change.After.Name == change.Before.Name:
		case e.process == extract:
			is.Target = change.After.Name
		default:
			return c, fmt.Errorf("it was called %s, and no MAP takes its new name", change.Before.Name)
		}
	}
	if was != nil {
		c.Before = was.define(change.Before)
	}
	if is != nil {
		c.After = is.define(change.After)
	}
	if was != nil && is != nil {
		if err := checkRenamed(change, c.Schema); err != nil {
			return c, err
		}
	}
	o, own := &way.Rule.Options, s.Only(func(r paramfile.Rule) bool { return r.Trail == way.Rule.Trail })
	switch {
	case o.KeepsDeleted() || o.InsertUpdates:
		return c, c.addOnly("its target keeps rows that the source no longer has")
	case e.process != extract && shards(o):
		return c, c.forShards(way.Share())
	case own.Shared(cmp.Or(was, is).Via, cmp.Or(was, is).Target) && Selects(way.Rule.Source, way.Via), !way.Owns(&trail.Table{}, nil) && len(o.Filters) == 0 && o.Map == nil:
		return c, c.addOnly("its target has other rows too")
	case is == nil && !way.Owns(&trail.Table{}, nil):
		return c, fmt.Errorf("it is dropped, and %s may have other rows too", way.Target)
	}
	return c, nil
}

// Counterpart is Target, but also names a partition that a rule takes only as part of another table.
func Counterpart(rule paramfile.Rule, name, via trail.Name) trail.Name {
	if Selects(rule.Source, name) {
		return Target(rule, name)
	}
	return beside(name, via, Target(rule, via))
}

// beside names what belongs to a table, such as an index, for the table's counterpart.
// That may lie in the same schema, where the name is taken.
func beside(name, table, counterpart trail.Name) trail.Name {
	if name.Schema == table.Schema {
		name.Schema = counterpart.Schema
	}
	if rest, found := strings.CutPrefix(name.Table, table.Table); found {
		name.Table = counterpart.Table + rest
	} else if table.Table != counterpart.Table {
		name.Table = counterpart.Table + "_" + name.Table
	}
	return name
}

// define leaves out the columns that do not pass on as they are, with all that depends on them.
func (w *Way) define(source *trail.Definition) *trail.Definition {
	d := *source
	related := func(names []trail.Name) (mapped []trail.Name) {
		for _, name := range names {
			mapped = append(mapped, Counterpart(w.Rule, name, w.Via))
		}
		return mapped
	}
	d.Name, d.Ancestors, d.Inherits, d.Columns, d.Parts = w.Target, related(d.Ancestors), related(d.Inherits), nil, nil
	for _, c := range source.Columns {
		if !w.copies(c.Name) {
			continue
		}
		if s := &c.Sequence; Selects(w.Rule.Source, s.Name) {
			s.Name = Target(w.Rule, s.Name)
		} else if s.Owned {
			s.Name = beside(s.Name, source.Name, d.Name)
		}
		d.Columns = append(d.Columns, c)
	}
	for _, p := range source.Parts {
		if !slices.ContainsFunc(p.Columns, func(name string) bool { return !w.copies(name) }) {
			p.Name = beside(trail.Name{Table: p.Name}, source.Name, d.Name).Table
			d.Parts = append(d.Parts, p)
		}
	}
	return &d
}

func (w *Way) copies(column string) bool {
	o := &w.Rule.Options
	assigned := slices.ContainsFunc(cmp.Or(o.Map, &rule.ColumnMap{}).Assignments, func(a rule.Assignment) bool { return a.Name == column })
	return passesByName(o, column) && !assigned && matchName(o.ColumnMatches, column, nil) == column
}

var errMappedOtherwise = errors.New("is mapped in another way")

// checkRenamed refuses a new name under which a statement would treat a column differently: it might show what was hidden.
func checkRenamed(source *trail.Schema, mapped trail.Schema) error {
	for _, before := range source.Before.Columns {
		after := ColumnByID(source.After, before.ID)
		if after != nil && (ColumnByID(mapped.Before, before.ID) == nil) != (ColumnByID(mapped.After, before.ID) == nil) {
			return fmt.Errorf("the column %q is now %q, which %w", before.Name, after.Name, errMappedOtherwise)
		}
	}
	return nil
}

// ColumnByID returns nil if there is none.
func ColumnByID(d *trail.Definition, id uint32) *trail.ColumnDefinition {
	if i := slices.IndexFunc(d.Columns, func(c trail.ColumnDefinition) bool { return c.ID == id }); i >= 0 {
		return &d.Columns[i]
	}
	return nil
}

// addOnly reduces a change to its new columns and labels, for a target that is not the table's alone.
func (c *Carried) addOnly(reason string) error {
	s := &c.Schema
	c.Shared = true
	if s.After == nil || s.Before != nil && s.Before.Name != s.After.Name {
		return fmt.Errorf("it is dropped or renamed, and %s", reason)
	}
	for _, d := range []*trail.Definition{s.Before, s.After} {
		if d == nil {
			continue
		}
		*d = trail.Definition{ID: d.ID, Name: d.Name, Columns: d.Columns, Enums: d.Enums}
		for i, c := range d.Columns {
			if s.Before != nil && c.Missing != nil && ColumnByID(s.Before, c.ID) == nil {
				return fmt.Errorf("its rows get a value in the new column %q, and %s", c.Name, reason)
			}
			d.Columns[i] = trail.ColumnDefinition{ID: c.ID, Name: c.Name, Type: c.Type, Collation: c.Collation, Generated: c.Generated, Unknown: c.Unknown}
			if c.Generated != "" {
				d.Columns[i].Default = c.Default
			}
		}
	}
	for _, before := range cmp.Or(s.Before, &trail.Definition{}).Columns {
		if after := ColumnByID(s.After, before.ID); after == nil || *after != before {
			return fmt.Errorf("the column %q is dropped, renamed or given another type, and %s", before.Name, reason)
		}
	}
	return nil
}

// forShards is addOnly for a target that other Replicats apply to, each at a place of its own
// in the trail. A new table also gets its place among partitions, and the indexes that no two shards can collide in.
func (c *Carried) forShards(share Share) error {
	const reason = "other Replicats apply to its target"
	whole := *Subject(&c.Schema)
	whole.Columns = slices.Clone(whole.Columns)
	switch {
	case c.Before == nil:
	case c.Before.ParentID != whole.ParentID:
		return errors.New("it is attached or detached, and " + reason)
	case renamesEnum(c.Before.Enums, whole.Enums):
		return errors.New("one of its enums or labels is renamed, and " + reason)
	}
	if err := c.addOnly(reason); err != nil || c.Before != nil {
		return err
	}
	d := c.After
	d.Owner, d.Ancestors, d.ParentID, d.Bound, d.PartitionBy, d.Inherits = whole.Owner, whole.Ancestors, whole.ParentID, whole.Bound, whole.PartitionBy, whole.Inherits
	if c.Cause != trail.Observed && len(d.Ancestors)+len(d.Inherits) > 0 { // it cannot do without what it inherits
		d.Columns = whole.Columns
	}
	for _, p := range whole.Parts {
		hasHashed := !slices.ContainsFunc(share.Hashed, func(name string) bool { return !slices.Contains(p.Columns, name) })
		if p.Kind == trail.Index || p.Kind == trail.PrimaryKey && hasHashed {
			d.Parts = append(d.Parts, p)
		}
	}
	return nil
}

func renamesEnum(before, after []trail.Enum) bool {
	return slices.ContainsFunc(before, func(was trail.Enum) bool {
		i := slices.IndexFunc(after, func(is trail.Enum) bool { return is.ID == was.ID })
		return i >= 0 && (after[i].Name != was.Name || slices.ContainsFunc(was.Labels, func(l trail.Label) bool { return !slices.Contains(after[i].Labels, l) }))
	})
}
