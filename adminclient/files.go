package adminclient

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// readFileName reads what a parameter file goes by.
func readFileName(args *syntax.Args) string {
	switch {
	case args.Accept("./GLOBALS"):
		return "globals"
	case args.Accept("MANAGER"):
		return home.Manager
	}
	return args.GroupName()
}

func readViewParams(args *syntax.Args) action {
	name := readFileName(args)
	return func(_ context.Context, c *Client) error {
		text, err := c.admin.ParamsText(name)
		list(c, []viewed{{c.admin.Home.ParamsPath(name), err == nil}})
		return c.confirm(err, "%s", strings.TrimSuffix(text, "\n"))
	}
}

func readViewReport(args *syntax.Args) action {
	return each(rule.Groups{Pattern: readFileName(args)}, ops.Admin.Select, func(ctx context.Context, c *Client, g ops.Group) (viewed, error) {
		return c.view(ctx, c.admin.Home.ReportPath(g.Name), "it has not run yet")
	})
}

func readViewDiscard(args *syntax.Args) action {
	return each(rule.Groups{Pattern: args.GroupName()}, ops.Admin.Known, func(ctx context.Context, c *Client, g ops.Group) (viewed, error) {
		path, err := c.admin.DiscardPath(g)
		if err != nil {
			return viewed{}, err
		}
		return c.view(ctx, path, "nothing has been discarded")
	})
}

func viewMessages(ctx context.Context, c *Client) error {
	file, err := c.view(ctx, logs.MessagesPath(c.admin.Home), "nothing has happened yet")
	list(c, []viewed{file})
	return err
}

// viewed is a file whose lines are the command's output.
type viewed struct {
	File   string `json:"file"`
	Exists bool   `json:"exists"`
}

func (c *Client) view(ctx context.Context, path, ifAbsent string) (viewed, error) {
	if err := c.admin.Readable(path); err != nil {
		return viewed{}, err
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return viewed{File: path}, c.confirm(nil, "There is no %s: %s.", path, ifAbsent)
	}
	if err != nil {
		return viewed{}, err
	}
	defer file.Close()
	for lines := bufio.NewReader(file); err == nil; {
		var line string
		if line, err = lines.ReadString('\n'); line != "" {
			c.say("%s", strings.TrimSuffix(line, "\n"))
		}
		err = cmp.Or(err, ctx.Err())
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return viewed{File: path, Exists: true}, err
}

func readEditParams(args *syntax.Args) action {
	name := readFileName(args)
	return func(ctx context.Context, c *Client) error {
		if !c.options.Interactive && os.Getenv("EDITOR")+os.Getenv("VISUAL") == "" {
			return errors.New("there is no terminal for an editor, and $EDITOR names no other program")
		}
		ctx = context.WithoutCancel(ctx) // a Ctrl-C was meant for the editor
		if c.remote != nil {
			return c.editRemotely(ctx, name)
		}
		draft, err := c.admin.DraftParams(name)
		if err != nil {
			return err
		}
		changed := false
		if err = c.edit(ctx, draft.Path, draft.Check); err == nil {
			changed, err = draft.Save(ctx)
		}
		if err := c.tellOfEdit(c.admin.Home.ParamsPath(name), draft.Path, changed, err); err != nil {
			return err
		}
		return draft.Discard()
	}
}

func (c *Client) tellOfEdit(path, draft string, changed bool, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("%w. %s is as it was, and your text is kept in %s", err, path, draft)
	case !changed:
		c.say("Nothing is written to %s.", path)
	default:
		c.say("%s is saved. A running process takes it in at its next start.", path)
	}
	return nil
}

func (c *Client) edit(ctx context.Context, draft string, check func() ([]*paramfile.Finding, bool, error)) error {
	for {
		// The variable is the user's own command, and may have arguments. The path stays one.
		editor := cmp.Or(os.Getenv("EDITOR"), os.Getenv("VISUAL"), "vi")
		cmd := exec.Command("sh", "-c", editor+` "$1"`, "editor", draft)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("the editor, %s, failed (%w); $EDITOR names another", editor, err)
		}
		findings, runs, err := check()
		for _, f := range findings {
			c.say("%v", f)
		}
		if list(c, findings); err != nil || runs {
			return err
		}
		if !c.options.Interactive || !c.agrees(ctx, "No process could start by this file. Edit it again?") {
			return errors.New("no process could start by that text")
		}
	}
}
