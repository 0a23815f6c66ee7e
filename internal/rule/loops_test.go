package rule

import "testing"

func TestOriginsAreExcludedByPatternOrTag(t *testing.T) {
	l := Loops{Tags: []string{"00"}, Origins: []string{"sp_deny_*", "job", "a*b*b"}}
	for origin, want := range map[string]bool{
		"": false, "sp_deny_": true, "sp_deny_1": true, "SP_DENY_1": false, "job": true, "jobs": false, "ab": false, "abb": true, "a/b/cb": true,
		OriginOf("00", "r", "shop", "1"): true, OriginOf("001", "r", "shop", "1"): false,
	} {
		if l.Excludes(origin) != want {
			t.Errorf("%q: want %v", origin, want)
		}
	}
	if all := (Loops{Tags: []string{AnyTag}}); !all.Excludes("pg_16384") || all.Excludes("") {
		t.Error("+ stands for every origin, and not for none")
	}
}
