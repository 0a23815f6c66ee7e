package adminclient

import (
	"context"
	"strings"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

func readLogin(args *syntax.Args) action {
	args.Choice("SOURCEDB")
	database := paramfile.Database{Address: args.Text("an address in quotes")}
	return func(ctx context.Context, c *Client) error {
		c.database = nil // after a failure, nothing may go to the previous database
		name, err := ops.Login(ctx, database)
		if err == nil {
			c.database = &database
			c.printf("Logged in to database %s.\n", name)
		}
		return err
	}
}

// withLogin makes an action that needs DBLOGIN.
func withLogin(run func(context.Context, *Client, paramfile.Database) error) action {
	return func(ctx context.Context, c *Client) error {
		database, err := c.loggedIn()
		if err != nil {
			return err
		}
		return run(ctx, c, database)
	}
}

func readAddTrandata(args *syntax.Args) action {
	pattern, err := paramfile.ParsePattern(args.Word("schema.table"))
	if err != nil {
		args.Failf("%v", err)
	}
	allColumns := args.Accept("ALLCOLS")
	return withLogin(func(ctx context.Context, c *Client, database paramfile.Database) error {
		tables, err := ops.AddTrandata(ctx, database, pattern, allColumns)
		for _, t := range tables {
			verb := "is already"
			if t.Changed {
				verb = "is now"
			}
			c.printf("The replica identity of %s %s %s.\n", t.Table, verb, strings.ToUpper(string(t.Identity)))
			if len(t.FrozenIn) > 0 {
				c.log.Warn("on YugabyteDB a slot keeps the replica identity that it found, so only new slots get this one", "table", t.Table, "slots", strings.Join(t.FrozenIn, ", "))
			}
		}
		return err
	})
}

func (c *Client) extract(group string) extract.Options {
	return extract.Options{Home: string(c.home), Group: group, Log: c.log}
}

func readRegister(args *syntax.Args) action {
	group, plugin := args.GroupName(), "test_decoding"
	if args.Accept("PGPLUGINTYPE") {
		plugin = args.Choice("pgoutput", "test_decoding", "yboutput")
	}
	return withLogin(func(ctx context.Context, c *Client, database paramfile.Database) error {
		made, err := extract.Register(ctx, c.extract(group), database, plugin)
		if err == nil {
			c.printf("Extract %s registered, with %s.\n", group, describe(made))
		}
		return err
	})
}

func readUnregister(args *syntax.Args) action {
	group := args.GroupName()
	if args.Accept("FORCE") {
		return func(ctx context.Context, c *Client) error {
			left, err := extract.Forget(ctx, c.extract(group))
			return c.confirm(err, "Extract %s unregistered in this home only. Drop %s on any server that still has the slot, or it keeps its log for ever.", group, describe(left))
		}
	}
	return withLogin(func(ctx context.Context, c *Client, database paramfile.Database) error {
		dropped, err := extract.Unregister(ctx, c.extract(group), database)
		if err == nil {
			c.printf("Extract %s unregistered; dropped %s.\n", group, describe(dropped))
		}
		return err
	})
}

func describe(r extract.Registration) string {
	slot := "replication slot " + r.Slot + " (" + r.Plugin + ")"
	if r.Publication == "" {
		return slot
	}
	return slot + " and publication " + r.Publication
}
