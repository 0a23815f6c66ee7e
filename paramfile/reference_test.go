package paramfile

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/doctest"
)

func TestReferencePageMatchesTheTable(t *testing.T) {
	var page strings.Builder
	page.WriteString("| Parameter | In | Default | Meaning |\n|---|---|---|---|\n")
	for _, p := range parameters {
		process := cmp.Or(string(p.process), "both")
		if p.live {
			process += ", live"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", strings.TrimSpace(p.name+" "+p.arguments), process, p.byDefault, p.help)
		for _, o := range p.options {
			fmt.Fprintf(&page, "| … `%s` | | %s | %s |\n", strings.TrimSpace(o.name+" "+o.arguments), o.byDefault, o.help)
		}
	}
	doctest.Section(t, "../docs/parameters.md", page.String())
}
