package move

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
)

func TestAStateOfVersion1LosesNothing(t *testing.T) {
	const fixture = home.Home("testdata/v1")
	s, err := loadState(fixture)
	if err != nil {
		t.Fatal(err)
	}
	h := home.Home(t.TempDir())
	if err := s.store(h); err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile(statePath(fixture))
	if got, err := os.ReadFile(statePath(h)); !bytes.Equal(got, want) {
		t.Errorf("%v: %s", err, got)
	}
	for text, want := range map[string]string{`{"version": 2, "step": 1}`: "newer Trailgate", `{"version": 1`: "damaged", `{"version": 1, "name": "../x"}`: "damaged"} {
		if err := os.WriteFile(statePath(h), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := loadState(h); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAnAddressIsKeptWithoutItsPassword(t *testing.T) {
	for address, place := range map[string]string{
		"postgres://u:se%40same@h:1/d":                       "postgres://u@h:1/d",
		"postgresql://u:x@a,b/d?password=se%40same&port=1":   "postgresql://u@a,b/d?port=1",
		"postgres:///d?host=/run&%70assword=se%40same":       "postgres:///d?host=/run",
		`host=h password = 'se\'same x=y' dbname=d`:          "host=h dbname=d",
		`application_name='password=no' password=se\ same`:   "application_name='password=no'",
		"postgres://u@h/d?sslmode=disable&connect_timeout=1": "postgres://u@h/d?sslmode=disable&connect_timeout=1",
	} {
		e, err := parseEnd(address)
		if err != nil || e.place != place {
			t.Errorf("%s: got %q, %v", address, e.place, err)
			continue
		}
		want, _ := session.Config(address)
		if got, err := session.Config(e.address()); err != nil || got.Password != want.Password || got.User != want.User {
			t.Errorf("%s: the login has become %s, %v", address, e.address(), err)
		}
	}
	for _, address := range []string{" ", "postgres://u:se@same@h/d", "postgres://h/d\nTABLE x.y;", "postgres://u:se/same@h/d", "host=h sslpassword=sesame"} {
		if _, err := parseEnd(address); err == nil || strings.Contains(err.Error(), "same") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestTheRoomThatATrailNeeds(t *testing.T) {
	for _, c := range []struct {
		free, data int64
		fits       bool
	}{{free: 50e6, data: 10e6, fits: true}, {free: 5e6, data: 10e6}, {free: 300e6, data: 1e12}, {free: 1e9, data: 1e12, fits: true}} {
		if err := (Limits{}).checkRoom("dirdat", c.free, c.data); (err == nil) != c.fits {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if full := (ops.Disk{Files: 9, Free: 1e6}); !(Limits{}).isCramped(full) {
		t.Error("the Extract may fill the disk")
	}
	if short := (ops.Disk{Files: 2, Free: 1e6}); (Limits{}).isCramped(short) {
		t.Error("the Extract waits, though nothing can be purged")
	}
}
