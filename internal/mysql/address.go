// Package mysql reaches MySQL, and OceanBase in MySQL mode, and puts their tables and values in the trail's terms.
package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Address is a mysql:// or oceanbase:// URL that has been read.
type Address struct {
	OceanBase bool
	// Endpoints are tried in order.
	Endpoints []string
	User      string
	Password  string
	// Database is the one that unqualified names in queries refer to. It may be empty.
	Database string
	Rules

	sslMode, ca, cert, key string
}

// Rules say what becomes of that which PostgreSQL cannot hold, or the binlog does not show.
type Rules struct {
	ZeroDates, NUL, Cascades Rule
	// Zone is the one in which TIMESTAMP values are written.
	Zone *time.Location
}

// Rule is a choice in Rules.
type Rule string

// Abend is the default of all.
const (
	Abend    Rule = "abend"
	ToNull   Rule = "null"
	ToMin    Rule = "min"
	Strip    Rule = "strip"
	Replace  Rule = "replace"
	Reload   Rule = "reload"
	ByTarget Rule = "target"
)

// A user's name may hold @ and #, as OceanBase's do, since a host's does not.
var (
	addressSyntax  = regexp.MustCompile(`^(mysql|oceanbase)://(?:([^:/?]*)(?::([^/?]*))?@)?([^/?@#]+)(?:/([^/?@#]*))?(?:\?([^#]*))?$`)
	endpointSyntax = regexp.MustCompile(`^(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$`)
	optionSyntax   = regexp.MustCompile(`^[\w-]+$`)
)

// No error quotes an address: any part of one that is malformed may be a password's.
var errAddress = errors.New("the database address is malformed: write it as 'mysql://user@host:port/database' or 'oceanbase://user@tenant#cluster@host:port/database'; " +
	"in a password, write / ? % as %2F %3F %25")

// ParseAddress opens no file and no connection.
func ParseAddress(text string) (a Address, err error) {
	m := addressSyntax.FindStringSubmatch(text)
	if m == nil {
		return a, errAddress
	}
	a = Address{OceanBase: m[1] == "oceanbase", Rules: Rules{ZeroDates: Abend, NUL: Abend, Cascades: Abend, Zone: time.UTC}}
	for part, into := range map[int]*string{2: &a.User, 3: &a.Password, 5: &a.Database} {
		if *into, err = url.PathUnescape(m[part]); err != nil {
			return a, errAddress
		}
	}
	port := map[bool]string{false: "3306", true: "2883"}[a.OceanBase]
	for endpoint := range strings.SplitSeq(m[4], ",") {
		e := endpointSyntax.FindStringSubmatch(endpoint)
		if e == nil {
			return a, errAddress
		}
		a.Endpoints = append(a.Endpoints, net.JoinHostPort(e[1]+e[2], cmp.Or(e[3], port)))
	}
	for option := range strings.FieldsFuncSeq(m[6], func(c rune) bool { return c == '&' }) {
		name, value, found := strings.Cut(option, "=")
		if value, err = url.PathUnescape(value); err != nil || !found || !optionSyntax.MatchString(name) || name != "user" && name != "password" && strings.Contains(option, "@") {
			return a, errAddress
		}
		if err := a.set(name, value); err != nil {
			return a, fmt.Errorf("the database address: %w", err)
		}
	}
	return a, a.checkTLS()
}

// SplitPassword takes the password out of an address. What is left may be stored and shown.
func SplitPassword(text string) (place, password string, err error) {
	a, err := ParseAddress(text)
	if err != nil || strings.ContainsFunc(text, unicode.IsControl) {
		return "", "", cmp.Or(err, errAddress)
	}
	if at := addressSyntax.FindStringSubmatchIndex(text); at[6] >= 0 {
		text = text[:at[6]-1] + text[at[7]:]
	}
	place, query, _ := strings.Cut(text, "?")
	options := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool { return option == "" || strings.HasPrefix(option, "password=") })
	return strings.TrimSuffix(place+"?"+strings.Join(options, "&"), "?"), a.Password, nil
}

func (a *Address) set(name, value string) (err error) {
	switch name {
	case "user":
		a.User = value
	case "password":
		a.Password = value
	case "ssl-ca":
		a.ca = value
	case "ssl-cert":
		a.cert = value
	case "ssl-key":
		a.key = value
	case "ssl-mode":
		a.sslMode, err = choose(name, value, "disabled", "preferred", "required", "verify_ca", "verify_identity")
	case "zero_dates":
		a.ZeroDates, err = choose(name, value, Abend, ToNull, ToMin)
	case "nul":
		a.NUL, err = choose(name, value, Abend, Strip, Replace)
	case "cascades":
		a.Cascades, err = choose(name, value, Abend, Reload, ByTarget)
	case "timezone":
		a.Zone, err = parseZone(value)
	default:
		err = errors.New("it has an unknown option; there are ssl-mode, ssl-ca, ssl-cert, ssl-key, timezone, zero_dates, nul and cascades")
	}
	return err
}

func choose[T ~string](name, value string, among ...T) (T, error) {
	if chosen := T(strings.ToLower(value)); slices.Contains(among, chosen) {
		return chosen, nil
	}
	return "", fmt.Errorf("%s must be one of %s", name, strings.ReplaceAll(strings.Trim(fmt.Sprint(among), "[]"), " ", ", "))
}

func parseZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	// The machine's own zone would make the trail depend on where the Extract runs.
	if zone, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return zone, nil
	}
	return nil, errors.New("timezone must be a name such as Asia/Shanghai, or an offset such as +08:00")
}

func (a *Address) checkTLS() error {
	if a.sslMode == "" && a.ca != "" {
		a.sslMode = "verify_ca"
	}
	switch a.sslMode = cmp.Or(a.sslMode, "preferred"); {
	case a.ca != "" && !strings.HasPrefix(a.sslMode, "verify"):
		return errors.New("the database address: ssl-ca is used only under ssl-mode=verify_ca or verify_identity")
	case (a.cert == "") != (a.key == ""), a.cert != "" && a.sslMode == "disabled":
		return errors.New("the database address: ssl-cert and ssl-key go together, and need TLS")
	}
	return nil
}

// Tenant is the one that an OceanBase user's name states, or empty.
func (a Address) Tenant() string {
	if !a.OceanBase {
		return ""
	}
	if _, rest, found := strings.Cut(a.User, "@"); found {
		tenant, _, _ := strings.Cut(rest, "#")
		return tenant
	}
	if parts := strings.Split(a.User, ":"); len(parts) == 3 {
		return parts[1]
	}
	return ""
}

// tlsFor returns nil for none.
func (a Address) tlsFor(endpoint string) (*tls.Config, error) {
	if a.sslMode == "disabled" {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: a.sslMode != "verify_identity"}
	config.ServerName, _, _ = net.SplitHostPort(endpoint)
	if a.ca != "" {
		pem, err := os.ReadFile(a.ca)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl-ca: %w", cmp.Or(err, errors.New(strconv.Quote(a.ca)+" holds no certificate in PEM form")))
		}
	}
	if a.sslMode == "verify_ca" {
		config.VerifyConnection = func(s tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, c := range s.PeerCertificates[1:] {
				options.Intermediates.AddCert(c)
			}
			_, err := s.PeerCertificates[0].Verify(options)
			return err
		}
	}
	if a.cert != "" {
		pair, err := tls.LoadX509KeyPair(a.cert, a.key)
		if err != nil {
			return nil, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
