package move

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/syntax"
)

const stateVersion = 1

// step is the last one that a sync has reached.
type step string

const (
	planned  step = "planned"  // the checks are passed; the source may have the slot
	created  step = "created"  // the target has the tables, and the home has the groups
	built    step = "built"    // the target has the rows, and the rest of the schema
	verified step = "verified" // it has been found equal once
	// closing is a cutover that has stopped the groups. It is undone before they start again.
	closing step = "closing"
	// releasing counts only once the slot is gone. Until then, the source may have been written to again.
	releasing step = "releasing"
	abandoned step = "abandoned" // its removal has begun
	finished  step = "finished"
)

// state is what a home keeps of a sync, beside its groups.
type state struct {
	Version int `json:"version,omitempty"`
	// Name follows the first letter of each group's.
	Name string `json:"name"`
	Step step   `json:"step"`
	choice
	Limits  Limits `json:"limits,omitzero"`
	Replace bool   `json:"replace,omitempty"`
	// Reversed is set if a cutover has started it, and so it loads nothing.
	Reversed bool `json:"reversed,omitempty"`
	// Back is the sync that the cutover under way leaves in its place.
	Back *state `json:"back,omitempty"`
	// Identities are the source's tables whose replica identity has been changed.
	Identities []identityChange `json:"identities,omitempty"`
	// Theirs are the keys of the entries that the target had beforehand, which are never changed.
	Theirs map[string]bool `json:"theirs,omitempty"`
	// Copied has, for the others, the digest of the source's entry when the target last got it.
	Copied map[string]string `json:"copied,omitempty"`
}

// choice is what must be the same when a sync is resumed. The addresses have no passwords.
type choice struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Tables   []string `json:"tables"`
	Excludes []string `json:"excludes,omitempty"`
	NoOwner  bool     `json:"no_owner,omitempty"`
	DataOnly bool     `json:"data_only,omitempty"`
}

// resumes lets the options in a MySQL address differ, since the Extract asks for them only when it meets a value that needs one.
func (c choice) resumes(earlier choice) bool {
	if login.IsMySQL(c.From) {
		c.From, _, _ = strings.Cut(c.From, "?")
		earlier.From, _, _ = strings.Cut(earlier.From, "?")
	}
	return c.flags() == earlier.flags()
}

// flags spells the choice as it is typed.
func (c choice) flags() string {
	words := []string{"--from", shellWord(c.From), "--to", shellWord(c.To)}
	for _, pattern := range c.Tables {
		words = append(words, "--tables", shellWord(pattern))
	}
	for _, pattern := range c.Excludes {
		words = append(words, "--exclude", shellWord(pattern))
	}
	if c.NoOwner {
		words = append(words, "--no-owner")
	}
	if c.DataOnly {
		words = append(words, "--data-only")
	}
	return strings.Join(words, " ")
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// command spells one for this home.
func (env Environment) command(words string) string {
	if env.Home != "." {
		words = "--home " + shellWord(string(env.Home)) + " " + words
	}
	return "`trailgate " + words + "`"
}

func (s *state) isOpen() bool { return s != nil && s.Step != finished }

func statePath(h home.Home) string { return h.Path("dirchk/sync.json") }

// loadState returns nil if the home has no sync.
func loadState(h home.Home) (*state, error) {
	data, err := os.ReadFile(statePath(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s := &state{Copied: map[string]string{}}
	switch err := json.Unmarshal(data, s); {
	case s.Version > stateVersion:
		return nil, fmt.Errorf("%s has format version %d, from a newer Trailgate; upgrade to use it", statePath(h), s.Version)
	case err != nil || s.Version == 0 || !syntax.IsGroupName(s.Name):
		return nil, fmt.Errorf("%s is damaged; restore it from a backup of the home, or delete it and DECOMMISSION the groups", statePath(h))
	}
	return s, nil
}

func (s *state) store(h home.Home) error {
	s.Version = stateVersion
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return home.Replace(statePath(h), append(data, '\n'), 0o600)
}
