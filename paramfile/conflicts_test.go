package paramfile

import (
	"strings"
	"testing"
)

func TestFaultsInConflictOptionsAreNamed(t *testing.T) {
	const updates, mapped = "RESOLVECONFLICT (UPDATEROWEXISTS, ", "MAP a.b, TARGET c.d, "
	for _, c := range [][2]string{
		{"COMPARECOLS (ALL)", "expected ON"},
		{"COMPARECOLS (ON UPDATE ALL, ON UPDATE KEY)", "ON UPDATE is given twice"},
		{"COMPARECOLS (ON DELETE KEYANDMOD)", "a delete changes no column"},
		{"COMPARECOLS (ON UPDATE KEYINCLUDING)", "expected (column, ...)"},
		{"COMPARECOLS (ON UPDATE ALL), INSERTALLRECORDS", "conflicts cannot be told"},
		{"GETBEFORECOLS (ON UPDATE ALL)", "belongs in the file of a process of kind EXTRACT"},
		{"RESOLVECONFLICT (UPDATEROWEXIST, (DEFAULT, IGNORE))", "did you mean UPDATEROWEXISTS?"},
		{"RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, USEDELTA))", "not USEDELTA"},
		{"RESOLVECONFLICT (INSERTROWEXISTS, (x, IGNORE, COLS (a)))", "needs a DEFAULT group"},
		{"RESOLVECONFLICT (UPDATEROWMISSING, (x, OVERWRITE, COLS (a)))", "takes no COLS"},
		{"RESOLVECONFLICT (DELETEROWMISSING, (DEFAULT, OVERWRITE))", "expected IGNORE or DISCARD"},
		{"RESOLVECONFLICT (DELETEROWEXISTS, (DEFAULT, IGNORE))", "add ON DELETE ALL"},
		{updates + "(USEMAX (t)))", "expected DEFAULT or a name before USEMAX"},
		{updates + "(DEFAULT, USEDELTA (a)))", "USEDELTA takes its columns after COLS"},
		{updates + "(DEFAULT, USEMAX (t)), (x, USEDELTA))", "only one group can be without COLS"},
		{updates + "(DEFAULT, USEDELTA)), " + updates + "(DEFAULT, USEDELTA))", "has one RESOLVECONFLICT"},
		{updates + "(x, USEMAX (t), COLS (a)), (y, USEMAX (t), COLS (b)))", `"t" is named twice`},
		{updates + "(DEFAULT, USEMAX (t)), (x, USEMAX (t), COLS (a)))", `"t" is named twice`},
		{updates + "(DEFAULT, OVERWRITE))", "add COMPARECOLS (ON UPDATE ALL)"},
		{updates + "(x, USEDELTA, COLS (a)), (DEFAULT, IGNORE))", "add COMPARECOLS (ON UPDATE ALL)"},
		{"REPERROR (DEFAULT, EXCEPTION);\n" + mapped + "EXCEPTIONSONLY, " + updates + "(DEFAULT, OVERWRITE))", "add COMPARECOLS (ON UPDATE ALL)"},
	} {
		wantFault(t, mapped+c[0]+";", c[1])
	}
}

func wantFault(t *testing.T, text, want string) {
	t.Helper()
	if got := check(t, "x.prm", text); len(got) != 1 || !strings.Contains(got[0], want) {
		t.Errorf("%q:\n got %q\nwant %s", text, got, want)
	}
}

// The log names the source's commit, which a transaction that is applied early does not have yet.
func TestConflictsOfExceptionsNeedTheCommit(t *testing.T) {
	f := parse(t, "REPERROR (DEFAULT, EXCEPTION)\nMAP a.b, TARGET c.d;\nMAP a.b, TARGET c.e, EXCEPTIONSONLY, RESOLVECONFLICT (INSERTROWEXISTS, (DEFAULT, OVERWRITE));")
	if !f.Rules[0].Options.NeedsCommit {
		t.Error("the statement does not wait for it")
	}
}
