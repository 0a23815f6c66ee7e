package mapping

import "strings"

var inQuotes = strings.NewReplacer(`"`, `""`, `*`, `\*`, `?`, `\?`)

// Exactly returns the part of a pattern that matches only one schema's or table's name.
func Exactly(name string) string { return `"` + inQuotes.Replace(name) + `"` }
