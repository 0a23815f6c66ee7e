package paramfile

import (
	"cmp"
	"encoding/csv"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// These read the parameters that hold for the whole process.

func readGroup(p *parser, args *syntax.Args) {
	p.heading = cmp.Or(p.heading, here(args))
	group := args.GroupName()
	if p.Group != "" && p.Group != group {
		args.Failf("this file already belongs to %s; each group has a file of its own", p.Group)
	}
	p.Group = group
}

func readSpecialRun(p *parser, args *syntax.Args) {
	p.heading, p.Running.Once, p.Running.Special = cmp.Or(p.heading, here(args)), true, true
}

func readDatabase(p *parser, args *syntax.Args) {
	if args.Accept("LIBFILE") {
		args.FailAs(syntax.Unsupported, "LIBFILE is refused: %s", noUserCode)
	}
	if next := args.Peek(); next != "USERID" && next != "USERIDALIAS" {
		p.Database.Address = args.Text("an address in quotes, such as 'postgres://user@host/database'")
	}
	if next := args.Peek(); next == "USERID" || next == "USERIDALIAS" || next == "SESSIONCHARSET" {
		p.readParameter(args)
	}
}

func readUser(p *parser, args *syntax.Args) {
	p.user, p.password, p.Running.Alias = args.Text("a role"), "", login.Alias{}
	if args.Accept("PASSWORD") {
		p.password = args.Text("a password")
	}
	if args.More() {
		args.Word("the end of the line")
		args.FailAs(syntax.Unsupported, "USERID takes only a role and a plain PASSWORD; keep a password out of the file with USERIDALIAS or .pgpass")
	}
}

func readAlias(p *parser, args *syntax.Args) {
	p.user, p.password = "", ""
	p.Running.Alias = login.Alias{Name: args.Text("an alias"), Domain: login.DefaultDomain}
	if args.Accept("DOMAIN") {
		p.Running.Alias.Domain = args.Text("a domain")
	}
}

const maxTrails = 100

func (p *parser) readPrefix(args *syntax.Args) {
	if p.Process = cmp.Or(p.Process, Extract); p.Process == Replicat && !p.Running.Special {
		args.Failf("a Replicat gets its trail from ADD REPLICAT; EXTTRAIL stands here only after SPECIALRUN")
	}
	const what = "a trail prefix such as dirdat/sa"
	var trail string
	if p.keyword == "RMTTRAIL" { // its receiver judges it
		trail = args.Text(what)
	} else {
		trail = args.Path(what, "dirdat")
	}
	if p.rule.Trail = slices.Index(p.Trails, trail); p.rule.Trail < 0 {
		if len(p.Trails) == maxTrails || p.Process == Replicat && len(p.Trails) > 0 {
			args.Failf("an Extract writes at most %d trails, and a Replicat reads one", maxTrails)
			return
		}
		p.rule.Trail, p.Trails = len(p.Trails), append(p.Trails, trail)
	}
	p.noteOutput(args)
}

func readTrail(p *parser, args *syntax.Args) {
	if p.readPrefix(args); args.More() {
		args.Choice("FORMAT", "OBJECTDEFS", "NO_OBJECTDEFS", "TRAILBYTEORDER", "MEGABYTES")
		p.noticef(args, "%s has no effect: a trail has one format, and ADD EXTTRAIL gives the size of its files", args.Shown())
		args.SkipRest()
	}
}

func readBatchSQL(p *parser, args *syntax.Args) {
	p.Apply.NoBatchSQL = false
	readBatchOptions(p, args)
}

var readBatchOptions = readOptions(batchOptions, syntax.Unknown)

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

const maxCount = 1_000_000_000

func count(field func(*File) *int) reader {
	return func(p *parser, args *syntax.Args) { *field(p.File) = args.Int(1, maxCount) }
}

var units = map[string]time.Duration{
	"S": time.Second, "SEC": time.Second, "SECOND": time.Second, "MIN": time.Minute, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour,
}

const maxInterval = 7 * 24 * time.Hour

func readUnit(args *syntax.Args, n int) time.Duration {
	word := strings.ToUpper(args.Word("a unit"))
	unit := cmp.Or(units[word], units[strings.TrimSuffix(word, "S")])
	if unit == 0 {
		args.Failf("expected SECONDS, MINUTES, HOURS or DAYS, not %s", args.Shown())
	} else if n > int(maxInterval/unit) {
		args.Failf("the longest interval is 7 days")
	}
	return time.Duration(n) * unit
}

func readDelay(p *parser, args *syntax.Args) { p.Running.Delay = readUnit(args, args.Int(0, maxCount)) }

func readSeconds(args *syntax.Args, unit time.Duration) time.Duration {
	return time.Duration(args.Int(0, int(maxInterval/unit))) * unit
}

func readRetryDelay(p *parser, args *syntax.Args) { p.retryDelay = readSeconds(args, time.Second) }

func readReportCount(p *parser, args *syntax.Args) {
	args.Accept("EVERY")
	var counts rule.Counts
	if n := args.Int(1, maxCount); args.Accept("RECORDS") {
		counts.Records = int64(n)
	} else {
		counts.Every = readUnit(args, n)
	}
	counts.Rate = args.Accept("RATE")
	p.Running.Counts = counts
}

func readEnd(p *parser, args *syntax.Args) {
	if args.Accept("RUNTIME") {
		p.Running.Once = true
		return
	}
	var err error
	if p.Running.End, err = moment.Parse(args.Rest("RUNTIME or a time"), time.Local); err != nil {
		args.Failf("%v", err)
	}
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)
	// otherVariables configure what Trailgate does not use, or pins.
	otherVariables = regexp.MustCompile(`(?i)^(ORACLE_|NLS_|TNS_|ODBC|TZ$|PGCLIENTENCODING$|PGTZ$|PGDATESTYLE$)`)
)

