package paramfile

import "testing"

func TestFaultsInLoopParametersAreNamed(t *testing.T) {
	const table, mapped = "\nTABLE a.b;", "\nMAP a.b, TARGET c.d;"
	for _, c := range [][2]string{
		{"TRANLOGOPTIONS FILTERTABLE a.*" + table, "takes one table's name"},
		{"TRANLOGOPTIONS FILTERTABLE checkpoint" + table, "named in two parts"},
		{"TRANLOGOPTIONS EXCLUDETAG 'a:b'" + table, "expected a tag"},
		{"TRANLOGOPTIONS EXCLUDETAG NULL" + table, "EXCLUDETAG NULL is refused"},
		{"TRANLOGOPTIONS EXCLUDEORIGIN 'a,,b'" + table, "an empty pattern"},
		{"IGNOREREPLICATES" + table, "add TRANLOGOPTIONS FILTERTABLE"},
		{"IGNOREAPPLOPS\nGETREPLICATES" + table, "would capture nothing"},
		{"DBOPTIONS SETTAG +" + mapped, "expected a tag"},
		{"REPLICAT r\nTARGETDB d\nGETREPLICATES" + mapped, "belongs in the file of a process of kind EXTRACT"},
	} {
		wantFault(t, c[0], c[1])
	}
}

func TestNullIsNoTag(t *testing.T) {
	if tag := parse(t, "DBOPTIONS SETTAG null\nMAP a.b, TARGET c.d;").Running.Loops.Tag; tag != "" {
		t.Errorf("got %q", tag)
	}
}
