package paramfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/fuzztest"
	"github.com/trailgate/trailgate/internal/syntax"
)

func FuzzParse(f *testing.F) {
	for _, p := range parameters {
		f.Add(p.name + " " + p.arguments)
	}
	f.Add("EXTRACT e\r\nSOURCEDB 'postgres://u:p@h/d' -- why\nTRANLOGOPTIONS STREAMINGOPTIONS (publication_names=\"a,\"\"b\"\"\";)\nTABLE a.\"b\\*\"*;")
	f.Add("\ufeffREPLICAT r\nBATCHSQL OPSPERBATCH 2, &\n TRACE\nMAPEXCLUDE a.b?\nMAP a.*,\n TARGET *.x_*;")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bounded(t, 10_000*len(text), func() {
			_, err := Parse("f", strings.NewReader(text))
			if located, is := errors.AsType[*syntax.Error](err); err != nil && len(text) < syntax.MaxSize/2 && (!is || located.Line < 1) {
				t.Fatalf("an error without a place: %v", err)
			}
		})
	})
}
