package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// findings joins what is wrong with several tables into one message.
func findings(all []string) error {
	const shown = 20
	all = slices.Compact(slices.DeleteFunc(all, func(finding string) bool { return finding == "" }))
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
	Schema, Table   string
	Rows, Truncates bool // all three kinds of row change; truncates
}

// checkCoverage makes sure that the source sends all changes of every selected table.
func (s *server) checkCoverage(ctx context.Context, inv inventory, publications []string) error {
	if inv.plugin == TestDecoding {
		return inv.checkObstacles()
	}
	if err := s.checkPublicationsExist(ctx, publications); err != nil {
		return err
	}
	rows, _ := s.SQL.Query(ctx, `
		SELECT t.schemaname, t.tablename, bool_or(p.pubinsert) AND bool_or(p.pubupdate) AND bool_or(p.pubdelete), bool_or(p.pubtruncate)
		FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
		WHERE p.pubname = ANY ($1::text[]) GROUP BY 1, 2`, publications)
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[publishing])
	if err != nil {
		return err
	}
	published := map[trail.Name]publishing{}
	for _, p := range list {
		published[trail.Name{Schema: p.Schema, Table: p.Table}] = p
	}
	var all []string
	for _, table := range inv.all {
		if !table.Partitioned {
			all = append(all, inv.gap(table, published, publications[0]))
		}
	}
	return findings(all)
}

// gap says why a table's changes would not reach the trail as selected, or is empty.
func (inv inventory) gap(table catalog.Relation, published map[trail.Name]publishing, publication string) string {
	// Under publish_via_partition_root the changes bear an ancestor's name.
	sender := table
	for _, ancestor := range table.Ancestors {
		if _, ok := published[ancestor]; ok {
			sender = *inv.byName[ancestor]
		}
	}
	p, isPublished := published[sender.Name]
	matches := inv.selection.Matches(table.Name, table.Ancestors)
	viaRoot := fmt.Sprintf("%s is published as part of %s", table.Name, sender.Name)
	const sendLeaves = "set publish_via_partition_root = false on the publication"
	switch {
	case sender.Name != table.Name && inv.selects(sender) != (len(matches) > 0):
		return viaRoot + ", so it cannot be selected apart from it: " + sendLeaves
	case len(matches) == 0:
		return ""
	case inv.obstacle(table) != "":
		return inv.obstacle(table)
	case !isPublished:
		return fmt.Sprintf("%s is selected but not published: run ALTER PUBLICATION %s ADD TABLE ONLY %s and copy the rows it already has, or leave it out with TABLEEXCLUDE %[1]s",
			table.Name, session.Identifier(publication), session.Table(table.Name))
	case !p.Rows, !p.Truncates && carriesTruncates(matches) && inv.plugin != YBOutput: // which sends no truncates anyway
		return fmt.Sprintf("only some kinds of change to %s are published: set publish = 'insert, update, delete, truncate' on its publication", table.Name)
	case sender.Name == table.Name:
		return ""
	case inv.obstacle(sender) != "":
		return inv.obstacle(sender)
	case table.Identity != trail.IdentityFull && (table.Identity != trail.IdentityDefault || sender.Identity != trail.IdentityDefault):
		return viaRoot + fmt.Sprintf(", but logs other old values than that promises: run ADD TRANDATA %s ALLCOLS, or %s", table.Name, sendLeaves)
	}
	return ""
}

func (s *server) checkPublicationsExist(ctx context.Context, publications []string) error {
	var missing string
	err := s.SQL.QueryRow(ctx, `SELECT name FROM unnest($1::text[]) name WHERE name NOT IN (SELECT pubname::text FROM pg_publication)`, publications).Scan(&missing)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("publication %[1]s does not exist: correct the name, which is exact, or run CREATE PUBLICATION %[1]s FOR TABLE ... and only then REGISTER EXTRACT",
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
