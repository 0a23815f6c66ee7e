// Package dial makes the HTTP connections over which trails travel.
package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"
)

// silence is how long a connection may carry nothing. A slow link is no fault, so no request has a limit as a whole.
const silence = time.Minute

// Transport trusts the certificates in a file or, if none is named, those of the system.
func Transport(caFile string) (*http.Transport, error) {
	t := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}, DisableCompression: true, IdleConnTimeout: silence / 2,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watched{conn}, conn.SetDeadline(time.Now().Add(silence))
		},
	}
	if caFile == "" {
		return t, nil
	}
	pem, err := os.ReadFile(caFile)
	if t.TLSClientConfig.RootCAs = x509.NewCertPool(); err == nil && !t.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no certificate in PEM form", caFile)
	}
	return t, err
}

// watched puts its deadline off whenever bytes move.
type watched struct{ net.Conn }

func (c watched) Read(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence)) // the read fails too
	return c.Conn.Read(b)
}

func (c watched) Write(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Write(b)
}

// IsLoopback reports whether a host is this machine, by its name alone.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// IsRefusal reports whether a request failed in a way that the next would too, though no server answered it.
func IsRefusal(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch)
}

// StayHere keeps a client, and so its token, from being led elsewhere.
func StayHere(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
