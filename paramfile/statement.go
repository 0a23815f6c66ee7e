package paramfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// mappingOptions are those that an exceptions mapping has too.
var mappingOptions = slices.Concat([]keyword{
	{names: "TARGET", arguments: "schema.table", read: readTarget,
		help: "Where the changes go. In an Extract, their name in the trail."},
	{names: "COLS COLSEXCEPT", arguments: "(column, ...)", read: readColumns,
		help: "Passes on only these columns, or all others. Expressions still see all."},
	{names: "COLMAP", arguments: "([USEDEFAULTS,] column = expression, ...)", read: readColumnMap,
		help: "Computes the target's columns. With USEDEFAULTS, the others get the source's of the same name, if there are any."},
	{names: "KEYCOLS", arguments: "(column, ...)", read: func(p *parser, args *syntax.Args) { p.rule.Options.Key = readColumnList(args) },
		help: "The target's columns that identify a row, in place of any key."},
	{names: "WHERE", arguments: "(condition)", read: readWhere,
		help: "Takes only the rows for which it holds."},
	{names: "FILTER", arguments: "([ON op,]... [IGNORE op,]... [RAISEERROR n,] condition)", read: readFilter,
		help: "The same. Changes of other kinds than ON names, and those that IGNORE names, pass untested. With RAISEERROR, a row that fails is error n for REPERROR."},
	{names: "TOKENS", process: Extract, arguments: "(name = expression, ...)", read: readTokens,
		help: "Attaches values to each change, for @TOKEN."},
	{names: "SQLEXEC", arguments: "(ID id, QUERY 'sql' or SPNAME routine, ...)", read: readLookup,
		help: "Asks the group's database about each row: see [look-ups](mapping.md#look-ups)."},
	{names: "EVENTACTIONS", arguments: "(action, ...)", read: readEvents,
		help: "Acts when the statement takes a row: see [events](mapping.md#events)."},
	{names: "REPERROR", arguments: "(code, action)", read: readResponse,
		help: "As the parameter, for this statement."},
}, statementSwitches, foreignStatementOptions)

var statementOptions = slices.Concat(mappingOptions, readingOptions, conflictOptions, []keyword{
	topic,
	{names: "MAPEXCEPTION", process: Replicat, arguments: "(TARGET schema.table [, option]...)", read: readMapException,
		help: "The mapping for this statement's changes that REPERROR calls exceptions."},
	{names: "EXCEPTIONSONLY", process: Replicat, read: func(p *parser, _ *syntax.Args) { p.exceptionsOnly = true },
		help: "Makes this MAP that mapping for the one before it, which must have the same source."},
})

var (
	readStatementOptions = readOptions(statementOptions, syntax.Unknown)
	// EXCEPTIONSONLY says there what holds in any case.
	readExceptionOptions = readOptions(slices.Concat(mappingOptions, []keyword{{names: "EXCEPTIONSONLY", read: alwaysSo}}), syntax.Unknown)
)

func (p *parser) readPattern(args *syntax.Args, suffix string) Pattern {
	text := args.Word("schema.table") + suffix
	if m := container.FindStringSubmatch(text); m != nil {
		text = m[2]
		p.noteCatalog(args, m[1])
	}
	pattern, err := ParsePattern(text)
	if err != nil {
		args.Failf("%v", err)
	}
	return pattern
}

// noteCatalog refuses a second one: without them, two tables would have one name.
func (p *parser) noteCatalog(args *syntax.Args, name string) {
	if name != "*" {
		p.catalog = cmp.Or(p.catalog, name)
	}
	if name != "*" && !strings.EqualFold(name, p.catalog) {
		args.FailAs(syntax.Unsupported, "the file names tables of several databases, and a group has one: give each its own group")
		return
	}
	if login.IsOceanBase(p.Database.Address) {
		p.Running.Tenant = p.catalog
		return
	}
	p.noticef(args, "the first of the name's parts has no effect: a group has one database")
}

func readExclude(suffix string) reader {
	return func(p *parser, args *syntax.Args) {
		pattern := p.readPattern(args, suffix)
		if trail := p.rule.Trail; trail >= 0 {
			p.trailExcludes[trail] = append(p.trailExcludes[trail], pattern)
		} else {
			p.Excludes = append(p.Excludes, pattern)
		}
		if args.Accept("NORENAME") {
			p.noticef(args, "NORENAME has no effect: a table that is renamed into the selection is loaded, and one that is renamed out of it is left")
		}
	}
}

