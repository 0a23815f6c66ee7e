package paramfile

import (
	"slices"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/rule"
)

func TestEachTrailGetsTheHostAndKeyBeforeIt(t *testing.T) {
	f := parse(t, `EXTRACT e
EXTTRAIL a
MASTERKEYNAME Shop
ENCRYPTTRAIL AES256
RMTHOST 10.0.0.7, MGRPORT 7810, COMPRESS, TOKENFILE t
RMTTRAIL ./dirdat/b
EXTTRAIL c
NOENCRYPTTRAIL
rmthost far.example.com cafile 'my ca.pem'
RMTTRAIL d`)
	want := []rule.Output{
		{}, {Host: rule.Host{Name: "10.0.0.7", Port: 7810, TokenFile: "t"}, Key: "shop"}, {Key: "shop"},
		{Host: rule.Host{Name: "far.example.com", Port: 7809, CAFile: "my ca.pem"}, Plain: true},
	}
	if !slices.Equal(f.Running.Outputs, want) {
		t.Errorf("got %+v", f.Running.Outputs)
	}
}

func TestShippingThatWouldNotDoAsItSaysIsPointedOut(t *testing.T) {
	const pump = "EXTRACT x\nRMTHOST h\nRMTTRAIL dirdat/rt\nPASSTHRU\n"
	for text, want := range map[string]string{
		pump:                                   "",
		pump + "TABLE a.*;":                    "",
		pump + "TABLE a.b, COLSEXCEPT (card);": "invalid PASSTHRU sends every change",
		pump + "IGNOREDELETES\nTABLE a.b;":     "invalid PASSTHRU sends every change",
		pump + "END RUNTIME":                   "invalid PASSTHRU sends every change",
		pump + "INCLUDE lib":                   "invalid PASSTHRU sends every change",
		"ENCRYPTTRAIL\nMASTERKEYNAME a":        "move it up",
		pump + "MAXRATE 5":                     "ignored MAXRATE has no effect",
		pump + "EXTTRAIL b":                    "invalid PASSTHRU only sends",
		pump + "TABLE a.b;\nNOPASSTHRU":        "unsupported PASSTHRU holds for the whole pump",
		"ENCRYPTTRAIL\n" + pump:                "invalid PASSTHRU only sends",
		"EXTRACT x\nRMTTRAIL rt":               "invalid an RMTHOST line must come before",
		"EXTRACT x\nRMTHOST h:7809":            "invalid expected a host's name",
		"EXTRACT x\nSOURCEDB d\nEXTTRAIL a\nENCRYPTTRAIL\nTABLE a.b;": "invalid ENCRYPTTRAIL holds only for the trails after it",
	} {
		if got := strings.Join(check(t, "x.prm", text, "lib", "END RUNTIME"), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
