package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/trailgate/trailgate/internal/rig"
)

// modes are the ways of applying that must all give the same tables.
var modes = []mode{
	{name: "folded", parameter: "BATCHSQL"},
	{name: "ordered", parameter: "NOBATCHSQL"},
	{name: "in pieces", parameter: "BATCHSQL BYTESPERQUEUE 1000, OPSPERBATCH 2"},
	{name: "side by side", parameter: "APPLY_PARALLELISM 2\nBATCHSQL BATCHTRANSOPS 2"},
	{name: "as a script"},
	{name: "to YugabyteDB", parameter: "DBOPTIONS _BatchMechanism 2", yugabyte: true},
}

type mode struct {
	name, parameter string
	options         string // of the MAP
	yugabyte        bool
}

// TestScenarios runs each file of testdata/scenarios with each plugin. Its sections are SQL:
//
//	schema    for both sides; "source" and "target" add to one
//	seed      source changes that are applied before the workload is
//	workload  source changes that reach the target as one batch
//	check     for the target afterwards: it must print only t
//
// The section "folds" says that no batch may need a second attempt. A section
// named "not" and a mode gives the reason why that cannot serve. Last, the source's
// rows are loaded into the empty target, unless there is a section "not by a load".
func TestScenarios(t *testing.T) {
	t.Parallel()
	for name, sections := range archives(t, "testdata/scenarios") {
		t.Run(name, func(t *testing.T) {
			withEachPlugin(t, sharedServers, func(t *testing.T, p *pipeline) { runScenario(t, p, sections) })
		})
	}
}

// archives returns the sections of each of a folder's files.
func archives(t *testing.T, dir string) map[string]map[string]string {
	paths, err := filepath.Glob(dir + "/*.txtar")
	must(t, err)
	all := map[string]map[string]string{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		must(t, err)
		sections := map[string]string{}
		for _, file := range archive.Files {
			sections[file.Name] = string(file.Data)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".txtar")] = sections
	}
	return all
}

func runScenario(t *testing.T, p *pipeline, sections map[string]string) {
	p.Program = plainProgram
	p.sql(p.Source, sections["schema"]+sections["source"])
	p.setUp()
	p.sql(p.Source, sections["seed"])
	p.run("extract", rig.Extract, "--once")
	p.sql(p.Source, sections["workload"])
	p.run("extract", rig.Extract, "--once")

	for i, mode := range modes {
		// The plugins differ only in the trail that they give.
		if _, unfit := sections["not "+mode.name]; unfit || i > 0 && p.plugin != plugins[0] && !soaking {
			continue
		}
		t.Run(mode.name, func(t *testing.T) {
			p := &pipeline{t: t, Rig: p.Rig}
			if mode.yugabyte {
				p.Target = newYugabyteDatabase(t)
			}
			p.sql(p.Target, emptySchema+sections["schema"]+sections["target"])
			if mode.parameter == "" {
				script, err := p.Command(t.Context(), "replay", rig.Trail, "--sql").Output()
				must(t, err)
				p.sql(p.Target, string(script))
			} else {
				must(t, p.Install("BATCHSQL", mode.parameter))
				p.run("replay", rig.Trail+"000000000", "--params", "dirprm/rshop.prm") // the seed's file
				out := p.run("replicat", rig.Replicat, "--once")
				if _, folds := sections["folds"]; folds && strings.Contains(out, "applying a batch again") {
					t.Errorf("a batch needed a second attempt:\n%s", out)
				}
			}
			p.verify()
			p.check(sections)
		})
	}
	if _, unfit := sections["not by a load"]; !unfit && p.plugin == plugins[0] {
		p.sql(p.Target, emptySchema+sections["schema"]+sections["target"])
		must(t, os.WriteFile(p.Home+"/dirprm/load.prm", []byte("EXTRACT load\nSOURCEDB '"+p.Source+"'\nEXTFILE dirdat/ld\nTABLE *.*;"), 0o600))
		p.run("admin", "-c", "ADD EXTRACT load, SOURCEISTABLE")
		p.run("extract", "load", "--once")
		p.run("replay", "dirdat/ld", "--to", p.Target)
		p.verify()
	}
}

// check runs the section of that name on the target, if there is one.
func (p *pipeline) check(sections map[string]string) {
	p.t.Helper()
	if check, has := sections["check"]; has {
		if out := p.sql(p.Target, check); out == "" || strings.ReplaceAll(out, "t\n", "") != "" {
			p.t.Errorf("the checks gave\n%s", out)
		}
	}
}