// readRule reads options into a copy of the positional parameters.
func (p *parser) readRule(args *syntax.Args, start Rule, read reader) Rule {
	outer := p.rule
	defer func() { p.rule = outer }()
	p.rule = start
	p.rule.Where, p.rule.Options.Responses = args.Where(), slices.Clip(start.Options.Responses)
	read(p, args)
	return p.rule
}

func readStatement(p *parser, args *syntax.Args) {
	p.Process, p.unused, p.exceptionsOnly = cmp.Or(p.Process, Extract), nil, false
	isMap, place, before := p.keyword == "MAP", here(args), len(p.findings)
	r := p.readRule(args, p.rule, func(p *parser, args *syntax.Args) {
		p.rule.Source = p.readPattern(args, "")
		p.recover(args)
		readStatementOptions(p, args)
	})
	switch faulty := slices.ContainsFunc(p.findings[before:], func(f *Finding) bool { return f.Kind != syntax.Ignored }); {
	case faulty || args.Finish() != nil:
	case isMap && r.Target.IsZero():
		p.add(place, syntax.Invalid, "MAP needs a TARGET, as in: MAP public.*, TARGET public.*;")
	case !isMap && p.Process == Replicat && (!r.Target.IsZero() || r.Options.Events == 0):
		p.add(place, syntax.Invalid, "in a Replicat, TABLE takes EVENTACTIONS and no TARGET; to apply a table, use MAP")
	case !p.exceptionsOnly:
		p.Rules, p.places = append(p.Rules, r), append(p.places, place)
	case len(p.Rules) == 0 || !p.Rules[len(p.Rules)-1].Source.same(r.Source) || p.Rules[len(p.Rules)-1].Exception != nil:
		p.add(place, syntax.Invalid, "a MAP with EXCEPTIONSONLY must directly follow the one whose exceptions it takes, and name the same source")
	default:
		p.Rules[len(p.Rules)-1].Exception = &r
	}
}

func readMapException(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized("(TARGET schema.table, ...)")
	start := Rule{Source: p.rule.Source, Options: rule.Options{ColumnMatches: p.rule.Options.ColumnMatches}}
	if args.Peek() != "TARGET" {
		args.Choice("TARGET")
	}
	exception := p.readRule(args, start, readExceptionOptions)
	p.rule.Exception = &exception
}

func readTarget(p *parser, args *syntax.Args) {
	if !p.rule.Target.IsZero() {
		args.Failf("a statement has one TARGET; give the other a statement of its own")
	}
	source := p.catalog // the target is in another database
	p.catalog = ""
	defer func() { p.catalog = source }()
	if p.rule.Target = p.readPattern(args, ""); p.rule.Target.hasWildcard('?') {
		args.Failf("a target takes only the wildcard *, which stands for the whole source name")
	}
}

func readColumnList(outer *syntax.Args) (columns []string) {
	for args := outer.Parenthesized("(column, ...)"); len(columns) == 0 || args.More(); {
		columns = append(columns, args.Column())
	}
	return columns
}

func readColumns(p *parser, args *syntax.Args) {
	o := &p.rule.Options
	if o.Columns != nil {
		args.Failf("a statement has one COLS or COLSEXCEPT")
	}
	o.Except, o.Columns = p.keyword == "COLSEXCEPT", readColumnList(args)
}

