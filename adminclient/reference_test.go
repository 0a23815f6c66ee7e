package adminclient

import (
	"cmp"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/doctest"
)

func TestReferencePageMatchesTheTable(t *testing.T) {
	doctest.Section(t, "../docs/commands.md", commands().Markdown())
}

func TestEachExampleIsItsCommand(t *testing.T) {
	for _, c := range commands().Offered() {
		steps, err := commands().Parse("example", strings.NewReader(cmp.Or(c.Example, c.Name)))
		if err != nil || steps[0].Name != c.Name {
			t.Errorf("%s: got %v, %v", c.Name, steps, err)
		}
	}
}
