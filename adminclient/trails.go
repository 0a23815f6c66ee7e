package adminclient

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

const maxMegabytes = 2000

// readTrail reads the prefix of an EXTTRAIL or an RMTTRAIL.
func readTrail(args *syntax.Args, remote bool) home.Trail {
	if remote {
		return home.Trail{Remote: args.Text("a trail prefix")}
	}
	return home.Trail{Prefix: args.Path("a trail prefix", "dirdat")}
}

func readWriter(args *syntax.Args) string {
	args.Choice("EXTRACT")
	return args.GroupName()
}

func readAddTrail(remote bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		t, group := readTrail(args, remote), readWriter(args)
		for t.Megabytes = home.DefaultMegabytes; args.More(); {
			if args.Choice("MEGABYTES", "SEQNO") == "MEGABYTES" {
				t.Megabytes = args.Int(1, maxMegabytes)
			} else {
				t.FirstSeq = uint32(args.Int(0, maxSeq/10*9)) // numbers are never used again
			}
		}
		return func(ctx context.Context, c *Client) error {
			return c.confirm(c.admin.AddTrail(ctx, group, t), "Trail %s added to Extract %s.", t.Name(), group)
		}
	}
}

func readAlterTrail(remote bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		t, group := readTrail(args, remote), readWriter(args)
		args.Choice("MEGABYTES")
		t.Megabytes = args.Int(1, maxMegabytes)
		return func(ctx context.Context, c *Client) error {
			return c.confirm(c.admin.ResizeTrail(ctx, t, group), "Trail %s altered.", t.Name())
		}
	}
}

func readDeleteTrail(remote bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		t, group := readTrail(args, remote), ""
		if args.More() {
			group = readWriter(args)
		}
		return func(ctx context.Context, c *Client) error {
			return c.confirm(c.admin.DeleteTrail(ctx, t, group), "Trail %s deleted. Its files stay.", t.Name())
		}
	}
}

func readInfoTrail(remote bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		prefix := "*"
		if args.More() {
			prefix = args.Text("a trail prefix")
		}
		return func(_ context.Context, c *Client) error {
			trails, err := c.admin.Trails(prefix, remote)
			for _, t := range trails {
				c.say("%20s: %s\n%20s: %s\n%20s: %d\n%20s: %d\n%20s: %dM\n%20s: %d, with %d MB", "Extract Trail", t.Prefix, "Extract", strings.ToUpper(t.Extract),
					"Seqno", t.Seq, "RBA", t.Offset, "File Size", t.Megabytes, "Files", t.Disk.Files, t.Disk.Bytes>>20)
				if t.Delivered != nil {
					c.say("%20s: %s", "Delivered", describeDelivery(t.Trail))
				}
				c.say("")
			}
			list(c, trails)
			return err
		}
	}
}

func describeDelivery(t ops.Trail) string {
	d := t.Delivered
	return fmt.Sprintf("to %s, from %s up to seqno %d, RBA %d; %d bytes wait", d.To, t.Prefix, d.Seq, d.Offset, d.Waiting)
}

func readPurgeTrail(args *syntax.Args) action {
	r := rule.Purge{Trails: args.Path("a trail prefix", "dirdat")}
	if r.ByAge = args.More(); r.ByAge {
		args.Choice("MINKEEPHOURS")
		r.KeepFor = time.Duration(args.Int(0, 100_000)) * time.Hour
	}
	return func(ctx context.Context, c *Client) error {
		deleted, err := c.admin.PurgeTrail(ctx, r)
		if list(c, deleted); len(deleted) == 0 {
			return c.confirm(err, "No file of %s can go. The last one stays, and those that a group needs or mgr.prm keeps; if no group of this home reads the trail, give MINKEEPHOURS.", r.Trails)
		}
		c.say("Purged %d files.", len(deleted))
		return err
	}
}
