package rule

import "time"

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
