package mysql

import (
	"slices"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ text, user, password, tenant, endpoints, place string }{
		{"mysql://app@db1", "app", "", "", "db1:3306", "mysql://app@db1"},
		{"mysql://app:se%2Fsa@me@db1:1,[::1]/shop?nul=strip", "app", "se/sa@me", "", "db1:1 [::1]:3306", "mysql://app@db1:1,[::1]/shop?nul=strip"},
		{"oceanbase://app@shop#east:sesame@odp1,odp2", "app@shop#east", "sesame", "shop", "odp1:2883 odp2:2883", "oceanbase://app@shop#east@odp1,odp2"},
		{"oceanbase://east%3Ashop%3Aapp@odp?password=sesame&timezone=%2B08:00", "east:shop:app", "sesame", "shop", "odp:2883", "oceanbase://east%3Ashop%3Aapp@odp?timezone=%2B08:00"},
	} {
		a, err := ParseAddress(c.text)
		if err != nil || a.User != c.user || a.Password != c.password || a.Tenant() != c.tenant || !slices.Equal(a.Endpoints, strings.Fields(c.endpoints)) {
			t.Errorf("%s gave %+v, %v", c.text, a, err)
		}
		if place, password, err := SplitPassword(c.text); place != c.place || password != c.password || err != nil {
			t.Errorf("%s was split into %s and %s, %v", c.text, place, password, err)
		}
	}
}

func TestBadAddressesAreRefusedWithoutTheirPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"mysql://app:ses/ame@db":                    "malformed",
		"mysql://app:sesame?x@db":                   "malformed",
		"mysql://app:sesame%@db":                    "malformed",
		"mysql://app:sesame@":                       "malformed",
		"mysql://app:sesame@db?sslmode=require":     "unknown option",
		"mysql://app:sesame@db?nul=drop":            "nul must be one of abend, strip, replace",
		"mysql://app:sesame@db?timezone=Mars":       "timezone",
		"mysql://app:sesame@db?ssl-cert=client.pem": "go together",
	} {
		if _, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "ses") {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestVersions(t *testing.T) {
	for version, want := range map[string]string{
		"8.4.2": "", "5.7.44-log": "", "5.6.51": "5.7.8 or later", "11.4.2-MariaDB": "not MySQL's",
		"5.7.25-OceanBase_CE-v4.2.1.2": "", "5.7.25-OceanBase-v3.2.4.4": "", "5.7.25-OceanBase-v3.2.3.0": "upgrade it", "5.7.25-OceanBase_CE-v4.1.0.0": "upgrade it",
	} {
		c := Conn{Address: Address{OceanBase: strings.Contains(version, "OceanBase")}, Server: Server{Version: version}}
		if err := c.checkVersion(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", version, err, want)
		}
	}
}
