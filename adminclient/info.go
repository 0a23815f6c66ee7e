package adminclient

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// This file keeps GoldenGate's layouts, which monitoring scripts split on blanks.

const (
	toTheMinute      = "2006-01-02 15:04"
	toTheMicrosecond = "2006-01-02 15:04:05.000000"
)

func showTime(t time.Time, layout, none string) string {
	if t.IsZero() {
		return none
	}
	return t.Local().Format(layout)
}

func clock(seconds float64) string {
	s := int(seconds)
	return fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60)
}

func (c *Client) warnOf(all []ops.Health) {
	for _, h := range all {
		for _, warning := range h.Warnings {
			c.admin.Log.Warn(h.Name + ": " + warning)
		}
	}
}

func infoAll(ctx context.Context, c *Client) error {
	groups, err := c.admin.Groups()
	if err != nil {
		return err
	}
	all := c.admin.Inspect(ctx, append([]ops.Group{ops.Manager}, groups...))
	width := 11
	for _, g := range groups {
		width = max(width, len(g.Name))
	}
	line := "%-11s %-11s %-" + strconv.Itoa(width) + "s %-13s %s"
	c.say(line+"\n\n%-11s %s", "Program", "Status", "Group", "Lag at Chkpt", "Time Since Chkpt", paramfile.Manager, all[0].State)
	for _, h := range all[1:] {
		c.say(line, h.Process, h.State, strings.ToUpper(h.Name), clock(h.LagSeconds), clock(h.SinceCheckpoint().Seconds()))
	}
	list(c, all)
	orphans, err := c.admin.Orphans(ctx)
	c.warnOf(append(all, orphans...))
	return err
}

func readInfo(args *syntax.Args) action {
	wanted, asked := readGroups(args), map[string]bool{}
	for args.More() {
		asked[args.Choice("DETAIL", "SHOWCH")] = true
	}
	return func(ctx context.Context, c *Client) error {
		groups, err := c.admin.Select(wanted)
		all := c.admin.Inspect(ctx, groups)
		for _, h := range all {
			if h.Group == ops.Manager {
				c.showManager(h)
				continue
			}
			if c.showGroup(h); asked["DETAIL"] {
				c.showDetail(h)
			}
			if asked["SHOWCH"] {
				c.showCheckpoints(h)
			}
			c.say("")
		}
		list(c, all)
		c.warnOf(all)
		return err
	}
}

func (c *Client) showManager(h ops.Health) {
	switch {
	case h.State != ops.Running:
		c.say("Manager is DOWN!")
	case h.Live == nil || h.Live.Address == "":
		c.say("Manager is running (Process ID %d).", h.PID)
	default:
		host, port, _ := net.SplitHostPort(h.Live.Address) // it is a listener's
		c.say("Manager is running (IP port %s.%s, Process ID %d).", host, port, h.PID)
	}
}

func (c *Client) field(label, format string, args ...any) {
	c.say("%-20s %s", label, fmt.Sprintf(format, args...))
}

func (c *Client) showGroup(h ops.Health) {
	since := "Initialized  " + showTime(h.Added, toTheMinute, "UNKNOWN")
	if len(h.Runs) > 0 {
		since = "Last Started " + showTime(h.Runs[0].Started, toTheMinute, "")
	}
	if c.say("%-10s %-9s %s   Status %s", h.Process, strings.ToUpper(h.Name), since, h.State); h.Description != "" {
		c.field("Description", "%q", h.Description)
	}
	if c.field("Checkpoint Lag", "%s (updated %s ago)", clock(h.LagSeconds), clock(h.SinceCheckpoint().Seconds())); h.PID != 0 {
		c.field("Process ID", "%d", h.PID)
	}
	read := showTime(h.Committed, toTheMicrosecond, "First Record")
	defer c.showDeliveries(h)
	if h.Process != paramfile.Extract || h.Reads != nil {
		t := slices.Concat(h.Reads, h.Trails)[0]
		c.field("Log Read Checkpoint", "File %s", fileOf(t))
		c.field("", "%s  RBA %d", read, t.Offset)
		if !h.Rewind.IsZero() {
			c.field("Rewind", "to %s, at a START with NOFILTERDUPTRANSACTIONS", showTime(h.Rewind.Time, time.DateTime, h.Rewind.After.String()))
		}
		return
	}
	if h.Live != nil && h.Live.Load != nil {
		c.field("Load", "%s", h.Live.Load)
		for _, t := range h.Live.Load.Tables {
			c.field("", "%s: %d of about %d rows", t.Table, t.Rows, t.Estimate)
		}
	}
	if c.field("VAM Read Checkpoint", "%s", read); h.Slot != nil {
		c.showSlot(*h.Slot)
	}
	if h.Binlog != nil {
		c.field("Binlog Needed From", "%s", h.Binlog)
	}
}

