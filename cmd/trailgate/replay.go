package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

type replayCommand struct {
	Trail  string    `arg:"" predictor:"file" help:"A prefix such as dirdat/sa, a folder that holds one trail, or a file. Any may be an s3:// URL."`
	To     string    `xor:"destination" placeholder:"URL" help:"The target database, or kafka://host:port."`
	SQL    bool      `xor:"destination" help:"Print SQL for psql instead of applying it."`
	Params string    `placeholder:"FILE" predictor:"file" help:"A Replicat's parameter file, for its MAP statements, options and checkpoint."`
	Tables []pattern `sep:"none" placeholder:"PATTERN" help:"Replay only the source tables that match. May be repeated."`
	After  point     `placeholder:"POSITION|TIME" help:"Start after this commit position or time."`
	Until  point     `placeholder:"POSITION|TIME" help:"Stop before this commit position or time."`
	Skip   []commit  `sep:"none" placeholder:"POSITION" help:"Leave out the transaction at this position. May be repeated."`
}

func (c *replayCommand) Validate() error {
	switch {
	case c.To == "" && !c.SQL && c.Params == "":
		return errors.New("name the target with --to URL, or print SQL with --sql")
	case !c.Until.ID.IsZero() && c.After.ID.Compare(c.Until.ID) >= 0, !c.Until.Time.IsZero() && !c.After.Time.Before(c.Until.Time):
		return errors.New("--until must be later than --after")
	}
	return nil
}

func (c *replayCommand) Run(ctx context.Context, env environment) error {
	opts, err := c.options(ctx, home.Home(env.home))
	if err != nil {
		return err
	}
	results, progress := terminal.Writer(os.Stdout), terminal.Writer(os.Stderr)
	if c.SQL {
		opts.SQL, results = os.Stdout, progress
	}
	c.After.echo(progress, "Starting after")
	c.Until.echo(progress, "Stopping before")
	start := time.Now()
	opts.Log, opts.Progress = env.processLog(""), func(p replicat.Progress) {
		changes := p.Changes + p.Pending
		fmt.Fprintf(progress, "%s: %d transactions, %d changes, %.0f changes/s\n", cmp.Or(p.File, "starting"), p.Transactions, changes, float64(changes)/time.Since(start).Seconds())
	}
	result, err := replicat.Replay(ctx, opts)
	if err == nil || result.Transactions > 0 {
		c.summarize(results, result)
	}
	if err == nil {
		explainEnd(results, result)
	}
	return err
}

func (c *replayCommand) options(ctx context.Context, h home.Home) (opts replicat.ReplayOptions, err error) {
	opts = replicat.ReplayOptions{Home: string(h), To: paramfile.Database{Address: c.To}, After: replicat.Point(c.After), Until: replicat.Point(c.Until)}
	for _, p := range c.Tables {
		opts.Tables = append(opts.Tables, p.Pattern)
	}
	for _, id := range c.Skip {
		opts.Skip = append(opts.Skip, id.id)
	}
	if c.Params != "" {
		if opts.Params, err = paramfile.Load(string(h), h.Path(c.Params)); err != nil {
			return opts, err
		}
	}
	opts.Trail, err = h.Find(ctx, c.Trail)
	return opts, err
}

func (c *replayCommand) summarize(w io.Writer, r replicat.ReplayResult) {
	verb := "Applied"
	if c.SQL {
		verb = "Printed"
	}
	fmt.Fprintf(w, "%s %d transactions with %d changes", verb, r.Transactions, r.Changes)
	if r.Skipped > 0 {
		fmt.Fprintf(w, ", and skipped %d", r.Skipped)
	}
	switch {
	case r.Reached.ID.IsZero():
		fmt.Fprintf(w, ". No commit was reached.\n")
	case r.Reached.Time.IsZero():
		fmt.Fprintf(w, ". The checkpoint is at %s.\n", r.Reached.ID)
	default:
		fmt.Fprintf(w, ". Reached commit %s of %s.\n", r.Reached.ID, showTime(r.Reached.Time))
	}
}

// explainEnd sees to it that a cut copy does not look complete.
func explainEnd(w io.Writer, r replicat.ReplayResult) {
	if r.StoppedAt != nil {
		fmt.Fprintf(w, "Stopped before commit %s of %s.\n", r.StoppedAt.ID, showTime(r.StoppedAt.Time))
	}
	switch r.Tail.State {
	case trail.Stopped:
		fmt.Fprintf(w, "The last file, %s, is sealed: Extract stopped cleanly there. If it has run again, the trail goes on in later files.\n", r.Tail.File)
	case trail.RolledOver:
		fmt.Fprintf(w, "The copy is incomplete: after %s the trail goes on in a file that is missing here. Copy the rest, and replay again.\n", r.Tail.File)
	case trail.Unsealed, trail.Short:
		if r.Tail.File != "" {
			fmt.Fprintf(w, "The last file, %s, is unsealed at offset %d: Extract was still writing it, or the copy is cut. Later transactions may be missing.\n",
				r.Tail.File, r.Tail.Position.Offset)
		}
	}
}
