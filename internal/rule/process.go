package rule

import (
	"time"

	"github.com/trailgate/trailgate/internal/login"
)

// Process is what a file says about running its group, beyond its statements.
type Process struct {
	// Environment holds each SETENV as NAME=value.
	Environment []string
	Scripts     []Script
	Discards    Discards
	Counts      Counts

	// Once is SPECIALRUN or END RUNTIME, and Special the first of these.
	Once, Special bool
	End           time.Time
	Delay         time.Duration
	MaxTransOps   int
	// WildcardExcludes keeps exclusions from tables that a statement names in full.
	WildcardExcludes bool
	// Alias is USERIDALIAS, which the home resolves.
	Alias           login.Alias
	CheckpointTable Table
	NoHeartbeat     bool
	// HeartbeatSeconds is for a binlog, and Tenant is the first of the three parts of OceanBase's names.
	HeartbeatSeconds int
	Tenant           string
	Log              Log
	CatchUp          CatchUp
	Spool            Spool
	Load             Load
	Loops            Loops
	// Outputs has one for each of the file's trails.
	Outputs []Output
	// Pump is set by the home, for an Extract that reads a trail.
	Pump, Passthru, Decrypt bool
	// SourceOnly is a parameter of the file that no pump can heed, if it has any.
	SourceOnly string
	Kafka      Kafka
	// These are zero unless they are set.
	MaxRate, MaxMegabytesPerSecond, MaxMegabytes, CheckpointSeconds, CheckpointRecords int

	Manager Manager
	// Statements are the honoured ones, after macros and without passwords.
	Statements []string
}

// Paced reports whether the group has a limit on its rate.
func (p *Process) Paced() bool { return p.MaxRate > 0 || p.MaxMegabytesPerSecond > 0 }

// CatchUp is when an Extract reads its backlog by queries. A zero number is the default.
type CatchUp struct {
	Off bool
	// From and To are in bytes of the source's log.
	From, To int
}

// Spool is CACHEMGR, and TRANLOGOPTIONS NOSPOOL. Its zero value is the default.
type Spool struct {
	Off    bool
	Folder string
	// Memory and Disk are in bytes.
	Memory, Disk int64
}

// Log is how a process logs. Its zero value is the default.
type Log struct {
	Level         string
	JSON, Repeats bool
}

// Setting is a live parameter's value.
type Setting struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	Default bool   `json:"default"`
}

// Script is an SQLEXEC that stands by itself.
type Script struct {
	SQL    string
	Every  time.Duration
	OnExit bool
	// Where is its file and line.
	Where string
}

// Discards is DISCARDFILE. Its zero value is the default.
type Discards struct {
	Path       string
	Purge, Off bool
	MaxBytes   int64
}

// Counts is REPORTCOUNT. It is off if both of its intervals are zero.
type Counts struct {
	Records int64
	Every   time.Duration
	Rate    bool
}
