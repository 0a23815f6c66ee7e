package monitor

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/doctest"
)

func TestReferencePageMatchesTheTable(t *testing.T) {
	var page strings.Builder
	page.WriteString("| Metric | Further label | Meaning |\n|---|---|---|\n")
	for _, m := range metrics {
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", m.name, m.labels, m.help)
	}
	doctest.Section(t, "../../docs/monitoring.md", page.String())
}

func TestTheExampleAlertsNameMetricsThatExist(t *testing.T) {
	rules, err := os.ReadFile("../../packaging/alerts.yml")
	names := regexp.MustCompile(`trailgate_\w+`).FindAllString(string(rules), -1)
	if len(names) == 0 {
		t.Fatal(err)
	}
	for _, name := range names {
		if !slices.ContainsFunc(metrics, func(m metric) bool { return m.name == name }) {
			t.Errorf("there is no metric %s", name)
		}
	}
}
