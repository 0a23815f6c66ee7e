package logical

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// refusal joins what is wrong with several tables into one message.
func refusal(findings []finding.Finding) error {
	const shown = 20
	var all []string
	for _, f := range findings {
		all = append(all, f.Message)
	}
	switch {
	case len(all) == 0:
		return nil
	case len(all) == 1:
		return errors.New(all[0])
	case len(all) > shown:
		all = append(all[:shown], fmt.Sprintf("and %d more", len(all)-shown))
	}
	return errors.New("some selected tables cannot be captured:\n  " + strings.Join(all, "\n  "))
}

// publishing is what a group's publications together say about one table.
type publishing struct {
	Schema, Table, Publication string
	Rows, Truncates            bool // all three kinds of row change; truncates
}

// checkCoverage makes sure that the source sends all changes of every selected table.
// A table may have been altered since the inventory was made, so a gap counts only if it is found twice.
func (s *server) checkCoverage(ctx context.Context, inv inventory, publications []string) error {
	first, err := s.gaps(ctx, inv, publications)
	if len(first) == 0 {
		return err
	}
	if inv, err = s.inventory(ctx, inv.selection, inv.plugin); err != nil {
		return err
	}
	gaps, err := s.gaps(ctx, inv, publications)
	return cmp.Or(err, refusal(slices.DeleteFunc(gaps, func(f finding.Finding) bool { return !slices.Contains(first, f) })))
}

func (s *server) gaps(ctx context.Context, inv inventory, publications []string) (all []finding.Finding, err error) {
	if len(publications) == 0 {
		return append(inv.obstacles(), inv.markGaps(nil, "")...), nil
	}
	if err := s.checkPublicationsExist(ctx, inv, publications); err != nil {
		return nil, err
	}
	published, err := s.published(ctx, publications)
	if err != nil {
		return nil, err
	}
	for _, table := range inv.all {
		if table.Partitioned {
			continue
		}
		if f := inv.gap(table, published, publications[0]); f.Message != "" {
			all = append(all, f)
		}
	}
	return append(slices.Compact(all), inv.markGaps(published, publications[0])...), nil
}

// publicationTables is the view pg_publication_tables, for the publications in $1. The view
// locks each table, and so waits behind any ALTER TABLE that waits for a load.
const publicationTables = `(
	WITH RECURSIVE member(pubname, viaroot, oid) AS (
	  SELECT pubname, pubviaroot, c.oid FROM pg_publication p, pg_class c
	  WHERE pubname = ANY ($1::text[]) AND relkind IN ('r', 'p') AND (puballtables
	    OR (p.oid, c.oid) IN (SELECT prpubid, prrelid FROM pg_publication_rel) OR (p.oid, relnamespace) IN (SELECT pnpubid, pnnspid FROM pg_publication_namespace))
	  UNION
	  SELECT pubname, viaroot, inhrelid FROM member JOIN pg_inherits ON inhparent = member.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition)
	SELECT pubname, nspname AS schemaname, relname AS tablename FROM member JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relpersistence = 'p' AND CASE WHEN NOT viaroot THEN relkind = 'r'
	  ELSE NOT relispartition OR (pubname, c.oid) NOT IN (SELECT pubname, inhrelid FROM member JOIN pg_inherits ON inhparent = member.oid) END)`

func (s *server) published(ctx context.Context, publications []string) (map[trail.Name]publishing, error) {
	tables := "pg_publication_tables"
	if session.VersionOf(s.SQL).Postgres >= withLockingPublicationView {
		tables = publicationTables
	}
	rows, _ := s.SQL.Query(ctx, `
		SELECT t.schemaname, t.tablename, min(p.pubname::text), bool_or(p.pubinsert) AND bool_or(p.pubupdate) AND bool_or(p.pubdelete), bool_or(p.pubtruncate)
		FROM pg_publication p JOIN `+tables+` t USING (pubname)
		WHERE p.pubname = ANY ($1::text[]) GROUP BY 1, 2`, publications)
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[publishing])
	published := map[trail.Name]publishing{}
	for _, p := range list {
		published[trail.Name{Schema: p.Schema, Table: p.Table}] = p
	}
	return published, err
}

