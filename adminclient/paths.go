package adminclient

import (
	"context"
	"strings"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/syntax"
)

const pathUsage = "[, TOKENFILE file] [, CAFILE file] [, MAXDELAY seconds] [, REPORT file] [, DESC 'text']"

func readPathOptions(args *syntax.Args, more ...string) (p home.Path) {
	for first := true; first || args.More(); first = false {
		switch option := args.Choice(append(more, "TARGET", "TOKENFILE", "CAFILE", "MAXDELAY", "REPORT", "DESC")...); option {
		case "SOURCE":
			p.Trail = readURL(args, "a trail prefix")
		case "TARGET":
			p.Target = readURL(args, "a URL")
		case "TOKENFILE":
			p.TokenFile = args.Path("a file", "dircrd")
		case "CAFILE":
			p.CAFile = args.Path("a file", "dircrd")
		case "MAXDELAY":
			p.DelaySeconds = args.Int(1, 3600)
		case "EXTSEQNO":
			p.FirstSeq = uint32(args.Int(0, maxSeq))
		default:
			readSetup(args, option, &p.Setup)
		}
	}
	return p
}

// readURL needs no quotes around GoldenGate's, which end in ?trail=name.
func readURL(args *syntax.Args, what string) string {
	text := args.Text(what)
	if strings.Contains(text, "?") && args.Accept("=") {
		text += "=" + args.Text("a trail's name")
	}
	return text
}

func readAddPath(args *syntax.Args) action {
	name, p := args.GroupName(), readPathOptions(args, "SOURCE", "EXTSEQNO")
	if p.Trail == "" {
		args.Choice("SOURCE")
	} else if p.Target == "" {
		args.Choice("TARGET")
	}
	return func(ctx context.Context, c *Client) error {
		p, err := c.admin.AddPath(ctx, name, p)
		return c.confirm(err, "DISTPATH %s added, from %s to %s.", name, p.Trail, p.Target)
	}
}

func readAlterPath(args *syntax.Args) action {
	name, p := args.GroupName(), readPathOptions(args)
	return func(ctx context.Context, c *Client) error {
		return c.confirm(c.admin.AlterPath(ctx, name, p), "DISTPATH %s altered.", name)
	}
}
