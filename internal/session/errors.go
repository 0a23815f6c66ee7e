package session

import (
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATEs that callers tell apart.
const (
	FeatureNotSupported        = "0A000"
	CharacterNotInRepertoire   = "22021"
	UntranslatableCharacter    = "22P05"
	UniqueViolation            = "23505"
	ExclusionViolation         = "23P01"
	InvalidPassword            = "28P01"
	UndefinedSchema            = "3F000"
	Deadlock                   = "40P01"
	InsufficientPrivilege      = "42501"
	DuplicateObject            = "42710"
	UndefinedTable             = "42P01"
	UndefinedFunction          = "42883"
	UndefinedObject            = "42704"
	ConfigurationLimitExceeded = "53400"
	ProgramLimitExceeded       = "54000"
	ObjectInUse                = "55006"
	LockNotAvailable           = "55P03"
	UndefinedFile              = "58P01"
	InternalError              = "XX000"
)

// Code returns the SQLSTATE of err, or "" if no server reported it.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// ErrInterrupted marks a fault, found by Trailgate itself, that a new
// connection may cure.
var ErrInterrupted = errors.New("the connection was interrupted")

// Transient reports whether the same work may succeed on a new connection.
func Transient(err error) bool {
	if errors.Is(err, ErrInterrupted) {
		return true
	}
	switch code := Code(err); code {
	case "":
	case "40001", Deadlock, LockNotAvailable, // conflicts
		"57014", "57P01", "57P02", "57P03", "57P05", "25P03", // cancelled, shutting down, starting
		"53100", "53300", // a full disk, too many connections
		"25006": // a primary that has become a standby
		return true
	case InternalError: // how YugabyteDB before 2024.2.2 reports a conflict with DDL
		return strings.Contains(err.Error(), "schema version mismatch")
	default:
		return strings.HasPrefix(code, "08") && code != "08P01"
	}
	// Not net.Error: a file's errors satisfy that too.
	_, network := errors.AsType[*net.OpError](err)
	_, dns := errors.AsType[*net.DNSError](err)
	return network || dns || pgconn.Timeout(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, pgconn.ErrReadOnlyConnection) || errors.Is(err, pgconn.ErrStandbyConnection)
}