// gap says why a table's changes would not reach the trail as selected, or is zero.
func (inv inventory) gap(table catalog.Relation, published map[trail.Name]publishing, publication string) (none finding.Finding) {
	// Under publish_via_partition_root the changes bear an ancestor's name.
	sender := table
	for _, ancestor := range table.Ancestors {
		if _, ok := published[ancestor]; ok {
			sender = *inv.byName[ancestor]
		}
	}
	p, isPublished := published[sender.Name]
	matches := inv.selection.MatchesOf(table)
	alter := "ALTER PUBLICATION " + session.Identifier(cmp.Or(p.Publication, publication))
	viaRoot := fmt.Sprintf("%s is published as part of %s", table.Name, sender.Name)
	const sendLeaves = "set publish_via_partition_root = false on the publication"
	switch {
	case sender.Name != table.Name && inv.selects(sender) != (len(matches) > 0):
		return finding.New(alter+" SET (publish_via_partition_root = false)", "%s, so it cannot be selected apart from it: %s", viaRoot, sendLeaves)
	case len(matches) == 0:
		return none
	case inv.obstacle(table) != none:
		f := inv.obstacle(table)
		if f.SQL != "" && !isPublished {
			f.SQL += "; " + alter + " ADD TABLE ONLY " + session.Table(table.Name)
		}
		return f
	case !isPublished:
		sql := alter + " ADD TABLE ONLY " + session.Table(table.Name)
		return finding.New(sql, "%s is selected but not published: run %s and copy the rows it already has, as RELOAD TABLE %[1]s does with the group's own publication, or leave it out with TABLEEXCLUDE %[1]s", table.Name, sql)
	case !p.Rows, !p.Truncates && carriesTruncates(matches) && inv.plugin != YBOutput: // which sends no truncates anyway
		const all = "publish = 'insert, update, delete, truncate'"
		return finding.New(alter+" SET ("+all+")", "only some kinds of change to %s are published: set %s on its publication", table.Name, all)
	case sender.Name == table.Name:
		return none
	case inv.obstacle(sender) != none:
		return inv.obstacle(sender)
	case table.Identity != trail.IdentityFull && (table.Identity != trail.IdentityDefault || sender.Identity != trail.IdentityDefault):
		return finding.New(catalog.IdentitySQL(table.Name, trail.IdentityFull), "%s, but logs other old values than that promises: run ADD TRANDATA %s ALLCOLS, or %s", viaRoot, table.Name, sendLeaves)
	}
	return none
}

func (s *server) checkPublicationsExist(ctx context.Context, inv inventory, publications []string) error {
	var missing string
	err := s.SQL.QueryRow(ctx, `SELECT name FROM unnest($1::text[]) name WHERE name NOT IN (SELECT pubname::text FROM pg_publication)`, publications).Scan(&missing)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	var tables []catalog.Relation
	for _, table := range inv.selected() {
		if inv.obstacle(table.Relation).Message == "" { // publishing it could make its updates fail
			tables = append(tables, table.Relation)
		}
	}
	return finding.New(s.publicationSQL(missing, tables), "publication %[1]s does not exist: correct the name, which is exact, or run CREATE PUBLICATION %[1]s FOR TABLE ... and only then REGISTER EXTRACT",
		session.Identifier(missing))
}

// publishesViaRoot reports whether some changes bear a partitioned table's name.
func (s *server) publishesViaRoot(ctx context.Context, publications []string) (via bool, err error) {
	if !s.publishesPartitioned() {
		return false, nil
	}
	err = s.SQL.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = ANY ($1::text[]) AND pubviaroot)`, publications).Scan(&via)
	return via, err
}
