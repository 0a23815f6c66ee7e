package logdump

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/prompt"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/trail"
)

// Session runs logdump's commands.
type Session struct {
	home             home.Home
	log              hclog.Logger
	printer          printer
	include, exclude Filter
	exited           bool

	scanner *scanner      // nil until OPEN
	shown   *trail.Commit // of the change that was passed last
	// seq is the file in hand. With oneFile, reading stops at its end.
	seq     uint32
	oneFile bool
}

// NewSession returns one whose relative paths start at the home. It must be closed.
func NewSession(h home.Home, out io.Writer, json bool, log hclog.Logger) *Session {
	return &Session{home: h, log: log, printer: printer{Writer: bufio.NewWriter(out), json: json}}
}

// Close releases the open file.
func (s *Session) Close() {
	if s.scanner != nil {
		s.scanner.reader.Close()
	}
}

// Run runs a script, and stops at its first failing command.
func (s *Session) Run(ctx context.Context, name string, script io.Reader) error {
	steps, err := commands().Parse(name, script)
	for i := 0; i < len(steps) && err == nil && !s.exited; i++ {
		if err = errors.Join(steps[i].Action(ctx, s), s.printer.Flush()); err != nil {
			err = fmt.Errorf("%s: %w", steps[i].Name, err)
		}
	}
	return err
}

// Prompt reads commands at the terminal. It hands each failure to report, and goes on.
func (s *Session) Prompt(ctx context.Context, report func(error)) error {
	t, err := prompt.Open()
	if err != nil {
		return err
	}
	defer t.Close()
	return t.Loop(ctx, prompt.Session{
		Label: func() string { return "logdump> " }, History: &prompt.History{},
		Complete: func(line string) (string, []string) { return commands().Complete(line, nil) },
		Run: func(ctx context.Context, line string) bool {
			if err := s.Run(ctx, "command", strings.NewReader(line)); err != nil {
				report(err)
			}
			return s.exited
		},
	})
}

// note is for people, so it stays out of JSON.
func (s *Session) note(format string, args ...any) {
	if s.printer.json {
		s.log.Info(fmt.Sprintf(format, args...))
	} else {
		s.printer.line(format, args...)
	}
}

// open takes a file's neighbours too, since a transaction may begin or end in them.
func (s *Session) open(path string) error {
	files, err := s.home.Find(context.Background(), path)
	if err != nil {
		return err
	}
	seqs, err := files.List()
	if err != nil {
		return err
	}
	if s.oneFile = files.Path(seqs[0]) == s.home.Files(path).String(); s.oneFile {
		files = files.WithNeighbours()
	}
	s.printer.files = files
	return s.goToFile(seqs[0])
}

func (s *Session) goToFile(seq uint32) error {
	err := s.goTo(Options{From: &trail.Position{Seq: seq}})
	if err == nil {
		s.seq = seq
		s.note("Current LogTrail is %s", s.printer.files.Path(seq))
	}
	return err
}

func (s *Session) scannerAt(o Options) (*scanner, error) {
	o.Files, o.Log, o.Uncommitted = s.printer.files, s.log, true
	return o.scanner()
}

func (s *Session) goTo(o Options) error {
	next, err := s.scannerAt(o)
	if err == nil {
		s.Close()
		s.scanner, s.shown = next, nil
	}
	return err
}

// start is where what is open begins.
func (s *Session) start() Options {
	if s.oneFile {
		return Options{From: &trail.Position{Seq: s.seq}}
	}
	return Options{}
}

// scan hands the changes that pass the filters to visit, until that returns
// false or what is open ends. The change that it refuses is the next one still.
func (s *Session) scan(ctx context.Context, from *scanner, visit func(change) (bool, error)) (ended bool, err error) {
	for ; ; from.advance() {
		c, err := from.peek(ctx)
		switch {
		case errors.Is(err, trail.ErrEnd):
			return true, checkTail(from.reader.Tail())
		case err != nil:
			return false, err
		case s.oneFile && c.Position.Seq > s.seq:
			return true, nil
		case !s.include.passes(c) || s.exclude.touches(c):
			continue
		}
		if more, err := visit(c); !more || err != nil {
			return false, err
		}
	}
}

// next goes over n changes, and prints them if show is set.
func (s *Session) next(ctx context.Context, n int, show bool) error {
	ended, err := s.scan(ctx, s.scanner, func(c change) (_ bool, err error) {
		if n == 0 {
			return false, nil
		}
		if n, s.shown = n-1, c.commit; !s.oneFile {
			s.seq = c.Position.Seq
		}
		if show {
			err = s.printer.change(c)
		}
		return true, err
	})
	if ended && n > 0 && s.oneFile {
		s.note("End of the file. NEXTTRAIL opens the next.")
	} else if ended && n > 0 {
		s.note("End of the trail.")
	}
	return err
}

// find shows the first change from here on for which is holds.
func (s *Session) find(ctx context.Context, is func(change) bool) error {
	if _, err := s.scan(ctx, s.scanner, func(c change) (bool, error) { return !is(c), nil }); err != nil {
		return err
	}
	return s.next(ctx, 1, true)
}

// toEnd goes beyond the last change or, with last, to that change's transaction.
func (s *Session) toEnd(ctx context.Context, last bool) error {
	var id trail.CommitID
	err := s.goTo(s.start())
	if err == nil {
		_, err = s.scan(ctx, s.scanner, func(c change) (bool, error) {
			if c.commit != nil {
				id = c.commit.ID
			}
			return true, nil
		})
	}
	if err != nil || !last || id.IsZero() {
		return err
	}
	return s.goTo(Options{Start: trail.After(id.Previous())})
}

func (s *Session) count(ctx context.Context, byTable bool) error {
	all, err := s.scannerAt(s.start())
	if err != nil {
		return err
	}
	defer all.reader.Close()
	counts := tally{}
	all.uncommitted = false
	if _, err = s.scan(ctx, all, func(c change) (bool, error) { counts.add(c, &s.include); return true, nil }); err != nil {
		return err
	}
	return s.printer.tally(counts, byTable)
}

func (s *Session) showHeader() error {
	info, err := s.printer.files.Head(s.seq)
	if err != nil {
		return err
	}
	if s.printer.json {
		return terminal.JSON(&s.printer, info)
	}
	from := info.Source
	s.printer.line("File %d of trail %s", s.seq, info.ID)
	s.printer.line("    source: database %s of %s %s, system %s, encoding %s", from.Database, from.Kind, from.Version, from.System, from.Encoding)
	s.printer.line("    slot: %s (%s), since %s", cmp.Or(from.Slot, "none"), from.Plugin, from.Since)
	if info.KeyID != "" {
		s.printer.line("    encrypted with key %s (%s)", info.KeyName, info.KeyID)
	}
	return nil
}
