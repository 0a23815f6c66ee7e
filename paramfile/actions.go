package paramfile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// These read what a statement does beyond passing rows on: REPERROR, EVENTACTIONS and SQLEXEC.

// oracleErrors are the SQLSTATEs of the numbers that GoldenGate's files use.
var oracleErrors = map[int]string{
	1: "23505", 100: rule.NotFound, 1403: rule.NotFound, 26787: rule.NotFound, 1400: "23502", 1407: "23502",
	2291: "23503", 2292: "23503", 2290: "23514", 12899: "22001", 1438: "22003", 1722: "22P02",
}

var sqlState = regexp.MustCompile(`^[0-9A-Z]{5}$`)

func (p *parser) readCode(args *syntax.Args) string {
	code := strings.ToUpper(args.Text("a SQLSTATE, an error's number or DEFAULT"))
	n, err := strconv.Atoi(strings.TrimPrefix(code, "ORA"))
	switch n = max(n, -n); {
	case code == rule.Default, code == rule.Default2:
	case err == nil && oracleErrors[n] != "":
		return oracleErrors[n]
	case sqlState.MatchString(code) && strings.ContainsAny(code, "0123456789"):
	case err == nil:
		code = strconv.Itoa(n)
		p.numbers[code] = here(args)
	default:
		args.Failf("expected a SQLSTATE, an error's number or DEFAULT, not %s", args.Shown())
	}
	return code
}

func readResponse(p *parser, args *syntax.Args) {
	responses := &p.rule.Options.Responses
	if args.Peek() == "(" {
		args = args.Parenthesized("(code, action)")
		defer func() { _ = args.Finish() }()
	}
	if args.Accept("RESET") {
		*responses = nil
		return
	}
	r := rule.Response{Code: p.readCode(args), Retries: 10, Delay: time.Minute}
	r.Action = rule.Action(max(0, slices.Index(rule.ActionNames, args.Choice(rule.ActionNames...))))
	switch {
	case p.Process == Extract && r.Action > rule.Ignore:
		args.Failf("an Extract has only ABEND, DISCARD and IGNORE")
	case r.Code == rule.Default2 && r.Action > rule.Ignore:
		args.Failf("DEFAULT2 has only ABEND, DISCARD and IGNORE")
	case len(*responses) == maxResponses:
		args.Failf("at most %d REPERROR parameters can be in force", maxResponses)
		return
	}
	for retries := r.Action == rule.RetryOp || r.Action == rule.TransAbort; retries; {
		switch {
		case args.Accept("MAXRETRIES"):
			r.Retries = args.Int(0, maxCount)
		case r.Action == rule.TransAbort && args.Accept("DELAYSECS"):
			r.Delay = readSeconds(args, time.Second)
		case r.Action == rule.TransAbort && args.Accept("DELAYCSECS"):
			r.Delay = readSeconds(args, 10*time.Millisecond)
		default:
			retries = false
		}
	}
	*responses = append(*responses, r)
}

const maxResponses = 100

func readEvents(p *parser, outer *syntax.Args) {
	for args, first := outer.Parenthesized("(action, ...)"), true; first || args.More(); first = false {
		p.rule.Options.Events |= p.readEvent(args)
	}
}

func (p *parser) readEvent(args *syntax.Args) rule.Events {
	switch args.Choice("STOP", "FORCESTOP", "ABORT", "IGNORE", "DISCARD", "LOG", "REPORT", "CHECKPOINT", "CP", "ROLLOVER", "SUSPEND", "SHELL", "TRACE", "SYNC") {
	case "STOP", "FORCESTOP":
		return rule.Stop
	case "ABORT":
		return rule.Abort
	case "IGNORE":
		if args.Accept("TRANSACTION") || args.Accept("TRANS") {
			return rule.IgnoreTransaction
		}
		args.Accept("RECORD")
		return rule.IgnoreRecord
	case "DISCARD":
		return rule.DiscardRecord
	case "LOG":
		if args.Accept("WARNING") {
			return rule.LogWarning
		}
		args.Accept("INFO")
		return rule.LogInfo
	case "REPORT":
		return rule.ReportCounts
	case "CHECKPOINT", "CP":
		_ = args.Accept("BEFORE") || args.Accept("AFTER") || args.Accept("BOTH") // each gets both
		return rule.Checkpoint
	case "ROLLOVER":
		if p.Process != Extract {
			args.Failf("ROLLOVER is for an Extract, which writes the trail")
		}
		return rule.Rollover
	case "SHELL":
		args.FailAs(syntax.Unsupported, "SHELL is refused: %s", noUserCode)
	case "SUSPEND":
		return rule.Suspend
	default:
		args.FailAs(syntax.Unsupported, "%s is refused: Trailgate has no such action; LOG notes the row", args.Shown())
	}
	return 0
}

