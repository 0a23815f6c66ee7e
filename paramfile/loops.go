package paramfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

var loopParameters = []keyword{
	{names: "GETREPLICATES IGNOREREPLICATES", process: Extract, byDefault: "the second", read: positional(readReplicates),
		help: "Later statements also capture the transactions that FILTERTABLE marks, as in a cascade."},
	toggle("IGNOREAPPLOPS GETAPPLOPS", Extract, func(s *rule.Switches) *bool { return &s.IgnoreApplications },
		"Later statements leave out all other transactions."),
	{names: "EXCLUDETAG", process: Extract, arguments: "tag or +", read: readExcludedTag, help: "The same as TRANLOGOPTIONS EXCLUDETAG."},
}

var loopOptions = []keyword{
	{names: "FILTERTABLE", arguments: "schema.table", read: readMark,
		help: "A transaction that changes this table counts as a Replicat's, and is [left out](active-active.md#preventing-loops). Name each checkpoint table of the source."},
	{names: "EXCLUDETAG", arguments: "tag or +", read: readExcludedTag,
		help: "Leaves out the transactions of Replicats with that SETTAG or, with +, all that have a replication origin."},
	{names: "EXCLUDEORIGIN", process: Extract, arguments: "'pattern, ...' or NONE", byDefault: "NONE", read: readExcludedOrigins,
		live: func(f *File) string { return strings.Join(f.Running.Loops.Origins, ", ") },
		help: "Leaves out the transactions whose replication origin matches. Letter case counts, and * stands for any characters. In a binlog, the origin is a server id."},
}

var setTag = keyword{names: "SETTAG", process: Replicat, arguments: "tag or NULL", byDefault: "NULL", read: readOwnTag,
	help: "Gives the Replicat's transactions a [replication origin](active-active.md#by-origin) with that tag."}

func readReplicates(p *parser, _ *syntax.Args) {
	p.rule.Options.GetReplicates = p.keyword == "GETREPLICATES"
	p.ignoresReplicates = p.ignoresReplicates || !p.rule.Options.GetReplicates
}

func readMark(p *parser, args *syntax.Args) {
	pattern := p.readPattern(args, "")
	if pattern.IsWildcard() {
		args.Failf("FILTERTABLE takes one table's name; repeat it for others")
	}
	var mark rule.Table
	mark.Schema, mark.Table = pattern.Expand("", "")
	p.Running.Loops.Marks = append(p.Running.Loops.Marks, mark)
}

var tagSyntax = regexp.MustCompile(`^\w{1,64}$`)

func readTag(args *syntax.Args, anyAllowed bool) string {
	tag := strings.ToUpper(args.Text("a tag, such as 00"))
	if !tagSyntax.MatchString(tag) && (tag != rule.AnyTag || !anyAllowed) {
		args.Failf("expected a tag of up to 64 letters and digits, such as 00, not %s", args.Shown())
	}
	return tag
}

// noTag is GoldenGate's word for none.
const noTag = "NULL"

func readOwnTag(p *parser, args *syntax.Args) {
	if p.Running.Loops.Tag = readTag(args, false); p.Running.Loops.Tag == noTag {
		p.Running.Loops.Tag = ""
	}
}

func readExcludedTag(p *parser, args *syntax.Args) {
	tag := readTag(args, true)
	if tag == noTag {
		args.FailAs(syntax.Unsupported, "EXCLUDETAG NULL is refused: to capture only what Replicats apply, use IGNOREAPPLOPS, GETREPLICATES and FILTERTABLE")
	}
	p.Running.Loops.Tags = append(p.Running.Loops.Tags, tag)
}

// readExcludedOrigins adds to the list in a file, and replaces it in a SET.
func readExcludedOrigins(p *parser, args *syntax.Args) {
	text := args.Text("a pattern in quotes, such as 'sp_deny_*'")
	if strings.EqualFold(text, "NONE") {
		p.origins = nil
	} else {
		for pattern := range strings.SplitSeq(text, ",") {
			p.origins = append(p.origins, strings.TrimSpace(pattern))
		}
	}
	if p.Running.Loops.Origins = p.origins; slices.Contains(p.origins, "") {
		args.Failf("the list holds an empty pattern")
	}
}

// concludeLoops refuses a file that only seems to tell Replicats' transactions from others.
func (p *parser) concludeLoops(o *rule.Options, place *Finding) {
	loops := &p.Running.Loops
	switch {
	case o.IgnoreApplications && (!o.GetReplicates || len(loops.Marks) == 0):
		p.add(place, syntax.Invalid, "under IGNOREAPPLOPS this statement would capture nothing: it needs GETREPLICATES and TRANLOGOPTIONS FILTERTABLE")
	case p.ignoresReplicates && len(loops.Marks) == 0 && !loops.ExcludesSome():
		p.ignoresReplicates = false
		p.add(place, syntax.Invalid, "IGNOREREPLICATES cannot tell a Replicat's transactions: add TRANLOGOPTIONS FILTERTABLE trailgate.checkpoint, or the table that the source's Replicats use")
	}
}
