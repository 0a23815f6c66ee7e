package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// No error here repeats any of the address: where it is malformed, any part may be of the password.

var (
	addressSyntax = regexp.MustCompile(`^kafka://(?:([^:/?#@]*)(?::([^/?#@]*))?@)?([^/?#@]+)/?(?:\?([^#@]*))?$`)
	brokerSyntax  = regexp.MustCompile(`^(?:[\w.-]+|\[[[:xdigit:]:.]+\])(?::\d{1,5})?$`)
	settingNames  = []string{"user", "password", "sasl", "sslmode", "sslrootcert", "sslcert", "sslkey"}

	errMalformed = errors.New("the Kafka address is malformed: write it as 'kafka://host:9092,other:9092?setting=value'; in a password, write @ / ? # % & as %40 %2F %3F %23 %25 %26")
)

// address is brokers, and how to log in to them.
type address struct {
	brokers  []string
	settings map[string]string
}

func parseAddress(text string) (a address, err error) {
	m := addressSyntax.FindStringSubmatch(text)
	if m == nil {
		return a, errMalformed
	}
	user, badUser := url.PathUnescape(m[1])
	password, badPassword := url.PathUnescape(m[2])
	query, badQuery := url.ParseQuery(strings.ReplaceAll(m[4], "+", "%2B"))
	a = address{strings.Split(m[3], ","), map[string]string{"user": user, "password": password}}
	if cmp.Or(badUser, badPassword, badQuery) != nil || slices.ContainsFunc(a.brokers, func(b string) bool { return !brokerSyntax.MatchString(b) }) {
		return a, errMalformed
	}
	for name, values := range query {
		if a.settings[name] = values[len(values)-1]; !slices.Contains(settingNames, name) {
			return a, fmt.Errorf("the Kafka address has an unknown setting: it takes %s", strings.Join(settingNames, ", "))
		}
	}
	return a, nil
}

// options are those of every client. Path finds a file that the address names.
func (a address) options(path func(string) string) ([]kgo.Opt, error) {
	options := []kgo.Opt{kgo.SeedBrokers(a.brokers...)}
	mechanism, err := a.mechanism()
	if err != nil {
		return nil, err
	}
	if mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	// A password travels without TLS only where the address says so.
	hasFiles := a.settings["sslrootcert"]+a.settings["sslcert"]+a.settings["sslkey"] != ""
	switch mode := a.settings["sslmode"]; {
	case mode == "verify-full", mode == "" && (hasFiles || mechanism != nil):
		config, err := a.tls(path)
		return append(options, kgo.DialTLSConfig(config)), err
	case mode != "" && mode != "disable":
		return nil, errors.New("in a Kafka address, sslmode is verify-full or disable; name a private authority's certificate with sslrootcert")
	case hasFiles:
		return nil, errors.New("the Kafka address names files for TLS, and has sslmode=disable: remove one of the two")
	}
	return options, nil
}

func (a address) mechanism() (sasl.Mechanism, error) {
	user, password, name := a.settings["user"], a.settings["password"], strings.ToLower(a.settings["sasl"])
	if user+password+name == "" {
		return nil, nil
	}
	if user == "" || password == "" {
		return nil, errors.New("a login to Kafka needs a user and a password: give both, in the address or with USERID or USERIDALIAS")
	}
	mechanisms := map[string]sasl.Mechanism{
		"plain":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"scram-sha-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"scram-sha-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}
	if mechanism := mechanisms[cmp.Or(name, "scram-sha-512")]; mechanism != nil {
		return mechanism, nil
	}
	return nil, fmt.Errorf("in a Kafka address, sasl is one of %s", strings.Join(slices.Sorted(maps.Keys(mechanisms)), ", "))
}

func (a address) tls(path func(string) string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if file := a.settings["sslrootcert"]; file != "" {
		pem, err := os.ReadFile(path(file))
		if err != nil {
			return nil, fmt.Errorf("sslrootcert: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("sslrootcert: %s holds no certificate in PEM form", file)
		}
	}
	if cert, key := a.settings["sslcert"], a.settings["sslkey"]; cert+key != "" {
		pair, err := tls.LoadX509KeyPair(path(cmp.Or(cert, key)), path(cmp.Or(key, cert)))
		if err != nil {
			return nil, fmt.Errorf("sslcert and sslkey: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
