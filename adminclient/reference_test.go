package adminclient

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/doctest"
)

func TestReferencePageMatchesTheTable(t *testing.T) {
	var page strings.Builder
	page.WriteString("| Command | What it does |\n|---|---|\n")
	for _, c := range commands {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(c.usage(), "|", `\|`), c.help)
	}
	doctest.Section(t, "../docs/commands.md", page.String())
}
