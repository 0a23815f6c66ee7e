package adminclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

func readGroups(args *syntax.Args) (g rule.Groups) {
	g.Kind, g.Pattern = args.Groups()
	return g
}

// each makes an action for all the groups that find returns. One that fails
// does not keep it from the others. Their results are the command's.
func each[R any](wanted rule.Groups, find func(ops.Admin, rule.Groups) ([]ops.Group, error), do func(context.Context, *Client, ops.Group) (R, error)) action {
	return func(ctx context.Context, c *Client) error {
		groups, failures := find(c.admin, wanted)
		var results []R
		for i := 0; i < len(groups) && ctx.Err() == nil && !errors.Is(failures, errDeclined); i++ {
			result, err := do(ctx, c, groups[i])
			if errors.Is(err, ops.ErrNotRunning) && wanted.IsWildcard() {
				c.say("%v.", err)
				continue
			}
			if failures = errors.Join(failures, err); err == nil || errors.Is(err, errFindings) {
				results = append(results, result)
			}
		}
		list(c, results)
		return cmp.Or(failures, ctx.Err())
	}
}

func createFolders(_ context.Context, c *Client) error {
	folders, err := c.admin.CreateFolders()
	list(c, folders)
	return c.confirm(err, "The home %s has the folders %s.", c.admin.Home, strings.Join(folders, ", "))
}

func readDelete(args *syntax.Args) action {
	return each(readGroups(args), ops.Admin.Select, func(ctx context.Context, c *Client, g ops.Group) (ops.Group, error) {
		return g, c.confirm(c.admin.Delete(ctx, g), "%s deleted.", g)
	})
}

func readDecommission(args *syntax.Args) action {
	return each(readGroups(args), ops.Admin.Known, func(ctx context.Context, c *Client, g ops.Group) (ops.Remains, error) {
		remains, err := c.admin.Decommission(ctx, g, c.loggedIn)
		if len(remains.Removed) == 0 {
			return remains, c.confirm(err, "Nothing of %s is left to remove.", g)
		}
		return remains, c.confirm(err, "%s is decommissioned. What stays:\n    %s", g, strings.Join(remains.Left, "\n    "))
	})
}

type validation struct {
	ops.Group
	Findings []finding.Finding `json:"findings"`
}

var errFindings = errors.New("cannot work as it is")

func readValidate(args *syntax.Args) action {
	return each(readGroups(args), ops.Admin.Known, func(ctx context.Context, c *Client, g ops.Group) (validation, error) {
		v, faults := validation{g, append([]finding.Finding{}, c.admin.Validate(ctx, g)...)}, 0
		for _, f := range v.Findings {
			level := "WARNING"
			if !f.Warning {
				level, faults = "ERROR", faults+1
			}
			if c.say("%-7s %s", level, f.Message); f.SQL != "" {
				c.say("        Fix: %s;", f.SQL)
			}
		}
		if c.say("%s: %d errors, %d warnings.", g, faults, len(v.Findings)-faults); faults > 0 {
			return v, fmt.Errorf("%s %w", g, errFindings)
		}
		return v, nil
	})
}
