package logdump

import (
	"testing"

	"github.com/trailgate/trailgate/internal/doctest"
)

func TestReferencePageMatchesTheTable(t *testing.T) {
	doctest.Section(t, "../../docs/logdump.md", commands().Markdown())
}
