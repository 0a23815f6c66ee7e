// Package session opens PostgreSQL connections whose text formats do not
// depend on how a server, database or role is set up.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trailgate/trailgate/internal/login"
)

// Setting is a server setting and the value that Trailgate gives it.
type Setting struct{ Name, Value string }

// Formats make a value's text mean the same on every server.
var Formats = []Setting{
	{"client_encoding", "UTF8"},
	{"standard_conforming_strings", "on"},
	{"DateStyle", "ISO, MDY"},
	{"IntervalStyle", "postgres"},
	{"TimeZone", "UTC"},
	{"extra_float_digits", "3"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"xmloption", "content"},
	{"array_nulls", "on"},
	{"search_path", ""},
	{"row_security", "off"},
}

// conduct holds the other pins.
var conduct = []Setting{
	{"quote_all_identifiers", "off"},
	{"client_min_messages", "warning"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"lock_timeout", "0"},
	{"idle_in_transaction_session_timeout", "0"},
	{"idle_session_timeout", "0"},
	{"transaction_timeout", "0"},
	{"jit", "off"},
	// A server must notice a client that vanished while it held locks.
	{"tcp_keepalives_idle", "15"},
	{"tcp_keepalives_interval", "5"},
	{"tcp_keepalives_count", "4"},
}

var (
	urlSyntax = regexp.MustCompile(`^postgres(?:ql)?://`)
	// An @ after the host is one that an unescaped password pushed there,
	// and the server would echo part of that password as a database name.
	strayAt     = regexp.MustCompile(`^[a-z]+://[^/?#]*[/?#].*@`)
	serviceName = regexp.MustCompile(`^[\w.-]+$`)
	mayBeSecret = regexp.MustCompile(`(?i)@|password`)
)

// ErrKafka refuses such an address where a database is needed.
var ErrKafka = errors.New("the address is Kafka's, and this needs a database: only a Replicat and trailgate replay send to Kafka")

// ErrMySQL refuses such an address where PostgreSQL is needed.
var ErrMySQL = errors.New("this needs PostgreSQL or YugabyteDB: MySQL and OceanBase can be only sources, and need no TRANDATA or tables of Trailgate's")

// Config reads an address: a URL, keyword/value pairs or a service name. No
// error repeats a password.
func Config(address string) (*pgx.ConnConfig, error) {
	const advice = "write it as 'postgres://user@host:port/database'; in a password, write @ / ? # % as %40 %2F %3F %23 %25"
	switch {
	case login.IsKafka(address):
		return nil, ErrKafka
	case login.IsMySQL(address):
		return nil, ErrMySQL
	case serviceName.MatchString(address):
		address = "service=" + address
	case strayAt.MatchString(address), strings.Contains(address, "://") && !urlSyntax.MatchString(address):
		return nil, errors.New("the database address is malformed: " + advice)
	}
	config, err := pgx.ParseConfig(address)
	if err != nil && mayBeSecret.MatchString(address) {
		return nil, errors.New("the database address is malformed, or names a file that cannot be read: " + advice)
	}
	if err != nil {
		return nil, fmt.Errorf("the database address: %w", err)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 15*time.Second)
	config.DialFunc = dial
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "trailgate")
	probe := config.Copy()
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, probe.ConnectTimeout)
		defer cancel()
		// A node of YugabyteDB shows only its own sessions, and the probe may reach another.
		if err := pin(ctx, conn); err != nil || versionOf(conn).IsYugabyte() {
			return err
		}
		return watch(ctx, conn, probe)
	}
	return config, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Interval: 5 * time.Second, Count: 4}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return newWatchedConn(conn), nil
}

// Connect opens a pinned connection.
func Connect(ctx context.Context, address string) (*pgx.Conn, error) {
	config, err := Config(address)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

// Close says goodbye, even when the work's own context has ended.
func Close(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the server rolls back either way
}

// pin uses statements rather than start-up parameters, which poolers refuse.
func pin(ctx context.Context, conn *pgconn.PgConn) error {
	return conn.Exec(ctx, "SET statement_timeout = 0; "+Set(Formats)+Set(conduct)).Close()
}

// Set returns the statements that make those of the settings that the server has.
func Set(settings []Setting) string {
	var sql strings.Builder
	for _, s := range settings {
		fmt.Fprintf(&sql, "SELECT pg_catalog.set_config('%[1]s', '%[2]s', false) WHERE pg_catalog.current_setting('%[1]s', true) IS NOT NULL; ", s.Name, s.Value)
	}
	return sql.String()
}

// Monetary returns the lc_monetary that the database's applications have.
func Monetary(ctx context.Context, conn *pgx.Conn) (locale string, err error) {
	err = conn.QueryRow(ctx, `SELECT split_part(reset_val, '.', 1) FROM pg_settings WHERE name = 'lc_monetary'`).Scan(&locale)
	return locale, err
}

// DDL runs a statement that locks users' tables. It gives up quickly, because
// while it waits for a lock their queries wait behind it.
func DDL(ctx context.Context, conn *pgx.Conn, statement string) error {
	// The two run as one transaction.
	err := conn.PgConn().Exec(ctx, "SET LOCAL lock_timeout = '3s'; "+statement).Close()
	if Code(err) == LockNotAvailable {
		return fmt.Errorf("another transaction has held a lock for 3 seconds (%w): try again when it has ended", err)
	}
	return err
}
