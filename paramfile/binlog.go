package paramfile

import (
	"slices"

	"github.com/trailgate/trailgate/internal/login"
)

// concludeBinlog is for an Extract whose source is MySQL or OceanBase.
func (p *parser) concludeBinlog() {
	if p.Process != Extract || p.Database.Address == "" {
		return
	}
	if p.addMisfits(p.sourceMisfits()); !login.IsMySQL(p.Database.Address) {
		return
	}
	caseless := func(patterns []Pattern) {
		for i := range patterns {
			patterns[i] = patterns[i].Caseless()
		}
	}
	caseless(p.Excludes)
	for _, rules := range [][]Rule{p.Rules, p.Sequences} {
		for i := range rules {
			rules[i].Source = rules[i].Source.Caseless()
			caseless(rules[i].Excludes)
		}
	}
}

// sourceMisfits are the parameters that do not suit the kind of source.
func (f *File) sourceMisfits() []misfit {
	m := &misfits{rule: -1, of: "a MySQL or OceanBase source"}
	if !login.IsMySQL(f.Database.Address) {
		m.ignore(f.Running.HeartbeatSeconds > 0, "HEARTBEATSECS", "it is for MySQL and OceanBase; ADD HEARTBEATTABLE sets the frequency on other sources")
		return m.all
	}
	const noSQL = "it is PostgreSQL's SQL; run it in the Replicat"
	m.refuse(len(f.Running.Scripts) > 0, "SQLEXEC", noSQL)
	m.refuse(len(f.Publications) > 0, "STREAMINGOPTIONS", "a binlog has no publications")
	m.refuse(len(f.Running.Loops.Tags) > 0, "EXCLUDETAG", "a binlog has no tags; give server ids to EXCLUDEORIGIN")
	m.ignore(f.Running.Spool.Off, "NOSPOOL", "a binlog has only whole transactions")
	m.ignore(f.Running.CatchUp != (File{}).Running.CatchUp, "catching up by queries", "a binlog is always streamed")
	if m.rule = slices.IndexFunc(f.Rules, func(r Rule) bool { return len(r.Options.Lookups) > 0 }); m.rule >= 0 {
		m.refuse(true, "SQLEXEC", noSQL)
	}
	return m.all
}
