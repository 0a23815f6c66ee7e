package paramfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

var loadParameters = []keyword{
	{names: "INITIALLOADOPTIONS", arguments: "option...", options: loadOptions, read: someOptions(loadOptions),
		help: "How the rows that tables already have are [loaded](load.md)."},
	{names: "SOURCEISTABLE SOURCEISFILE", process: Extract, read: func(p *parser, _ *syntax.Args) { p.Running.Load.Only = true },
		help: "The Extract loads its tables, captures no changes, and exits."},
	{names: "EXTFILE", arguments: "prefix [, MEGABYTES n]", byDefault: "2000", read: readLoadFile,
		help: "The same as EXTTRAIL. Under SOURCEISTABLE it needs no ADD EXTTRAIL."},
}

var loadOptions = []keyword{
	{names: "USESNAPSHOT", process: Extract, read: func(p *parser, _ *syntax.Args) { p.Running.Load.Snapshot = true },
		help: "The Extract loads all its tables once, and joins them to its changes. Under SOURCEISTABLE, it reports the position at which another Extract is to begin."},
	{names: "WORKERS", process: Extract, arguments: "n", byDefault: "4", read: func(p *parser, args *syntax.Args) { p.Running.Load.Workers = args.Int(1, 64) },
		help: "The connections that read tables, or parts of one, side by side."},
	{names: "FETCHSIZE", process: Extract, arguments: "n", byDefault: "10000", read: count(func(f *File) *int { return &f.Running.Load.FetchSize }),
		help: "The most rows in one chunk, which is one transaction of the trail. A chunk also ends at 2 MB."},
	{names: "MAXMEGABYTESPERSEC", process: Extract, arguments: "n", byDefault: "no limit", read: count(func(f *File) *int { return &f.Running.Load.MaxMegabytesPerSecond }),
		help: "Reads at most n million bytes of values a second, over all workers. Changes are not held up."},
	{names: "MAXBADROWS", arguments: "n", byDefault: "0", read: func(p *parser, args *syntax.Args) { p.Running.Load.MaxBadRows = args.Int(0, maxCount) },
		help: "In one run, so many loaded rows that cannot be mapped or applied go to the discard file. The next stops the group."},
}

var readingOptions = []keyword{
	{names: "SQLPREDICATE", process: Extract, arguments: "'WHERE condition'", read: readPredicate,
		help: "Loads only the rows for which it holds. It does not filter changes."},
	{names: "SPLITPK", process: Extract, arguments: "column", read: func(p *parser, args *syntax.Args) { p.rule.Options.Reading.SplitColumn = args.Column() },
		help: "Divides the load among the workers by ranges of this integer column, in place of the table's pages or, on MySQL, its primary key."},
	{names: "SQLQUERY", process: Extract, arguments: "'sql'", read: func(p *parser, args *syntax.Args) {
		p.rule.Options.Reading.Query = strings.TrimRight(readSQL(args), "; \n")
	},
		help: "Under SOURCEISTABLE, loads the query's rows under the statement's name, which need not be a table's."},
}

var where = regexp.MustCompile(`(?i)^\s*WHERE\b`)

func readPredicate(p *parser, args *syntax.Args) {
	p.rule.Options.Reading.Predicate = where.ReplaceAllString(readSQL(args), "")
}

func readLoadFile(p *parser, args *syntax.Args) {
	p.readPrefix(args)
	for args.More() {
		switch option := args.Choice("MEGABYTES", "PURGE", "APPEND", "MAXFILES", "FORMAT"); option {
		case "MEGABYTES":
			p.Running.Load.FileMegabytes, p.fileSize = args.Int(1, 2000), here(args)
		case "MAXFILES":
			p.noticef(args, "MAXFILES has no effect: a load takes as many files as it needs")
			args.Int(1, maxCount)
		case "FORMAT":
			p.noticef(args, "FORMAT has no effect: a trail has one format")
			args.SkipRest()
		case "PURGE":
			p.noticef(args, "PURGE has no effect: a new attempt goes on in later files, and voids the earlier one")
		}
	}
}

func (p *parser) concludeLoad() {
	load := p.Running.Load
	if p.fileSize != nil && !load.Only {
		p.add(p.fileSize, syntax.Ignored, "MEGABYTES has no effect without SOURCEISTABLE: ADD EXTTRAIL gives the size of the files")
	}
	for i, r := range p.Rules {
		switch reading := r.Options.Reading; {
		case reading.Query == "":
		case !load.Only:
			p.add(p.places[i], syntax.Invalid, "a query has no changes to capture: give SQLQUERY an Extract with SOURCEISTABLE")
		case r.Source.IsWildcard():
			p.add(p.places[i], syntax.Invalid, "SQLQUERY needs one name for its rows, without a wildcard")
		case slices.ContainsFunc(p.Rules, func(other Rule) bool { return other.Source.same(r.Source) && other.Options.Reading != reading }):
			p.add(p.places[i], syntax.Invalid, "another statement has this name for other rows: give each query a name of its own, and join them with TARGET")
		}
	}
}
