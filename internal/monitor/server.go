// Package monitor serves /metrics and /healthz. Neither tells an address, a
// cause or a row's values, so they need no login.
package monitor

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trailgate/trailgate/internal/ops"
)

// Watch is what to tell of.
type Watch struct {
	Admin ops.Admin
	// Only is the one group, if it is set. Otherwise it is all of the home's.
	Only ops.Group
	// CriticalLag makes a group unhealthy, unless it is negative.
	CriticalLag time.Duration
}

func (w Watch) groups() ([]ops.Group, error) {
	if w.Only != (ops.Group{}) {
		return []ops.Group{w.Only}, nil
	}
	return w.Admin.Groups()
}

// Server is a listener that is being served.
type Server struct {
	Address string
	server  *http.Server
}

// Routes returns a mux that has the two.
func Routes(w Watch) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{w})
	mux := http.NewServeMux()
	// Each scrape connects to the sources.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.HandleFunc("GET /healthz", w.health)
	return mux
}

// Listen starts to serve, over TLS unless that is nil.
func Listen(address string, secure *tls.Config, routes http.Handler, log hclog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	s := &Server{Address: listener.Addr().String(), server: &http.Server{
		Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}), // anyone can make it say things
	}}
	go func() { _ = s.server.Serve(listener) }() // it ends only by Close
	return s, nil
}

// Close lets the requests in hand finish, for a moment.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = s.server.Shutdown(ctx), s.server.Close()
}

type health struct {
	Healthy bool `json:"healthy"`
	// Problems has a word for each group that has one.
	Problems map[string]string `json:"problems"`
}

func (w Watch) health(out http.ResponseWriter, r *http.Request) {
	groups, err := w.groups()
	answer := health{Problems: map[string]string{}}
	for _, h := range w.Admin.Glance(r.Context(), groups) {
		if problem := w.problemOf(&h); problem != "" {
			answer.Problems[h.Name] = problem
		}
	}
	out.Header().Set("Content-Type", "application/json")
	if answer.Healthy = err == nil && len(answer.Problems) == 0; !answer.Healthy {
		out.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(out).Encode(answer) // the asker has gone
}

// problemOf passes a group that someone has stopped.
func (w Watch) problemOf(h *ops.Health) string {
	switch {
	case h.State == ops.Abended:
		return "abended"
	case h.State == ops.Stopped:
		return ""
	case h.Live == nil:
		return "silent"
	case h.Live.Trouble != "":
		return "retrying"
	case w.CriticalLag >= 0 && h.Lag() >= w.CriticalLag:
		return "lagging"
	}
	return ""
}
