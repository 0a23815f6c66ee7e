// Package logs takes what a process logs to its report, to the home's
// ggserr.log, and to whoever started it.
package logs

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/terminal"
)

// MessagesPath returns the log that all of a home's processes share.
func MessagesPath(h home.Home) string { return h.Path("ggserr.log") }

// New returns a logger that is safe on a terminal. It passes on lines of every level.
func New(w io.Writer, json bool) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: terminal.Writer(w), JSONFormat: json, Level: hclog.Debug})
}

// Messages returns a logger for ggserr.log.
func Messages(h home.Home, json bool) hclog.Logger {
	return New(&file{path: MessagesPath(h), limit: maxFileSize}, json)
}

// Log is a process's logger. A line that cannot be written is dropped: a full
// disk must be reported by what it stops.
type Log struct {
	hclog.Logger
	caller, report, messages hclog.Logger
	file                     *file
	json                     bool

	mu       sync.Mutex
	level    hclog.Level
	repeats  bool
	throttle throttle
}

// To returns a log that has no files. Caller may be nil.
func To(caller hclog.Logger, options rule.Log) *Log {
	none := hclog.NewNullLogger()
	l := &Log{caller: cmp.Or(caller, none), report: none, messages: none, json: options.JSON}
	front := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	front.RegisterSink(sink{l})
	l.Logger = front
	l.Set(options)
	return l
}

// Open starts a new report, which opens with what heading returns.
func Open(h home.Home, name string, caller hclog.Logger, options rule.Log, heading func() []string) *Log {
	l := To(caller, options)
	l.file = &file{path: h.ReportPath(name), limit: maxFileSize, heading: func() string { return l.format("parameters", heading()) }}
	l.report, l.messages = New(l.file, l.json).Named(name), Messages(h, l.json).Named(name)
	if err := l.file.age(0); err != nil && !os.IsNotExist(err) {
		l.Warn("the last report cannot be put aside", "cause", err)
	}
	return l
}

// Set changes what may change while the process runs.
func (l *Log) Set(options rule.Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.level, l.repeats = hclog.LevelFromString(cmp.Or(options.Level, "INFO")), options.Repeats
}

// Record puts a line into both files, whatever the level, and tells no one else.
func (l *Log) Record(level hclog.Level, message string, args ...any) {
	l.report.Log(level, message, args...)
	l.messages.Log(level, message, onOneLine(args)...)
}

// Note logs a line of level INFO that belongs in ggserr.log too.
func (l *Log) Note(message string, args ...any) {
	l.caller.Info(message, args...)
	l.Record(hclog.Info, message, args...)
}

// Report puts a line into the report alone, whatever the level.
func (l *Log) Report(message string, args ...any) { l.report.Info(message, args...) }

// Block puts lines into the report as they are.
func (l *Log) Block(title string, lines []string) {
	if l.file != nil {
		_, _ = io.WriteString(l.file, l.format(title, lines))
	}
}

func (l *Log) format(title string, lines []string) string {
	if !l.json {
		return terminal.Text(strings.Join(lines, "\n")) + "\n\n"
	}
	var b strings.Builder
	New(&b, true).Info(title, "lines", lines)
	return b.String()
}

// Close tells of the lines that were held back.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.summarize(time.Now())
}

func (l *Log) summarize(now time.Time) {
	for _, summary := range l.throttle.restart(now) {
		l.write(summary)
	}
}

func (l *Log) write(line line) {
	l.caller.Log(line.level, line.message, line.args...)
	l.report.Log(line.level, line.message, line.args...)
	if line.level >= hclog.Warn {
		l.messages.Log(line.level, line.message, onOneLine(line.args)...)
	}
}

// onOneLine keeps a cause where grep finds it.
func onOneLine(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if text := fmt.Sprint(arg); strings.Contains(text, "\n") {
			args[i] = strings.Join(strings.Fields(text), " ")
		}
	}
	return args
}

type sink struct{ *Log }

func (s sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); s.throttle.isDue(now) {
		s.summarize(now)
	}
	if l := (line{level, message, args}); level >= s.level && (level < hclog.Warn || s.repeats || s.throttle.admits(l)) {
		s.write(l)
	}
}
