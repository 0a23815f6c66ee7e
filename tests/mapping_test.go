package tests

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

// TestMappings runs each file of testdata/mappings, and each example, in several
// ways that must all give the same rows. Its sections are:
//
//	schema     SQL for both sides; "source" and "target" add to one
//	tables     what stands in place of the shop's TABLE statement
//	maps       the same for its MAP
//	workload   SQL for the source
//	query      SQL for the target afterwards, and "rows" what it must print
//	says       patterns, one on a line, for the groups' output and discard files; ! negates
//	stops      the group that must fail, if one must
//
// An example is a folder with a file for each section.
func TestMappings(t *testing.T) {
	t.Parallel()
	all := archives(t, "testdata/mappings")
	for _, example := range []string{"masking", "audit", "regions", "exceptions"} {
		all[example] = map[string]string{}
		for section, name := range map[string]string{
			"source": "source.sql", "target": "target.sql", "tables": "tables.prm", "maps": "maps.prm", "workload": "workload.sql", "query": "query.sql", "rows": "rows.txt",
		} {
			text, err := os.ReadFile(filepath.Join("../examples", example, name))
			if section != "tables" && section != "maps" {
				must(t, err)
			}
			all[example][section] = string(text)
		}
	}
	for name, sections := range all {
		t.Run(name, func(t *testing.T) {
			withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) { runMapping(t, p, sections) })
		})
	}
}

func runMapping(t *testing.T, p *pipeline, sections map[string]string) {
	const table, maps = "TABLE public.*;", "MAP public.*, TARGET public.*;"
	edits := []string{table, cmp.Or(sections["tables"], table), maps, cmp.Or(sections["maps"], maps)}
	p.Program = plainProgram
	p.sql(p.Source, sections["schema"]+sections["source"])
	p.setUp(edits...)
	p.sql(p.Source, sections["workload"])
	once := func(p *pipeline, group []string) string {
		out, err := p.Run(t.Context(), append(group, "--once")...)
		if (err != nil) != (strings.TrimSpace(sections["stops"]) == group[0]) {
			p.t.Fatalf("%s gave %v:\n%s", group[0], err, out)
		}
		discards, _ := os.ReadFile(filepath.Join(p.Home, "dirrpt", group[1]+".dsc"))
		return out + string(discards)
	}
	captured := once(p, groups[0])

	parameters := []string{"BATCHSQL", "NOBATCHSQL", "BATCHSQL BYTESPERQUEUE 300"}
	if strings.Contains(sections["maps"], "RESOLVECONFLICT") {
		parameters = append(parameters, "BATCHSQL BATCHTRANSOPS 2") // side by side
	}
	if p.plugin != "pgoutput" { // the Replicat is the same
		parameters = parameters[:1]
	}
	for _, parameter := range parameters {
		t.Run(parameter, func(t *testing.T) {
			p := &pipeline{t: t, Rig: p.Rig}
			p.sql(p.Target, emptySchema+sections["schema"]+sections["target"])
			p.admin("DELETE REPLICAT rshop", "ADD REPLICAT rshop, EXTTRAIL dirdat/sa") // or it would miss its checkpoint
			must(t, errors.Join(p.Install(append(edits, "BATCHSQL", parameter)...), os.RemoveAll(filepath.Join(p.Home, "dirrpt"))))
			out := captured + once(p, groups[1])
			if diff := gocmp.Diff(sections["rows"], p.sql(p.Target, sections["query"])); diff != "" || sections["rows"] == "" {
				t.Errorf("(-want +got):\n%s\n%s", diff, out)
			}
			for line := range strings.Lines(sections["says"]) {
				pattern, negated := strings.CutPrefix(strings.TrimSpace(line), "! ")
				if regexp.MustCompile(pattern).MatchString(out) == negated {
					t.Errorf("%s does not hold of:\n%s", line, out)
				}
			}
		})
	}
}