const maxLookups = 20

func readLookup(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized("(ID id, QUERY 'sql', PARAMS (...))")
	var l rule.Lookup
	for first := true; first || args.More(); first = false {
		p.readLookupOption(args, &l)
	}
	l.ID = cmp.Or(l.ID, l.Routine[strings.LastIndex(l.Routine, ".")+1:])
	switch lookups := p.rule.Options.Lookups; {
	case (l.Query == "") == (l.Routine == "") || l.ID == "":
		outer.Failf("SQLEXEC needs either SPNAME, or ID and QUERY")
	case len(lookups) == maxLookups || slices.ContainsFunc(lookups, func(other rule.Lookup) bool { return other.ID == l.ID }):
		outer.Failf("a statement may have %d SQLEXEC options, each with an ID of its own", maxLookups)
	default:
		l.Query = numberParameters(outer, l)
		p.rule.Options.NeedsCommit = p.rule.Options.NeedsCommit || l.Every == rule.EachTransaction
		p.rule.Options.Lookups = append(lookups, l)
	}
}

func (p *parser) readLookupOption(args *syntax.Args, l *rule.Lookup) {
	switch option := args.Choice("ID", "QUERY", "SPNAME", "PARAMS", "NOPARAMS", "BEFOREFILTER", "AFTERFILTER", "EXEC", "ERROR", "ALLPARAMS", "ON",
		"DBOP", "MAXVARCHARLEN", "PARAMBUFSIZE", "TRACE"); option {
	case "ID":
		l.ID = args.Column()
	case "QUERY":
		l.Query = readSQL(args)
	case "SPNAME":
		l.Routine = args.Column()
	case "PARAMS":
		for list := args.Parenthesized("(name = expression, ...)"); list.More(); {
			list.Accept("OPTIONAL")
			l.Required = list.Accept("REQUIRED") || l.Required
			p.readAssignment(list, &l.Parameters, false)
		}
	case "BEFOREFILTER", "AFTERFILTER":
		l.BeforeFilter = option == "BEFOREFILTER"
	case "EXEC":
		frequencies := []string{"MAP", "ONCE", "TRANSACTION", "SOURCEROW"}
		l.Every = rule.Frequency(max(0, slices.Index(frequencies, args.Choice(frequencies...))))
	case "ERROR":
		responses := map[string]rule.LookupResponse{"IGNORE": rule.Pass, "REPORT": rule.Report, "FATAL": rule.Fatal}
		l.OnError = responses[args.Choice("IGNORE", "REPORT", "RAISE", "FINAL", "FATAL")]
	case "ON":
		l.On |= rule.Inserts << max(0, slices.Index(opNames, args.Choice(opNames...)))
	case "ALLPARAMS":
		l.Required = args.Choice("OPTIONAL", "REQUIRED") == "REQUIRED"
	case "MAXVARCHARLEN", "PARAMBUFSIZE", "TRACE":
		p.noticef(args, "%s has no effect: results may have any size, and calls are not traced", option)
		args.Text("its value")
	}
}

// placeholder also matches what only looks like one: in quotes, a comment or a cast.
var placeholder = regexp.MustCompile(`'[^']*'|"[^"]*"|--.*|::|:[A-Za-z_]\w*|\?|\$\d+`)

// numberParameters rewrites ? and :name as $n.
func numberParameters(args *syntax.Args, l rule.Lookup) string {
	marks, used := 0, map[int]bool{}
	query := placeholder.ReplaceAllStringFunc(l.Query, func(text string) string {
		var n int
		switch {
		case text == "?":
			marks++
			n = marks
		case text[0] == '$':
			n, _ = strconv.Atoi(text[1:])
		case text[0] == ':' && text != "::":
			n = 1 + slices.IndexFunc(l.Parameters, func(a rule.Assignment) bool { return strings.EqualFold(a.Name, text[1:]) })
		default:
			return text
		}
		if used[n] = true; n < 1 || n > len(l.Parameters) {
			args.Failf("PARAMS has no value for the query's %.40s", text)
		}
		return "$" + strconv.Itoa(n)
	})
	if l.Query != "" && len(used) < len(l.Parameters) {
		args.Failf("the query does not use all of PARAMS; write ? or :name for each")
	}
	return query
}
