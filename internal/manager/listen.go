package manager

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/trailgate/trailgate/internal/monitor"
	"github.com/trailgate/trailgate/internal/ship"
)

// listen names the parameter file in its errors.
func (m *manager) listen(file string) (*monitor.Server, error) {
	token, err := m.admin.Home.Token()
	if err != nil {
		return nil, err
	}
	secure, err := m.tls()
	if err != nil {
		return nil, fmt.Errorf("%w: correct CERTFILE and KEYFILE in %s", err, file)
	}
	routes := monitor.Routes(monitor.Watch{Admin: m.admin, CriticalLag: m.rules.Lag.Critical})
	routes.Handle(ship.Route, &ship.Receiver{Home: m.admin.Home, Token: token, Log: m.log})
	server, err := monitor.Listen(net.JoinHostPort(m.rules.Host, strconv.Itoa(m.rules.Port)), secure, routes, m.log)
	if err != nil {
		return nil, fmt.Errorf("%w: change PORT or LISTENADDRESS in %s", err, file)
	}
	return server, nil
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
