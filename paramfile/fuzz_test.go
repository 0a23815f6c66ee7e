package paramfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/fuzztest"
	"github.com/trailgate/trailgate/internal/syntax"
)

func FuzzParse(f *testing.F) {
	for _, p := range parameters() {
		f.Add(strings.Fields(p.names)[0] + " " + p.arguments)
	}
	f.Add("EXTRACT e\r\nSOURCEDB 'postgres://u:p@h/d' -- why\nTRANLOGOPTIONS STREAMINGOPTIONS (publication_names=\"a,\"\"b\"\"\";)\nTABLE a.\"b\\*\"*;")
	f.Add("\ufeffREPLICAT r\nBATCHSQL OPSPERBATCH 2, &\n TRACE\nMAPEXCLUDE a.b?\nMAP a.*,\n TARGET *.x_*;")
	f.Add("MACRO #m PARAMS (#a) BEGIN MAP #a.*, TARGET b.*, COLMAP (USEDEFAULTS, x = @IF (y > -1.5, @DATE ('YY', 'JUL', z), 'a')), FILTER (ON UPDATE, a \\ 2) END;\n#m(s);")
	f.Add("MAP a.b, TARGET c.d, SQLEXEC (ID x, QUERY 'select ?', PARAMS (p = q)), REPERROR (-1, EXCEPTION), EVENTACTIONS (LOG), MAPEXCEPTION (TARGET e.f);")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bounded(t, 10_000*len(text), func() {
			_, err := Parse("f", strings.NewReader(text))
			if located, is := errors.AsType[*syntax.Error](err); err != nil && len(text) < syntax.MaxSize/2 && (!is || located.Line < 1) {
				t.Fatalf("an error without a place: %v", err)
			}
		})
	})
}
