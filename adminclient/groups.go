package adminclient

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
)

// confirm prints a line if err is nil.
func (c *Client) confirm(err error, format string, args ...any) error {
	if err == nil {
		c.printf(format+"\n", args...)
	}
	return err
}

func readAddTrail(args *syntax.Args) action {
	prefix := args.Text("a trail prefix")
	args.Choice("EXTRACT")
	group, megabytes := args.GroupName(), 500
	if args.Accept("MEGABYTES") {
		megabytes = args.Int(1, 2000)
	}
	return func(ctx context.Context, c *Client) error {
		return c.confirm(ops.AddTrail(ctx, c.home, group, prefix, megabytes), "Trail %s added to Extract %s.", prefix, group)
	}
}

func readDeleteTrail(args *syntax.Args) action {
	prefix := args.Text("a trail prefix")
	return func(ctx context.Context, c *Client) error {
		return c.confirm(ops.DeleteTrail(ctx, c.home, prefix), "Trail %s deleted. Its files stay.", prefix)
	}
}

func readAddReplicat(args *syntax.Args) action {
	group := args.GroupName()
	args.Choice("EXTTRAIL")
	prefix := args.Text("a trail prefix")
	return func(ctx context.Context, c *Client) error {
		return c.confirm(ops.AddReplicat(ctx, c.home, group, prefix), "Replicat %s added.", group)
	}
}

func readDeleteExtract(args *syntax.Args) action {
	group := args.GroupName()
	return func(ctx context.Context, c *Client) error {
		err := ops.Delete(ctx, c.home.Extracts(), group)
		if err == nil && c.home.Registrations().Has(group) {
			c.log.Warn("the group's slot still makes the source keep its log; UNREGISTER EXTRACT " + group + " drops it")
		}
		return c.confirm(err, "Extract %s deleted.", group)
	}
}

func readDeleteReplicat(args *syntax.Args) action {
	group := args.GroupName()
	return func(ctx context.Context, c *Client) error {
		return c.confirm(ops.Delete(ctx, c.home.Replicats(), group), "Replicat %s deleted.", group)
	}
}

// infoAll keeps GoldenGate's layout, which monitoring scripts split on blanks.
func infoAll(_ context.Context, c *Client) error {
	all, err := ops.Statuses(c.home)
	if err != nil {
		return err
	}
	const line = "%-11s %-11s %-11s %-13s %s\n"
	c.printf(line+"\n", "Program", "Status", "Group", "Lag at Chkpt", "Time Since Chkpt")
	for _, s := range all {
		since := time.Duration(0)
		if !s.Checkpointed.IsZero() {
			since = time.Since(s.Checkpointed)
		}
		c.printf(line, s.Process, s.State, strings.ToUpper(s.Group), clock(s.Lag), clock(since))
	}
	for _, s := range all {
		if s.State == ops.Abended {
			c.log.Warn("abended", "group", s.Group, "cause", s.Cause)
		}
		if !s.Begin.IsZero() {
			c.log.Warn("the Extract skips "+s.Begin.Skips(), "group", s.Group)
		}
		if !s.Expires.IsZero() {
			c.log.Warn("with the source's default settings, the slot expires unless the Extract runs by "+moment.Echo(s.Expires.Local().Truncate(time.Minute)), "group", s.Group)
		}
	}
	return nil
}

func clock(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}
