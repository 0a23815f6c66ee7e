package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// KeyInfo is what can be told of a key.
type KeyInfo struct {
	Name    string    `json:"name"`
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Current is set if it encrypts new files.
	Current  bool `json:"current"`
	Imported bool `json:"imported"`
}

func isNamed(name string) func(home.MasterKey) bool {
	return func(m home.MasterKey) bool { return m.Name == name }
}

func (a Admin) noKey(name string) error {
	return fmt.Errorf("home %s has no key named %s: INFO MASTERKEY lists them, and ADD MASTERKEY makes one", a.Home, name)
}

// MakeKey makes the first key of a name or, with renew, the next.
func (a Admin) MakeKey(ctx context.Context, name string, renew bool) (trail.Key, error) {
	made := home.MasterKey{Name: name, Secret: make([]byte, len(trail.Key{}.Secret)), Created: time.Now().UTC()}
	_, _ = rand.Read(made.Secret) // it never fails
	return made.Key(), a.Home.ChangeKeys(ctx, func(all []home.MasterKey) ([]home.MasterKey, error) {
		if exists := slices.ContainsFunc(all, isNamed(name)); renew && !exists {
			return nil, a.noKey(name)
		} else if exists && !renew {
			return nil, fmt.Errorf("there is a key named %s already: RENEW MASTERKEY %[1]s makes its successor", name)
		}
		return append(all, made), nil
	})
}

// Keys lists those of a name, or all.
func (a Admin) Keys(name string) (infos []KeyInfo, err error) {
	all, err := a.Home.MasterKeys()
	for _, m := range all {
		if current, _ := a.Home.CurrentKey(m.Name); name == "" || m.Name == name {
			infos = append(infos, KeyInfo{m.Name, m.Key().ID(), m.Created, current == m.Key(), m.Imported})
		}
	}
	if err == nil && name != "" && len(infos) == 0 {
		err = a.noKey(name)
	}
	return infos, err
}

// ExportKeys writes all keys of a name to a new file, or adds them to an earlier export. It returns how many they are.
func (a Admin) ExportKeys(name, path string) (int, error) {
	own, err := a.Home.MasterKeys()
	if own = slices.DeleteFunc(own, func(m home.MasterKey) bool { return m.Name != name }); err != nil || len(own) == 0 {
		return 0, cmp.Or(err, a.noKey(name))
	}
	if _, err := os.Stat(filepath.Dir(a.Home.Path(path))); err != nil || a.Home.SamePath(path, "dircrd/keys.json") {
		return 0, fmt.Errorf("%s is the store itself, or in no folder that exists: name a file elsewhere, without ~", a.Home.Path(path))
	}
	earlier, err := home.ReadKeys(a.Home.Path(path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s exists, and is no export of keys: name another file", path)
	}
	return len(own), home.WriteKeys(a.Home.Path(path), append(earlier, lacking(earlier, own)...))
}

func lacking(have, others []home.MasterKey) []home.MasterKey {
	return slices.DeleteFunc(others, func(m home.MasterKey) bool {
		return slices.ContainsFunc(have, func(h home.MasterKey) bool { return h.Key() == m.Key() })
	})
}

// ImportKeys returns how many of a file's keys were new.
func (a Admin) ImportKeys(ctx context.Context, path string) (added int, err error) {
	keys, err := home.ReadKeys(a.Home.Path(path))
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return 0, err
	} else if err != nil || len(keys) == 0 {
		return 0, fmt.Errorf("%s is not what EXPORT MASTERKEY of this release writes, or is damaged: export it again", path)
	}
	err = a.Home.ChangeKeys(ctx, func(all []home.MasterKey) ([]home.MasterKey, error) {
		for _, m := range lacking(all, keys) {
			m.Imported, added = true, added+1
			all = append(all, m)
		}
		return all, nil
	})
	return added, err
}

// DeleteKey removes the key with an ID, unless a trail of the home's groups has a file that needs it.
func (a Admin) DeleteKey(ctx context.Context, id string) error {
	all, err := a.Home.Keys()
	i := slices.IndexFunc(all, func(k trail.Key) bool { return k.ID() == id })
	if err != nil || i < 0 {
		return cmp.Or(err, fmt.Errorf("no key has the id %s: INFO MASTERKEY shows each one's", id))
	}
	if current, _ := a.Home.CurrentKey(all[i].Name); current == all[i] && slices.ContainsFunc(all, func(k trail.Key) bool { return k.Name == current.Name && k != current }) {
		return fmt.Errorf("%s is the current key, and an earlier one would take its place: run RENEW MASTERKEY %s first", current, current.Name)
	}
	if err := a.checkUnused(all[i]); err != nil {
		return err
	}
	if err := a.approvef("Without key %s or an export of it, no archive or copy that it has encrypted can ever be read.", all[i]); err != nil {
		return err
	}
	return a.Home.ChangeKeys(ctx, func(all []home.MasterKey) ([]home.MasterKey, error) {
		return slices.DeleteFunc(all, func(m home.MasterKey) bool { return m.Key().ID() == id }), nil
	})
}

func (a Admin) checkUnused(key trail.Key) error {
	groups, err := a.Groups()
	for _, g := range groups {
		s := a.Status(g)
		for _, t := range append(s.Trails, s.Reads...) {
			files := trail.At(a.Home.Path(t.Prefix))
			seqs, unlisted := files.List()
			err = cmp.Or(err, unlisted)
			for _, seq := range seqs {
				if head, _ := files.Head(seq); head.KeyID == key.ID() { // one that cannot be read needs no key
					return fmt.Errorf("%s is encrypted with that key: RENEW MASTERKEY %s, and delete it when such files have been purged", files.Path(seq), key.Name)
				}
			}
		}
	}
	return err
}
