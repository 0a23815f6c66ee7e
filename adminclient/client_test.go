package adminclient

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/fuzztest"
	"github.com/trailgate/trailgate/internal/syntax"
)

// FuzzScript reads commands, and runs none.
func FuzzScript(f *testing.F) {
	table := commands()
	for _, c := range table {
		f.Add(c.Usage())
		f.Add(c.Example)
	}
	f.Add("DBLOGIN SOURCEDB 'postgres://u:p@h/d'\nADD TRANDATA a.\"B\" ALLCOLS; REGISTER EXTRACT e PGPLUGINTYPE pgoutput")
	f.Add("ADD EXTRACT e, TRANLOG, BEGIN 2026-03-01 14:30:00+01\nALTER EXTRACT e, LSN 0/1A\nADD EXTTRAIL a/b, EXTRACT e, MEGABYTES 5")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bounded(t, 10_000*len(text), func() {
			_, err := table.Parse("f", strings.NewReader(text))
			if located, is := errors.AsType[*syntax.Error](err); err != nil && len(text) < syntax.MaxSize/2 && (!is || located.Line < 1) {
				t.Fatalf("an error without a place: %v", err)
			}
		})
	})
}

func TestAMistypedCommandGetsTheNearestForm(t *testing.T) {
	for typed, want := range map[string]string{
		"SRART EXTRACT eshop":            "did you mean START EXTRACT?",
		"start extrct eshop":             "did you mean START EXTRACT?",
		"ADD EXTRCT e, TRANLOG":          "did you mean ADD EXTRACT? Its form is ADD EXTRACT group, TRANLOG",
		"INFO TRANDAT public.*":          "usage: INFO TRANDATA schema.table",
		"inof all":                       "did you mean INFO ALL?",
		"VIEW LOG eshop":                 "did you mean VIEW PARAMS, VIEW REPORT,",
		"ADD":                            "ADD EXTTRAIL, ADD REPLICAT, ",
		"INFO eshop, DETIAL":             "did you mean DETAIL?",
		"SEND rshop, SUSPND":             "did you mean SUSPEND?",
		"START rshop, SKIPTRANSACTON":    "did you mean SKIPTRANSACTION?",
		"START r*, SKIPTRANSACTION":      "a position belongs to one group",
		"START r ATCSN 0/1 ATCSN 0/2":    "contradicts an earlier option",
		"ADD EXTRACT e, TRANLOG":         "expected BEGIN, LSN or EOF",
		"ADD EXTRACT e, EXTSEQNO 1":      "are for a pump",
		"DBLOGIN USERID u PASSWORD a--b": "put the password in single quotes",
		"FROB":                           "HELP lists them",
	} {
		if _, err := commands().Parse("f", strings.NewReader(typed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", typed, err, want)
		}
	}
}

func TestNoMessageOrLogLineHoldsAPassword(t *testing.T) {
	for _, typed := range []string{
		"ALTER CREDENTIALSTORE ADD USER u@h:1/d PASSWORD sesame ALIAS a", "ALTER CREDENTIALSTORE ADD USER u PASSWORD open sesame",
		"ALTER CREDENTIALSTORE ADD USER u:sesame@h/d", "ALTER CREDENTIALSTORE ADD USER 'u/sesame@h'", "ALTER CREDENTIALSTOR ADD USER u PASSWORD sesame",
		"ALTER CREDENTIALSTORE ADD USER u PASWORD sesame", "ALTER CREDENTIALSTORE ADD USER u@h/d;password=sesame NOPASSWORD",
		"DBLOGIN USERID u, PASSWORD sesame, FROB", "DBLOGIN USERID u sesame", "DBLOGN SOURCEDB 'postgres://u:sesame@h/d'",
	} {
		steps, err := commands().Parse("f", strings.NewReader(typed))
		if shown := fmt.Sprint(steps[0].Text, err); strings.Contains(shown, "sesame") {
			t.Errorf("%s: got %s", typed, shown)
		}
	}
}

func TestAMarkForcesOnlyACommandThatCanLoseSomething(t *testing.T) {
	for typed, want := range map[string]bool{
		"DELETE eshop": false, "DELETE eshop !": true, "DELETE eshop!;": true, "DELETE HEARTBEATTABLE!": true, "STOP MGR!": true,
		"ALTER CREDENTIALSTORE ADD USER u PASSWORD p!": false,
	} {
		if steps, err := commands().Parse("f", strings.NewReader(typed)); err != nil || steps[0].Forced != want || steps[0].Name == "DELETE" && strings.Contains(typed, "HEART") {
			t.Errorf("%s: got %+v, %v", typed, steps, err)
		}
	}
}

func TestCompletionKnowsCommandsGroupsAndSettings(t *testing.T) {
	var out strings.Builder
	c := New(Options{Home: t.TempDir(), Out: &out})
	if err := c.Run(t.Context(), "f", strings.NewReader("ADD REPLICAT rshop, EXTTRAIL dirdat/sa")); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"STA": "START STATS STATUS", "view re": "report", "info replicat r": "rshop", "start r": "replicat rshop", "start extract r": "", "info a": "all", "stop m": "mgr",
		"send rshop,SET maxr": "maxrate", "help autores": "autorestart", "REGISTER EXTRACT e PGPLUGINTYPE pgo": "pgoutput", "frob ": "",
	} {
		if _, words := c.commands.Complete(typed, c.words); strings.Join(words, " ") != want {
			t.Errorf("%s: got %q, want %s", typed, words, want)
		}
	}
}
