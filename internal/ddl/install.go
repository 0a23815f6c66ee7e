// Package ddl captures a source's schema changes. Event triggers keep a table of definitions
// up to date, in the transaction that changes them, and an Extract reads that table's changes.
package ddl

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

//go:embed install.sql
var installSQL string

// Definitions is the table that the triggers write.
var Definitions = trail.Name{Schema: mapping.DDLSchema, Table: "definitions"}

// Standing is how far a publication's reader gets the schema changes.
type Standing struct {
	// Installed is set if the triggers exist, and Enabled if all three fire.
	Installed, Enabled bool
	// Published is set if the publication has the Definitions.
	Published bool
}

// StandingOf looks one up. It needs no right.
func StandingOf(ctx context.Context, conn *pgx.Conn, publication string) (s Standing, err error) {
	err = conn.QueryRow(ctx, `
		SELECT count(*) > 0, count(*) FILTER (WHERE evtenabled = 'A') = 3, EXISTS (
		  SELECT FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace
		  WHERE pubname = $1::text AND nspname = $2::text AND relname = $3::text)
		FROM pg_event_trigger WHERE evtname IN ('trailgate_ddl_end', 'trailgate_ddl_drop', 'trailgate_ddl_rewrite')`,
		publication, Definitions.Schema, Definitions.Table).Scan(&s.Installed, &s.Enabled, &s.Published)
	return s, err
}

// ErrNotAllowed is for a role that may not create event triggers, or change what another has installed.
var ErrNotAllowed = errors.New("the source's role may not create event triggers")

// Follow makes the triggers, if need be, and has them publish the selection's new tables.
// The publication gets the schema changes from then on.
func Follow(ctx context.Context, conn *pgx.Conn, publication string, selection mapping.Selection) error {
	s, err := StandingOf(ctx, conn, publication)
	if err == nil && !s.Installed {
		err = session.DDL(ctx, conn, install())
	}
	if err == nil && !s.Published {
		err = Review(ctx, conn)
	}
	if err == nil {
		sql := followersSQL(publication, selection)
		if !s.Published {
			sql += fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s", session.Identifier(publication), Definitions)
		}
		err = session.DDL(ctx, conn, sql)
	}
	if err == nil && !s.Published {
		err = Review(ctx, conn)
	}
	if session.Code(err) == session.InsufficientPrivilege {
		return ErrNotAllowed
	}
	return err
}

func install() string {
	// A name that is left unqualified is then never a user's, not even a temporary one.
	formats := "SET quote_all_identifiers = off SET search_path = pg_catalog, pg_temp"
	for _, s := range session.Formats {
		if !slices.Contains([]string{"client_encoding", "search_path", "row_security"}, s.Name) {
			formats += fmt.Sprintf(" SET %s = %s", s.Name, session.Literal(s.Value))
		}
	}
	_, sql, _ := strings.Cut(installSQL, "\n")
	return strings.NewReplacer("$DEFINITION", catalog.DefinitionSQL, "$FORMATS", formats).Replace(sql)
}

func followersSQL(publication string, selection mapping.Selection) string {
	sql := "DELETE FROM trailgate_ddl.followers WHERE publication = " + session.Literal(publication) + "; "
	for _, rule := range selection.Rules {
		var schemas, tables []string
		for _, excluded := range selection.ExcludesOf(rule) {
			schema, table := excluded.Like()
			schemas, tables = append(schemas, session.Literal(schema)), append(tables, session.Literal(table))
		}
		schema, table := rule.Source.Like()
		sql += fmt.Sprintf("INSERT INTO trailgate_ddl.followers VALUES (%s, %s, %s, ARRAY[%s]::text[], ARRAY[%s]::text[]); ",
			session.Literal(publication), session.Literal(schema), session.Literal(table), strings.Join(schemas, ", "), strings.Join(tables, ", "))
	}
	return sql
}

// Review does for every table what the triggers do for one that has changed. They miss the
// statements that had run before they were made, in transactions that were still open.
func Review(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND oid >= 16384 UNION SELECT id FROM trailgate_ddl.definitions ORDER BY 1`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	for i := 0; i < len(tables) && err == nil; i++ {
		err = session.DDL(ctx, conn, fmt.Sprintf("SELECT trailgate_ddl.review(%d)", tables[i]))
	}
	return err
}

// Leave forgets a publication that has been dropped, and removes the triggers after the last.
func Leave(ctx context.Context, conn *pgx.Conn) error {
	if s, err := StandingOf(ctx, conn, ""); err != nil || !s.Installed {
		return err
	}
	err := session.DDL(ctx, conn, `DO $$BEGIN
		LOCK trailgate_ddl.followers IN SHARE ROW EXCLUSIVE MODE;
		DELETE FROM trailgate_ddl.followers WHERE publication NOT IN (SELECT pubname FROM pg_publication);
		IF NOT EXISTS (SELECT FROM trailgate_ddl.followers) THEN
		  DROP EVENT TRIGGER IF EXISTS trailgate_ddl_end, trailgate_ddl_drop, trailgate_ddl_rewrite;
		  DROP SCHEMA trailgate_ddl CASCADE;
		END IF;
	END$$`)
	if session.Code(err) == session.InsufficientPrivilege {
		return ErrNotAllowed
	}
	return err
}
