// Package sqlexec runs the SQL that a parameter file holds.
package sqlexec

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
)

// Session runs look-ups on a connection that Trailgate also uses. Only they see
// the role's search_path, and none can unpin the formats of values.
type Session struct {
	conn       *pgconn.PgConn
	searchPath []byte
	calls      map[*rule.Lookup]string
}

var setStatement = regexp.MustCompile(`(?i)^\s*SET\s`)

// isSetting reports whether a script is about the session that runs it.
func isSetting(s rule.Script) bool {
	return setStatement.MatchString(s.SQL) && s.Every == 0 && !s.OnExit
}

// Open makes the settings among the scripts.
func Open(ctx context.Context, conn *pgx.Conn, scripts []rule.Script) (*Session, error) {
	s := &Session{conn: conn.PgConn(), calls: map[*rule.Lookup]string{}}
	if err := s.conn.Exec(ctx, "RESET search_path").Close(); err != nil {
		return nil, err
	}
	for _, script := range scripts {
		if isSetting(script) {
			if err := run(ctx, conn, script); err != nil {
				return nil, err
			}
		}
	}
	results, err := s.conn.Exec(ctx, "SHOW search_path; "+session.Set(session.Formats)).ReadAll()
	if err != nil {
		return nil, err
	}
	s.searchPath = append([]byte{}, results[0].Rows[0][0]...)
	return s, nil
}

func run(ctx context.Context, conn *pgx.Conn, script rule.Script) error {
	if err := conn.PgConn().Exec(ctx, script.SQL).Close(); err != nil {
		return fmt.Errorf("%s: SQLEXEC: %w", script.Where, err)
	}
	return nil
}

// Facts returns what @GETENV tells of a database.
func Facts(config *pgx.ConnConfig, version string) map[expr.Fact]string {
	return map[expr.Fact]string{
		expr.DatabaseName: cmp.Or(config.Database, config.User), expr.DatabaseUser: config.User, expr.DatabaseHost: config.Host, expr.DatabaseVersion: version,
	}
}

// Look implements mapping.Database.
func (s *Session) Look(ctx context.Context, l *rule.Lookup, values [][]byte) (names []string, row [][]byte, err error) {
	sql := l.Query
	if sql == "" {
		if sql, err = s.call(ctx, l); err != nil {
			return nil, nil, err
		}
	}
	return s.query(ctx, sql, values)
}

// call writes the statement for a function or a procedure. PostgreSQL wants a
// procedure's OUT parameters passed too.
func (s *Session) call(ctx context.Context, l *rule.Lookup) (string, error) {
	if sql, known := s.calls[l]; known {
		return sql, nil
	}
	parts := strings.Split(l.Routine, ".")
	var arguments, given []string
	for i, p := range l.Parameters {
		arguments, given = append(arguments, session.Identifier(p.Name)+" => $"+strconv.Itoa(i+1)), append(given, p.Name)
	}
	name := pgx.Identifier(parts).Sanitize()
	_, procedure, err := s.query(ctx, `
		SELECT (SELECT string_agg(format('%I => NULL', name), ', ') FROM unnest(proargnames, proargmodes) a(name, mode)
		        WHERE mode IN ('o', 'b') AND name <> ALL (string_to_array($3, ',')))
		FROM pg_proc WHERE prokind = 'p' AND proname = $1 AND (pronamespace::regnamespace::text = quote_ident($2) OR $2 = '' AND pg_function_is_visible(oid))`,
		[][]byte{[]byte(parts[len(parts)-1]), append([]byte{}, strings.Join(parts[:len(parts)-1], ".")...), append([]byte{}, strings.Join(given, ",")...)})
	if err != nil {
		return "", err
	}
	verb := "SELECT * FROM "
	if procedure != nil {
		if verb = "CALL "; procedure[0] != nil {
			arguments = append(arguments, string(procedure[0]))
		}
	}
	s.calls[l] = verb + name + "(" + strings.Join(arguments, ", ") + ")"
	return s.calls[l], nil
}

func (s *Session) query(ctx context.Context, sql string, values [][]byte) (names []string, row [][]byte, err error) {
	const setPath = "SELECT pg_catalog.set_config('search_path', $1, true)"
	begin, commit, rollback := "BEGIN", "COMMIT", "ROLLBACK"
	if s.conn.TxStatus() != 'I' {
		begin, commit, rollback = "SAVEPOINT lookup", "RELEASE lookup", "ROLLBACK TO lookup; RELEASE lookup"
	}
	var batch pgconn.Batch
	batch.ExecParams(begin, nil, nil, nil, nil)
	batch.ExecParams(setPath, [][]byte{s.searchPath}, nil, nil, nil)
	batch.ExecParams(sql, values, nil, nil, nil)
	batch.ExecParams(setPath, [][]byte{{}}, nil, nil, nil)
	batch.ExecParams(commit, nil, nil, nil, nil)
	results := s.conn.ExecBatch(ctx, &batch)
	for n := 0; results.NextResult(); n++ {
		result := results.ResultReader()
		if n == 2 && result.NextRow() {
			for i, field := range result.FieldDescriptions() {
				names, row = append(names, field.Name), append(row, bytes.Clone(result.Values()[i]))
			}
		}
		_, _ = result.Close() // the batch's Close reports it
	}
	if err = results.Close(); err != nil && !session.Transient(err) {
		if err := s.conn.Exec(ctx, rollback).Close(); err != nil {
			return nil, nil, fmt.Errorf("%w: after a look-up failed: %w", session.ErrInterrupted, err)
		}
	}
	return names, row, err
}
