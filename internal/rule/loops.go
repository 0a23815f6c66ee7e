package rule

import (
	"slices"
	"strings"
)

// Table is a name without wildcards.
type Table = struct{ Schema, Table string }

// Loops is how a group keeps changes from going back to where they came from.
type Loops struct {
	// Marks are the tables of FILTERTABLE.
	Marks []Table
	// Tags are EXCLUDETAG's, and Origins the patterns of EXCLUDEORIGIN.
	Tags, Origins []string
	// Tag is SETTAG.
	Tag string
}

// AnyTag stands for every origin.
const AnyTag = "+"

// OriginOf names the replication origin of one of a writer's sessions. Origins
// belong to a whole server, and each serves one session at a time.
func OriginOf(tag, writer, database, session string) string {
	return tagPrefix(tag) + writer + ":" + database + ":" + session
}

func tagPrefix(tag string) string { return "trailgate:" + tag + ":" }

// Prevented reports whether the group's file does anything against loops.
func (l *Loops) Prevented() bool { return len(l.Marks) > 0 || l.ExcludesSome() || l.Tag != "" }

// ExcludesSome reports whether a transaction's origin matters.
func (l *Loops) ExcludesSome() bool { return len(l.Tags)+len(l.Origins) > 0 }

// ExcludesAll reports whether it is enough to know that a transaction has an origin.
func (l *Loops) ExcludesAll() bool {
	return slices.Contains(l.Tags, AnyTag) || slices.Contains(l.Origins, "*")
}

// Excludes reports whether the transactions of an origin are left out. "" is none.
func (l *Loops) Excludes(origin string) bool {
	return origin != "" && (l.ExcludesAll() ||
		slices.ContainsFunc(l.Tags, func(tag string) bool { return strings.HasPrefix(origin, tagPrefix(tag)) }) ||
		slices.ContainsFunc(l.Origins, func(pattern string) bool { return matches(pattern, origin) }))
}

// matches knows one wildcard, *.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	rest, found := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return found && rest == ""
	}
	for i := 1; i < len(parts)-1 && found; i++ {
		_, rest, found = strings.Cut(rest, parts[i])
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}

// Maker is who has made a transaction.
type Maker uint8

const (
	// Loader is the Extract itself.
	Loader Maker = iota
	// Application is anyone who is none of the others.
	Application
	// Replicator has changed a table of FILTERTABLE.
	Replicator
	// Excluded has an origin that is left out.
	Excluded
)

// Takes reports whether a statement captures a maker's changes.
func (s *Switches) Takes(m Maker) bool {
	return m == Loader || m == Application && !s.IgnoreApplications || m == Replicator && s.GetReplicates
}
