package home

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// MasterKey is an entry of the key store, or of a file that was exported from one.
type MasterKey struct {
	Name    string    `json:"name"`
	Secret  []byte    `json:"secret"`
	Created time.Time `json:"created"`
	// Imported is set if another home has made it.
	Imported bool `json:"imported,omitempty"`
}

// Key returns it as a trail takes it.
func (m MasterKey) Key() trail.Key { return trail.Key{Name: m.Name, Secret: [32]byte(m.Secret)} }

func (h Home) keysPath() string { return h.Path(filepath.Join("dircrd", "keys.json")) }

// MasterKeys returns the store's entries. A home without a store has none.
func (h Home) MasterKeys() ([]MasterKey, error) {
	if exists, err := isPrivate(h.keysPath(), "keys"); !exists || err != nil {
		return nil, err
	}
	return ReadKeys(h.keysPath())
}

// ReadKeys reads a store, or an export of one.
func ReadKeys(path string) ([]MasterKey, error) {
	all, err := load[[]MasterKey](path)
	if slices.ContainsFunc(all, func(m MasterKey) bool { return len(m.Secret) != len(trail.Key{}.Secret) || !syntax.IsGroupName(m.Name) }) {
		return nil, fmt.Errorf("%s is not a file of keys, or is damaged", path)
	}
	return all, err
}

// WriteKeys replaces such a file.
func WriteKeys(path string, all []MasterKey) error { return save(path, all, 0o600) }

// ChangeKeys stores what change makes of the entries.
func (h Home) ChangeKeys(ctx context.Context, change func([]MasterKey) ([]MasterKey, error)) error {
	return changePrivate(ctx, h, h.keysPath(), h.MasterKeys, change)
}

// Keys implements trail.Keyring.
func (h Home) Keys() (keys []trail.Key, err error) {
	all, err := h.MasterKeys()
	for _, m := range all {
		keys = append(keys, m.Key())
	}
	return keys, err
}

// CurrentKey returns the one of a name that encrypts new files: the last that the home has made or, failing that, imported.
func (h Home) CurrentKey(name string) (trail.Key, error) {
	all, err := h.MasterKeys()
	for _, imported := range []bool{false, true} {
		for _, m := range slices.Backward(all) {
			if m.Name == name && m.Imported == imported {
				return m.Key(), nil
			}
		}
	}
	return trail.Key{}, cmp.Or(err, fmt.Errorf("home %s has no key named %s: in trailgate admin, run ADD MASTERKEY %[2]s", h, name))
}
