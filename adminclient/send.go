package adminclient

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
)

// answer is a running process's.
type answer struct {
	ops.Group
	Status   control.Status `json:"live"`
	Lines    []string       `json:"lines,omitempty"`
	Settings []rule.Setting `json:"settings,omitempty"`
	Stats    *stats.Sheet   `json:"stats,omitempty"`
}

// send makes an action that shows each reply with the given function. The label is GoldenGate's name for the request.
func send(wanted rule.Groups, label string, request control.Request, show func(*Client, *answer)) action {
	return each(wanted, ops.Admin.Select, func(ctx context.Context, c *Client, g ops.Group) (answer, error) {
		reply, err := c.admin.Send(ctx, g, request)
		a := answer{g, reply.Status, reply.Lines, reply.Settings, reply.Stats}
		if err == nil {
			c.say("Sending %s request to %s ...", label, g)
			show(c, &a)
		}
		return a, err
	})
}

func readSend(args *syntax.Args) action {
	wanted := readGroups(args)
	if args.Accept("SHOWTRANS") {
		refuse(args, "the source holds open transactions, and its view pg_stat_activity shows them or, on MySQL, information_schema.INNODB_TRX")
	}
	verb := args.Choice("STATUS", "GETLAG", "LOGEND", "PARAMS", "REPORT", "SET", "RESET", "SUSPEND", "RESUME", "TRACE", "ROLLOVER",
		"HANDLECOLLISIONS", "NOHANDLECOLLISIONS", "STOP", "FORCESTOP")
	request := control.Request{Verb: control.Verb(verb)}
	switch verb {
	case "STATUS":
		return send(wanted, verb, request, showStatus)
	case "GETLAG":
		return askLag(wanted)
	case "LOGEND":
		return each(wanted, ops.Admin.Select, askLogEnd)
	case "STOP", "FORCESTOP":
		return each(wanted, ops.Admin.Select, stop)
	case "SET":
		request.Name = args.Word("a setting")
		args.Accept("=")
		request.Value = args.Text("its value")
	case "RESET":
		if !args.Accept("ALL") {
			request.Name = args.Word("a setting, or ALL")
		}
	case "TRACE":
		if args.Choice("TABLE", "OFF") == "TABLE" {
			request.Name = readPattern(args).String()
		}
	case "HANDLECOLLISIONS", "NOHANDLECOLLISIONS":
		if args.More() {
			request.Name = readPattern(args).String()
		}
	}
	return send(wanted, verb, request, func(c *Client, a *answer) { c.sayAll(a.Lines) })
}

func showStatus(c *Client, a *answer) {
	s, doing := a.Status, "Processing data"
	switch {
	case s.Suspended:
		doing = "Suspended"
	case s.Trouble != "":
		doing = "Retrying: " + s.Trouble
	case !s.Ready:
		doing = "Starting"
	case a.Group == ops.Manager:
		doing = "Listening on " + s.Address
	case s.Load != nil:
		doing = "Loading: " + s.Load.String()
	case s.AtEOF:
		doing = "At EOF"
	}
	if c.say("%s (PID %d)\n  Current status: %s", a.Group, s.PID, doing); a.Group != ops.Manager {
		if c.say("  Current position: %s", s.Position); a.Process != paramfile.Path {
			c.say("  Transactions in this run: %d", s.Transactions)
		}
	}
}

func readLag(args *syntax.Args) action { return askLag(readGroups(args)) }

func askLag(wanted rule.Groups) action {
	return send(wanted, "GETLAG", control.Request{Verb: control.GetStatus}, func(c *Client, a *answer) {
		s := a.Status
		if c.say("Last record lag %.0f seconds.", s.LagSeconds); s.AtEOF {
			c.say("At EOF, no more records to process.")
		}
		if beat := s.Heartbeat; !beat.Sent.IsZero() {
			c.say("Last heartbeat took %.3f seconds from end to end, %.0f seconds ago.", beat.Applied.Sub(beat.Sent).Seconds(), time.Since(beat.Applied).Seconds())
		}
		if s.Suspended || s.Trouble != "" {
			c.admin.Log.Warn("the group is not working, so the lag is growing; SEND with STATUS says why", "group", a.Name)
		}
	})
}

type logEnd struct {
	ops.Group
	Reached bool `json:"at_log_end"`
}

func askLogEnd(ctx context.Context, c *Client, g ops.Group) (logEnd, error) {
	reached, err := c.admin.AtLogEnd(ctx, g)
	return logEnd{g, reached}, c.confirm(err, "Sending LOGEND request to %s ...\n%s", g, map[bool]string{true: "YES", false: "NO"}[reached])
}

var rates = map[string]stats.Rate{"HR": {Name: "hour", Per: time.Hour}, "MIN": {Name: "minute", Per: time.Minute}, "SEC": {Name: "second", Per: time.Second}}

func readStats(args *syntax.Args) action {
	wanted, request := readGroups(args), control.Request{Verb: control.GetStats}
	var periods []stats.Period
	var rate stats.Rate
	var tables paramfile.Pattern
	var summed, conflicts bool
	for args.More() {
		switch option := args.Choice("TOTAL", "DAILY", "HOURLY", "LATEST", "RESET", "TABLE", "TOTALSONLY", "REPORTRATE", "REPORTCDR"); option {
		case "REPORTCDR":
			conflicts = true
		case "RESET":
			request.Verb = control.ResetStats
		case "TABLE", "TOTALSONLY":
			tables, summed = readPattern(args), option == "TOTALSONLY"
		case "REPORTRATE":
			rate = rates[args.Choice("HR", "MIN", "SEC")]
		default:
			periods = append(periods, stats.Period(strings.ToLower(option)))
		}
	}
	ask := send(wanted, "STATS", request, func(c *Client, a *answer) {
		if !tables.IsZero() {
			*a.Stats = a.Stats.Only(tables)
		}
		if summed {
			*a.Stats = a.Stats.Summed()
		}
		if periods != nil {
			*a.Stats = a.Stats.In(periods)
		}
		if a.Status.SentBytes > 0 || a.Process == paramfile.Path {
			if c.say("\nSent in this run: %d bytes.", a.Status.SentBytes); len(a.Stats.Tables) == 0 {
				if periods != nil || !tables.IsZero() || request.Verb == control.ResetStats {
					c.admin.Log.Warn("the options have no effect: what is shipped as it is has only this one count", "group", a.Name)
				}
				return
			}
		}
		c.sayAll(slices.Concat([]string{""}, a.Stats.Lines(rate, conflicts), []string{""}))
	})
	return func(ctx context.Context, c *Client) error {
		if c.job == nil || request.Verb != control.ResetStats {
			return ask(ctx, c)
		} else if c.job.ReadOnly {
			return errReadOnly
		}
		err := ask(ctx, c)
		c.admin.Record(syntax.Masked(c.job.Command.Command), err)
		return err
	}
}
