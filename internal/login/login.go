// Package login puts a role and its password into a database address.
package login

import (
	"net/url"
	"strings"
)

// With adds to an address, in its own form. In each, what comes later counts.
func With(address, user, password string) string {
	for _, setting := range [][2]string{{"user", user}, {"password", password}} {
		switch name, value := setting[0], setting[1]; {
		case value == "":
		case strings.Contains(address, "://"):
			separator := "?"
			if strings.Contains(address, "?") {
				separator = "&"
			}
			address += separator + name + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		default:
			if address != "" && !strings.Contains(address, "=") {
				address = "service=" + address
			}
			address += " " + name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
		}
	}
	return address
}

// IsKafka reports whether an address is that of Kafka's brokers, and so of no database.
func IsKafka(address string) bool { return strings.HasPrefix(address, "kafka://") }

// IsMySQL reports whether an address is that of MySQL, or of OceanBase, which speaks its protocol.
func IsMySQL(address string) bool {
	return strings.HasPrefix(address, "mysql://") || IsOceanBase(address)
}

// IsOceanBase reports whether it is the latter's.
func IsOceanBase(address string) bool { return strings.HasPrefix(address, "oceanbase://") }

// Alias names an entry of the credential store. It is zero if there is none.
type Alias struct {
	Domain string `json:"domain"`
	Name   string `json:"alias"`
}

// DefaultDomain is GoldenGate's, which its users' files spell out.
const DefaultDomain = "OracleGoldenGate"

// Is ignores letter case.
func (a Alias) Is(other Alias) bool {
	return strings.EqualFold(a.Domain, other.Domain) && strings.EqualFold(a.Name, other.Name)
}
