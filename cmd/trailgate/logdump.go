package main

import (
	"context"
	"errors"
	"os"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/logdump"
	"github.com/trailgate/trailgate/internal/prompt"
	"github.com/trailgate/trailgate/trail"
)

type logdumpCommand struct {
	Trail string `arg:"" optional:"" predictor:"file" help:"A prefix such as dirdat/sa, a folder that holds one trail, or a file. Any may be an s3:// URL. Without it, commands are read at a prompt or from standard input."`
	JSON  bool   `help:"Print one object a line."`

	Tables      []pattern         `sep:"none" aliases:"table" placeholder:"PATTERN" help:"Only the tables that match. May be repeated."`
	Op          []operation       `placeholder:"OPERATION" help:"Only insert, update, delete, truncate, load, ddl or sequence. May be repeated."`
	Value       []string          `sep:"none" placeholder:"TEXT" help:"Only changes in which some value contains the text."`
	Where       map[string]string `mapsep:"none" placeholder:"COLUMN=VALUE" help:"Only changes in which the column has exactly that value, before or after."`
	After       point             `xor:"start" placeholder:"POSITION|TIME" help:"Start after this commit position or time."`
	Seqno       *uint32           `xor:"start" placeholder:"N" help:"Start in this file."`
	RBA         uint32            `name:"rba" placeholder:"N" help:"Start at this offset of that file, or of the first."`
	Until       point             `placeholder:"POSITION|TIME" help:"Stop before this commit position or time."`
	Limit       uint32            `placeholder:"N" help:"Stop after so many changes."`
	Uncommitted bool              `help:"Also show changes that were abandoned, or whose commit is not in the files."`

	Count  bool `xor:"mode" help:"Count the changes by table instead."`
	Follow bool `xor:"mode" short:"f" help:"Wait for more, until interrupted."`
	Verify bool `xor:"mode" help:"Check all of the files instead, and say how they end."`
}

func (c *logdumpCommand) Validate() error {
	selects := len(c.Tables)+len(c.Op)+len(c.Value)+len(c.Where) > 0 || c.After != point{} || c.Until != point{} || c.Seqno != nil || c.RBA > 0 || c.Limit > 0 || c.Uncommitted
	switch {
	case c.RBA > 0 && c.After != point{}:
		return errors.New("--rba and --after can't be used together")
	case c.Trail == "" && (selects || c.Count || c.Follow || c.Verify):
		return errors.New("name the trail, such as dirdat/sa")
	case c.Verify && selects:
		return errors.New("--verify checks all of the files, and takes no filter")
	}
	return nil
}

func (c *logdumpCommand) Run(ctx context.Context, env environment) (err error) {
	if c.Trail == "" {
		return c.session(ctx, env)
	}
	o := logdump.Options{
		Filter: logdump.Filter{Values: c.Value, Columns: c.Where}, Start: trail.After(c.After.ID), Stops: c.Until.reachedBy, Limit: int(c.Limit),
		Uncommitted: c.Uncommitted, Follow: c.Follow, Count: c.Count, JSON: c.JSON, Out: os.Stdout, Log: env.log,
	}
	if o.Files, err = home.Home(env.home).Find(ctx, c.Trail); err != nil {
		return err
	}
	if c.Verify {
		return logdump.Verify(ctx, o)
	}
	for _, p := range c.Tables {
		o.Filter.Tables = append(o.Filter.Tables, p.Pattern)
	}
	for _, op := range c.Op {
		o.Filter.Ops = append(o.Filter.Ops, op.op)
	}
	if !c.After.Time.IsZero() {
		o.Start = trail.AfterTime(c.After.Time)
	}
	if seqs, _ := o.Files.List(); c.Seqno == nil && c.RBA > 0 && len(seqs) > 0 { // reading them meets the same fault
		c.Seqno = &seqs[0]
	}
	if c.Seqno != nil {
		o.From = &trail.Position{Seq: *c.Seqno, Offset: int64(c.RBA)}
	}
	return logdump.Dump(ctx, o)
}

func (c *logdumpCommand) session(ctx context.Context, env environment) error {
	s := logdump.NewSession(home.Home(env.home), os.Stdout, c.JSON, env.log)
	defer s.Close()
	if !prompt.Available() {
		return s.Run(ctx, "stdin", os.Stdin)
	}
	return atPrompt(s.Prompt)
}
