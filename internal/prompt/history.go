package prompt

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/syntax"
)

const maxHistory = 1000

// History is the lines that were typed, except any that may hold a password.
// It is a convenience, so a file that cannot be used is passed over.
type History struct {
	// Path is where it outlasts the session, if its folder exists.
	Path  string
	typed []string
}

// Lines returns the latest, oldest first.
func (h *History) Lines() []string {
	lines := h.typed
	if text, err := os.ReadFile(h.Path); err == nil {
		lines = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	}
	return lines[max(0, len(lines)-maxHistory):]
}

func (h *History) add(line string) bool {
	if strings.TrimSpace(line) == "" || syntax.Masked(line) != line {
		return false
	}
	h.typed = append(h.Lines(), line)
	if _, err := os.Stat(filepath.Dir(h.Path)); h.Path != "" && err == nil {
		_ = home.Replace(h.Path, []byte(strings.Join(h.typed, "\n")+"\n"), 0o600)
	}
	return true
}
