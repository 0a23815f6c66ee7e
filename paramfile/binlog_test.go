package paramfile

import (
	"strings"
	"testing"
)

func TestABinlogsTablesMatchInEitherCaseUnlessQuoted(t *testing.T) {
	f, err := Parse("e.prm", strings.NewReader("EXTRACT e\nSOURCEDB 'oceanbase://u@east@h'\nTABLEEXCLUDE *.*.TMP*\nTABLE East.shop.\"Order\"s;"))
	if err != nil || len(f.Notices) > 0 || f.Running.Tenant != "East" {
		t.Fatalf("got %+v, %v", f, err)
	}
	if p := f.Rules[0].Source; !p.Match("SHOP", "OrderS") || p.Match("shop", "orders") || !f.Excludes[0].Match("Shop", "Tmp1") {
		t.Error("the patterns match the wrong names")
	}
}

func TestWhatDoesNotSuitTheSourceIsTold(t *testing.T) {
	const mysql = "EXTRACT e\nSOURCEDB 'mysql://u@h'\n"
	for text, want := range map[string]string{
		mysql + "SQLEXEC 'SELECT 1'":                                         "SQLEXEC is refused for a MySQL",
		mysql + "TRANLOGOPTIONS EXCLUDETAG 00":                               "give server ids to EXCLUDEORIGIN",
		mysql + "TRANLOGOPTIONS NOSPOOL":                                     "NOSPOOL has no effect",
		"EXTRACT e\nSOURCEDB 'postgres://h'\nTRANLOGOPTIONS HEARTBEATSECS 5": "HEARTBEATSECS has no effect",
		"REPLICAT r\nTARGETDB 'mysql://u@h'":                                 "can be only sources",
	} {
		var said string
		if f, err := Parse("e.prm", strings.NewReader(text)); err != nil {
			said = err.Error()
		} else {
			said = strings.Join(f.Notices, "\n")
		}
		if !strings.Contains(said, want) {
			t.Errorf("%q gave %q, want %q", text, said, want)
		}
	}
}
