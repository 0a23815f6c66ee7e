package paramfile

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/doctest"
	"github.com/trailgate/trailgate/internal/syntax"
)

func TestReferencePageMatchesTheTable(t *testing.T) {
	sections := map[syntax.Kind]*strings.Builder{"": {}, syntax.Ignored: {}, syntax.Unsupported: {}}
	var write func(k keyword, owner string)
	write = func(k keyword, owner string) {
		names := "`" + strings.Join(strings.Fields(k.names), "`, `") + "`"
		process := cmp.Or(string(k.process), "both")
		if k.live != nil {
			process += ", live"
		}
		switch {
		case k.standing != "" && owner != "":
			fmt.Fprintf(sections[k.standing], "| In `%s`: %s | %s |\n", owner, names, k.help)
		case k.standing != "":
			fmt.Fprintf(sections[k.standing], "| %s | %s |\n", names, k.help)
		case owner != "" && known.has(strings.Fields(k.names)[0]) && k.arguments == "":
			fmt.Fprintf(sections[""], "| … %s | %s | | As the parameter, for this statement. |\n", names, process)
		default:
			if owner != "" {
				names = "… " + names
			}
			if k.arguments != "" {
				names = strings.TrimSuffix(names, "`") + " " + k.arguments + "`"
			}
			fmt.Fprintf(sections[""], "| %s | %s | %s | %s |\n", names, process, k.byDefault, k.help)
		}
		for _, option := range k.options {
			write(option, k.names)
		}
	}
	for _, k := range parameters() {
		write(k, "")
	}
	doctest.Section(t, "../docs/parameters.md", fmt.Sprintf("## Honoured\n\n| Parameter | In | Default | Meaning |\n|---|---|---|---|\n%s\n"+
		"## Accepted with a notice\n\n| Keywords | No effect, because |\n|---|---|\n%s\n## Refused\n\n| Keywords | Because |\n|---|---|\n%s",
		sections[""], sections[syntax.Ignored], sections[syntax.Unsupported]))
}

func TestNoKeywordHasTwoStandings(t *testing.T) {
	lists := [][]keyword{parameters()}
	for _, k := range parameters() {
		lists = append(lists, k.options)
	}
	for _, list := range lists {
		seen := map[string]bool{}
		for _, name := range vocabularyOf(list).names {
			if seen[name] {
				t.Errorf("%s is listed twice", name)
			}
			seen[name] = true
		}
	}
}
