package manager

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/trailgate/trailgate/internal/monitor"
	"github.com/trailgate/trailgate/internal/web"
)

// listen names the parameter file in its errors.
func (m *manager) listen(ctx context.Context, file string) (*monitor.Server, error) {
	token, err := m.admin.Home.Token()
	if err != nil {
		return nil, err
	}
	secure, err := m.tls()
	if err != nil {
		return nil, fmt.Errorf("%w: correct CERTFILE and KEYFILE in %s", err, file)
	}
	routes := monitor.Routes(monitor.Watch{Admin: m.admin, CriticalLag: m.rules.Lag.Critical})
	console := web.New(web.Options{Admin: m.admin, Token: token, GoesBy: func(host string) bool { return m.goesBy(host, secure) }, CriticalLag: m.rules.Lag.Critical})
	routes.Handle("/", console)
	server, err := monitor.Listen(net.JoinHostPort(m.rules.Host, strconv.Itoa(m.rules.Port)), secure, routes, m.log)
	if err != nil {
		return nil, fmt.Errorf("%w: change PORT or LISTENADDRESS in %s", err, file)
	}
	m.every(ctx, web.SampleEvery, console.Sample)
	return server, nil
}

// goesBy reports whether a name is this Manager's, and no stranger's that has been pointed at it.
func (m *manager) goesBy(host string, secure *tls.Config) bool {
	if listed := slices.Contains(m.rules.Names, host); listed || secure == nil {
		return listed
	}
	pair, err := secure.GetCertificate(nil)
	return err == nil && pair.Leaf.VerifyHostname(host) == nil
}

// tls is nil without a certificate. Each connection reads that anew, so a renewed one needs no restart.
func (m *manager) tls() (*tls.Config, error) {
	r, h := m.rules, m.admin.Home
	if r.CertFile == "" && r.KeyFile != "" {
		return nil, errors.New("a key is of no use without its certificate")
	} else if r.CertFile == "" {
		return nil, nil
	}
	read := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(h.Path(r.CertFile), h.Path(cmp.Or(r.KeyFile, r.CertFile)))
		return &pair, err
	}
	_, err := read(nil)
	return &tls.Config{GetCertificate: read}, err
}
