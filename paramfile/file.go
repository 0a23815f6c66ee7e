// Package paramfile reads the parameter files of Extracts and Replicats into
// typed, checked values. It opens no connection.
package paramfile

import "github.com/trailgate/trailgate/internal/rule"

// Process is the kind of group that a file configures.
type Process string

// The kinds of group, and the process that looks after them.
const (
	Extract  Process = "EXTRACT"
	Replicat Process = "REPLICAT"
	Manager  Process = "MANAGER"
)

// File is a checked parameter file.
type File struct {
	// Name is what messages call the file.
	Name string
	// Process is empty if no parameter tells.
	Process Process
	// Group is in lower case, and empty if the file names none.
	Group string
	// Database is SOURCEDB or TARGETDB.
	Database Database
	// Trails are the prefixes given by EXTTRAIL.
	Trails []string
	// Publications are those named by STREAMINGOPTIONS.
	Publications []string
	// Rules are the TABLE or MAP statements, in order.
	Rules []Rule
	// Sequences are the SEQUENCE statements.
	Sequences []Rule
	DDL       DDL
	// Excludes name source tables that no rule selects.
	Excludes []Pattern
	Apply    Apply
	// Running is for Trailgate's own use.
	Running rule.Process
	// Notices name the parameters that were accepted but have no effect.
	Notices []string
}

// Database says how to reach a database.
type Database struct {
	// Address is a URL, keyword/value pairs or the name of a service in
	// pg_service.conf. It may hold a password.
	Address string
}

// Rule is a TABLE or MAP statement, with the positional parameters in force there.
type Rule struct {
	Source Pattern
	// Target is zero for a TABLE that has none.
	Target    Pattern
	Truncates Choice
	// Where is the statement's file and line.
	Where string
	// Trail indexes the file's Trails, and Excludes are that trail's own.
	Trail    int
	Excludes []Pattern
	// Exception is the mapping for changes that fail, if there is one.
	Exception *Rule
	// Options are for Trailgate's own use.
	Options rule.Options
}

// Choice is which of a pair such as GETTRUNCATES and IGNORETRUNCATES is in force.
type Choice uint8

// Unstated leaves the choice to the process.
const (
	Unstated Choice = iota
	Get
	Ignore
)

// Apply is how a Replicat applies changes. A zero number is one that the file
// does not set.
type Apply struct {
	NoBatchSQL    bool
	GroupTransOps int
	BatchTransOps int
	BytesPerQueue int
	OpsPerQueue   int
	OpsPerBatch   int
	Trace         bool
	// Parallelism is APPLY_PARALLELISM, or zero.
	Parallelism int
	// FireTriggers is DBOPTIONS NOSUPPRESSTRIGGERS.
	FireTriggers bool
}
