package rule

// Load is INITIALLOADOPTIONS and its kin. A zero number is the default.
type Load struct {
	// Only is SOURCEISTABLE, and Snapshot USESNAPSHOT.
	Only, Snapshot bool
	// FileMegabytes is EXTFILE's.
	FileMegabytes int

	Workers, FetchSize, MaxMegabytesPerSecond, MaxBadRows int
}

// Reading is how a statement's tables are read for a load.
type Reading struct {
	// Predicate is a condition, and Query what stands in for the table. Both are SQL.
	Predicate, Query string
	SplitColumn      string
}
