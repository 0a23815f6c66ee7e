package home

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/login"
)

// Credential is an entry of the credential store.
type Credential struct {
	login.Alias
	User string `json:"user"`
	// Location is host[:port]/database[;option=value]..., a service's name, or empty.
	Location string `json:"location,omitempty"`
	Password string `json:"password,omitempty"`
}

// Address returns how to connect. A given address takes the place of the entry's own.
func (c Credential) Address(given string) string {
	own := c.Location
	if strings.ContainsAny(own, ":/") {
		place, options, _ := strings.Cut(strings.Replace(own, "?", ";", 1), ";")
		own = strings.TrimSuffix("postgres://"+place+"?"+strings.ReplaceAll(strings.Trim(options, ";"), ";", "&"), "?")
	}
	return login.With(cmp.Or(given, own), c.User, c.Password)
}

func (h Home) credentialsPath() string { return h.Path(filepath.Join("dircrd", "credentials.json")) }

// Credentials returns the store's entries. A home without a store has none.
func (h Home) Credentials() (all []Credential, err error) {
	return loadPrivate[Credential](h.credentialsPath(), "passwords")
}

// ChangeCredentials stores what change makes of the entries, and creates the store if need be.
func (h Home) ChangeCredentials(ctx context.Context, change func([]Credential) ([]Credential, error)) error {
	return changePrivate(ctx, h, h.credentialsPath(), h.Credentials, change)
}

// Address is that of an entry of the store.
func (h Home) Address(alias login.Alias, given string) (string, error) {
	all, err := h.Credentials()
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(all, func(c Credential) bool { return c.Is(alias) })
	if i < 0 {
		return "", fmt.Errorf("the credential store has no alias %s in domain %s: INFO CREDENTIALSTORE lists them, and ALTER CREDENTIALSTORE ADD USER makes one", alias.Name, alias.Domain)
	}
	return all[i].Address(given), nil
}
