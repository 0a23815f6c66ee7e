package extract

import (
	"context"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/trail"
)

// redefine passes on a change to a table's definition. If the table's rows cannot be
// known from the stream, it empties the table first, and has it loaded.
func (l *loader) redefine(rec *trail.Record) error {
	change, err := ddl.Read(rec)
	if err != nil {
		return err
	}
	d, selection := mapping.Subject(&change.Schema), l.sorter.selection
	was, is := selection.Takes(change.Before), selection.Takes(change.After)
	p, pending := l.present().find(d.ID, d.Name)
	l.disturb(d.ID)
	if pending && p.Replaces || change.Filled && was {
		// Some of a snapshot's rows may not suit the new definition.
		if was && change.After != nil {
			layout := &trail.Table{Name: change.Before.Name, Ancestors: change.Before.Ancestors, Bound: change.Before.Bound}
			if err := l.sorter.load(layout, trail.Load{Replaces: true}); err != nil {
				return err
			}
		}
		p.Replaces = true
	}
	enters := change.Before != nil && !was
	switch {
	case is && d.PartitionBy == "" && (pending || change.Filled || enters || !l.present().listed.IsZero()):
		if !pending {
			l.log.Info("a table has got rows or values that the stream does not have, and will be loaded", "table", d.Name)
		}
		if now := (home.Pending{OID: d.ID, Name: d.Name, Replaces: p.Replaces}); !pending || now != l.present().byName[d.Name] {
			l.change().put(now)
		}
	case pending:
		l.change().remove(p)
	}
	return l.sorter.schema(&change.Schema)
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
		column := trail.ColumnDefinition{ID: uint32(i + 1), Name: c.Name, Type: c.Type}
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
	return l.sorter.schema(&trail.Schema{After: d, Cause: trail.Observed})
}
