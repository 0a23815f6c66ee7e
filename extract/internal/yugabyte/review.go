package yugabyte

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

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
	stream := &s.request.Registration.Stream
	tables := map[uint32]home.StreamTable{}
	for oid, table := range stream.Tables {
		table.Storage = 0
		tables[oid] = table
	}
	for _, table := range selected {
		now, err := s.reviewTable(ctx, table)
		if err != nil {
			return err
		}
		if now.Read { // so an entry that is not read is older than the slot
			tables[table.OID] = now
		}
	}
	if err := s.findDropped(ctx); err != nil || maps.Equal(tables, stream.Tables) {
		return err
	}
	stream.Tables = tables
	return s.request.Remember()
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

func (s *slot) publicationNames() []string {
	if names := s.request.Params.Publications; len(names) > 0 {
		return names
	}
	return []string{s.request.Registration.Publication}
}

func (s *slot) reviewPublications(ctx context.Context) error {
	if s.plugin == logical.TestDecoding {
		return nil
	}
	now, err := s.publications(ctx)
	if err != nil {
		return err
	}
	for _, name := range s.publicationNames() {
		switch s.request.Registration.Stream.Publications[name] {
		case now[name]:
		case 0:
			return fmt.Errorf("publication %s is newer than the slot, so the slot cannot read it: name one that existed at REGISTER EXTRACT, or register a new Extract", session.Identifier(name))
		default:
			return fmt.Errorf("publication %s has been dropped, and the slot cannot go on even if it is made again. %s", session.Identifier(name), logical.StartOver)
		}
	}
	return nil
}

// reviewTable returns the table's entry, brought up to date.
func (s *slot) reviewTable(ctx context.Context, table logical.Selected) (home.StreamTable, error) {
	then, seen := s.request.Registration.Stream.Tables[table.OID]
	now := streamTable(table.Relation)
	if !then.Read {
		var err error
		if now.Read, err = s.reviewNewcomer(ctx, table.Name, seen); err != nil {
			return now, err
		}
	}
	if seen && then.Identity != now.Identity {
		s.warnOnce(fmt.Sprintf("the replica identity is now %s, but the slot keeps %s: only a new Extract gets the new one", now.Identity, then.Identity), table.Name)
		now.Identity = then.Identity
	}
	switch {
	case then.Storage == 0 || then.Storage == now.Storage:
	case table.Truncates:
		return now, fmt.Errorf("%s has been truncated or rewritten. YugabyteDB streams nothing of a truncate, and after a rewrite every row again: "+
			"run the Extract with TABLEEXCLUDE %[1]s and --once, let the Replicat catch up, reload the table, and take the line out", table.Name)
	default:
		s.Log.Warn("a table has been truncated, which is passed over because of IGNORETRUNCATES, or rewritten, and then all its rows come again as inserts", "table", table.Name)
	}
	return now, nil
}

// reviewNewcomer checks a table that the slot has not read so far, and reports
// whether it will. Old is set if the table is older than the slot.
func (s *slot) reviewNewcomer(ctx context.Context, name trail.Name, old bool) (read bool, err error) {
	reg := s.request.Registration
	if read = s.plugin == logical.TestDecoding; !read {
		err = s.SQL.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication_tables WHERE pubname = ANY ($1::text[]) AND schemaname = $2::text AND tablename = $3::text)`,
			s.publicationNames(), name.Schema, name.Table).Scan(&read)
	}
	switch {
	case err != nil:
	case !read && old && time.Since(reg.Created) > home.FirstReadWithin:
		err = fmt.Errorf("%s is selected but not published, and the slot has given it up after 4 hours: publishing it now would break the slot. Leave it out with TABLEEXCLUDE %[1]s, and give it an Extract of its own", name)
	case read && reg.Stream.Refreshes:
		s.warnOnce("a table is new to the slot, and YugabyteDB leaves out its changes until it next refreshes the slot's tables, "+
			"which takes up to cdcsdk_publication_list_refresh_interval_secs (15 minutes): copy the rows written before then", name)
	}
	return read, err
}

// findDropped notes the tables whose loss may be what ends the stream.
func (s *slot) findDropped(ctx context.Context) error {
	if !s.release.Before(withDDL) {
		return nil
	}
	tables := maps.Clone(s.request.Registration.Stream.Tables)
	maps.DeleteFunc(tables, func(_ uint32, t home.StreamTable) bool { return !t.Read })
	rows, _ := s.SQL.Query(ctx, `SELECT known FROM unnest($1::oid[]) known WHERE known NOT IN (SELECT oid FROM pg_class) ORDER BY 1`, slices.Collect(maps.Keys(tables)))
	gone, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	s.dropped = make([]trail.Name, len(gone))
	for i, oid := range gone {
		s.dropped[i] = tables[oid].Name
	}
	return err
}
