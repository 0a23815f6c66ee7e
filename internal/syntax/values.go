package syntax

import (
	"regexp"
	"slices"
	"strings"
)

var (
	groupName    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,31}$`)
	groupPattern = regexp.MustCompile(`^[A-Za-z*?][A-Za-z0-9_*?]{0,31}$`)
)

// IsGroupName reports whether name can be an Extract's or a Replicat's. Such a
// name is safe in the names of files, slots and publications.
func IsGroupName(name string) bool { return groupName.MatchString(name) }

// IsReserved reports whether a command would take a group's name for a keyword.
func IsReserved(name string) bool {
	return slices.Contains(strings.Fields("all er extract replicat mgr manager globals exttrail rmttrail distpath masterkey token trandata checkpointtable heartbeattable credentialstore"), name)
}

// GroupNameRule words IsGroupName for messages.
const GroupNameRule = "a group name (a letter, then up to 31 letters, digits or underscores)"

// GroupName reads the name of an Extract or a Replicat, in lower case.
func (a *Args) GroupName() string {
	return strings.ToLower(a.take(GroupNameRule, func(t *term) bool { return IsGroupName(t.Word) }).Word)
}

// Groups reads `[EXTRACT | REPLICAT | ER] pattern`. The kind is empty for both.
func (a *Args) Groups() (kind, pattern string) {
	if kind = a.Peek(); !a.Accept("EXTRACT") && !a.Accept("REPLICAT") && !a.Accept("DISTPATH") {
		kind = ""
		a.Accept("ER")
	}
	return kind, strings.ToLower(a.take("a group's name or a wildcard", func(t *term) bool { return groupPattern.MatchString(t.Word) }).Word)
}

// KeyName reads the name of a key or a token.
func (a *Args) KeyName() string {
	name := a.Text("a name")
	if !IsGroupName(name) {
		a.Failf("a name is a letter, then up to 31 letters, digits or underscores")
	}
	return strings.ToLower(name)
}

// Rest joins the terms that are left, up to one of the keywords. They need no quotes.
func (a *Args) Rest(what string, until ...string) string {
	words := []string{a.Text(what)}
	for a.More() && !slices.Contains(until, a.Peek()) {
		words = append(words, a.Text(what))
	}
	return strings.Join(words, " ")
}

// TrimMark removes a ! from the statement's end, and reports whether there was one.
func (a *Args) TrimMark() (found bool) {
	if len(a.terms) == 0 {
		return false
	}
	last := a.terms[len(a.terms)-1]
	if last.Word, found = strings.CutSuffix(last.Word, "!"); found && last.Word == "" {
		a.terms = a.terms[:len(a.terms)-1]
	}
	return found
}

// Words returns the first n terms that are left, in upper case and without a !, as far as they are words.
func (a *Args) Words(n int) (words []string) {
	for _, t := range a.terms[:min(n, len(a.terms))] {
		if t.Word == "" {
			break
		}
		words = append(words, strings.ToUpper(strings.TrimSuffix(t.Word, "!")))
	}
	return words
}

// String returns the terms that are left on one line, without passwords.
func (a *Args) String() string { return Masked(strings.ReplaceAll(spell(a.terms), "\n", " ")) }

// Source returns them with their passwords, as they can be read again.
func (a *Args) Source() string { return spell(a.terms) }

func spell(terms []*term) string {
	var b strings.Builder
	for i, t := range terms {
		if i > 0 && !t.Comma {
			b.WriteByte(' ')
		}
		switch {
		case t.Comma:
			b.WriteByte(',')
		case t.Group != nil:
			b.WriteString("(" + spell(t.Group.Terms) + ")")
		default:
			b.WriteString(t.Word + t.String)
		}
	}
	return b.String()
}
