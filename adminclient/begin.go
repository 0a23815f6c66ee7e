package adminclient

import (
	"context"
	"strings"
	"time"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

const beginUsage = "BEGIN NOW | BEGIN time | LSN lsn | EOF"

// begin is where a command tells an Extract to start.
type begin struct {
	point    home.Point
	epoch    uint32
	now, eof bool
}

func readBegin(args *syntax.Args) (b begin) {
	switch args.Choice("BEGIN", "LSN", "EOF") {
	case "EOF":
		b.eof = true
	case "LSN":
		id, err := trail.ParseCommitID(args.Text("a position such as 0/16B3748"))
		if b.point.LSN, b.epoch = id.LSN, id.Epoch; err != nil || id.LSN == 0 {
			args.Failf("expected a position such as 0/16B3748, not %s", args.Shown())
		}
	case "BEGIN":
		if b.now = args.Accept("NOW"); !b.now {
			b.point.Time = readTime(args)
		}
	}
	return b
}

// readTime reads the rest of the command: a time needs no quotes.
func readTime(args *syntax.Args) time.Time {
	words := []string{args.Text("NOW or a time")}
	for args.More() {
		words = append(words, args.Text("the rest of the time"))
	}
	t, err := moment.Parse(strings.Join(words, " "), time.Local)
	if err != nil {
		args.Failf("%v", err)
	}
	return t
}

func (c *Client) resolve(ctx context.Context, group string, b begin) (home.Point, error) {
	if b.eof {
		return ops.SourceEnd(ctx, c.extract(group), c.loggedIn)
	}
	if b.epoch > 1 { // a bare LSN is one of the present source
		return b.point, ops.CheckEpoch(c.home, group, b.epoch)
	}
	if time.Until(b.point.Time) > time.Minute {
		c.log.Warn("that time is in the future, and all changes until then will be skipped: check its time zone, and correct it with ALTER EXTRACT before the Extract runs")
	}
	return b.point, nil
}

func readAddExtract(args *syntax.Args) action {
	group := args.GroupName()
	args.Choice("TRANLOG")
	b := readBegin(args)
	return func(ctx context.Context, c *Client) error {
		point, err := c.resolve(ctx, group, b)
		if err == nil {
			err = ops.AddExtract(ctx, c.home, group, point)
		}
		if b.now {
			return c.confirm(err, "Extract %s added.", group)
		}
		return c.confirm(err, "Extract %s added. It skips %s.", group, point.Skips())
	}
}

func readAlterExtract(args *syntax.Args) action {
	group := args.GroupName()
	if args.Accept("TRANLOG"); args.Accept("NEWSOURCE") {
		return func(ctx context.Context, c *Client) error { return c.newSource(ctx, group) }
	}
	b := readBegin(args)
	b.eof = b.eof || b.now
	return func(ctx context.Context, c *Client) error {
		if _, err := c.home.Extracts().Load(group); err != nil {
			return err
		}
		point, err := c.resolve(ctx, group, b)
		if err == nil {
			err = ops.MoveExtract(ctx, c.home, group, point)
		}
		return c.confirm(err, "Extract %s altered. It skips %s.", group, point.Skips())
	}
}

func (c *Client) newSource(ctx context.Context, group string) error {
	h, err := extract.NewSource(ctx, c.extract(group))
	if h.Carried {
		return c.confirm(err, "Extract %s altered. Slot %s came along with the upgrade, and the trail goes on after %s.", group, h.Slot, h.Since)
	}
	last := "The trail has no transaction since REGISTER EXTRACT"
	if !h.Last.ID.IsZero() {
		last = "The trail's last transaction committed at " + moment.Echo(h.Last.Time.Local())
	}
	return c.confirm(err, "Extract %s altered. With a new slot %s, the trail goes on after %s.\n%s: if a selected table was changed later than that, reload it.",
		group, h.Slot, h.Since, last)
}