// readExpression checks all that does not depend on a table. In an Extract, the
// commit record comes too late for anything but a token that stands for a part of it.
func (p *parser) readExpression(args *syntax.Args, isToken bool) (a rule.Assignment) {
	if a.Value = args.Expression(); a.Value == nil {
		return a
	}
	a.Value.Walk(func(e *syntax.Expr) { p.settle(args, e) })
	survey, fault := expr.Check(a.Value)
	if fault != nil {
		args.FailAt(fault.At, fault.Kind, fault.Message)
	}
	o := &p.rule.Options
	if o.NeedsCommit = o.NeedsCommit || survey.Tokens; survey.Tokens && p.Process == Extract {
		args.FailAt(a.Value, syntax.Invalid, "@TOKEN is for a Replicat; here, repeat the token's expression")
	}
	for _, fact := range survey.Facts {
		switch {
		case p.Process == Replicat:
			o.NeedsCommit = o.NeedsCommit || fact.OfCommit() || fact.OfApply()
		case fact.OfCommit() && isToken && a.Value.Text == "@GETENV":
			a.Fact = fact
		case fact.OfCommit():
			args.FailAt(a.Value, syntax.Unsupported, "an Extract learns of the commit only after the rows: make this @GETENV the whole of a token, or use it in the Replicat")
		case fact.OfApply():
			args.FailAt(a.Value, syntax.Unsupported, "only a Replicat knows this @GETENV value")
		}
	}
	return a
}

// settle turns into a constant what the file's state makes one.
func (p *parser) settle(args *syntax.Args, e *syntax.Expr) {
	switch {
	case e.Form == syntax.Quoted && p.oldQuotes:
		e.Form = syntax.String
	case e.Form == syntax.Variable:
		value, set := p.variable(e.Text)
		if !set {
			args.FailAt(e, syntax.Invalid, "the environment variable "+e.Text+" is not set; set it, or write its value here")
		}
		e.Form, e.Text = syntax.String, value
		if _, err := strconv.ParseFloat(value, 64); err == nil && strings.Trim(value, "-.0123456789") == "" {
			e.Form = syntax.Number
		}
	}
}

// readAssignment adds to a list, whose names must differ.
func (p *parser) readAssignment(args *syntax.Args, list *[]rule.Assignment, isToken bool) {
	const most = 1600 // the columns that a table can have
	name := args.Column()
	if len(*list) == most || slices.ContainsFunc(*list, func(a rule.Assignment) bool { return a.Name == name }) {
		args.Failf("%s is given a value twice, or is one more than the limit of %d", args.Shown(), most)
	}
	args.Choice("=")
	a := p.readExpression(args, isToken)
	a.Name = name
	*list = append(*list, a)
}

func readColumnMap(p *parser, outer *syntax.Args) {
	m := cmp.Or(p.rule.Options.Map, &rule.ColumnMap{})
	for args, first := outer.Parenthesized("(column = expression, ...)"), true; first || args.More(); first = false {
		if args.Accept("USEDEFAULTS") {
			m.UseDefaults = true
		} else {
			p.readAssignment(args, &m.Assignments, false)
		}
	}
	p.rule.Options.Map = m
}

func readTokens(p *parser, outer *syntax.Args) {
	for args, first := outer.Parenthesized("(name = expression, ...)"), true; first || args.More(); first = false {
		p.readAssignment(args, &p.rule.Options.Tokens, true)
	}
}

func readWhere(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized("(condition)")
	p.addFilter(args, rule.Filter{Test: p.readExpression(args, false).Value, Tested: rule.AllOps})
}

func (p *parser) addFilter(args *syntax.Args, filter rule.Filter) {
	if args.Finish() == nil {
		p.rule.Options.Filters = append(p.rule.Options.Filters, filter)
	}
}

// opNames are in the order of rule.Ops.
var opNames = []string{"INSERT", "UPDATE", "DELETE"}

func readFilter(p *parser, outer *syntax.Args) {
	args := outer.Parenthesized("(condition)")
	var filter rule.Filter
	var on, ignore rule.Ops
	acceptOp := func(keyword string, into *rule.Ops) bool {
		for i, op := range opNames {
			if args.Accept(keyword, op) {
				*into |= rule.Inserts << i
				return true
			}
		}
		return false
	}
	for first := true; first || args.More(); first = false {
		switch {
		case acceptOp("ON", &on), acceptOp("IGNORE", &ignore):
		case args.Accept("RAISEERROR"):
			filter.Raises = strconv.Itoa(args.Int(1, maxCount))
		case filter.Test == nil:
			filter.Test = p.readExpression(args, false).Value
		default:
			p.readExpression(args, false)
			args.Failf("a FILTER has one condition; join several with AND or OR")
		}
	}
	if filter.Tested = cmp.Or(on, rule.AllOps) &^ ignore; filter.Test == nil {
		args.Failf("the FILTER lacks its condition")
	}
	p.addFilter(args, filter)
}
