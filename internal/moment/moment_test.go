package moment

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParse(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2026-07-01 14:30":              "2026-07-01T12:30:00Z",
		"2026-07-01:14:30:05":           "2026-07-01T12:30:05Z",
		"2026-01-01":                    "2025-12-31T23:00:00Z",
		"2026-07-01 14:30:05.25+05:30":  "2026-07-01T09:00:05.25Z",
		"2026-07-01 14:30:05.123456-03": "2026-07-01T17:30:05.123456Z",
		"2026-07-01T14:30:05Z":          "2026-07-01T14:30:05Z",
		"2026-07-01 14:30:05 UTC":       "2026-07-01T14:30:05Z",
		"2026-10-25 03:30":              "2026-10-25T02:30:00Z",
		"2026-10-25 02:30":              "", // shown twice
		"2026-03-29 02:30":              "", // never shown
		"2026-07-01 14:30 CST":          "",
		"yesterday":                     "",
	} {
		got := ""
		if parsed, err := Parse(text, berlin); err == nil {
			got = parsed.UTC().Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
