package logical

import (
	"context"
	"slices"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
)

// A stream tells nothing of DDL, and the catalog may be far ahead of it. So the
// registration keeps each table as it was last seen. When a table is found to
// differ, its former state stays on record until the stream has passed that
// moment: any change before it may have been made under either.

func knownTables(relations []catalog.Relation) []home.KnownTable {
	tables := make([]home.KnownTable, len(relations))
	for i, r := range relations {
		tables[i] = home.KnownTable{OID: r.OID, Name: r.Name, Ancestors: r.Ancestors, Identity: r.Identity, Key: r.IdentityKey, Columns: r.FullColumns}
	}
	return tables
}

func (s *stream) selects(t home.KnownTable) bool {
	return len(s.selection.Matches(t.Name, t.Ancestors)) > 0
}

// remember brings the registration's tables up to date with the catalog. It
// gives the relations the identities by which the slot decodes them.
func (s *stream) remember(ctx context.Context, relations []catalog.Relation) (err error) {
	for i, r := range relations {
		relations[i].Identity = s.slot.Identity(r)
	}
	reg, tables := s.request.Registration, knownTables(relations)
	present := map[uint32]home.KnownTable{}
	for _, t := range tables {
		present[t.OID] = t
	}
	var end home.Point
	for _, then := range reg.Tables {
		now, exists := present[then.OID]
		if then.Until.IsZero() {
			if now.Equal(then) || !s.selects(then) && (!exists || !s.selects(now)) {
				continue
			}
			if end.IsZero() {
				if end, err = s.engine.End(ctx); err != nil {
					return err
				}
			}
			if then.Until = end; exists && !s.followsSchema {
				s.warnOfDrift(then, now)
			}
		}
		if !s.durable.Passed(then.Until) {
			tables = append(tables, then)
		}
	}
	for _, t := range tables[len(relations):] {
		if !slices.Contains(s.expiries, t.Until) {
			s.expiries = append(s.expiries, t.Until)
		}
	}
	if slices.EqualFunc(tables, reg.Tables, home.KnownTable.Equal) {
		return nil
	}
	reg.Tables = tables
	return s.request.Remember()
}

// warnOfDrift names the DDL that moves rows into or out of a table without a change to any.
func (s *stream) warnOfDrift(then, now home.KnownTable) {
	switch {
	case len(then.Ancestors) > len(now.Ancestors):
		s.Log.Warn("a partition has been detached, which is not replicated: detach it on the target too", "table", now.Name, "from", then.Ancestors[len(now.Ancestors)])
	case len(then.Ancestors) < len(now.Ancestors):
		s.Log.Warn("a partition has been attached, which is not replicated: attach it on the target too, with the rows that it had", "table", now.Name, "to", now.Ancestors[len(then.Ancestors)])
	}
}

// earlier returns the states that a table may have had in the open transaction.
func (s *stream) earlier(is func(home.KnownTable) bool) (tables []home.KnownTable) {
	for _, t := range s.request.Registration.Tables {
		if is(t) && (t.Until.IsZero() || !s.reached.Passed(t.Until)) {
			tables = append(tables, t)
		}
	}
	return tables
}

// expire reports whether the stream has passed a former state since it was last asked.
func (s *stream) expire() bool {
	n := len(s.expiries)
	s.expiries = slices.DeleteFunc(s.expiries, s.reached.Passed)
	return len(s.expiries) < n
}

// wants reports whether a table is selected now, or may have been at the time.
// In that case it gives the table the ancestors that it had.
func (s *stream) wants(table *catalog.Table, earlier []home.KnownTable) bool {
	// A former partition comes first: its rows belong where the others' went.
	for _, then := range earlier {
		if len(then.Ancestors) > len(table.Ancestors) && len(s.selection.Matches(table.Name, then.Ancestors)) > 0 {
			table.Ancestors = then.Ancestors
		}
	}
	return len(s.selection.MatchesOf(table.Relation)) > 0 || s.selection.IsMark(table.Name) || table.Name == heartbeat.Seed || table.Name == ddl.Definitions && s.followsSchema
}
