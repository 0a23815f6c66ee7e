// Package command reads scripts by a table of commands, from which help and
// completion come too.
package command

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// Command is a row of a table. A is what reading it makes.
type Command[A any] struct {
	Name, Arguments, Help, Example string
	// Loses is set if it can destroy something, and so may end in a !.
	Loses bool
	// Read checks the arguments, and does nothing else. Without it the command
	// is refused, and Help says why.
	Read func(*syntax.Args) A
}

// Usage returns the command's form.
func (c Command[A]) Usage() string {
	usage := strings.TrimSpace(c.Name + " " + c.Arguments)
	if c.Loses {
		usage += " [!]"
	}
	return usage
}

// Table is a language.
type Table[A any] []Command[A]

// Step is a command of a script.
type Step[A any] struct {
	Name   string
	Action A
	// Where is its file and line, and Text the command without its passwords.
	Where, Text string
	// Source is the command with them, and Paths are those that it names.
	Source string
	Paths  []syntax.Path
	// Forced is set if it ended in a !.
	Forced bool
}

// Parse reads a whole script, or fails at its first mistake. The name is for messages.
func (t Table[A]) Parse(name string, script io.Reader) ([]Step[A], error) {
	statements, err := syntax.Parse(name, script)
	steps := make([]Step[A], len(statements))
	for i := 0; i < len(statements) && err == nil; i++ {
		steps[i], err = t.read(statements[i])
	}
	return steps, err
}

const longestName = 3

func (t Table[A]) read(args *syntax.Args) (step Step[A], err error) {
	if !args.More() {
		return step, args.Finish() // it could not be parsed
	}
	step.Text, step.Source = args.String(), args.Source()
	typed := args.Words(longestName)
	c := t.named(typed)
	if c != nil && c.Loses {
		step.Forced = args.TrimMark()
	}
	if c == nil {
		args.Word("a command")
		args.Failf("this is not a command%s", t.hint(typed))
		return step, args.Finish()
	}
	for word := range strings.FieldsSeq(c.Name) {
		args.Choice(word)
	}
	if c.Read == nil {
		args.FailAs(syntax.Unsupported, "%s is refused: %s", c.Name, c.Help)
		return step, args.Finish()
	}
	step.Name, step.Where, step.Action = c.Name, args.Where(), c.Read(args)
	if step.Paths, err = args.Paths(), args.Finish(); err == nil {
		return step, nil
	}
	if form, other := t.nearest(typed); other != nil && len(form) > len(c.Name) && !strings.Contains(err.Error(), "did you mean") {
		return step, fmt.Errorf("%w\n  did you mean %s?\n  usage: %s", err, form, other.Usage())
	}
	return step, fmt.Errorf("%w\n  usage: %s", err, c.Usage())
}

// named returns the command with the longest name that the words begin with.
func (t Table[A]) named(words []string) *Command[A] {
	for n := min(len(words), longestName); n > 0; n-- {
		if i := slices.IndexFunc(t, func(c Command[A]) bool { return c.Name == strings.Join(words[:n], " ") }); i >= 0 {
			return &t[i]
		}
	}
	return nil
}

var leadingChoice = regexp.MustCompile(`^\[([A-Z |]+)\]`)

// forms returns the name alone, and with each keyword of a choice that may follow it.
func (c Command[A]) forms() []string {
	forms := []string{c.Name}
	if m := leadingChoice.FindStringSubmatch(c.Arguments); m != nil {
		for keyword := range strings.SplitSeq(m[1], " | ") {
			forms = append(forms, c.Name+" "+keyword)
		}
	}
	return forms
}

// nearest returns the form that the words were probably meant to begin with, if they do not.
func (t Table[A]) nearest(typed []string) (string, *Command[A]) {
	for n := len(typed); n > 0; n-- {
		var forms []string
		for _, c := range t {
			forms = append(forms, slices.DeleteFunc(c.forms(), func(form string) bool { return len(strings.Fields(form)) != n })...)
		}
		start := strings.Join(typed[:n], " ")
		if form := syntax.Nearest(start, forms); form == start {
			break
		} else if last := form[strings.LastIndexByte(form, ' ')+1:]; len(last) > 2 || last == typed[n-1] { // anything is near ER
			return form, t.named(strings.Fields(form))
		}
	}
	return "", nil
}

func (t Table[A]) hint(typed []string) string {
	if form, c := t.nearest(typed); c != nil {
		return fmt.Sprintf("; did you mean %s? Its form is %s", form, c.Usage())
	}
	var verbs, names []string
	for _, c := range t {
		verbs = append(verbs, strings.Fields(c.Name)[0])
	}
	for _, c := range t.About(syntax.Nearest(strings.Join(typed[:min(1, len(typed))], ""), verbs)) {
		names = append(names, c.Name)
	}
	if len(names) > 0 {
		return "; did you mean " + strings.Join(names, ", ") + "?"
	}
	return "; HELP lists them"
}

// Offered leaves out those that are refused.
func (t Table[A]) Offered() Table[A] {
	return slices.DeleteFunc(slices.Clone(t), func(c Command[A]) bool { return c.Read == nil })
}

// About returns the commands that have the topic's words in one of their forms.
func (t Table[A]) About(topic string) Table[A] {
	return slices.DeleteFunc(t.Offered(), func(c Command[A]) bool {
		forms := []string{c.Name}
		if strings.Contains(topic, " ") {
			forms = c.forms()
		}
		return !slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(" "+form+" ", " "+topic+" ") })
	})
}

var keyword = regexp.MustCompile(`\b(?:[A-Z]{2,}|[a-z]+output|test_decoding)\b`)

// Complete returns the words that can finish a line's last one, and what precedes
// that. More gives further words for the arguments of a command, if it is set.
func (t Table[A]) Complete(line string, more func(c Command[A], previous string) []string) (head string, words []string) {
	head = line[:strings.LastIndexAny(line, " ,")+1]
	before := strings.Fields(strings.ToUpper(strings.ReplaceAll(head, ",", " ")))
	for _, c := range t.Offered() {
		if name := strings.Fields(c.Name); len(name) > len(before) && slices.Equal(name[:len(before)], before) {
			words = append(words, name[len(before)])
		}
	}
	if c := t.named(before); c != nil {
		arguments := c.Arguments
		if len(before) > len(strings.Fields(c.Name)) {
			arguments = leadingChoice.ReplaceAllString(arguments, "")
		}
		if words = append(words, keyword.FindAllString(arguments, -1)...); more != nil {
			words = append(words, more(*c, before[len(before)-1])...)
		}
	}
	typed := line[len(head):]
	words = slices.DeleteFunc(words, func(word string) bool { return len(word) < len(typed) || !strings.EqualFold(word[:len(typed)], typed) })
	for i, word := range words { // what they all begin with takes the place of what was typed
		if words[i] = typed + word[len(typed):]; typed != strings.ToUpper(typed) {
			words[i] = typed + strings.ToLower(word[len(typed):])
		}
	}
	slices.Sort(words)
	return head, slices.Compact(words)
}

// Markdown returns the reference page's table.
func (t Table[A]) Markdown() string {
	var page strings.Builder
	page.WriteString("| Command | What it does |\n|---|---|\n")
	for _, c := range t.Offered() {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(c.Usage(), "|", `\|`), c.Help)
	}
	return page.String()
}
