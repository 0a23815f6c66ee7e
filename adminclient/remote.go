package adminclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/command"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// remote is the Manager that CONNECT has pointed the client at.
type remote struct {
	*api.Client
	// login is the last DBLOGIN, with what was asked for it. The Manager remembers nothing.
	login   string
	answers map[string]string
}

// staysHere are the commands that the client runs itself, wherever it is connected.
var staysHere = []string{"CONNECT", "DISCONNECT", "OBEY", "ALLOWNESTED", "NOALLOWNESTED", "HISTORY", "HELP", "EXIT", "QUIT", "EDIT PARAMS"}

func readConnect(args *syntax.Args) action {
	address, files := args.Text("a URL such as https://host:7809"), map[string]string{}
	for args.More() {
		if args.Accept("DEPLOYMENT") || args.Accept("AS") {
			refuse(args, "a Manager has one home, and knows its callers by their tokens: give TOKENFILE")
		}
		option := args.Choice("TOKENFILE", "CAFILE")
		files[option] = args.Text("a file")
	}
	return func(ctx context.Context, c *Client) (err error) {
		c.remote, c.database, c.unconnected = nil, nil, true // after a failure, nothing may go to another home than the one that was meant
		var caFile string
		if files["CAFILE"] != "" {
			caFile = c.admin.Home.Path(files["CAFILE"])
		}
		manager, err := api.Dial(address, caFile)
		if err != nil {
			return err
		}
		if manager.Token, err = c.tokenFor(ctx, manager.URL.Hostname(), files["TOKENFILE"]); err != nil {
			return err
		}
		var s api.Session
		if err = manager.Call(ctx, http.MethodGet, "session", nil, &s); err == nil {
			c.remote, c.unconnected = &remote{Client: manager}, false
			c.give(s)
		}
		return c.confirm(err, "Connected to %s, with token %s (access %s).", manager.URL, s.Token, s.Access)
	}
}

func (c *Client) tokenFor(ctx context.Context, host, file string) (string, error) {
	path := c.admin.Home.TokenPathFor(host, file)
	switch token, err := home.ReadToken(path); {
	case !errors.Is(err, fs.ErrNotExist) || file != "":
		return token, err
	case !c.options.Interactive:
		return "", fmt.Errorf("there is no token for %s: put one into %s, or name its file with TOKENFILE", host, path)
	}
	token, err := c.ask(ctx, "Token: ", true)
	return strings.TrimSpace(token), err
}

func disconnect(_ context.Context, c *Client) error {
	c.remote, c.database, c.unconnected = nil, nil, false
	return c.confirm(nil, "Commands now act on the home %s of this machine.", c.admin.Home)
}

var errUnconnected = errors.New("the last CONNECT has failed: run it again or, to work on this machine's home, run DISCONNECT")

// forward has the Manager run a command, as often as that has a question.
func (c *Client) forward(ctx context.Context, step command.Step[action]) error {
	r := c.remote
	request := api.Command{Command: step.Source, Login: r.login, Interactive: c.options.Interactive, Answers: map[string]string{}}
	if step.Name == "DBLOGIN" {
		r.login, r.answers = "", nil
	}
	for {
		sent := request
		sent.Answers = maps.Clone(request.Answers)
		for question, answer := range r.answers {
			sent.Answers[loginMark+question] = answer
		}
		var o api.Outcome
		if err := r.Call(ctx, http.MethodPost, "commands", sent, &o); err != nil {
			return err
		}
		c.sayAll(o.Output)
		for _, warning := range o.Warnings {
			c.admin.Log.Warn(warning)
		}
		if c.give(o.Result); o.OK && step.Name == "DBLOGIN" {
			r.login, r.answers = step.Source, request.Answers
		}
		if o.OK {
			return nil
		} else if o.Question == nil {
			return errors.New(o.Error)
		}
		answer, err := c.ask(ctx, o.Question.Text, o.Question.Secret)
		if request.Answers[o.Question.Text] = answer; err != nil {
			return err
		}
	}
}

// editRemotely is EDIT PARAMS on a copy, in which each password is ***.
func (c *Client) editRemotely(ctx context.Context, name string) error {
	var text ops.Text
	if err := c.remote.Call(ctx, http.MethodGet, "params/"+name, nil, &text); err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "trailgate-edit-")
	path := filepath.Join(folder, filepath.Base(text.File))
	if err = cmp.Or(err, os.WriteFile(path, []byte(text.Text), 0o600)); err != nil {
		return err
	}
	var v ops.Verdict
	err = c.edit(ctx, path, func() ([]*paramfile.Finding, bool, error) {
		edited, err := os.ReadFile(path)
		if err != nil || string(edited) == text.Text {
			return nil, true, err
		}
		changed := ops.Text{Version: text.Version}
		if changed.Text, err = syntax.ReadText(path, bytes.NewReader(edited), syntax.MaxSize); err == nil {
			err = c.remote.Call(ctx, http.MethodPut, "params/"+name, changed, &v)
		}
		return v.Findings, v.Runs, err
	})
	if err := c.tellOfEdit(text.File, path, v.Runs, err); err != nil {
		return err
	}
	return os.RemoveAll(folder)
}
