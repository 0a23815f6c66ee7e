package paramfile

import (
	"encoding/csv"
	"math"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

func readGroup(p *parser, args *syntax.Args) {
	group := args.GroupName()
	if p.Group != "" && p.Group != group {
		args.Failf("this file already belongs to %s; each group has a file of its own", p.Group)
	}
	p.Group = group
}

func readDatabase(p *parser, args *syntax.Args) {
	p.Database.Address = args.Text("an address in quotes, such as 'postgres://user@host/database'")
}

func readTrail(p *parser, args *syntax.Args) {
	trail := args.Text("a trail prefix such as dirdat/sa")
	if len(p.Trails) > 0 && p.Trails[0] != trail {
		args.Failf("an Extract writes one trail in this release; add a second Extract for this one")
	}
	p.Trails = []string{trail}
}

func readPattern(args *syntax.Args) Pattern {
	pattern, err := ParsePattern(args.Word("schema.table"))
	if err != nil {
		args.Failf("%v", err)
	}
	return pattern
}

func readRule(p *parser, args *syntax.Args) {
	rule := Rule{Where: args.Where(), Source: readPattern(args), Truncates: p.truncates}
	if p.Process == Replicat {
		args.Choice("TARGET")
		if rule.Target = readPattern(args); rule.Target.hasWildcard('?') {
			args.Failf("a target takes only the wildcard *, which stands for the whole source name")
		}
	}
	if args.More() {
		if _, isParameter := p.lookup(strings.ToUpper(args.Word("a semicolon"))); isParameter {
			args.Failf("the %s statement before %s lacks its semicolon", p.keyword, args.Shown())
		}
		args.Failf("%s is not an option of %s in this release", args.Shown(), p.keyword)
	}
	p.Rules, p.unused = append(p.Rules, rule), ""
}

func readExclude(p *parser, args *syntax.Args) {
	p.Excludes = append(p.Excludes, readPattern(args))
}

func readTruncates(choice Choice) func(*parser, *syntax.Args) {
	return func(p *parser, args *syntax.Args) {
		p.truncates, p.unused = choice, args.Where()+": "+p.keyword
	}
}

func readOptions(options []option, atLeast int) func(*parser, *syntax.Args) {
	names := make([]string, len(options))
	for i, o := range options {
		names[i] = o.name
	}
	return func(p *parser, args *syntax.Args) {
		for n := 0; n < atLeast || args.More(); n++ {
			if i := slices.Index(names, args.Choice(names...)); i >= 0 {
				p.keyword = names[i]
				options[i].read(p, args)
			}
		}
	}
}

func readBatchSQL(p *parser, args *syntax.Args) {
	p.Apply.NoBatchSQL = false
	readOptions(batchOptions, 0)(p, args)
}

func readStreamingOptions(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized(`(publication_names="a,b";)`)
	args.Choice("publication_names")
	args.Choice("=")
	list := csv.NewReader(strings.NewReader(args.Text("a quoted list of publications")))
	list.TrimLeadingSpace = true
	names, err := list.ReadAll()
	if p.Publications = nil; err != nil || len(names) != 1 {
		args.Failf(`expected names with commas between them; write one that holds a comma or a double quote as in publication_names='"a,b","c""d"'`)
		return
	}
	for _, name := range names[0] {
		if name = strings.TrimSpace(name); name == "" {
			args.Failf("the list holds an empty publication name")
		}
		p.Publications = append(p.Publications, name)
	}
	_ = args.Finish() // the statement shares the error
}

func count(field func(*Apply) *int) func(*parser, *syntax.Args) {
	return func(p *parser, args *syntax.Args) { *field(&p.Apply) = args.Int(1, 1_000_000_000) }
}

// alwaysSo reads an option that asks for what Trailgate does in any case.
func alwaysSo(*parser, *syntax.Args) {}

func withoutEffect(reason string) func(*parser, *syntax.Args) {
	return func(p *parser, args *syntax.Args) {
		args.Int(0, math.MaxInt32)
		p.noticef(args, "%s has no effect: %s", p.keyword, reason)
	}
}

func refused(reason string) func(*parser, *syntax.Args) {
	return func(p *parser, args *syntax.Args) { args.Failf("%s is refused: %s; remove it", p.keyword, reason) }
}
