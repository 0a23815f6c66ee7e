package syntax

import (
	"strings"
	"testing"
)

func TestOnlyUnchangedLinesGetTheirPasswordsBack(t *testing.T) {
	const original = "-- *** notes ***\nSOURCEDB 'postgres://u:one@h/d'\nUSERID u, PASSWORD &\n  two\nTABLE a.b;"
	masked := Masked(original)
	if strings.Contains(masked, "one") || strings.Contains(masked, "two") {
		t.Fatal(masked)
	}
	for edited, want := range map[string]string{
		masked:                                   original,
		"EXTRACT e\n" + masked + "\n-- ***":      "EXTRACT e\n" + original + "\n-- ***",
		strings.Replace(masked, "***@", "3@", 1): strings.Replace(original, "one@", "3@", 1),
		strings.Replace(masked, "@h/", "@x/", 1): "",
		strings.Split(masked, "\n")[3]:           "",
	} {
		if got, err := Unmasked(edited, original); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", edited, got, err)
		}
	}
}
