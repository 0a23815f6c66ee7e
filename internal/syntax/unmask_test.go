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

func TestLinesThatAreShownAlikeKeepTheirOwnText(t *testing.T) {
	const a, b = "MAP s.a, TARGET t.a, COLMAP (\n  password = hash_a);\n", "MAP s.b, TARGET t.b, COLMAP (\n  password = hash_b);\n"
	for _, want := range []string{a + b, a, "BATCHSQL\n" + a + "-- and\n" + b, "BATCHSQL\n" + b} {
		if got, err := Unmasked(Masked(want), a+b); got != want {
			t.Errorf("%q gave %q, %v", want, got, err)
		}
	}
	// Where the neighbours disagree, or tell nothing, it is not guessed.
	const one, two = "SETENV (PGPASSWORD = 'one')\n", "SETENV (PGPASSWORD = 'two')\n"
	for edited, original := range map[string]string{b + a: a + b, "-- a\n" + two + "-- b": "-- a\n" + one + two + "-- b"} {
		if got, err := Unmasked(Masked(edited), original); err == nil && got != edited {
			t.Errorf("%q gave %q", edited, got)
		}
	}
}

func TestBytesThatCouldNotBeShownAreNotReplacedUnasked(t *testing.T) {
	const original = "MAP a.b, TARGET a.b, COLMAP (x = 'caf\xe9');"
	if got, err := Unmasked(strings.ToValidUTF8(original, "\uFFFD"), original); err == nil {
		t.Errorf("got %q", got)
	}
	if _, err := Unmasked(strings.ToValidUTF8(original, "é"), original); err != nil {
		t.Error(err)
	}
}
