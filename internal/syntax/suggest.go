package syntax

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggestion returns "; did you mean X?" for the nearest of the known words, or
// "" if none is near enough to be what was meant.
func Suggestion(typed string, known []string) string {
	if best := Nearest(typed, known); best != "" {
		return "; did you mean " + best + "?"
	}
	return ""
}

// Nearest returns that word by itself.
func Nearest(typed string, known []string) string {
	const longest = 64
	best, least := "", 2+min(len(typed)/5, 2)
	for _, word := range known {
		if len(typed) > longest {
			break
		}
		if distance := levenshtein.ComputeDistance(strings.ToUpper(typed), strings.ToUpper(word)); distance < least {
			best, least = word, distance
		}
	}
	return best
}
