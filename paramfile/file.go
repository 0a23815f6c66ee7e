// Package paramfile reads the parameter files of Extracts and Replicats into
// typed, checked values. It opens no connection.
package paramfile

import (
	"fmt"
	"io"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// Process is the kind of group that a file configures.
type Process string

// The kinds of group.
const (
	Extract  Process = "EXTRACT"
	Replicat Process = "REPLICAT"
)

// File is a checked parameter file.
type File struct {
	// Name is what messages call the file.
	Name string
	// Process is empty if no parameter tells.
	Process Process
	// Group is in lower case, and empty if the file names none.
	Group string
	// Database is SOURCEDB or TARGETDB.
	Database Database
	// Trails are the prefixes given by EXTTRAIL.
	Trails []string
	// Publications are those named by STREAMINGOPTIONS.
	Publications []string
	// Rules are the TABLE or MAP statements, in order.
	Rules []Rule
	// Excludes name source tables that no rule selects.
	Excludes []Pattern
	Apply    Apply
	// Notices name the parameters that were accepted but have no effect.
	Notices []string
}

// Database says how to reach a database.
type Database struct {
	// Address is a URL, keyword/value pairs or the name of a service in
	// pg_service.conf. It may hold a password.
	Address string
}

// Rule is a TABLE or MAP statement, with the positional parameters in force there.
type Rule struct {
	Source Pattern
	// Target is set for MAP.
	Target    Pattern
	Truncates Choice
	// Where is the statement's file and line.
	Where string
}

// Choice is which of a pair such as GETTRUNCATES and IGNORETRUNCATES is in force.
type Choice uint8

// Unstated leaves the choice to the process.
const (
	Unstated Choice = iota
	Get
	Ignore
)

// Apply is how a Replicat applies changes. A zero number is one that the file
// does not set.
type Apply struct {
	NoBatchSQL    bool
	GroupTransOps int
	BatchTransOps int
	BytesPerQueue int
	OpsPerQueue   int
	OpsPerBatch   int
	Trace         bool
	// FireTriggers is DBOPTIONS NOSUPPRESSTRIGGERS.
	FireTriggers bool
}

// Parse reads a parameter file. An error gives the name, line and column, and
// quotes the line without its passwords.
func Parse(name string, r io.Reader) (*File, error) {
	statements, err := syntax.Parse(name, r)
	if err != nil {
		return nil, err
	}
	p := &parser{File: &File{Name: name}, known: parameters}
	for _, args := range statements {
		p.read(args)
		if err := args.Finish(); err != nil {
			return nil, err
		}
	}
	if p.unused != "" {
		p.Notices = append(p.Notices, p.unused+" has no effect: it applies only to the TABLE or MAP statements after it")
	}
	return p.File, nil
}

// parser is a File in the making, and the state of the positional parameters.
type parser struct {
	*File
	known     []parameter
	keyword   string // of the statement being read
	truncates Choice
	unused    string // a positional parameter that no rule has followed yet
}

func (p *parser) read(args *syntax.Args) {
	p.keyword = strings.ToUpper(args.Word("a parameter"))
	param, known := p.lookup(p.keyword)
	switch {
	case !known && p.ownerOf(p.keyword) != "":
		args.Failf("%s is an option of %s: write it on that line", args.Shown(), p.ownerOf(p.keyword))
		return
	case !known:
		args.Failf("%s is not a parameter that this release supports; docs/parameters.md lists them", args.Shown())
		return
	case p.Process == "":
		p.Process = param.process
	case param.process != "" && param.process != p.Process:
		args.Failf("%s belongs in the file of a group of kind %s, and this one is of kind %s", p.keyword, param.process, p.Process)
	}
	param.read(p, args)
}

func (p *parser) noticef(args *syntax.Args, format string, values ...any) {
	p.Notices = append(p.Notices, args.Where()+": "+fmt.Sprintf(format, values...))
}
