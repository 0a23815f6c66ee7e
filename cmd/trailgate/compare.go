package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/trailgate/trailgate/internal/compare"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/terminal"
)

type compareCommand struct {
	From     string    `placeholder:"URL" help:"The source database."`
	To       string    `xor:"target" placeholder:"URL" help:"The target database."`
	Replicat string    `xor:"target" placeholder:"GROUP" help:"Compare this Replicat's target with its source, through its mapping."`
	Tables   []pattern `sep:"none" placeholder:"PATTERN" help:"Compare only the source tables that match. May be repeated."`
	Exact    bool      `help:"Fetch and compare all values, in place of hashes."`
	Extra    string    `enum:"report,ignore,delete" default:"report" placeholder:"HOW" help:"Rows that only the target has: report, ignore, or delete even if they may be someone else's."`
	Show     int       `default:"10" placeholder:"N" help:"How many differing rows to name for each table (10)."`
	JSON     bool      `help:"Print the result as one object."`

	Workers       int  `group:"Load on the servers" default:"4" placeholder:"N" help:"How many queries run at a time (4)."`
	FetchSize     *int `group:"Load on the servers" placeholder:"N" help:"Fetch rows through a cursor, so many at a time. By default they stream."`
	ParallelQuery *int `group:"Load on the servers" placeholder:"N" help:"Let the servers divide each table themselves, among so many parallel workers."`

	Repair    bool `group:"Repair" help:"Make the target's rows equal to the source's."`
	DryRun    bool `group:"Repair" help:"Tell what --repair would do, and change nothing."`
	BatchSize *int `group:"Repair" placeholder:"N" help:"How many rows one transaction repairs (1000; without a key, 50000)."`
	Force     bool `group:"Repair" help:"Repair though a Replicat of the target is stopped, or of another home."`
}

func (c *compareCommand) Validate() error {
	switch {
	case c.Replicat == "" && (c.From == "" || c.To == ""):
		return errors.New("name the databases with --from URL and --to URL, or a Replicat of the home with --replicat GROUP")
	case !c.Repair && (c.DryRun || c.Force || c.BatchSize != nil || c.Extra == string(compare.DeleteExtra)):
		return errors.New("--dry-run, --force, --batch-size and --extra delete go with --repair")
	case outside(&c.Workers, 1, compare.MaxWorkers), outside(c.ParallelQuery, 1, compare.MaxWorkers):
		return fmt.Errorf("--workers and --parallel-query take a number from 1 to %d", compare.MaxWorkers)
	case outside(&c.Show, 1, compare.MaxRows), outside(c.FetchSize, 1, compare.MaxRows), outside(c.BatchSize, 1, compare.MaxRows):
		return fmt.Errorf("--show, --fetch-size and --batch-size take a number from 1 to %d", compare.MaxRows)
	}
	return nil
}

func (c *compareCommand) Run(ctx context.Context, env environment) error {
	opts := compare.Options{
		From: withMySQLPassword(c.From), To: c.To, Exact: c.Exact, Show: c.Show, Workers: c.Workers, FetchSize: orZero(c.FetchSize), ParallelQuery: orZero(c.ParallelQuery),
		Repair: c.Repair, DryRun: c.DryRun, Force: c.Force, BatchSize: orZero(c.BatchSize),
	}
	if c.Extra != "report" {
		opts.Extra = compare.ExtraRows(c.Extra)
	}
	for _, p := range c.Tables {
		opts.Tables = append(opts.Tables, p.Pattern)
	}
	result, err := ops.Admin{Home: home.Home(env.home), Log: env.log}.Compare(ctx, c.Replicat, opts)
	switch {
	case err != nil:
		return err
	case c.JSON:
		err = terminal.JSON(os.Stdout, result.Report())
	default:
		_, err = fmt.Println(terminal.Text(strings.Join(result.Lines(), "\n")))
	}
	return errors.Join(err, result.Err())
}
