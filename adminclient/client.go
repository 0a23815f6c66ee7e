// Package adminclient runs the commands that set up and inspect the groups of
// a home.
package adminclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/paramfile"
)

// Client is a session: a DBLOGIN holds for the commands after it.
type Client struct {
	home     home.Home
	out      io.Writer
	log      hclog.Logger
	commands []command
	database *paramfile.Database
	exited   bool
}

// New returns a client for the home in dir. Results go to out, and warnings to
// log, which may be nil.
func New(dir string, out io.Writer, log hclog.Logger) *Client {
	if log == nil {
		log = hclog.NewNullLogger()
	}
	return &Client{home: home.Home(dir), out: out, log: log, commands: commands}
}

// Run runs a script, and stops at its first failing command. If one is
// mistyped, none runs. The name is for messages.
func (c *Client) Run(ctx context.Context, name string, script io.Reader) error {
	actions, err := c.parse(name, script)
	for i := 0; i < len(actions) && err == nil && !c.exited; i++ {
		err = actions[i](ctx, c)
	}
	return err
}

func (c *Client) parse(name string, script io.Reader) ([]action, error) {
	statements, err := syntax.Parse(name, script)
	actions := make([]action, len(statements))
	for i := 0; i < len(statements) && err == nil; i++ {
		actions[i], err = c.read(statements[i])
	}
	return actions, err
}

func (c *Client) read(args *syntax.Args) (action, error) {
	if !args.More() {
		return nil, args.Finish() // it could not be parsed
	}
	for _, command := range c.commands {
		if !args.Accept(strings.Fields(command.name)...) {
			continue
		}
		where, run := args.Where(), command.read(args)
		if err := args.Finish(); err != nil {
			return nil, fmt.Errorf("%w\n  usage: %s", err, command.usage())
		}
		return func(ctx context.Context, c *Client) error {
			if err := run(ctx, c); err != nil {
				return fmt.Errorf("%s: %s: %w", where, command.name, err)
			}
			return nil
		}, nil
	}
	args.Word("a command")
	args.Failf("this is not a command that this release has; HELP lists them")
	return nil, args.Finish()
}

// Prompt reads commands line by line until EXIT, the end of input or that of
// ctx. It hands each failure to report, and goes on.
func (c *Client) Prompt(ctx context.Context, in io.Reader, report func(error)) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, syntax.MaxSize)
	scanned := make(chan bool, 1)
	for !c.exited {
		c.printf("trailgate> ")
		go func() { scanned <- lines.Scan() }() // a read from a terminal cannot be cancelled
		select {
		case <-ctx.Done():
			c.printf("\n")
			return nil
		case more := <-scanned:
			if errors.Is(lines.Err(), bufio.ErrTooLong) {
				return errors.New("the line is longer than 1 MiB, the limit for commands")
			}
			if !more {
				c.printf("\n")
				return lines.Err()
			}
		}
		if err := c.Run(ctx, "command", strings.NewReader(lines.Text())); err != nil {
			report(err)
		}
	}
	return nil
}

func (c *Client) printf(format string, args ...any) {
	_, _ = io.WriteString(c.out, terminal.Text(fmt.Sprintf(format, args...))) // the command's work is done either way
}

func (c *Client) loggedIn() (paramfile.Database, error) {
	if c.database == nil {
		return paramfile.Database{}, errors.New("log in first: DBLOGIN SOURCEDB 'postgres://user@host/database'")
	}
	return *c.database, nil
}
