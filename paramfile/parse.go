package paramfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// Finding is something to say about a place in a file. Its Kind is syntax,
// unknown, invalid, unsupported or ignored. Only the last lets the file run.
type Finding = syntax.Error

// Parse reads a parameter file that belongs to no home, so without GLOBALS. An
// error gives each fault's line and column, and quotes the line without its passwords.
func Parse(name string, r io.Reader) (*File, error) {
	p := newParser("", name)
	return p.result(p.read(name, r))
}

// Load is Parse for the file at path, with the GLOBALS of a home. Included files are looked for there.
func Load(home, path string) (*File, error) {
	p := newParser(home, path)
	return p.result(p.load(path))
}

// Check returns all findings on a file that Load would read, and what the file
// lacks to run as its group's. The error is for one that cannot be read.
func Check(home, path string) ([]*Finding, error) { return Checker{Home: home}.Check(path) }

// Checker is Check with what only a home knows.
type Checker struct {
	Home string
	// Pump is set if the file is that of an Extract which reads a trail.
	Pump bool
	// Allow is for Trailgate's own use. If it is set, it is asked about each path that the file names, before any is opened.
	Allow func(syntax.Path) error
}

// Check is the function of that name.
func (c Checker) Check(path string) ([]*Finding, error) {
	p := newParser(c.Home, path)
	if c.Allow != nil {
		p.allow = c.Allow
	}
	err := p.load(path)
	p.Running.Pump = c.Pump || p.Running.Passthru || slices.ContainsFunc(p.Running.Outputs, rule.Output.IsRemote) // it may well be one
	switch p.conclude(); {
	case err != nil || len(p.faults()) > 0:
	case p.heading != nil && p.Complete() != nil:
		p.add(p.heading, syntax.Invalid, "%v", p.Complete())
	case p.Process == "" && strings.EqualFold(filepath.Ext(path), ".prm"): // a library of macros has another ending
		p.add(&Finding{File: path, Line: 1, Column: 1, Caret: -1}, syntax.Invalid, "the file names no group: start it with EXTRACT or REPLICAT")
	}
	return p.findings, err
}

// parser is a File in the making, and the state of the positional parameters.
type parser struct {
	*File
	home     string
	allow    func(syntax.Path) error
	findings []*Finding
	keyword  string // being read
	// These are the places of the line that names the group, of APPLY_PARALLELISM, and of EXTFILE's size.
	heading, parallelism, fileSize *Finding

	shipping shipping
	// honoured has the place of each parameter that has an effect.
	honoured map[string]*Finding

	// rule is the statement being read or, between statements, what the next one starts as.
	rule   Rule
	unused []*Finding // positional parameters that no statement has followed yet
	places []*Finding // of each of the Rules
	// exceptionsOnly is set while a MAP that has that option is read.
	exceptionsOnly bool

	trailExcludes     map[int][]Pattern
	variables         map[string]string
	user, password    string
	catalog           string // of the source's three-part names
	oldQuotes         bool
	ignoresReplicates bool // the file says so
	origins           []string
	retryDelay        time.Duration
	numbers           map[string]*Finding // of REPERROR, which only RAISEERROR can give
}

func newParser(home, name string) *parser {
	return &parser{
		File: &File{Name: name, Running: rule.Process{Manager: managerDefaults}}, home: home, rule: Rule{Trail: -1}, retryDelay: time.Minute,
		trailExcludes: map[int][]Pattern{}, numbers: map[string]*Finding{}, variables: map[string]string{}, honoured: map[string]*Finding{},
		allow: func(syntax.Path) error { return nil },
	}
}

func (p *parser) load(path string) error {
	if globals := filepath.Join(p.home, "GLOBALS"); filepath.Base(path) != "GLOBALS" {
		if err := p.readFile(globals); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		p.unused, p.Process = nil, ""
	}
	if strings.EqualFold(filepath.Base(path), "mgr.prm") {
		p.Process = Manager
	}
	return p.readFile(path)
}

func (p *parser) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return p.read(path, file)
}

// include takes only ordinary files: a pipe or a terminal would never end.
func (p *parser) include(path string) (string, io.ReadCloser, error) {
	if err := p.allow(syntax.Path{Name: path, Folder: "."}); err != nil {
		return "", nil, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.home, path)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", nil, errors.New("there is no such file; a relative path starts at the home")
	}
	file, err := os.Open(path)
	return path, file, err
}

func (p *parser) read(name string, r io.Reader) error {
	statements, err := syntax.ParseExpanding(name, r, p.include)
	for _, args := range statements {
		if k := known.byName[args.Peek()]; k != nil && k.standing == "" {
			p.Running.Statements = append(p.Running.Statements, args.String())
		}
		if args.Substitute(p.variable); args.More() {
			p.readParameter(args)
		}
		_ = args.Finish()
		for _, path := range args.Paths() {
			if err := p.allow(path); err != nil && path.Name != "" {
				p.add(path.Place, syntax.Unsupported, "%v", err)
			}
		}
		if p.recover(args); len(p.findings) >= syntax.MaxFindings && len(p.faults()) >= syntax.MaxFindings {
			break
		}
	}
	return err
}

// variable sees what SETENV has set so far.
func (p *parser) variable(name string) (string, bool) {
	if value, set := p.variables[name]; set {
		return value, true
	}
	return os.LookupEnv(name)
}

// recover records the statement's fault, if it has one, and lets reading go on.
func (p *parser) recover(args *syntax.Args) (failed bool) {
	fault := args.Recover()
	if fault != nil {
		p.findings = append(p.findings, fault)
	}
	return fault != nil
}

// here marks the term read last, for a finding that may come later.
func here(args *syntax.Args) *Finding { return args.Finding(syntax.Invalid, "") }

// add leaves out the notices beyond the limit, which keeps faults() cheap.
func (p *parser) add(place *Finding, kind syntax.Kind, format string, values ...any) {
	if limit := 10 * syntax.MaxFindings; len(p.findings) < limit || kind != syntax.Ignored {
		finding := *place
		finding.Kind, finding.Message = kind, fmt.Sprintf(format, values...)
		p.findings = append(p.findings, &finding)
	}
}

func (p *parser) noticef(args *syntax.Args, format string, values ...any) {
	p.add(here(args), syntax.Ignored, format, values...)
}

func (p *parser) faults() (faults []error) {
	for _, finding := range p.findings {
		if finding.Kind != syntax.Ignored {
			faults = append(faults, finding)
		}
	}
	return faults
}

func (p *parser) result(err error) (*File, error) {
	const shown = 10
	p.conclude()
	faults := p.faults()
	if len(faults) > shown {
		faults = append(faults[:shown], errors.New("and more, which trailgate checkprm lists"))
	}
	if err = cmp.Or(err, errors.Join(faults...)); err != nil {
		return nil, err
	}
	for _, notice := range p.findings {
		p.Notices = append(p.Notices, fmt.Sprintf("%s:%d: %s", notice.File, notice.Line, notice.Message))
	}
	return p.File, nil
}
