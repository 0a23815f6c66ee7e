package paramfile

import (
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// positional marks a parameter that holds only for the statements after it.
func positional(read reader) reader {
	return func(p *parser, args *syntax.Args) {
		place := args.Finding(syntax.Ignored, "%s", p.keyword)
		if read(p, args); p.rule.Where == "" && len(p.unused) < syntax.MaxFindings && args.Finish() == nil {
			p.unused = append(p.unused, place)
		}
	}
}

// toggle makes a pair of opposites. The first name sets the field, and the second, the default, clears it.
func toggle(names string, process Process, field func(*rule.Switches) *bool, help string) keyword {
	on, _, _ := strings.Cut(names, " ")
	return keyword{names: names, process: process, byDefault: "the second", help: help,
		read: positional(func(p *parser, _ *syntax.Args) { *field(&p.rule.Options.Switches) = p.keyword == on })}
}

// statementSwitches may also stand inside a statement, for that one alone.
var statementSwitches = []keyword{
	toggle("FILTERSYNC NOFILTERSYNC", "", func(s *rule.Switches) *bool { return &s.FilterSync },
		"An update that moves a row into or out of a statement's filters becomes an insert or a delete."),
	toggle("FIRSTMATCH NOFIRSTMATCH", "", func(s *rule.Switches) *bool { return &s.FirstMatch },
		"A row goes only to the first statement that takes it."),
	toggle("TRIMSPACES NOTRIMSPACES", "", func(s *rule.Switches) *bool { return &s.TrimSpaces },
		"Values of character(n) columns lose their trailing spaces."),
	toggle("TRIMVARSPACES NOTRIMVARSPACES", "", func(s *rule.Switches) *bool { return &s.TrimVarSpaces },
		"Values of varchar and text columns lose their trailing spaces."),
	toggle("HANDLECOLLISIONS NOHANDLECOLLISIONS", Replicat, func(s *rule.Switches) *bool { return &s.HandleCollisions },
		"A duplicate row is overwritten, and a missing one passed over: see [errors](errors.md#collisions)."),
	toggle("INSERTALLRECORDS NOINSERTALLRECORDS", Replicat, func(s *rule.Switches) *bool { return &s.InsertAll },
		"Every change becomes an insert, in source order."),
}

var switches = []keyword{
	toggle("IGNOREINSERTS GETINSERTS", "", func(s *rule.Switches) *bool { return &s.IgnoreInserts }, "Inserts are left out."),
	toggle("IGNOREUPDATES GETUPDATES", "", func(s *rule.Switches) *bool { return &s.IgnoreUpdates }, "Updates are left out."),
	toggle("IGNOREDELETES GETDELETES", "", func(s *rule.Switches) *bool { return &s.IgnoreDeletes }, "Deletes are left out."),
	toggle("ALLOWDUPTARGETMAP NOALLOWDUPTARGETMAP", "", func(s *rule.Switches) *bool { return &s.AllowDuplicate },
		"Several statements may take one source table to one target."),

	toggle("COMPRESSUPDATES NOCOMPRESSUPDATES", Extract, func(s *rule.Switches) *bool { return &s.CompressUpdates },
		"The trail has only an update's key and changed values, if the source logs enough to tell."),
	toggle("COMPRESSDELETES NOCOMPRESSDELETES", Extract, func(s *rule.Switches) *bool { return &s.CompressDeletes },
		"The trail has only a delete's key."),
	toggle("LOGALLSUPCOLS NOLOGALLSUPCOLS", Extract, func(s *rule.Switches) *bool { return &s.AllBefores },
		"The trail has all before values that the source logs, whatever the other parameters say."),
	{names: "GETUPDATEBEFORES IGNOREUPDATEBEFORES", read: positional(readBefores),
		help: "Whether the trail has an update's before values: see [images](mapping.md#how-much-of-a-row-the-trail-carries). In a Replicat, the first makes INSERTALLRECORDS insert them as a row of their own."},

	toggle("INSERTUPDATES NOINSERTUPDATES", Replicat, func(s *rule.Switches) *bool { return &s.InsertUpdates }, "Updates become inserts."),
	toggle("INSERTDELETES NOINSERTDELETES", Replicat, func(s *rule.Switches) *bool { return &s.InsertDeletes }, "Deletes become inserts."),
	toggle("UPDATEINSERTS NOUPDATEINSERTS", Replicat, func(s *rule.Switches) *bool { return &s.UpdateInserts }, "Inserts become updates."),
	toggle("UPDATEDELETES NOUPDATEDELETES", Replicat, func(s *rule.Switches) *bool { return &s.UpdateDeletes }, "Deletes become updates, with which COLMAP can mark the row."),
	toggle("INSERTMISSINGUPDATES NOINSERTMISSINGUPDATES", Replicat, func(s *rule.Switches) *bool { return &s.InsertMissingUpdates },
		"An update that finds no row inserts it. The trail must have all its values."),
	toggle("OVERRIDEDUPS NOOVERRIDEDUPS", Replicat, func(s *rule.Switches) *bool { return &s.OverrideDuplicates },
		"An insert that meets a row with its key overwrites it."),
}

func readBefores(p *parser, _ *syntax.Args) {
	s := &p.rule.Options.Switches
	s.GetBefores = p.keyword == "GETUPDATEBEFORES"
	s.IgnoreBefores = !s.GetBefores
}

func readTruncates(p *parser, _ *syntax.Args) {
	if p.rule.Truncates = Get; p.keyword == "IGNORETRUNCATES" {
		p.rule.Truncates = Ignore
	}
}

func readColumnMatch(p *parser, args *syntax.Args) {
	var match rule.ColumnMatch
	switch args.Choice("NAMES", "PREFIX", "SUFFIX", "RESET") {
	case "NAMES":
		match.Target = args.Column()
		args.Choice("=")
		match.Source = args.Column()
	case "PREFIX":
		match.Prefix = args.Column()
	case "SUFFIX":
		match.Suffix = args.Column()
	default:
		p.rule.Options.ColumnMatches = nil
		return
	}
	p.rule.Options.ColumnMatches = append(p.rule.Options.ColumnMatches, match)
}
