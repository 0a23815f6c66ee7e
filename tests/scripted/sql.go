package scripted

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	lacking = regexp.MustCompile(`(?i)\b(ctid|xmin|pg_current_wal_\w+|pg_wal_lsn_diff|txid_current\w*|pg_logical_slot_\w+|pg_replication_slot_advance|` +
		`pg_stat_replication|IDENTIFY_SYSTEM|MERGE INTO|CREATE TEMP\w*|TRUNCATE (ONLY|"))`)
	lackingIn11 = regexp.MustCompile(`\b(pg_partition_\w+|pubviaroot|\w\.attgenerated|pg_try_advisory_lock|SET plan_cache_mode)\b`)

	setIdentity = regexp.MustCompile(`ALTER TABLE (?:ONLY )?(\S+) REPLICA IDENTITY (\w)[\w ]*`)
	renames     = strings.NewReplacer(
		"pg_replication_slots", "information_schema.yb_slots",
		"pg_drop_replication_slot", "information_schema.yb_drop_slot",
		"yb_servers()", "information_schema.yb_servers",
		"yb_get_effective_transaction_isolation_level()", "current_setting('transaction_isolation')",
		"c.relreplident", "information_schema.yb_identity(c.oid)",
		"yb_disable_catalog", "yb.disable_catalog",
		"'yb_cdcsdk_", "'yb.cdcsdk_", // a test can set a name that has a dot
	)
)

// translate returns the statement for the real server.
func (c *session) translate(sql string) string {
	if c.strict {
		if fault := c.vet(sql); fault != nil {
			return fmt.Sprintf("DO $do$BEGIN RAISE USING ERRCODE = '%s', MESSAGE = $text$%s$text$; END$do$", fault.Code, fault.Message)
		}
	}
	sql = setIdentity.ReplaceAllString(sql, `INSERT INTO information_schema.yb_identities VALUES ('$1'::regclass, translate(lower('$2'), 'u', 'i')::"char")
		ON CONFLICT (rel) DO UPDATE SET identity = excluded.identity`)
	return renames.Replace(readTime.ReplaceAllStringFunc(sql, c.atReadTime))
}

var comments = regexp.MustCompile(`(?m)^--.*`)

func (c *session) vet(sql string) *Fault {
	sql = comments.ReplaceAllString(sql, "")
	missing := lacking.FindString(sql)
	if missing == "" && c.old() {
		missing = lackingIn11.FindString(sql)
	}
	switch {
	case missing != "":
		c.violate("%s is not supported: %s", missing, sql)
		return &Fault{Code: "0A000", Message: missing + " is not yet supported"}
	case strings.HasPrefix(sql, "COPY ") && !c.inTransaction:
		c.violate("COPY would not be atomic, or could be retried in part: %s", sql)
	case strings.HasPrefix(sql, "BEGIN"), sql == "COMMIT", sql == "ROLLBACK":
		c.inTransaction, c.mayRetry = strings.HasPrefix(sql, "BEGIN ISOLATION LEVEL"), strings.HasSuffix(sql, "READ COMMITTED")
	}
	return c.takeFault(func(f *Fault) bool { return strings.HasPrefix(sql, f.At) })
}

// Fault is an error that the server has in store.
type Fault struct {
	// At is how the statement that fails begins, or one of the places in a stream.
	At string
	// Code is a SQLSTATE. Without one, a stream is cut with no error.
	Code, Message string
	// Times is how often it strikes.
	Times int
}

// The places in a stream.
const (
	AtStart = "start"
	// AtRow is after a transaction's first row.
	AtRow = "row"
	// AtResend is no error: the stream starts at the slot's beginning, whatever
	// was acknowledged or asked for.
	AtResend = "resend"
	// AtIdle is no error either: the slot's restart time stands still during the stream.
	AtIdle = "idle"
)

// Fail adds a fault.
func (s *Server) Fail(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
}

func (s *Server) takeFault(fits func(*Fault) bool) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.Times > 0 && fits(f) {
			f.Times--
			return f
		}
	}
	return nil
}
