package move

import (
	"cmp"
	"context"
	"slices"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/ops"
)

func aliasOf(g ops.Group) login.Alias { return login.Alias{Domain: login.DefaultDomain, Name: g.Name} }

// logins has the end that each group connects to. Its alias bears the group's name.
func (m *mover) logins() map[ops.Group]*end {
	return map[ops.Group]*end{m.extract(): &m.source, m.replicat(): &m.target}
}

// recallPasswords fills in those that the command line has not given.
func (m *mover) recallPasswords() error {
	all, err := m.Home.Credentials()
	for g, e := range m.logins() {
		if i := slices.IndexFunc(all, func(c home.Credential) bool { return c.Is(aliasOf(g)) }); i >= 0 {
			e.password = cmp.Or(e.password, all[i].Password)
		}
	}
	return err
}

// storePasswords replaces the earlier ones, so that a sync outlives a change of password.
func (m *mover) storePasswords(ctx context.Context) error {
	return m.Home.ChangeCredentials(ctx, func(all []home.Credential) ([]home.Credential, error) {
		all = m.withoutLogins(all)
		for g, e := range m.logins() {
			user, err := e.user()
			if err != nil {
				return nil, err
			}
			all = append(all, home.Credential{Alias: aliasOf(g), User: user, Password: e.password})
		}
		return all, nil
	})
}

func (m *mover) forgetPasswords(ctx context.Context) error {
	return m.Home.ChangeCredentials(ctx, func(all []home.Credential) ([]home.Credential, error) { return m.withoutLogins(all), nil })
}

func (m *mover) withoutLogins(all []home.Credential) []home.Credential {
	return slices.DeleteFunc(all, func(c home.Credential) bool { return c.Is(aliasOf(m.extract())) || c.Is(aliasOf(m.replicat())) })
}