func (c *Client) showDeliveries(h ops.Health) {
	for _, t := range h.Trails {
		if t.Delivered != nil {
			c.field("Delivered", "%s", describeDelivery(t))
		}
	}
}

func fileOf(t ops.Trail) string {
	if bucket.IsURL(t.Prefix) {
		return fmt.Sprintf("%s%09d", t.Prefix, t.Seq)
	}
	path := trail.At(t.Prefix).Path(t.Seq)
	if filepath.IsLocal(path) {
		return "./" + path
	}
	return path
}

func (c *Client) showSlot(s catalog.Slot) {
	c.say("")
	switch {
	case s.Missing:
		c.field("Replication Slot", "%s does not exist", s.Name)
		return
	case s.Active:
		c.field("Replication Slot", "%s is active with PID %d in database %s", s.Name, s.PID, s.Database)
	default:
		c.field("Replication Slot", "%s is inactive in database %s", s.Name, s.Database)
	}
	c.field("Slot Restart LSN", "%s", cmp.Or(s.Restart, "UNKNOWN"))
	c.field("Slot Flush LSN", "%s", cmp.Or(s.Flush, "UNKNOWN"))
	c.field("Current Log Position", "%s", cmp.Or(s.Current, "UNKNOWN"))
}

func (c *Client) showDetail(h ops.Health) {
	const trailLine, runLine = "  %-40s %9v %11v %7v %6v %8v", "  %-20s %-20s %s"
	c.say("\n"+trailLine, "Trail Name", "Seqno", "RBA", "Max MB", "Files", "Used MB")
	for _, t := range h.Trails {
		c.say(trailLine, t.Prefix, t.Seq, t.Offset, cmp.Or(strings.TrimLeft(fmt.Sprint(t.Megabytes), "0"), "-"), t.Disk.Files, t.Disk.Bytes>>20)
	}
	c.say("\n"+runLine, "Begin", "End", "From Position")
	for i, run := range h.Runs {
		end := "* Killed *"
		if i == 0 && h.State == ops.Running {
			end = "* Running *"
		}
		c.say(runLine, showTime(run.Started, time.DateTime, ""), showTime(run.Ended, time.DateTime, end), run.From.String()+map[bool]string{true: "  (abended)"}[run.Failed])
	}
	c.say("")
	c.field("Current directory", "%s", c.admin.Home)
	c.field("Report file", "%s", c.admin.Home.ReportPath(h.Name))
	if h.Process != paramfile.Path {
		c.field("Parameter file", "%s", c.admin.Home.ParamsPath(h.Name))
	}
	if h.CheckpointTable != (trail.Name{}) {
		c.field("Checkpoint table", "%s", h.CheckpointTable)
	}
	c.field("Error log", "%s", logs.MessagesPath(c.admin.Home))
}

func (c *Client) showCheckpoints(h ops.Health) {
	c.say("\nCurrent Checkpoint Detail:\n\nRead Checkpoint #1")
	if len(h.Runs) > 0 {
		c.say("\n  Startup Checkpoint (starting position in the data source):\n    Position: %s", h.Runs[0].From)
	}
	if h.Slot != nil && h.Slot.Restart != "" {
		c.say("\n  Recovery Checkpoint (position of oldest unprocessed transaction in the data source):\n    Position: %s", h.Slot.Restart)
	}
	c.say("\n  Current Checkpoint (position of last record read in the data source):\n    Position: %s\n    Timestamp: %s", h.Position, showTime(h.Committed, toTheMicrosecond, "Not Available"))
	for i, t := range h.Trails {
		if h.Process == paramfile.Extract {
			c.say("\nWrite Checkpoint #%d\n\n  Current Checkpoint (current write position):", i+1)
		}
		c.say("    Sequence #: %d\n    RBA: %d\n    Extract Trail: %s", t.Seq, t.Offset, t.Prefix)
	}
}
