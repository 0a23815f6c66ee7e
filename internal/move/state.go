package move

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

const stateVersion = 1

// step is the last one that a sync has completed.
type step string

const (
	planned  step = "planned"  // the checks are passed; the source may have the slot
	created  step = "created"  // the target has the tables, and the home has the groups
	built    step = "built"    // the target has the rows and the indexes
	verified step = "verified" // it has been found equal once
	// releasing counts only once the slot is gone. Until then, the source may have been written to again.
	releasing step = "releasing"
	finished  step = "finished"
)

// direction tells a home's sync from the way back that its cutover may start.
type direction string

const (
	forth direction = "move"
	back  direction = "back"
)

// state is what a home keeps of a sync, beside its groups.
type state struct {
	Version   int       `json:"version"`
	Direction direction `json:"direction"`
	// Name follows the first letter of each group's.
	Name string `json:"name"`
	Step step   `json:"step"`
	choice
	Pace Pace `json:"pace,omitzero"`
	// Reverse is set if the cutover under way is to start the way back.
	Reverse bool `json:"reverse,omitempty"`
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
}

type identityChange struct {
	Table trail.Name     `json:"table"`
	Was   trail.Identity `json:"was"`
	Is    trail.Identity `json:"is"`
}

func (d direction) path(h home.Home) string { return h.Path("dirchk/" + string(d) + ".sync") }

// loadState returns nil if the home has no such sync.
func loadState(h home.Home, d direction) (*state, error) {
	data, err := os.ReadFile(d.path(h))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s := &state{Copied: map[string]string{}}
	switch err := json.Unmarshal(data, s); {
	case s.Version > stateVersion:
		return nil, fmt.Errorf("%s has format version %d, from a newer Trailgate; upgrade to use it", d.path(h), s.Version)
	case err != nil || s.Version == 0 || s.Direction != d:
		return nil, fmt.Errorf("%s is damaged; restore it from a backup of the home", d.path(h))
	}
	return s, nil
}

func (s *state) save(h home.Home) error {
	s.Version = stateVersion
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return home.Replace(s.Direction.path(h), append(data, '\n'), 0o600)
}
