package adminclient

import (
	"context"
	"errors"

	"github.com/trailgate/trailgate/internal/command"
	"github.com/trailgate/trailgate/internal/compare"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
)

const compareUsage = "[REPLICAT] group [, TABLE schema.table]... [, EXACT] [, SHOW n] [, WORKERS n] [, FETCHSIZE n] [, PARALLELQUERY n]"

var compareCommands = command.Table[action]{
	{Name: "COMPARE", Arguments: compareUsage + " [, EXTRA IGNORE]", Read: readCompare(false),
		Help:    "Finds the rows in which a Replicat's target differs from its source, through its mapping, and fails if there are any. Where its Extract is not in this home, DBLOGIN names the source.",
		Example: "COMPARE rshop, TABLE public.orders"},
	{Name: "REPAIR", Arguments: compareUsage + " [, EXTRA IGNORE | DELETE] [, BATCHSIZE n] [, DRYRUN] [, FORCE]", Loses: true, Read: readCompare(true),
		Help:    "COMPARE, and makes those rows of the target equal to the source's, while the groups run. DRYRUN only tells what it would do. FORCE repairs though they do not run.",
		Example: "REPAIR rshop, TABLE public.orders, DRYRUN"},
}

func readCompare(repair bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		args.Accept("REPLICAT")
		group, opts := args.GroupName(), compare.Options{Repair: repair}
		for args.More() {
			readCompareOption(args, &opts)
		}
		return func(ctx context.Context, c *Client) error { return c.compare(ctx, group, opts) }
	}
}

func readCompareOption(args *syntax.Args, opts *compare.Options) {
	options, extras := []string{"TABLE", "EXACT", "SHOW", "WORKERS", "FETCHSIZE", "PARALLELQUERY", "EXTRA"}, []string{"IGNORE"}
	if opts.Repair {
		options, extras = append(options, "BATCHSIZE", "DRYRUN", "FORCE"), append(extras, "DELETE")
	}
	switch args.Choice(options...) {
	case "TABLE":
		opts.Tables = append(opts.Tables, readPattern(args))
	case "EXACT":
		opts.Exact = true
	case "SHOW":
		opts.Show = args.Int(1, compare.MaxRows)
	case "WORKERS":
		opts.Workers = args.Int(1, compare.MaxWorkers)
	case "FETCHSIZE":
		opts.FetchSize = args.Int(1, compare.MaxRows)
	case "PARALLELQUERY":
		opts.ParallelQuery = args.Int(1, compare.MaxWorkers)
	case "EXTRA":
		if opts.Extra = compare.IgnoreExtra; args.Choice(extras...) == "DELETE" {
			opts.Extra = compare.DeleteExtra
		}
	case "BATCHSIZE":
		opts.BatchSize = args.Int(1, compare.MaxRows)
	case "DRYRUN":
		opts.DryRun = true
	case "FORCE":
		opts.Force = true
	}
}

func (c *Client) compare(ctx context.Context, group string, opts compare.Options) error {
	if opts.Repair && !opts.DryRun {
		if err := c.admin.Approve("Rows that differ from the source's are overwritten or deleted in the target of " + group + "."); err != nil {
			return err
		}
	}
	result, err := c.admin.Compare(ctx, group, opts)
	if errors.Is(err, ops.ErrNoSource) && c.database != nil {
		opts.From = c.database.Address
		result, err = c.admin.Compare(ctx, group, opts)
	}
	if err != nil {
		return err
	}
	c.sayAll(result.Lines())
	c.give(result.Report())
	return result.Err()
}
