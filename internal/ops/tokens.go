package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/home"
)

// OwnToken is what logs call the one in dircrd/manager.token.
const OwnToken = "manager"

// AddToken makes a token, and returns it for the only time.
func (a Admin) AddToken(ctx context.Context, name string, access home.Access) (string, error) {
	token := home.NewToken()
	return token, a.Home.ChangeGrants(ctx, func(all []home.Grant) ([]home.Grant, error) {
		if name == OwnToken || slices.ContainsFunc(all, func(g home.Grant) bool { return g.Name == name }) {
			return nil, fmt.Errorf("there is a token named %s already: choose another name", name)
		}
		return append(all, home.Grant{Name: name, Access: access, Hash: home.HashToken(token), Created: time.Now().UTC()}), nil
	})
}

// Tokens lists those that were added, without their hashes.
func (a Admin) Tokens() ([]home.Grant, error) {
	all, err := a.Home.Grants()
	for i := range all {
		all[i].Hash = ""
	}
	return all, err
}

// DeleteToken takes effect with the next request.
func (a Admin) DeleteToken(ctx context.Context, name string) error {
	return a.Home.ChangeGrants(ctx, func(all []home.Grant) ([]home.Grant, error) {
		if i := slices.IndexFunc(all, func(g home.Grant) bool { return g.Name == name }); i >= 0 {
			return slices.Delete(all, i, i+1), nil
		}
		return nil, fmt.Errorf("no token named %s has been added: INFO TOKEN lists them. To change the Manager's own, delete dircrd/manager.token and RESTART MGR", name)
	})
}
