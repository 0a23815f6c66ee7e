// Package adminclient runs the commands that set up, run and inspect the groups
// of a home.
package adminclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/command"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/prompt"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/paramfile"
)

// Options say which home a Client is for, and how it talks.
type Options struct {
	Home string
	// Program is the trailgate that START runs. The default is the one on PATH.
	Program string
	// Out gets the results: as text or, with JSON, as one object for each command.
	Out  io.Writer
	JSON bool
	// Log gets the warnings, and may be nil.
	Log hclog.Logger
	// Interactive lets the client ask questions, if standard input is a terminal.
	Interactive bool
}

// Client is a session: a DBLOGIN holds for the commands after it.
type Client struct {
	options  Options
	admin    ops.Admin
	commands command.Table[action]
	history  *prompt.History
	terminal *prompt.Terminal // nil until it is needed

	database *paramfile.Database
	// depth counts the OBEY files that are open.
	depth           int
	nesting, exited bool
	outcome         *api.Outcome // of the command in hand
	// remote is set after a CONNECT, and unconnected if that has failed.
	remote      *remote
	unconnected bool
	// job is set if the client works for a Manager's caller.
	job *api.Job
}

type action func(context.Context, *Client) error

// New returns a client, which must be closed.
func New(opts Options) *Client {
	opts.Log, opts.Interactive = cmp.Or(opts.Log, hclog.NewNullLogger()), opts.Interactive && prompt.Available()
	c := &Client{options: opts, commands: commands()}
	c.admin = ops.Admin{Home: home.Home(opts.Home), Program: cmp.Or(opts.Program, "trailgate"), Log: c.newLog()}
	c.history = &prompt.History{Path: c.admin.Home.Path("dirpcs/admin.history")}
	return c
}

// Close gives the terminal back.
func (c *Client) Close() {
	if c.terminal != nil {
		c.terminal.Close()
	}
}

// Run runs a script, and stops at its first failing command. If one is
// mistyped, none runs. The name is for messages.
func (c *Client) Run(ctx context.Context, name string, script io.Reader) error {
	steps, err := c.commands.Parse(name, script)
	if err != nil {
		c.finish(&api.Outcome{}, err)
	}
	for i := 0; i < len(steps) && err == nil && !c.exited; i++ {
		err = c.run(ctx, steps[i])
	}
	return err
}

// changing are the verbs of the commands that ggserr.log tells of.
var changing = strings.Fields("ADD ALTER CLEANUP DECOMMISSION DELETE EDIT EXPORT IMPORT KILL PURGE REGISTER RELOAD RENEW REPAIR RESTART START STOP UNREGISTER")

func (c *Client) run(ctx context.Context, step command.Step[action]) error {
	o := &api.Outcome{Command: step.Name}
	outer := c.outcome
	c.outcome, c.admin.Approve = o, func(loss string) error { return c.approve(ctx, loss, step.Forced) }
	err := c.perform(ctx, step)
	c.finish(o, err)
	if c.outcome = outer; err == nil {
		return nil
	}
	if strings.HasPrefix(step.Where, typed+":") {
		return fmt.Errorf("%s: %w", step.Name, err)
	}
	return fmt.Errorf("%s: %s: %w", step.Where, step.Name, err)
}

func (c *Client) perform(ctx context.Context, step command.Step[action]) error {
	switch here := slices.Contains(staysHere, step.Name); {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.unconnected && (!here || step.Name == "EDIT PARAMS"):
		return errUnconnected
	case c.remote != nil && !here:
		return c.forward(ctx, step)
	}
	err := step.Action(ctx, c)
	verb := strings.Fields(step.Name)[0]
	// A group's own log tells what it was sent, but not by whom.
	if c.remote == nil && c.outcome.Question == nil && (slices.Contains(changing, verb) || c.job != nil && verb == "SEND") {
		c.admin.Record(step.Text, err)
	}
	return err
}

// typed names the script that is one line from the prompt.
const typed = "command"

// Prompt reads commands at the terminal until EXIT, Ctrl-D or the end of ctx.
// Ctrl-C cancels one. It hands each failure to report, and goes on.
func (c *Client) Prompt(ctx context.Context, report func(error)) error {
	if err := c.openTerminal(); err != nil {
		return err
	}
	return c.terminal.Loop(ctx, prompt.Session{
		Label: c.label, History: c.history,
		Complete: func(line string) (string, []string) { return c.commands.Complete(line, c.words) },
		Run: func(ctx context.Context, line string) bool {
			if err := c.Run(ctx, typed, strings.NewReader(line)); err != nil {
				report(err)
			}
			return c.exited
		},
	})
}

func (c *Client) label() string {
	if c.remote != nil {
		return "trailgate " + terminal.Text(c.remote.URL.Host) + "> "
	}
	return "trailgate> "
}

func (c *Client) openTerminal() (err error) {
	if c.terminal == nil {
		c.terminal, err = prompt.Open()
	}
	return err
}

func (c *Client) ask(ctx context.Context, question string, secret bool) (string, error) {
	if c.job != nil {
		return c.answerOfJob(question, secret)
	}
	if err := c.openTerminal(); err != nil {
		return "", err
	}
	last := strings.LastIndexByte(question, '\n') + 1
	fmt.Fprint(os.Stderr, terminal.Text(question[:last]))
	return c.terminal.Ask(ctx, terminal.Text(question[last:]), secret)
}

func (c *Client) agrees(ctx context.Context, question string) bool {
	answer, _ := c.ask(ctx, question+" (y/n) ", false) // no answer is no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

var errDeclined = errors.New("cancelled")

func (c *Client) approve(ctx context.Context, loss string, forced bool) error {
	if forced || !c.options.Interactive {
		c.say("%s", loss)
		return nil
	}
	if !c.agrees(ctx, loss+"\nGo on?") {
		return errDeclined
	}
	return nil
}

const maxObeyDepth = 16

func readObey(args *syntax.Args) action {
	path := args.Text("a file of commands")
	return func(ctx context.Context, c *Client) error {
		switch {
		case c.depth > 0 && !c.nesting:
			return errors.New("this is an OBEY file already: put ALLOWNESTED before it")
		case c.depth == maxObeyDepth:
			return fmt.Errorf("OBEY files nest deeper than %d: does one obey itself?", maxObeyDepth)
		}
		file, err := os.Open(c.admin.Home.Path(path))
		if err != nil {
			return err
		}
		defer file.Close()
		c.depth++
		defer func() { c.depth-- }()
		return c.Run(ctx, path, file)
	}
}

// setting makes a command that only changes the session.
func setting(change func(*Client)) func(*syntax.Args) action {
	return noArguments(func(_ context.Context, c *Client) error {
		change(c)
		return nil
	})
}

func noArguments(run action) func(*syntax.Args) action {
	return func(*syntax.Args) action { return run }
}
