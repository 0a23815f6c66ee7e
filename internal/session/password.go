package session

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/trailgate/trailgate/internal/login"
)

var (
	urlParts = regexp.MustCompile(`^([a-z]+://)(?:([^:/?]*)(?::([^/?]*))?@)?([^?]*)(?:\?(.*))?$`)
	setting  = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))\s*`)
	escaped  = regexp.MustCompile(`\\(.)`)
)

// SplitPassword takes the password out of an address. What is left may be stored and shown.
func SplitPassword(address string) (place, password string, err error) {
	if strings.TrimSpace(address) == "" || strings.ContainsFunc(address, unicode.IsControl) {
		return "", "", errors.New("the database address is empty, or holds a control character: write it as 'postgres://user@host:port/database'")
	}
	given, err := Config(address)
	if err != nil {
		return "", "", err
	}
	switch m := urlParts.FindStringSubmatch(address); {
	case m != nil:
		place, password = splitURL(m[1], m[2], m[3], m[4], m[5])
	case strings.Contains(address, "="):
		place, password = splitSettings(address)
	default:
		place = "service=" + address
	}
	if rebuilt, err := Config(login.With(place, "", password)); err != nil || rebuilt.Host != given.Host || rebuilt.Password != given.Password {
		return "", "", errors.New("the password cannot be told from the rest of the address: in a URL, write @ / ? # % as %40 %2F %3F %23 %25")
	}
	return place, password, nil
}

func splitURL(scheme, user, password, location, query string) (place, plain string) {
	settings := slices.DeleteFunc(strings.Split(query, "&"), func(s string) bool {
		name, value, _ := strings.Cut(s, "=")
		if name, _ = url.PathUnescape(name); name == "password" {
			password = value
		}
		return name == "password" || s == ""
	})
	if user != "" {
		user += "@"
	}
	place = strings.TrimSuffix(scheme+user+location+"?"+strings.Join(settings, "&"), "?")
	plain, _ = url.PathUnescape(password) // the whole address has been read before
	return place, plain
}

func splitSettings(address string) (place, password string) {
	place = strings.TrimSpace(setting.ReplaceAllStringFunc(address, func(s string) string {
		if m := setting.FindStringSubmatch(s); m[1] == "password" {
			password = escaped.ReplaceAllString(m[2]+m[3], "$1")
			return ""
		}
		return s
	}))
	return place, password
}
