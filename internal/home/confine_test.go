package home

import (
	"testing"

	"github.com/trailgate/trailgate/internal/syntax"
)

func TestARemoteCallerNamesFilesOnlyWhereTheyBelong(t *testing.T) {
	for folder, names := range map[string]map[string]bool{
		"dirdat": {"dirdat/aa": true, "/srv/tg/dirdat/aa": true, "s3://bucket/aa": true, "dirdat": false, "dirdata/aa": false, "/srv/TG/dirdat/aa": false, "s3://bucket/../../../aa": false},
		"dirtmp": {"dirtmp": true, "dirtmp/spool": true, "DIRTMP": false},
		".":      {"dirprm/x.inc": true, "../TG/x.inc": false, "dircrd/keys.json": false, "DirCrd/keys.json": false},
		"":       {"dirdat/keys": false},
	} {
		for name, allowed := range names {
			if err := Home("/srv/tg").Confine(syntax.Path{Name: name, Folder: folder}); (err == nil) != allowed {
				t.Errorf("%s, for %q: %v", name, folder, err)
			}
		}
	}
}
