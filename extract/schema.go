package extract

import (
	"context"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/trail"
)

// redefine passes on a change to a table's definition. If the table's rows cannot be
// known from the stream, it empties the table first, and has it loaded.
func (l *loader) redefine(ctx context.Context, rec *trail.Record, stream source.Stream) error {
	change, err := stream.Redefined(ctx, rec)
	if err != nil {
		return err
	}
	// The stream does not send this again once the trail has it, so a load that has ended must be on record as ended.
	if l.unsaved {
		l.change()
	}
	d, selection := mapping.Subject(&change.Schema), l.sorter.selection
	was, is := selection.Takes(change.Before), selection.Takes(change.After)
	p, pending := l.present().find(d.ID, d.Name)
	l.disturb(keyOf(d.ID, d.Name))
	if b := change.Before; d.ID == 0 && b != nil && b.Name != d.Name { // it is known only by its name
		l.disturb(keyOf(0, b.Name))
		if p, pending = l.present().find(0, b.Name); pending {
			l.change().remove(p)
		}
	}
	// A Replicat's rewrite is followed by a load from where it came, and must not set off one that goes back.
	if taking := l.sorter.taking(); !pending && !taking.Takes(change.Before) && !taking.Takes(change.After) {
		return nil
	}
	if was && !is && change.After != nil {
		l.log.Warn("a table is no longer captured, since no TABLE statement selects it now: to go on with it, add one and run RELOAD TABLE", "table", change.After.Name, "was", change.Before.Name)
	}
	if p.Replaces = p.Replaces || !pending && change.Filled && was; was && change.After != nil {
		if err := l.makeWay(change.Before, p.Replaces); err != nil {
			return err
		}
	}
	enters := change.Before != nil && !was
	// The target may lack a parent that is pending.
	orphan := d.ParentID != 0 && l.present().has(pendingKey{oid: d.ParentID}) && (change.Before == nil || change.Before.ParentID != d.ParentID)
	switch {
	case is && (pending || change.Filled || enters || orphan || !l.present().listed.IsZero()):
		if !pending && d.PartitionBy == "" {
			l.log.Info("a table will be loaded, since the stream may not have all its rows or values", "table", d.Name)
		}
		p.Replaces = p.Replaces || orphan && was && d.PartitionBy == ""
		l.change().put(home.Pending{OID: d.ID, Name: d.Name, Replaces: p.Replaces, Ancestors: d.Ancestors, Bound: d.Bound})
	case pending:
		l.change().remove(p)
	}
	return l.sorter.schema(&change.Schema, false)
}

// makeWay empties what a change to a table would meet of rows that are out of date, and may not
// suit it: the table's own if they are to be replaced, and those of its partitions.
func (l *loader) makeWay(d *trail.Definition, replaces bool) error {
	outdated := []home.Pending{{Name: d.Name, Replaces: replaces, Ancestors: d.Ancestors, Bound: d.Bound}}
	if d.PartitionBy != "" {
		outdated = slices.DeleteFunc(l.present().stored().Tables, func(t home.Pending) bool { return !slices.Contains(t.Ancestors, d.Name) })
	}
	for _, t := range outdated {
		if !t.Replaces {
			continue
		}
		if err := l.sorter.load(&trail.Table{Name: t.Name, Ancestors: t.Ancestors, Bound: t.Bound}, trail.Load{Replaces: true}); err != nil {
			return err
		}
	}
	return nil
}

// observe describes a table's columns when they are new to this run, for a source that tells of no schema change.
func (l *loader) observe(ctx context.Context, table *trail.Table, stream source.Stream) error {
	known := l.observed[table.Name]
	if l.observed[table.Name] = table; known == table || known != nil && slices.Equal(known.Columns, table.Columns) {
		return nil
	}
	now, err := stream.Define(ctx, table.Name)
	if err != nil {
		return err
	}
	d := &trail.Definition{Name: table.Name, Ancestors: table.Ancestors}
	for i, c := range table.Columns {
		column := trail.ColumnDefinition{ID: uint32(i + 1), Name: c.Name, Type: c.Type, Unknown: true}
		if now != nil {
			if j := slices.IndexFunc(now.Columns, func(other trail.ColumnDefinition) bool { return other.Name == c.Name && other.Type == c.Type }); j >= 0 {
				column = now.Columns[j]
				column.ID, column.NotNull = uint32(i+1), false // it may have had NULLs since
			}
		}
		d.Columns = append(d.Columns, column)
	}
	for _, name := range table.Unsent {
		d.Columns = append(d.Columns, trail.ColumnDefinition{ID: uint32(len(d.Columns) + 1), Name: name, Generated: "STORED"})
	}
	return l.sorter.schema(&trail.Schema{After: d, Cause: trail.Observed}, false)
}
