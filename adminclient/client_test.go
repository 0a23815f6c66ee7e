package adminclient

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/fuzztest"
	"github.com/trailgate/trailgate/internal/syntax"
)

// FuzzScript reads commands, and runs none.
func FuzzScript(f *testing.F) {
	for _, c := range commands {
		f.Add(c.usage())
	}
	f.Add("DBLOGIN SOURCEDB 'postgres://u:p@h/d'\nADD TRANDATA a.\"B\" ALLCOLS; REGISTER EXTRACT e PGPLUGINTYPE pgoutput")
	f.Add("ADD EXTRACT e, TRANLOG, BEGIN 2026-03-01 14:30:00+01\nALTER EXTRACT e, LSN 0/1A\nADD EXTTRAIL a/b, EXTRACT e, MEGABYTES 5")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bounded(t, 10_000*len(text), func() {
			_, err := New("", io.Discard, nil).parse("f", strings.NewReader(text))
			if located, is := errors.AsType[*syntax.Error](err); err != nil && len(text) < syntax.MaxSize/2 && (!is || located.Line < 1) {
				t.Fatalf("an error without a place: %v", err)
			}
		})
	})
}

func TestThePromptTakesAsLongALineAsAFileDoes(t *testing.T) {
	prompt := func(padding int) (string, error) {
		var out strings.Builder
		err := New("", &out, nil).Prompt(t.Context(), strings.NewReader("HELP"+strings.Repeat(" ", padding)+"\n"), func(err error) { t.Error(err) })
		return out.String(), err
	}
	if out, err := prompt(100_000); err != nil || !strings.Contains(out, "DBLOGIN") {
		t.Errorf("got %q, %v", out, err)
	}
	if _, err := prompt(syntax.MaxSize); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("got %v", err)
	}
}
