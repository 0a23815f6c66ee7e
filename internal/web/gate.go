package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
)

const (
	sessionLasts = 12 * time.Hour
	maxSessions  = 1000
)

// gate knows callers by their tokens, and bounds how often they come.
type gate struct {
	admin ops.Admin
	own   home.Grant
	// wrong bounds the attempts with a token that is none. A right one is never held up by it.
	wrong *rate.Limiter

	mu       sync.Mutex
	sessions map[string]session // by the hash of the cookie
	paces    map[string]*rate.Limiter
}

// session stands for a token, so it ends when that is deleted.
type session struct {
	token string // its hash
	ends  time.Time
}

func newGate(o Options) *gate {
	return &gate{
		admin: o.Admin, own: home.Grant{Name: ops.OwnToken, Access: home.Full, Hash: home.HashToken(o.Token)},
		wrong: rate.NewLimiter(1, 30), sessions: map[string]session{}, paces: map[string]*rate.Limiter{},
	}
}

var errNoToken = failf(http.StatusUnauthorized, "a token is needed: send the one in dircrd/manager.token as Authorization: Bearer, or sign in")

// pass returns the caller's grant, if that covers what is needed.
func (g *gate) pass(r *http.Request, needs home.Access) (grant home.Grant, err error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		grant, err = g.check(r, token)
	} else if grant, err = g.find(g.sessionOf(r).token); err == nil && grant.Name == "" {
		err = errNoToken
	}
	switch {
	case err != nil:
		return grant, err
	case !grant.Access.Allows(needs):
		return grant, errBeyond(grant)
	case needs != home.Deliver && !g.paceOf(grant).Allow():
		return grant, failf(http.StatusTooManyRequests, "token %s makes more than 50 requests a second: wait a moment", grant.Name)
	}
	return grant, nil
}

func errBeyond(grant home.Grant) error {
	return failf(http.StatusForbidden, "token %s may only %s", grant.Name, map[home.Access]string{home.ReadOnly: "read", home.Deliver: "deliver trails"}[grant.Access])
}

func (g *gate) check(r *http.Request, token string) (home.Grant, error) {
	grant, err := g.find(home.HashToken(strings.TrimSpace(token)))
	switch {
	case err != nil || grant.Name != "":
		return grant, err
	case !g.wrong.Allow():
		return grant, failf(http.StatusTooManyRequests, "the token is wrong, and too many have been")
	}
	g.admin.Log.Warn("a wrong token was given", "from", peerOf(r))
	return grant, failf(http.StatusUnauthorized, "the token is wrong: give the one in the Manager's dircrd/manager.token, or one from its ADD TOKEN")
}

// find returns zero for a hash that is no token's. Comparing hashes tells a clock nothing of the tokens.
func (g *gate) find(hash string) (home.Grant, error) {
	switch hash {
	case g.own.Hash:
		return g.own, nil
	case "":
		return home.Grant{}, nil
	}
	all, err := g.admin.Home.Grants()
	if i := slices.IndexFunc(all, func(grant home.Grant) bool { return grant.Hash == hash }); i >= 0 {
		return all[i], nil
	} else if err != nil {
		g.admin.Log.Warn("the tokens cannot be read", "cause", err)
		return home.Grant{}, failf(http.StatusInternalServerError, "the Manager cannot read its tokens: see its log")
	}
	return home.Grant{}, nil
}

func (g *gate) paceOf(grant home.Grant) *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.paces[grant.Name] == nil {
		g.paces[grant.Name] = rate.NewLimiter(50, 300)
	}
	return g.paces[grant.Name]
}

// cookieFor has the port in its name, since a browser shares cookies among a host's ports.
func cookieFor(r *http.Request, value string, lasts time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "trailgate" + (&url.URL{Host: r.Host}).Port(), Value: value, Path: "/", MaxAge: int(lasts.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
}

func sessionKey(r *http.Request) string {
	cookie, err := r.Cookie(cookieFor(r, "", 0).Name)
	if err != nil {
		return ""
	}
	return home.HashToken(cookie.Value)
}

// sessionOf is zero if there is none.
func (g *gate) sessionOf(r *http.Request) session {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := g.sessions[sessionKey(r)]; time.Now().Before(s.ends) {
		return s
	}
	return session{}
}

func (g *gate) signIn(r *http.Request, token string) (*http.Cookie, error) {
	grant, err := g.check(r, token)
	if err == nil && !grant.Access.Allows(home.ReadOnly) {
		err = errBeyond(grant)
	}
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// A token that has too many loses its own, and no other's.
	count, id := 0, home.NewToken()
	maps.DeleteFunc(g.sessions, func(_ string, s session) bool {
		if s.token == grant.Hash {
			count++
		}
		return s.token == grant.Hash && count >= maxSessions || time.Now().After(s.ends)
	})
	g.sessions[home.HashToken(id)] = session{grant.Hash, time.Now().Add(sessionLasts)}
	g.admin.Log.Info("signed in", "token", grant.Name, "from", peerOf(r))
	return cookieFor(r, id, sessionLasts), nil
}

func (g *gate) signOut(r *http.Request) *http.Cookie {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, sessionKey(r))
	return cookieFor(r, "", -time.Second)
}
