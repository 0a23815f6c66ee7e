package adminclient

import (
	"context"
	"errors"
	"fmt"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// startOptions are those of START and RESTART.
type startOptions struct {
	position         trail.CommitID
	at, skip, rewind bool
}

func readStartOptions(args *syntax.Args, wildcard bool) (o startOptions) {
	for placed := false; args.More(); {
		switch option := args.Choice("ATCSN", "AFTERCSN", "SKIPTRANSACTION", "NOFILTERDUPTRANSACTIONS", "FILTERDUPTRANSACTIONS"); option {
		case "ATCSN", "AFTERCSN":
			once(args, &placed)
			o.position, o.at = readPosition(args), option == "ATCSN"
		case "SKIPTRANSACTION":
			once(args, &placed)
			o.skip = true
		default:
			o.rewind = option == "NOFILTERDUPTRANSACTIONS"
		}
		if wildcard && o != (startOptions{}) {
			args.Failf("a position belongs to one group: name it without a wildcard")
		}
	}
	return o
}

// prepare moves a group that is not running.
func (o startOptions) prepare(ctx context.Context, c *Client, g ops.Group) (err error) {
	switch {
	case o == startOptions{}:
		return nil
	case g == ops.Manager:
		return errors.New("the Manager has no position")
	case g.Process == paramfile.Path:
		return errors.New("a path goes on where its target ends, and takes no position")
	case g.Process == paramfile.Extract && (o.skip || o.rewind):
		return errors.New("an Extract takes only ATCSN and AFTERCSN")
	case g.Process == paramfile.Extract && !c.admin.Home.IsPump(g.Name):
		return c.moveExtract(ctx, g.Name, ops.Begin{Point: home.Point{LSN: o.position.LSN, With: o.at}, Epoch: o.position.Epoch})
	case !o.position.IsZero():
		if o.at {
			o.position = o.position.Previous()
		}
		if g.Process == paramfile.Extract {
			return c.movePump(ctx, g.Name, ops.Place{Start: home.Start{After: o.position}})
		}
		return c.moveReplicat(ctx, g.Name, ops.Place{Start: home.Start{After: o.position}}, o.rewind)
	case o.rewind:
		err = c.admin.Rewind(ctx, g.Name)
	}
	if err == nil && o.skip {
		err = c.confirm(c.admin.Skip(ctx, g.Name), "The transaction is skipped.")
	}
	return err
}

func readStart(stopFirst bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		wanted := readGroups(args)
		o := readStartOptions(args, wanted.IsWildcard())
		return each(wanted, ops.Admin.Select, func(ctx context.Context, c *Client, g ops.Group) (s ops.Status, err error) {
			if stopFirst {
				if err := c.admin.CheckParams(g); err != nil {
					return s, fmt.Errorf("%s is left as it is, since it could not start: %w", g, err)
				}
				_, err = stop(ctx, c, g)
			}
			if err == nil {
				err = o.prepare(ctx, c, g)
			}
			if err == nil {
				err = c.admin.Start(ctx, g)
			}
			switch s = c.admin.Status(g); {
			case errors.Is(err, ops.ErrRunning):
				return s, c.confirm(nil, "%v.", err)
			case s.State == ops.Stopped:
				return s, c.confirm(err, "%s started, and has run to its end.", g)
			case s.State == ops.Abended && err == nil:
				return s, fmt.Errorf("%s failed to start: %s", g, s.Cause)
			}
			return s, c.confirm(err, "%s started.", g)
		})
	}
}

func readStop(args *syntax.Args) action { return each(readGroups(args), ops.Admin.Select, stop) }

func stop(ctx context.Context, c *Client, g ops.Group) (ops.Status, error) {
	err := c.admin.Stop(ctx, g)
	if errors.Is(err, ops.ErrNotRunning) {
		return c.admin.Status(g), c.confirm(nil, "%s is already stopped.", g)
	}
	note := ""
	if g == ops.Manager {
		note = " Groups go on running."
	} else if c.admin.HasSlot(g.Name) {
		note = " Its slot makes the source keep its log meanwhile."
	}
	return c.admin.Status(g), c.confirm(err, "%s stopped.%s", g, note)
}

func readKill(args *syntax.Args) action {
	return each(readGroups(args), ops.Admin.Select, func(ctx context.Context, c *Client, g ops.Group) (ops.Status, error) {
		err := c.admin.Kill(ctx, g)
		if g == ops.Manager {
			return c.admin.Status(g), c.confirm(err, "Killed the Manager.")
		}
		return c.admin.Status(g), c.confirm(err, "Killed %s. AUTORESTART may start it again, unless you STOP it now.", g)
	})
}

func readStatus(args *syntax.Args) action {
	return each(readGroups(args), ops.Admin.Select, func(ctx context.Context, c *Client, g ops.Group) (ops.Status, error) {
		s := c.admin.Status(g)
		if g == ops.Manager {
			c.showManager(c.admin.Glance(ctx, []ops.Group{g})[0])
		} else {
			c.say("%s: %s", g, s.State)
		}
		return s, nil
	})
}
