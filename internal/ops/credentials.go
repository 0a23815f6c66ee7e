package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
)

// CreateStore makes an empty credential store, unless there is one.
func (a Admin) CreateStore(ctx context.Context) error {
	return a.Home.ChangeCredentials(ctx, func(all []home.Credential) ([]home.Credential, error) { return all, nil })
}

// PutCredential adds an entry, or replaces one that exists.
func (a Admin) PutCredential(ctx context.Context, c home.Credential, replace bool) error {
	if _, err := session.Config(c.Address("")); err != nil {
		return fmt.Errorf("after the @, give host:port/database;option=value, or a service of pg_service.conf (%w)", err)
	}
	return a.Home.ChangeCredentials(ctx, func(all []home.Credential) ([]home.Credential, error) {
		switch i := slices.IndexFunc(all, func(other home.Credential) bool { return other.Is(c.Alias) }); {
		case i >= 0 && replace:
			all[i] = c
			return all, nil
		case i >= 0:
			return nil, fmt.Errorf("domain %s has the alias %s already: use REPLACE USER, or another ALIAS", c.Domain, c.Name)
		case replace:
			return nil, noAlias(c.Alias)
		}
		return append(all, c), nil
	})
}

func noAlias(alias login.Alias) error {
	return fmt.Errorf("domain %s has no alias %s: INFO CREDENTIALSTORE lists them", alias.Domain, alias.Name)
}

// DeleteCredential removes an entry, which must be the user's.
func (a Admin) DeleteCredential(ctx context.Context, c home.Credential) error {
	all, err := a.Home.Credentials()
	switch i := slices.IndexFunc(all, func(other home.Credential) bool { return other.Is(c.Alias) }); {
	case err != nil:
		return err
	case i < 0:
		return noAlias(c.Alias)
	case all[i].User != c.User:
		return fmt.Errorf("the alias %s is that of user %s", c.Name, all[i].User)
	}
	if err := a.approvef("The password of alias %s is forgotten, and groups that use it can no longer start.", c.Name); err != nil {
		return err
	}
	return a.Home.ChangeCredentials(ctx, func(all []home.Credential) ([]home.Credential, error) {
		return slices.DeleteFunc(all, func(other home.Credential) bool { return other.Is(c.Alias) }), nil
	})
}

// Alias is an entry of the store, without its password.
type Alias struct {
	login.Alias
	User     string `json:"user"`
	Location string `json:"location,omitempty"`
}

// Aliases lists the entries of one domain or, if that is empty, of all.
func (a Admin) Aliases(domain string) ([]Alias, error) {
	all, err := a.Home.Credentials()
	aliases := []Alias{}
	for _, c := range all {
		if domain == "" || strings.EqualFold(domain, c.Domain) {
			aliases = append(aliases, Alias{c.Alias, c.User, syntax.Masked(c.Location)})
		}
	}
	slices.SortStableFunc(aliases, func(a, b Alias) int { return strings.Compare(a.Domain, b.Domain) })
	return aliases, err
}
