package rule

import (
	"path"
	"strings"
	"time"
)

// Manager is what mgr.prm says.
type Manager struct {
	Host string
	Port int
	// CertFile and KeyFile are empty unless it speaks TLS.
	CertFile, KeyFile string
	// Names are HOSTNAMES.
	Names []string
	// Starts are AUTOSTART's.
	Starts   []Groups
	Restarts []Restart
	Purges   []Purge
	// PurgeEvery is CHECKMINUTES.
	PurgeEvery time.Duration
	Lag        LagRule
}

// Groups selects groups by kind and name.
type Groups struct {
	// Kind is EXTRACT, REPLICAT, DISTPATH, or empty for all.
	Kind string
	// Pattern is in lower case, and may hold * and ?.
	Pattern string
}

// Has reports whether a group is selected.
func (g Groups) Has(kind, name string) bool {
	matches, _ := path.Match(g.Pattern, name) // it holds no brackets
	return matches && (g.Kind == "" || g.Kind == kind)
}

// IsWildcard reports whether several groups may be selected.
func (g Groups) IsWildcard() bool { return strings.ContainsAny(g.Pattern, "*?") }

// Restart is an AUTORESTART.
type Restart struct {
	Groups
	// Retries is how many attempts may follow the first, within Reset.
	Retries     int
	Wait, Reset time.Duration
}

// Purge is a PURGEOLDEXTRACTS.
type Purge struct {
	// Trails is a prefix whose last part may hold * and ?.
	Trails string
	// KeepFor counts only if ByAge is set.
	KeepFor   time.Duration
	ByAge     bool
	KeepFiles int
}

// LagRule says when a group's lag is logged. A negative threshold is off.
type LagRule struct{ Every, Info, Critical time.Duration }
