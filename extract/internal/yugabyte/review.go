package yugabyte

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Review compares the catalog with what the slot froze. The stream itself
// tells of no DDL.
func (s *slot) Review(ctx context.Context, selected []logical.Selected) error {
	if !s.reviewed {
		s.reviewed = true
		s.warnAtStart(selected)
	}
	if err := s.reviewPublications(ctx); err != nil {
		return err
	}
	reg := &s.request.Registration
	tables := map[uint32]home.StreamTable{}
	maps.Copy(tables, reg.Stream.Tables)
	for _, table := range selected {
		if err := s.reviewTable(table, tables); err != nil {
			return err
		}
	}
	if err := s.findDropped(ctx); err != nil || maps.Equal(tables, reg.Stream.Tables) {
		return err
	}
	reg.Stream.Tables = tables
	return s.request.Remember(*reg)
}

func (s *slot) warnAtStart(selected []logical.Selected) {
	frozen := slices.Clone(selected)
	for i, table := range frozen {
		frozen[i].Identity = s.Identity(table.Relation)
	}
	s.warnOfRelease(s.plugin, frozen)
	asked := slices.ContainsFunc(s.request.Params.Rules, func(rule paramfile.Rule) bool { return rule.Truncates == paramfile.Get })
	if asked && s.release.Before(withDDL) {
		s.Log.Warn(fmt.Sprintf("GETTRUNCATES has no effect: YugabyteDB %s refuses to truncate a table that a slot reads", s.release))
	}
}

func (s *slot) reviewPublications(ctx context.Context) error {
	if s.plugin == logical.TestDecoding {
		return nil
	}
	reg, names := s.request.Registration, s.request.Params.Publications
	if len(names) == 0 {
		names = []string{reg.Publication}
	}
	now, err := s.publications(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		switch reg.Stream.Publications[name] {
		case now[name]:
		case 0:
			return fmt.Errorf("publication %s is newer than the slot, so the slot cannot read it: name one that existed at REGISTER EXTRACT, or register a new Extract", session.Identifier(name))
		default:
			return fmt.Errorf("publication %s has been dropped, and the slot cannot go on even if it is made again. %s", session.Identifier(name), logical.StartOver)
		}
	}
	return nil
}

// reviewTable brings the table's entry in known up to date.
func (s *slot) reviewTable(table logical.Selected, known map[uint32]home.StreamTable) error {
	then, seen := known[table.OID]
	switch {
	case !seen:
		then = streamTable(table.Relation)
		if s.release.Before(withDDL) {
			s.warnOnce("a table is newer than the slot, and YugabyteDB leaves out its changes until it next refreshes the slot's tables, "+
				"which takes up to cdcsdk_publication_list_refresh_interval_secs (15 minutes): copy the rows written before then", table.Name)
		}
	case then.Identity != table.Identity:
		s.warnOnce(fmt.Sprintf("the replica identity is now %s, but the slot keeps %s: only a new Extract gets the new one", table.Identity, then.Identity), table.Name)
	}
	if then.Storage != table.Storage {
		if table.Truncates {
			return fmt.Errorf("%s has been truncated or rewritten, and YugabyteDB streams no truncate, so the target keeps rows that the source has lost: "+
				"run the Extract once with IGNORETRUNCATES before its TABLE statement, and reload the table", table.Name)
		}
		s.Log.Warn("a table has been truncated or rewritten, which is passed over because of IGNORETRUNCATES", "table", table.Name)
	}
	then.Name, then.Storage = table.Name, table.Storage
	known[table.OID] = then
	return nil
}

// findDropped notes the tables whose loss may be what ends the stream.
func (s *slot) findDropped(ctx context.Context) error {
	if !s.release.Before(withDDL) {
		return nil
	}
	tables := s.request.Registration.Stream.Tables
	rows, _ := s.SQL.Query(ctx, `SELECT known FROM unnest($1::oid[]) known WHERE known NOT IN (SELECT oid FROM pg_class) ORDER BY 1`, slices.Collect(maps.Keys(tables)))
	gone, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	s.dropped = make([]trail.Name, len(gone))
	for i, oid := range gone {
		s.dropped[i] = tables[oid].Name
	}
	return err
}
