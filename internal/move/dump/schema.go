package dump

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Kind is what pg_dump calls a type of entry.
type Kind string

// The kinds that callers tell apart.
const (
	Namespace        Kind = "SCHEMA"
	Extension        Kind = "EXTENSION"
	Function         Kind = "FUNCTION"
	Procedure        Kind = "PROCEDURE"
	Aggregate        Kind = "AGGREGATE"
	Type             Kind = "TYPE"
	Domain           Kind = "DOMAIN"
	Table            Kind = "TABLE"
	TableAttach      Kind = "TABLE ATTACH"
	ForeignTable     Kind = "FOREIGN TABLE"
	Default          Kind = "DEFAULT"
	Sequence         Kind = "SEQUENCE"
	SequenceOwner    Kind = "SEQUENCE OWNED BY"
	View             Kind = "VIEW"
	MaterializedView Kind = "MATERIALIZED VIEW"
	Index            Kind = "INDEX"
	IndexAttach      Kind = "INDEX ATTACH"
	Constraint       Kind = "CONSTRAINT"
	Check            Kind = "CHECK CONSTRAINT"
	ForeignKey       Kind = "FK CONSTRAINT"
	Trigger          Kind = "TRIGGER"
	Rule             Kind = "RULE"
	Policy           Kind = "POLICY"
	RowSecurity      Kind = "ROW SECURITY"
	EventTrigger     Kind = "EVENT TRIGGER"
	Statistics       Kind = "STATISTICS"
	DefaultGrants    Kind = "DEFAULT ACL"
	Comment          Kind = "COMMENT"
	Privileges       Kind = "ACL"
	SecurityLabel    Kind = "SECURITY LABEL"
)

// Entry is one object, or one thing that is said of an object.
type Entry struct {
	Kind Kind
	// Schema is "-" if there is none. In both names, line ends are spaces.
	Schema, Name string
	// Key is the same for an entry's counterpart in another database.
	Key string
	// Class and OID name the object in its own database.
	Class, OID uint32
	// Statements create it, under the Settings of its Schema. After the first, they set its owner and the like.
	Statements []string
	// FullIdentity is the statement that gives a table REPLICA IDENTITY FULL. It is
	// kept apart, since capturing a table may have been the only reason.
	FullIdentity string
	Needs        []*Entry
	// storage chooses the access method for the first statement.
	storage string
}

// KeyOf returns the Key of the first entry that is so called.
func KeyOf(kind Kind, schema, name string) string { return fmt.Sprintf("%s %q %q", kind, schema, name) }

// SQL returns the Statements as one script.
func (e *Entry) SQL() string { return e.storage + strings.Join(e.Statements, "\n") }

// NeedsAny reports whether is holds for an entry that it needs directly.
func (e *Entry) NeedsAny(is func(*Entry) bool) bool { return slices.ContainsFunc(e.Needs, is) }

func (e *Entry) String() string {
	if e.Schema == "-" {
		return fmt.Sprint(e.Kind, " ", e.Name)
	}
	return fmt.Sprint(e.Kind, " ", e.Schema, ".", e.Name)
}

// Is reports whether the entry is of one of the kinds.
func (e *Entry) Is(kinds ...Kind) bool { return slices.Contains(kinds, e.Kind) }

// IsRemark reports whether it only says more about an object that it needs, and may be said again.
// The query of a view that depends on a primary key comes so, as a rule.
func (e *Entry) IsRemark() bool {
	return e.Is(Comment, Privileges, SecurityLabel) || e.Kind == Rule && strings.HasSuffix(e.Name, " _RETURN")
}

// IsUniqueIndex reports whether it is an index that acts as a constraint.
func (e *Entry) IsUniqueIndex() bool {
	return e.Kind == Index && strings.HasPrefix(e.Statements[0], "CREATE UNIQUE ")
}

// incidental are a table's storage options, and the names that PostgreSQL 18 gives to NOT NULL.
var incidental = regexp.MustCompile(`(?m)^WITH \(.*| CONSTRAINT (?:"(?:[^"]|"")*"|\S+)( NOT NULL)|[,;]$`)

// IsDefinedLike compares two entries without their owners and settings, and tables in any order of columns.
func (e *Entry) IsDefinedLike(other *Entry) bool {
	lines := func(e *Entry) []string {
		if e.Kind != Table {
			return e.Statements[:1]
		}
		all := strings.FieldsFunc(incidental.ReplaceAllString(e.Statements[0], "$1"), func(r rune) bool { return r == '\n' })
		slices.Sort(all)
		return all
	}
	return slices.Equal(lines(e), lines(other))
}

// Digest changes when the SQL does.
func (e *Entry) Digest() string {
	sum := sha256.Sum256([]byte(e.SQL()))
	return fmt.Sprintf("%x", sum[:8])
}

// Schema is a database's entries, in an order in which they can be created.
type Schema struct {
	Entries []*Entry
	// Settings are the statements that prepare a session for them.
	Settings string
}

// ByKey returns the entries by their keys.
func (s *Schema) ByKey() map[string]*Entry {
	all := make(map[string]*Entry, len(s.Entries))
	for _, e := range s.Entries {
		all[e.Key] = e
	}
	return all
}

// Only returns the schema with those of its entries for which keep holds.
func (s *Schema) Only(keep func(*Entry) bool) *Schema {
	return &Schema{slices.DeleteFunc(slices.Clone(s.Entries), func(e *Entry) bool { return !keep(e) }), s.Settings}
}

// Set is some of a schema's entries.
type Set map[*Entry]bool

// Has reports whether the entry is one of them.
func (s Set) Has(e *Entry) bool { return s[e] }

// Above returns the entries for which seed holds, and all that need one of those, however indirectly.
func (s *Schema) Above(seed func(*Entry) bool) Set {
	users := map[*Entry][]*Entry{}
	for _, e := range s.Entries {
		for _, needed := range e.Needs {
			users[needed] = append(users[needed], e)
		}
	}
	return s.reach(seed, func(e *Entry) []*Entry { return users[e] })
}

// Below returns the entries for which seed holds, and all that they need.
func (s *Schema) Below(seed func(*Entry) bool) Set {
	return s.reach(seed, func(e *Entry) []*Entry { return e.Needs })
}

func (s *Schema) reach(seed func(*Entry) bool, next func(*Entry) []*Entry) Set {
	reached := Set{}
	for todo := s.Only(seed).Entries; len(todo) > 0; todo = todo[1:] {
		if e := todo[0]; !reached[e] {
			reached[e], todo = true, append(todo, next(e)...)
		}
	}
	return reached
}

// isOwn finds what pg_dump cannot be told to leave out, and what an extension brings by itself.
func (e *Entry) isOwn() bool {
	return e.Kind == EventTrigger && strings.HasPrefix(e.Name, "trailgate_ddl_") || e.Kind == Comment && strings.HasPrefix(e.Name, "EXTENSION ")
}
