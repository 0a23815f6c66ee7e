// Package web is what the Manager serves behind its tokens: the console, the API, and the receiver of trails.
// Pages only show. Whatever changes something goes through the API.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/dial"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/ship"
)

// Options say what a Server is for.
type Options struct {
	Admin ops.Admin
	// Token is the Manager's own.
	Token string
	// GoesBy is asked about each host name in a request but localhost.
	GoesBy func(host string) bool
	// CriticalLag counts as trouble, unless it is negative.
	CriticalLag time.Duration
}

// Server is an http.Handler.
type Server struct {
	Options
	mux      *http.ServeMux
	gate     *gate
	observer *observer
}

// New returns a server whose charts stay empty unless Sample is called.
func New(o Options) *Server {
	s := &Server{Options: o, mux: http.NewServeMux(), gate: newGate(o), observer: newObserver(o.Admin)}
	methods := map[string][]string{}
	for _, e := range s.endpoints() {
		methods[e.path] = append(methods[e.path], e.method)
		s.mux.Handle(e.method+" /api"+e.path, s.guard(e.needs, e.serve))
	}
	for path, taken := range methods {
		s.mux.Handle("/api"+path, s.guard(home.ReadOnly, func(c *call) error {
			c.out.Header().Set("Allow", strings.Join(taken, ", "))
			return failf(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(taken, " or "))
		}))
	}
	s.mux.Handle("/api/", s.guard(home.ReadOnly, func(*call) error {
		return failf(http.StatusNotFound, "the API has no such route: GET /api/openapi.json lists them")
	}))
	receiver := &ship.Receiver{Home: o.Admin.Home, Log: o.Admin.Log}
	s.mux.Handle(ship.Route, s.guard(home.Deliver, func(c *call) error { receiver.ServeHTTP(c.out, c.Request); return nil }))
	s.routePages()
	return s
}

// place names the home in full, since a caller does not know the Manager's working folder.
func (s *Server) place() string {
	if path, err := filepath.Abs(string(s.Admin.Home)); err == nil {
		return path
	}
	return string(s.Admin.Home)
}

// Sample notes how each group is doing.
func (s *Server) Sample(ctx context.Context) { s.observer.sample(ctx) }

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxBody has room for the largest parameter file, as JSON.
	maxBody = 2 << 20
)

var sameOrigin http.CrossOriginProtection

func (s *Server) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		out.Header().Set(name, value)
	}
	if r.URL.Path != ship.Route { // which has limits of its own
		r.Body = http.MaxBytesReader(out, r.Body, maxBody)
	}
	if err := s.admit(r); err != nil {
		s.fail(&call{Request: r, out: out}, err)
		return
	}
	s.mux.ServeHTTP(out, r)
}

func peerOf(r *http.Request) string {
	peer, _, _ := net.SplitHostPort(r.RemoteAddr) // none is no loopback
	return peer
}

// admit refuses a request for how it came, whatever its token.
func (s *Server) admit(r *http.Request) error {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	_, notAnAddress := netip.ParseAddr(host)
	switch {
	case r.TLS == nil && !dial.IsLoopback(peerOf(r)):
		return failf(http.StatusForbidden, "other machines are served only over TLS: give this Manager a CERTFILE")
	case notAnAddress != nil && host != "localhost" && !s.GoesBy(host):
		return failf(http.StatusForbidden, "this Manager does not go by the name %.100q: add that to HOSTNAMES in its mgr.prm", host)
	case sameOrigin.Check(r) != nil:
		return failf(http.StatusForbidden, "a page of another site cannot act here")
	}
	return nil
}

// call is a request that has passed the gate.
type call struct {
	*http.Request
	out   http.ResponseWriter
	grant home.Grant
	// admin acts in the caller's name.
	admin ops.Admin
}

func (s *Server) guard(needs home.Access, serve func(*call) error) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		c := &call{Request: r, out: out, admin: s.Admin}
		var err error
		if c.grant, err = s.gate.pass(r, needs); err == nil {
			c.admin.Caller = "token " + c.grant.Name + " at " + peerOf(r)
			err = serve(c)
		}
		if err != nil {
			s.fail(c, err)
		}
	})
}

// failure is an error with its status. Any other is an operation's own.
type failure struct {
	status int
	error
}

func failf(status int, format string, args ...any) error {
	return failure{status, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	if f, is := errors.AsType[failure](err); is {
		return f.status
	} else if errors.Is(err, ops.ErrStale) {
		return http.StatusConflict
	}
	return http.StatusUnprocessableEntity
}

// fail answers in the form that the route's callers read.
func (s *Server) fail(c *call, err error) {
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		c.out.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		c.out.Header().Set("Retry-After", "1")
	}
	switch path := c.URL.Path; {
	case strings.HasPrefix(path, "/api/"):
		writeJSON(c.out, status, api.Failure{Error: err.Error()})
	case path == ship.Route || status == http.StatusForbidden && c.grant.Name == "":
		http.Error(c.out, err.Error(), status)
	case status == http.StatusUnauthorized:
		http.Redirect(c.out, c.Request, "/signin?next="+url.QueryEscape(path), http.StatusSeeOther)
	default:
		s.render(c, status, "error", http.StatusText(status), err.Error())
	}
}

func writeJSON(out http.ResponseWriter, status int, value any) {
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(status)
	_ = json.NewEncoder(out).Encode(value) // the caller has gone
}
