package mapping

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/slab"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Env is what the mappings of one process share. It serves one goroutine at a time.
type Env struct {
	// FollowsSchema is set if Carry gets every change to a table's columns.
	FollowsSchema bool
	// Row is the change being mapped, and Memory where its outputs go.
	Row    Row
	Memory *Memory
	// Database answers SQLEXEC.
	Database Database

	process paramfile.Process
	log     hclog.Logger
	facts   map[expr.Fact]string
	warned  map[string]bool

	// These are the state of look-ups.
	ctx                context.Context
	fault              error  // of the connection
	rows, transactions uint64 // begun so far
	answers            map[string]*answer
}

// Row is a source change, with all that expressions can know of it.
type Row struct {
	Op               trail.Op
	Old, New, Tokens []trail.Value
	// The rest is known only in a Replicat.
	Commit      *trail.Commit
	Position    trail.Position
	First, Last bool // of its transaction
	// Failure is set on the way to an exceptions table.
	Failure *Error
}

// Memory holds the rows that mappings make, until Reset.
type Memory struct {
	text   slab.Slab[byte]
	values slab.Slab[trail.Value]
}

// Reset takes all rows back.
func (m *Memory) Reset() {
	m.text.Reset()
	m.values.Reset()
}

// row returns one whose values are all absent.
func (m *Memory) row(width int) []trail.Value {
	row := m.values.Take(width)
	clear(row)
	return row
}

// keep takes a value that is not invalid.
func (m *Memory) keep(v expr.Value) trail.Value {
	switch v.State {
	case expr.Null:
		return trail.Value{Kind: trail.Null}
	case expr.Missing, expr.Unlogged:
		return trail.Value{}
	}
	text := m.text.Take(len(v.Text))
	copy(text, v.Text)
	return trail.Value{Kind: trail.Text, Text: text}
}

// NewEnv returns the environment of a group's process.
func NewEnv(process paramfile.Process, group string, log hclog.Logger) *Env {
	e := &Env{Memory: &Memory{}, process: process, log: log, warned: map[string]bool{}, answers: map[string]*answer{}}
	e.facts = map[expr.Fact]string{expr.GroupName: strings.ToUpper(group), expr.GroupType: string(process), expr.ProcessID: strconv.Itoa(os.Getpid())}
	// A fact that cannot be found out is NULL.
	if host, err := os.Hostname(); err == nil {
		e.facts[expr.HostName] = host
	}
	if account, err := user.Current(); err == nil {
		e.facts[expr.OSUser] = account.Username
	}
	return e
}

// Learn adds what is known of the databases. Mappings that exist already see it too.
func (e *Env) Learn(source trail.Source, own map[expr.Fact]string) {
	e.facts[expr.SourceName], e.facts[expr.SourceKind], e.facts[expr.SourceVersion] = source.Database, source.Kind, source.Version
	maps.Copy(e.facts, own)
}

// BeginTransaction lets the look-ups of EXEC TRANSACTION run again, for rows that have no commit.
func (e *Env) BeginTransaction() { e.transactions++ }

// Savepoint returns a function that forgets the answers from now on, for when
// what their statements did is undone.
func (e *Env) Savepoint() (rollBack func()) {
	before := maps.Clone(e.answers)
	return func() { e.answers = before }
}

// Reconnected forgets all answers, since it is not known what was committed.
func (e *Env) Reconnected() { clear(e.answers) }

// WarnOnce logs a warning unless it has, since tables are looked up again after each failure.
func (e *Env) WarnOnce(message string, pairs ...string) {
	if key := fmt.Sprint(message, pairs); !e.warned[key] {
		e.warned[key] = true
		args := make([]any, len(pairs))
		for i, text := range pairs {
			args[i] = text
		}
		e.log.Warn(message, args...)
	}
}

// Error is why a change did not reach a target.
type Error struct {
	// Code is what REPERROR knows it by, if it has one.
	Code    string
	Message string
	// OfDatabase is set if a server refused the change, and Fatal if REPERROR may not deal with it.
	OfDatabase, Fatal bool
}

func (e *Error) Error() string { return e.Message }

// Describe names a change by its table and key, for messages.
func Describe(table *trail.Table, op trail.Op, before, after []trail.Value) string {
	row := before
	if len(row) == 0 {
		row = after
	}
	var parts []string
	for _, keysOnly := range []bool{true, false} {
		for i := 0; i < len(row) && (keysOnly || len(parts) < 3); i++ {
			switch column := table.Columns[i]; {
			case keysOnly && !column.Key, row[i].Kind == trail.Absent:
			case row[i].Kind == trail.Null:
				parts = append(parts, column.Name+" = NULL")
			default:
				parts = append(parts, fmt.Sprintf("%s = %.60q", column.Name, row[i].Text))
			}
		}
		if len(parts) > 0 {
			break
		}
	}
	return fmt.Sprintf("%s on %s (%.300s)", op, table.Name, strings.Join(parts, ", "))
}
