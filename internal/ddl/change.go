package ddl

import (
	"encoding/json"
	"fmt"

	"github.com/trailgate/trailgate/trail"
)

// version is the format of a row of the Definitions.
const version = "1"

// Change is what has happened to a table.
type Change struct {
	trail.Schema
	// Filled is set if it has got rows, or values, that no stream has.
	Filled bool
}

// Read returns what a change to the Definitions stands for.
func Read(rec *trail.Record) (c Change, err error) {
	for i, column := range rec.Table.Columns {
		var before, after trail.Value
		if len(rec.Old) > 0 {
			before = rec.Old[i]
		}
		if len(rec.New) > 0 {
			if after = rec.New[i]; after.Kind == trail.Absent {
				after = before
			}
		}
		switch column.Name {
		case "version":
			if after.Kind == trail.Text && string(after.Text) != version {
				return c, fmt.Errorf("%s has version %.10s, from a newer Trailgate; upgrade to read it", Definitions, after.Text)
			}
		case "filled":
			c.Filled = string(after.Text) == "t"
		case "definition":
			if c.Before, err = definitionIn(before); err == nil {
				c.After, err = definitionIn(after)
			}
		}
	}
	if err == nil && (c.Before == nil) != (rec.Op == trail.OpInsert) {
		err = fmt.Errorf("it lacks the old row: run ALTER TABLE %s REPLICA IDENTITY FULL", Definitions)
	}
	if err != nil {
		return c, fmt.Errorf("a change to %s cannot be read: %w", Definitions, err)
	}
	return c, nil
}

func definitionIn(v trail.Value) (d *trail.Definition, err error) {
	if v.Kind == trail.Text {
		err = json.Unmarshal(v.Text, &d)
	}
	return d, err
}
