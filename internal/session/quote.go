package session

import (
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/trail"
)

// Identifier quotes one name for SQL.
func Identifier(name string) string { return pgx.Identifier{name}.Sanitize() }

// Table quotes a table's name for SQL.
func Table(name trail.Name) string { return pgx.Identifier{name.Schema, name.Table}.Sanitize() }

// Literal quotes text for a session with standard_conforming_strings on, or
// for a replication command.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
