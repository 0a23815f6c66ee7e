package main

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/move"
	"github.com/trailgate/trailgate/internal/move/progress"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/paramfile"
)

type syncCommand struct {
	From       string    `placeholder:"URL" help:"The source: postgres://, mysql:// or oceanbase://. Without --from and --to, the home's sync is resumed."`
	To         string    `placeholder:"URL" help:"The target: a database that exists, and has none of the rows."`
	Tables     []pattern `sep:"none" placeholder:"PATTERN" help:"Copy only these tables, such as public.* or shop.orders, and what they need."`
	Exclude    []pattern `sep:"none" placeholder:"PATTERN" help:"Leave out these tables, views or sequences."`
	Replace    bool      `help:"Delete the rows that the target's tables have."`
	NoOwner    bool      `help:"Copy no owners and no grants."`
	DataOnly   bool      `help:"The target has the tables: do without pg_dump."`
	Workers    *int      `placeholder:"N" help:"The connections that load, analyze and compare side by side (4)."`
	MaxMBPerS  *int      `name:"max-mb-per-sec" placeholder:"N" help:"Load at most so many megabytes a second."`
	MaxTrailMB *int      `name:"max-trail-mb" placeholder:"N" help:"Pause the Extract while its trail has about so many megabytes."`
	NoCompare  bool      `help:"Leave the comparing to the cutover."`
	Once       bool      `help:"Exit when the target has caught up. A PostgreSQL source keeps the slot."`
	DryRun     bool      `help:"Make the checks, show what would be changed, and exit."`
	Abandon    bool      `help:"Remove the home's sync, and all that it has on the source."`
}

func (c syncCommand) Validate() error {
	chooses := c.Tables != nil || c.Exclude != nil || c.NoOwner || c.DataOnly || c.DryRun
	limits := c.Workers != nil || c.MaxMBPerS != nil || c.MaxTrailMB != nil
	switch {
	case c.Abandon && (c.From != "" || c.To != "" || chooses || limits || c.Replace || c.NoCompare || c.Once):
		return errors.New("--abandon takes no other flag: it removes the one sync that the home has")
	case (c.From == "") != (c.To == ""), chooses && c.From == "":
		return errors.New("give both --from and --to")
	case c.NoOwner && c.DataOnly:
		return errors.New("--data-only copies no owners anyway: leave out --no-owner")
	case outside(c.Workers, 1, 64):
		return errors.New("--workers must be from 1 to 64")
	case outside(c.MaxMBPerS, 1, 1e6):
		return errors.New("--max-mb-per-sec must be from 1 to 1000000")
	case outside(c.MaxTrailMB, 4, 1e9):
		return errors.New("--max-trail-mb must be from 4 to 1000000000")
	}
	return nil
}

func (c syncCommand) Run(ctx context.Context, env environment) error {
	return env.moving(func(env move.Environment) error {
		if c.Abandon {
			return move.Abandon(ctx, env)
		}
		return move.Sync(ctx, env, move.Options{
			From: withMySQLPassword(c.From), To: c.To, Tables: unwrapped(c.Tables), Excludes: unwrapped(c.Exclude), Replace: c.Replace, NoOwner: c.NoOwner, DataOnly: c.DataOnly,
			Limits: move.Limits{Workers: orZero(c.Workers), MegabytesPerSecond: orZero(c.MaxMBPerS), TrailMegabytes: orZero(c.MaxTrailMB)},
			Once:   c.Once, DryRun: c.DryRun, NoCompare: c.NoCompare,
		})
	})
}

// withMySQLPassword keeps one off the command line, which others can see. PostgreSQL's driver reads its own variable.
func withMySQLPassword(address string) string {
	if a, other := mysql.ParseAddress(address); other != nil || a.Password != "" {
		return address
	}
	return login.With(address, "", os.Getenv("MYSQL_PWD"))
}

func unwrapped(patterns []pattern) (all []paramfile.Pattern) {
	for _, p := range patterns {
		all = append(all, p.Pattern)
	}
	return all
}

type cutoverCommand struct {
	Reverse      bool          `help:"Leave the old source following the target, as the way back."`
	Quiet        time.Duration `name:"quiet-for" default:"2s" placeholder:"TIME" help:"How long the source must be without a write before the comparing begins (${default})."`
	AcceptSchema bool          `help:"Go on although a column or constraint is not defined on the target as on the source."`
}

func (c cutoverCommand) Validate() error {
	if c.Quiet < 0 {
		return errors.New("--quiet-for must not be negative")
	}
	return nil
}

func (c cutoverCommand) Run(ctx context.Context, env environment) error {
	return env.moving(func(env move.Environment) error {
		return move.Cutover(ctx, env, move.CutoverOptions{Reverse: c.Reverse, Quiet: c.Quiet, AcceptSchema: c.AcceptSchema})
	})
}

// moving draws bars where a person reads the log.
func (e environment) moving(run func(move.Environment) error) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	screen := progress.Lines(e.log)
	if e.plainLog && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" {
		screen = progress.Bars(os.Stderr)
	}
	defer screen.Clear()
	return run(move.Environment{Home: home.Home(e.home), Program: program, Out: os.Stdout, Screen: screen})
}
