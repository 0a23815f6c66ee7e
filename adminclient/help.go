package adminclient

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/command"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

type helpEntry struct {
	Name    string `json:"name"`
	Usage   string `json:"usage"`
	Help    string `json:"help"`
	Example string `json:"example,omitempty"`
}

func entriesOf(commands command.Table[action]) (all []helpEntry) {
	for _, c := range commands {
		all = append(all, helpEntry{c.Name, c.Usage(), c.Help, cmp.Or(c.Example, c.Name)})
	}
	return all
}

var markdownLink = regexp.MustCompile(`\[([^\]]*)\]\([^)]*\)`)

func parameterEntries(name string) (all []helpEntry) {
	for _, p := range paramfile.Parameters() {
		if p.Name != name {
			continue
		}
		help := "A parameter. " + markdownLink.ReplaceAllString(p.Help, "$1")
		if p.Default != "" {
			help += " The default is " + p.Default + "."
		}
		if p.Live {
			help += " SEND with SET changes it while the group runs."
		}
		all = append(all, helpEntry{Name: p.Name, Usage: strings.TrimSpace(p.Name + " " + p.Arguments), Help: help})
	}
	return all
}

func readHelp(args *syntax.Args) action {
	if !args.More() {
		return overview
	}
	topic := strings.ToUpper(args.Rest("a command or a parameter"))
	return func(_ context.Context, c *Client) error {
		entries := append(entriesOf(c.commands.About(topic)), parameterEntries(topic)...)
		if len(entries) == 0 {
			return fmt.Errorf("no command or parameter has that name%s", syntax.Suggestion(topic, c.topics()))
		}
		for _, e := range entries {
			if c.say("%s\n    %s", e.Usage, e.Help); e.Example != "" {
				c.say("    Example: %s", e.Example)
			}
		}
		list(c, entries)
		return nil
	}
}

func overview(_ context.Context, c *Client) error {
	entries := entriesOf(c.commands.Offered())
	for _, e := range entries {
		c.say("%-24s %s", e.Name, firstSentence(e.Help))
	}
	c.say("\nHELP with a command, such as HELP START, gives its form and an example. A group's name may hold *.")
	list(c, entries)
	return nil
}

func firstSentence(help string) string {
	sentence, _, _ := strings.Cut(help, ". ")
	sentence, _, _ = strings.Cut(sentence, ": ")
	return strings.TrimSuffix(sentence, ".") + "."
}

func (c *Client) topics() (all []string) {
	for _, command := range c.commands.Offered() {
		all = append(append(all, command.Name), strings.Fields(command.Name)...)
	}
	for _, p := range paramfile.Parameters() {
		all = append(all, p.Name)
	}
	return all
}

// words completes a command's arguments, beyond its keywords.
func (c *Client) words(command command.Command[action], previous string) (all []string) {
	if c.remote != nil && command.Name != "HELP" { // this home's names are not that one's
		return nil
	}
	if previous == "USERIDALIAS" {
		aliases, _ := c.admin.Aliases("") // completion has no way to complain
		for _, alias := range aliases {
			all = append(all, alias.Name)
		}
		return all
	}
	if command.Name == "HELP" {
		return slices.DeleteFunc(c.topics(), func(topic string) bool { return strings.Contains(topic, " ") })
	}
	if strings.Contains(command.Arguments, "group") || command.Name == "ALTER DISTPATH" {
		groups, _ := c.admin.Groups()
		for _, g := range groups {
			if previous == string(g.Process) || previous != string(paramfile.Extract) && previous != string(paramfile.Replicat) && previous != string(paramfile.Path) {
				all = append(all, g.Name)
			}
		}
	}
	if strings.Contains(command.Help, "MGR") {
		all = append(all, "MGR")
	}
	for _, p := range paramfile.Parameters() {
		if p.Live && command.Name == "SEND" {
			all = append(all, p.Name)
		}
	}
	return all
}

func history(_ context.Context, c *Client) error {
	lines := c.history.Lines()
	for i, line := range lines {
		c.say("%4d: %s", i+1, line)
	}
	list(c, lines)
	return nil
}
