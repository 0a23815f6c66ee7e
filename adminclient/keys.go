package adminclient

import (
	"context"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

func readKeyName(args *syntax.Args) string {
	if !args.More() || args.Peek() == "TO" {
		return rule.DefaultKey
	}
	return args.KeyName()
}

func readMakeKey(renew bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		name := readKeyName(args)
		return func(ctx context.Context, c *Client) error {
			key, err := c.admin.MakeKey(ctx, name, renew)
			if err == nil {
				c.give(map[string]string{"name": name, "id": key.ID()})
			}
			return c.confirm(err, "Key %s made, for each trail file that is begun from now on. Nothing can read those without it: keep a copy elsewhere, by EXPORT MASTERKEY %s TO file.", key, name)
		}
	}
}

func readInfoKeys(args *syntax.Args) action {
	var name string
	if args.More() {
		name = args.KeyName()
	}
	return func(_ context.Context, c *Client) error {
		keys, err := c.admin.Keys(name)
		if list(c, keys); len(keys) == 0 {
			return c.confirm(err, "There are no keys.")
		}
		const line = "%-20s %-17s %-17s %s"
		c.say(line, "Name", "Id", "Created", "Use")
		for _, k := range keys {
			c.say(line, k.Name, k.ID, showTime(k.Created, toTheMinute, ""), map[bool]string{true: "current", false: "for reading"}[k.Current])
		}
		return err
	}
}

func readExportKeys(args *syntax.Args) action {
	name := readKeyName(args)
	args.Choice("TO")
	path := args.Path("a file", "")
	return func(_ context.Context, c *Client) error {
		n, err := c.admin.ExportKeys(name, path)
		return c.confirm(err, "%s has the %d keys named %s. Whoever has that file can read their trails.", c.admin.Home.Path(path), n, name)
	}
}

func readImportKeys(args *syntax.Args) action {
	args.Choice("FROM")
	path := args.Path("a file", "")
	return func(ctx context.Context, c *Client) error {
		n, err := c.admin.ImportKeys(ctx, path)
		return c.confirm(err, "Imported %d new keys.", n)
	}
}

func readDeleteKey(args *syntax.Args) action {
	id := strings.ToLower(args.Text("a key's id, as INFO MASTERKEY shows it"))
	return func(ctx context.Context, c *Client) error {
		return c.confirm(c.admin.DeleteKey(ctx, id), "Key %s deleted.", id)
	}
}
