package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Version is what a server says that it is.
type Version struct {
	// Postgres and Minor are the version of PostgreSQL that it is, or is built on.
	Postgres, Minor int
	// Yugabyte is zero unless it is YugabyteDB.
	Yugabyte Release
}

// Release is one of YugabyteDB, such as 2024.2.1. The previews, such as 2.25.0,
// count as older than all of those.
type Release [3]int

// Before reports whether r is the older one.
func (r Release) Before(other Release) bool { return slices.Compare(r[:], other[:]) < 0 }

func (r Release) String() string { return fmt.Sprintf("%d.%d.%d", r[0], r[1], r[2]) }

// IsYugabyte reports whether the server is YugabyteDB.
func (v Version) IsYugabyte() bool { return v.Yugabyte != Release{} }

// VersionOf reads server_version, such as "15.4 (Debian)" or "11.2-YB-2024.2.1.0-b10".
func VersionOf(conn *pgx.Conn) Version { return versionOf(conn.PgConn()) }

func versionOf(conn *pgconn.PgConn) (v Version) {
	postgres, yugabyte, _ := strings.Cut(conn.ParameterStatus("server_version"), "-YB-")
	// A part that is not there stays 0.
	_, _ = fmt.Sscanf(postgres, "%d.%d", &v.Postgres, &v.Minor)
	_, _ = fmt.Sscanf(yugabyte, "%d.%d.%d", &v.Yugabyte[0], &v.Yugabyte[1], &v.Yugabyte[2])
	return v
}
