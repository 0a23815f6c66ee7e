// Package terminal keeps text from a database or a trail from acting on the
// terminal that shows it.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
)

// Text replaces control characters other than the line feed and the tab.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Writer returns a writer that passes each write to w through Text.
func Writer(w io.Writer) io.Writer { return writer{w} }

type writer struct{ w io.Writer }

func (w writer) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.w, Text(string(p)))
	return len(p), err
}

// JSON writes a value as one line. It also escapes the control characters that JSON would let through.
func JSON(w io.Writer, value any) error {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, beyondJSON.ReplaceAllStringFunc(b.String(), func(s string) string { return fmt.Sprintf(`\u%04x`, []rune(s)[0]) }))
	return err
}

var beyondJSON = regexp.MustCompile(`[\x{7f}-\x{9f}]`)
