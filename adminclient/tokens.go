package adminclient

import (
	"context"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
)

func readAddToken(args *syntax.Args) action {
	name := args.KeyName()
	args.Choice("ACCESS")
	access := home.Access(args.Choice(string(home.ReadOnly), string(home.Deliver), string(home.Full)))
	return func(ctx context.Context, c *Client) error {
		token, err := c.admin.AddToken(ctx, name, access)
		if err == nil {
			c.give(map[string]string{"name": name, "token": token})
		}
		return c.confirm(err, "Token %s added. It is shown only now:\n%s", name, token)
	}
}

func infoTokens(_ context.Context, c *Client) error {
	all, err := c.admin.Tokens()
	const line = "%-20s %-8s %s"
	c.say(line+"\n"+line, "Name", "Access", "Created", ops.OwnToken, home.Full, "in dircrd/manager.token")
	for _, g := range all {
		c.say(line, g.Name, g.Access, showTime(g.Created, toTheMinute, ""))
	}
	list(c, all)
	return err
}

func readDeleteToken(args *syntax.Args) action {
	name := args.KeyName()
	return func(ctx context.Context, c *Client) error {
		return c.confirm(c.admin.DeleteToken(ctx, name), "Token %s deleted.", name)
	}
}
