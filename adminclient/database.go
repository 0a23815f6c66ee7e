package adminclient

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

func readPattern(args *syntax.Args) paramfile.Pattern {
	text := args.Word("schema.table")
	if text == "*" {
		text = "*.*"
	}
	pattern, err := paramfile.ParsePattern(text)
	if err != nil {
		args.Failf("%v", err)
	}
	return pattern
}

func readTableName(args *syntax.Args) (name trail.Name) {
	pattern := readPattern(args)
	if name.Schema, name.Table = pattern.Expand("", ""); pattern.IsWildcard() {
		args.Failf("expected one table, not %s", args.Shown())
	}
	return name
}

func readListTables(args *syntax.Args) action {
	pattern, _ := paramfile.ParsePattern("*.*") // it is one
	if args.More() {
		pattern = readPattern(args)
	}
	return func(ctx context.Context, c *Client) error {
		database, err := c.loggedIn()
		if err != nil {
			return err
		}
		names, err := c.admin.Tables(ctx, database, pattern)
		for _, name := range names {
			c.say("%s", name)
		}
		list(c, names)
		return c.confirm(err, "\nFound %d tables matching list criteria.", len(names))
	}
}

func readAddTrandata(args *syntax.Args) action {
	pattern, logging := readPattern(args), ops.Enough
	if args.More() {
		logging = map[string]ops.Logging{"ALLCOLS": ops.AllColumns, "KEYCOLSONLY": ops.KeyOnly}[args.Choice("ALLCOLS", "KEYCOLSONLY")]
	}
	return withLogin(func(ctx context.Context, c *Client, d ops.Database) error {
		return c.showIdentities(d.AddTrandata(ctx, pattern, logging))
	})
}

func readDeleteTrandata(args *syntax.Args) action {
	pattern := readPattern(args)
	return withLogin(func(ctx context.Context, c *Client, d ops.Database) error {
		return c.showIdentities(d.DeleteTrandata(ctx, pattern))
	})
}

func (c *Client) showIdentities(tables []ops.Trandata, err error) error {
	for _, t := range tables {
		verb := "is already"
		if t.Changed {
			verb = "is now"
		}
		c.say("The replica identity of %s %s %s.", t.Table, verb, strings.ToUpper(string(t.Identity)))
	}
	list(c, tables)
	return err
}

func readInfoTrandata(args *syntax.Args) action {
	pattern := readPattern(args)
	return withLogin(func(ctx context.Context, c *Client, d ops.Database) error {
		tables, err := d.Trandata(ctx, pattern)
		for _, t := range tables {
			state, logged := "enabled", "the key ("+strings.Join(t.Key, ", ")+")"
			if !t.Enough {
				state, logged = "disabled", "nothing that identifies a row"
			} else if t.Identity == trail.IdentityFull {
				logged = "all columns"
			}
			c.say("Logging of supplemental log data is %s for table %s with REPLICA IDENTITY set to %s: %s.", state, t.Table, strings.ToUpper(string(t.Identity)), logged)
		}
		list(c, tables)
		return err
	})
}

// onCheckpointTable makes a command that may name one.
func onCheckpointTable(run func(context.Context, *Client, ops.Database, trail.Name) error) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		var named trail.Name
		if args.More() {
			named = readTableName(args)
		}
		return withLogin(func(ctx context.Context, c *Client, d ops.Database) error {
			table, err := c.admin.CheckpointTable(named)
			if err != nil {
				return err
			}
			return run(ctx, c, d, table)
		})
	}
}

func addCheckpointTable(ctx context.Context, c *Client, d ops.Database, table trail.Name) error {
	made, err := d.AddCheckpointTable(ctx, table)
	if !made {
		return c.confirm(err, "Checkpoint table %s exists already.", table)
	}
	return c.confirm(err, "Successfully created checkpoint table %s.", table)
}

func infoCheckpointTable(ctx context.Context, c *Client, d ops.Database, table trail.Name) error {
	rows, err := d.Checkpoints(ctx, table)
	err = c.confirm(err, "Checkpoint table %s has %d checkpoints.", table, len(rows))
	for _, r := range rows {
		c.say("  %s is at %s of trail %s, in file %d. Its last transaction: %s", r.Group, r.Position, r.Trail, r.At.Seq, showTime(r.Time, time.DateTime, "none"))
	}
	list(c, rows)
	return err
}

func cleanCheckpointTable(ctx context.Context, c *Client, d ops.Database, table trail.Name) error {
	groups, err := d.CleanCheckpoints(ctx, table)
	list(c, groups)
	return c.confirm(err, "Deleted the checkpoints of %d groups from %s.", len(groups), table)
}

func deleteCheckpointTable(ctx context.Context, c *Client, d ops.Database, table trail.Name) error {
	return c.confirm(d.DeleteCheckpointTable(ctx, table), "Successfully deleted checkpoint table %s.", table)
}

// heartbeatOptions are zero where the command gives none.
type heartbeatOptions struct {
	heartbeat.Settings
	targetOnly bool
	notices
}

func readHeartbeatOptions(args *syntax.Args, more ...string) (o heartbeatOptions) {
	for args.More() {
		switch args.Choice(append([]string{"FREQUENCY", "RETENTION_TIME", "PURGE_FREQUENCY"}, more...)...) {
		case "FREQUENCY":
			o.Frequency = args.Int(1, 7999)
		case "RETENTION_TIME":
			o.Retention = args.Int(1, 36500)
		case "PURGE_FREQUENCY":
			args.Int(1, math.MaxInt32)
			o.add("PURGE_FREQUENCY", "old history goes with each heartbeat")
		default:
			o.targetOnly = true
		}
	}
	return o
}

func readAddHeartbeats(args *syntax.Args) action {
	o := readHeartbeatOptions(args, "TARGETONLY")
	return withLogin(func(ctx context.Context, c *Client, d ops.Database) error {
		o.tell(c)
		s, err := d.AddHeartbeats(ctx, o.Settings, o.targetOnly)
		c.give(s)
		return c.confirm(err, "Heartbeat tables added, with FREQUENCY %d and RETENTION_TIME %d. The target's view trailgate.gg_lag shows the lag.", s.Frequency, s.Retention)
	})
}

func readAlterHeartbeats(args *syntax.Args) action {
	if !args.More() {
		args.Choice("FREQUENCY", "RETENTION_TIME")
	}
	o := readHeartbeatOptions(args)
	return withLogin(func(ctx context.Context, c *Client, d ops.Database) error {
		o.tell(c)
		s, err := d.AlterHeartbeats(ctx, o.Settings)
		c.give(s)
		return c.confirm(err, "Heartbeat tables altered, to FREQUENCY %d and RETENTION_TIME %d.", s.Frequency, s.Retention)
	})
}

func infoHeartbeats(ctx context.Context, c *Client, d ops.Database) error {
	h, err := d.Heartbeats(ctx)
	err = c.confirm(err, "Frequency interval: %d seconds.\nRetention time: %d days.", h.Frequency, h.Retention)
	for _, lag := range h.Lags {
		c.say("%s: lag %.3f seconds, heard %.0f seconds ago.", lag.Path, lag.Lag, lag.Age)
	}
	c.give(h)
	return err
}

func deleteHeartbeats(ctx context.Context, c *Client, d ops.Database) error {
	return c.confirm(d.DeleteHeartbeats(ctx), "Heartbeat tables deleted.")
}
