package move

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
)

// end is the source or the target.
type end struct {
	role string
	// place is its address without the password, which may be stored and shown.
	place    string
	password string
}

func (e end) address() string { return login.With(e.place, "", e.password) }

func (e end) database() paramfile.Database { return paramfile.Database{Address: e.address()} }

// on runs work on a new connection.
func (e end) on(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := session.Connect(ctx, e.address())
	if err != nil {
		return fmt.Errorf("%s: %w", e.role, err)
	}
	defer session.Close(conn)
	return work(conn)
}

var (
	urlParts = regexp.MustCompile(`^([a-z]+://)(?:([^:/?]*)(?::([^/?]*))?@)?([^?]*)(?:\?(.*))?$`)
	setting  = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))\s*`)
	escaped  = regexp.MustCompile(`\\(.)`)
)

// parseEnd takes the password out of an address.
func parseEnd(address string) (e end, err error) {
	if strings.TrimSpace(address) == "" || strings.ContainsFunc(address, unicode.IsControl) {
		return e, errors.New("the database address is empty, or holds a control character: write it as 'postgres://user@host:port/database'")
	}
	if _, err := session.Config(address); err != nil {
		return e, err
	}
	switch m := urlParts.FindStringSubmatch(address); {
	case m != nil:
		e = parseURL(m[1], m[2], m[3], m[4], m[5])
	case strings.Contains(address, "="):
		e = parseSettings(address)
	default:
		e.place = "service=" + address
	}
	if strings.Contains(e.place, "sslpassword") {
		return e, errors.New("pg_dump would show sslpassword to the machine's other users: put it into pg_service.conf, and name the service")
	}
	return e, nil
}

func parseURL(scheme, user, password, location, query string) (e end) {
	settings := slices.DeleteFunc(strings.Split(query, "&"), func(s string) bool {
		value, found := strings.CutPrefix(s, "password=")
		if found {
			password = value
		}
		return found || s == ""
	})
	if user != "" {
		user += "@"
	}
	e.place = strings.TrimSuffix(scheme+user+location+"?"+strings.Join(settings, "&"), "?")
	e.password, _ = url.PathUnescape(password) // the whole address has been read before
	return e
}

func parseSettings(address string) (e end) {
	e.place = strings.TrimSpace(setting.ReplaceAllStringFunc(address, func(s string) string {
		if m := setting.FindStringSubmatch(s); m[1] == "password" {
			e.password = escaped.ReplaceAllString(m[2]+m[3], "$1")
			return ""
		}
		return s
	}))
	return e
}

// aliasOf names the entry of the credential store that a group logs in with.
func aliasOf(group string) login.Alias { return login.Alias{Domain: login.DefaultDomain, Name: group} }

// storePasswords replaces the earlier ones, so that a sync outlives a change of password.
func (m *mover) storePasswords(ctx context.Context) error {
	return m.Home.ChangeCredentials(ctx, func(all []home.Credential) ([]home.Credential, error) {
		for group, e := range map[string]end{m.extract().Name: m.source, m.replicat().Name: m.target} {
			config, err := session.Config(e.address())
			if err != nil {
				return nil, err
			}
			all = slices.DeleteFunc(all, func(c home.Credential) bool { return c.Is(aliasOf(group)) })
			all = append(all, home.Credential{Alias: aliasOf(group), User: config.User, Password: e.password})
		}
		return all, nil
	})
}

// storedMover returns the mover of a sync whose passwords are in the store.
func storedMover(env Environment, s *state) (*mover, error) {
	m := newMover(env, s, end{place: s.From}, end{place: s.To})
	all, err := env.Home.Credentials()
	for _, c := range all {
		if c.Is(aliasOf(m.extract().Name)) {
			m.source.password = c.Password
		} else if c.Is(aliasOf(m.replicat().Name)) {
			m.target.password = c.Password
		}
	}
	return m, err
}
