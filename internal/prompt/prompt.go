// Package prompt talks to a person at the terminal that is standard input.
package prompt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// Available reports whether there is such a terminal.
func Available() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// Terminal leaves the terminal in its usual mode except while it reads, so that
// Ctrl-C and editors work in between.
type Terminal struct {
	// editor is nil if standard output cannot show a line being edited.
	editor         *liner.State
	usual, editing liner.ModeApplier
	plain          *bufio.Reader
}

// Open must be followed by Close.
func Open() (t *Terminal, err error) {
	t = &Terminal{plain: bufio.NewReader(os.Stdin)}
	if t.usual, err = liner.TerminalMode(); err != nil {
		return nil, err
	}
	if width, _, _ := term.GetSize(int(os.Stdout.Fd())); width == 0 || !liner.TerminalSupported() {
		return t, nil
	}
	t.editor = liner.NewLiner()
	t.editor.SetCtrlCAborts(true)
	t.editor.SetTabCompletionStyle(liner.TabPrints)
	t.editing, err = liner.TerminalMode()
	return t, errors.Join(err, t.usual.ApplyMode())
}

// Close leaves the terminal as it was found.
func (t *Terminal) Close() {
	if t.editor != nil {
		_ = t.editor.Close()
	}
	_ = t.usual.ApplyMode() // there may be no terminal any more
}

// Ask returns a line. Ctrl-C gives context.Canceled, and Ctrl-D io.EOF.
func (t *Terminal) Ask(ctx context.Context, question string, secret bool) (string, error) {
	type answer struct {
		line string
		err  error
	}
	answered := make(chan answer, 1)
	go func() { // a read from a terminal cannot be cancelled
		line, err := t.read(question, secret)
		answered <- answer{line, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case a := <-answered:
		if errors.Is(a.err, liner.ErrPromptAborted) {
			return "", context.Canceled
		}
		return a.line, a.err
	}
}

func (t *Terminal) read(question string, secret bool) (string, error) {
	if t.editor == nil {
		fmt.Fprint(os.Stderr, question)
		if secret {
			defer fmt.Fprintln(os.Stderr)
			line, err := term.ReadPassword(int(os.Stdin.Fd()))
			return string(line), err
		}
		line, err := t.plain.ReadString('\n')
		return strings.TrimSuffix(line, "\n"), err
	}
	if err := t.editing.ApplyMode(); err != nil {
		return "", err
	}
	defer func() { _ = t.usual.ApplyMode() }()
	if secret {
		return t.editor.PasswordPrompt(question)
	}
	return t.editor.Prompt(question)
}

// Session is what a prompt is for.
type Session struct {
	Label   func() string
	History *History
	// Complete returns the words that can finish a line's last one, and what precedes that.
	Complete func(line string) (head string, words []string)
	// Run reports its own failures. Ctrl-C ends its context.
	Run func(ctx context.Context, line string) (exit bool)
}

// Loop runs lines until one says to exit, or until the input or ctx ends.
func (t *Terminal) Loop(ctx context.Context, s Session) error {
	unheeded := make(chan os.Signal, 1) // between commands, Ctrl-C must not end the process
	signal.Notify(unheeded, os.Interrupt)
	defer signal.Stop(unheeded)
	t.equip(s)
	for {
		line, err := t.Ask(ctx, s.Label(), false)
		switch {
		case ctx.Err() != nil || errors.Is(err, io.EOF):
			fmt.Fprintln(os.Stderr)
			return nil
		case errors.Is(err, context.Canceled):
			continue
		case err != nil:
			return err
		}
		if s.History.add(line) && t.editor != nil {
			t.editor.AppendHistory(line)
		}
		command, stop := signal.NotifyContext(ctx, os.Interrupt)
		exit := s.Run(command, line)
		if stop(); exit {
			return nil
		}
	}
}

func (t *Terminal) equip(s Session) {
	if t.editor == nil {
		return
	}
	for _, line := range s.History.Lines() {
		t.editor.AppendHistory(line)
	}
	t.editor.SetWordCompleter(func(line string, at int) (string, []string, string) {
		runes := []rune(line)
		head, words := s.Complete(string(runes[:at]))
		if len(words) == 1 {
			words[0] += " "
		}
		return head, words, string(runes[at:])
	})
}