func readSetEnv(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized("(NAME = value)")
	args.Substitute(p.variable)
	name := args.Text("a variable's name")
	if !variableName.MatchString(name) {
		args.Failf("expected a variable's name, not %s", args.Shown())
	} else if otherVariables.MatchString(name) {
		p.noticef(args, "%s has no effect, except on ?NAME and @GETENV: Trailgate uses no client library, and pins its sessions' formats", args.Shown())
	}
	args.Choice("=")
	p.variables[name] = strings.ReplaceAll(args.Rest("a value"), " = ", "=")
	p.Running.Environment = append(p.Running.Environment, name+"="+p.variables[name])
}

// readSQL reads strings that follow each other, as those of a query over several lines do.
func readSQL(args *syntax.Args) string {
	parts := []string{args.Text("SQL in quotes")}
	for args.Peek() == "'" || strings.HasPrefix(args.Peek(), `"`) {
		parts = append(parts, args.Text("SQL in quotes"))
	}
	return strings.Join(parts, "\n")
}

func readScript(p *parser, args *syntax.Args) {
	script := rule.Script{Where: args.Where(), SQL: readSQL(args)}
	if args.Accept("EVERY") {
		script.Every = readUnit(args, args.Int(1, maxCount))
	}
	script.OnExit = args.Accept("ONEXIT")
	p.Running.Scripts = append(p.Running.Scripts, script)
}

func readDiscardFile(p *parser, args *syntax.Args) {
	options := []string{"APPEND", "PURGE", "MAXBYTES", "MEGABYTES"}
	var discards rule.Discards
	if args.More() && !slices.Contains(options, args.Peek()) {
		discards.Path = args.Path("a file", "dirrpt")
	}
	for args.More() {
		switch option := args.Choice(options...); option {
		case "MAXBYTES":
			discards.MaxBytes = int64(args.Int(1, math.MaxInt))
		case "MEGABYTES":
			discards.MaxBytes = int64(args.Int(1, maxCount)) << 20
		default:
			discards.Purge = option == "PURGE"
		}
	}
	p.Running.Discards = discards
}

func readSourceDefs(p *parser, args *syntax.Args) {
	place := here(args)
	if args.Text("a file"); args.Accept("OVERRIDE") {
		args.FailAs(syntax.Unsupported, "OVERRIDE is refused: %s, and rows are read by nothing else", selfDescribe)
		return
	}
	p.add(place, syntax.Ignored, "SOURCEDEFS has no effect: %s", selfDescribe)
}

func readCharset(_ *parser, args *syntax.Args) {
	if !slices.Contains([]string{"UTF-8", "UTF8", "AL32UTF8", "ASCII", "US-ASCII"}, strings.ToUpper(args.Text("UTF-8"))) {
		args.FailAs(syntax.Unsupported, "CHARSET %s is refused: save the file as UTF-8, and remove the line", args.Shown())
	}
}

func readWildcardResolve(p *parser, args *syntax.Args) {
	if args.Choice("DYNAMIC", "IMMEDIATE", "BOTH") == "IMMEDIATE" {
		p.noticef(args, "IMMEDIATE has no effect: wildcards also match tables that are created later")
	}
}
