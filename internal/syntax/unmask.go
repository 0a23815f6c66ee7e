package syntax

import (
	"slices"
	"strings"
)

// Unmasked returns an edited text with its passwords back. It was edited from Masked(original), and only a line that is unchanged gets them.
func Unmasked(edited, original string) (string, error) {
	hid := map[string][]string{}
	plain := strings.Split(original, "\n")
	for i, masked := range strings.Split(Masked(original), "\n") {
		if masked != plain[i] {
			hid[masked] = append(hid[masked], plain[i])
		}
	}
	typed := strings.Split(edited, "\n")
	restored := slices.Clone(typed)
	for i, line := range typed {
		if lines := hid[line]; len(lines) > 0 {
			restored[i], hid[line] = lines[0], lines[1:]
		}
	}
	text := strings.Join(restored, "\n")
	for i, masked := range strings.Split(Masked(text), "\n") {
		// A line that has been moved may no longer hide its password.
		exposed := restored[i] != typed[i] && masked != typed[i]
		if exposed || restored[i] == typed[i] && strings.Count(blank(typed[i]), "***") < strings.Count(typed[i], "***") && !strings.Contains(original, typed[i]) {
			return "", &Error{Line: i + 1, Column: 1, Kind: Invalid, Message: "*** stands for a password only in a line that is left as it was: type the password again"}
		}
	}
	return text, nil
}
