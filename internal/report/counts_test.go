package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/rule"
)

func TestCountsComeByTimeOrByRecords(t *testing.T) {
	for options, want := range map[rule.Counts]string{
		{}:                                   "",
		{Records: 25}:                        "changes=30 changes=50",
		{Every: 3 * time.Second, Rate: true}: "changes=30 lately=10 per_second=10 changes=60 lately=10 per_second=10",
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			c := NewCounter(options, hclog.New(&hclog.LoggerOptions{Output: &out, DisableTime: true}))
			for second := range int64(6) {
				time.Sleep(time.Second)
				c.Note(10 * (second + 1))
			}
			if got := strings.Join(strings.Fields(strings.ReplaceAll(out.String(), "[INFO]  count:", "")), " "); got != want {
				t.Errorf("%+v gave %q", options, got)
			}
		})
	}
}
