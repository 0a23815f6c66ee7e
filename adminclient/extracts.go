package adminclient

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

const beginUsage = "BEGIN NOW | BEGIN time | LSN lsn | EOF"

// extractOptions are those of ADD and ALTER EXTRACT.
type extractOptions struct {
	begin ops.Begin
	setup home.Setup
	// upstream and file are a pump's.
	upstream string
	file     ops.Place
	// placed is set if the command says where to go on.
	placed, now, newSource, rollOver, loadOnly bool
}

func readExtractOptions(args *syntax.Args, more ...string) (o extractOptions) {
	options := slices.Concat([]string{"TRANLOG", "BEGIN", "LSN", "EOF", "EXTSEQNO", "EXTRBA"}, more, setupOptions)
	for first := true; first || args.More(); first = false {
		switch option := args.Choice(options...); option {
		case "EOF":
			once(args, &o.placed)
			o.begin.EOF = true
		case "LSN":
			once(args, &o.placed)
			id := readPosition(args)
			o.begin.Point.LSN, o.begin.Epoch = id.LSN, id.Epoch
		case "BEGIN":
			once(args, &o.placed)
			if o.now = args.Accept("NOW"); !o.now {
				o.begin.Point.Time = readTime(args, options)
			}
		case "NEWSOURCE":
			once(args, &o.placed)
			o.newSource = true
		case "SOURCEISTABLE":
			once(args, &o.placed)
			o.loadOnly = true
		case "EXTTRAILSOURCE":
			o.upstream = args.Path("a trail prefix", "dirdat")
		case "EXTSEQNO", "EXTRBA":
			readFilePlace(args, option, &o.file, &o.placed)
		case "ETROLLOVER":
			o.rollOver = true
		default:
			readSetup(args, option, &o.setup)
		}
	}
	return o
}

// inTrail is a pump's place at the moment when the command runs.
func (o extractOptions) inTrail() ops.Place {
	if o.file.Start = (home.Start{Time: o.begin.Point.Time}); o.now || o.begin.EOF {
		o.file.Start.Time = time.Now()
	} else if o.begin.Point.LSN != 0 {
		o.file.Start.After = trail.CommitID{Epoch: o.begin.Epoch, LSN: o.begin.Point.LSN}
	}
	return o.file
}

func readAddExtract(args *syntax.Args) action {
	group, o := args.GroupName(), readExtractOptions(args, "SOURCEISTABLE", "EXTTRAILSOURCE")
	switch {
	case o.upstream != "" && (o.loadOnly || o.begin.EOF || o.begin.Point.LSN != 0):
		args.Failf("a pump begins at %s", placeUsage)
	case o.upstream == "" && o.file.File != nil:
		args.Failf("EXTSEQNO and EXTRBA are for a pump: add EXTTRAILSOURCE and its trail")
	case o.upstream == "" && !o.placed:
		args.Choice("BEGIN", "LSN", "EOF")
	}
	return func(ctx context.Context, c *Client) error {
		if o.upstream != "" {
			start, err := c.admin.AddPump(ctx, group, o.upstream, o.inTrail(), o.setup)
			return c.confirm(err, "Extract %s added, as a pump.%s", group, itSkips(start))
		}
		if o.loadOnly {
			return c.confirm(c.admin.AddLoad(ctx, group, o.setup), "Extract %s added.", group)
		}
		point, err := c.admin.AddExtract(ctx, group, o.begin, o.setup, c.loggedIn)
		if o.now {
			return c.confirm(err, "Extract %s added.", group)
		}
		return c.confirm(err, "Extract %s added. It skips %s.", group, point.Skips())
	}
}

func readAlterExtract(args *syntax.Args) action {
	group, o := args.GroupName(), readExtractOptions(args, "NEWSOURCE", "ETROLLOVER")
	if o.begin.EOF = o.begin.EOF || o.now; o == (extractOptions{}) {
		args.Choice("BEGIN", "LSN", "EOF", "NEWSOURCE", "ETROLLOVER")
	}
	return func(ctx context.Context, c *Client) error {
		err := c.alterSetup(ctx, ops.Group{Process: paramfile.Extract, Name: group}, o.setup)
		switch {
		case err != nil:
		case o.newSource:
			err = c.newSource(ctx, group)
		case o.file.File != nil || o.placed && c.admin.Home.IsPump(group):
			err = c.movePump(ctx, group, o.inTrail())
		case o.placed:
			err = c.moveExtract(ctx, group, o.begin)
		}
		if err != nil || !o.rollOver {
			return err
		}
		files, err := c.admin.NextFiles(ctx, group)
		for _, file := range files {
			c.say("Rollover performed: the next run of %s begins with %s. Its readers follow by themselves.", group, file)
		}
		list(c, files)
		return err
	}
}

func (c *Client) alterSetup(ctx context.Context, g ops.Group, s home.Setup) error {
	if s == (home.Setup{}) {
		return nil
	}
	return c.confirm(c.admin.AlterSetup(ctx, g, s), "%s altered.", g)
}

func (c *Client) moveExtract(ctx context.Context, group string, b ops.Begin) error {
	point, err := c.admin.MoveExtract(ctx, group, b, c.loggedIn)
	return c.confirm(err, "Extract %s altered. It skips %s.", group, point.Skips())
}

func (c *Client) movePump(ctx context.Context, group string, p ops.Place) error {
	start, err := c.admin.MovePump(ctx, group, p)
	return c.confirm(err, "Extract %s altered.%s", group, itSkips(start))
}

func (c *Client) newSource(ctx context.Context, group string) error {
	h, err := c.admin.NewSource(ctx, group)
	if h.Carried {
		return c.confirm(err, "Extract %s altered. Slot %s came along with the upgrade, and the trail goes on after %s.", group, h.Slot, h.Since)
	}
	last := "The trail has no transaction since REGISTER EXTRACT"
	if !h.Last.ID.IsZero() {
		last = "The trail's last transaction committed at " + moment.Echo(h.Last.Time.Local())
	}
	return c.confirm(err, "Extract %s altered. With a new slot %s, the trail goes on after %s.\n%s: if a selected table was changed later than that, reload it.\n"+
		"If the old source runs again, drop the slot there, or it keeps its log for ever.", group, h.Slot, h.Since, last)
}

func readRegisterOptions(args *syntax.Args) (plugin string, start extract.Start) {
	options := []string{"PGPLUGINTYPE", "BEGIN", "LOGNUM", "GTID"}
	if !args.More() {
		return "", start
	}
	switch args.Choice(options...) {
	case "PGPLUGINTYPE":
		plugin = args.Choice("pgoutput", "test_decoding", "yboutput")
	case "BEGIN":
		if !args.Accept("NOW") {
			start.Time = readTime(args, options)
		}
	case "LOGNUM":
		start.File = uint64(args.Int(1, math.MaxInt32))
		args.Choice("LOGPOS")
		start.Offset = uint64(args.Int(0, math.MaxUint32))
	case "GTID":
		if start.GTIDs = args.Text("a set of GTIDs in quotes"); start.GTIDs == "" {
			args.Failf("the set is empty: to start with the first binlog file, give LOGNUM and LOGPOS 4")
		}
	}
	return plugin, start
}

func readRegister(args *syntax.Args) action {
	group := args.GroupName()
	plugin, start := readRegisterOptions(args)
	return func(ctx context.Context, c *Client) error {
		database, err := c.loggedIn()
		if err != nil {
			return err
		}
		made, err := c.admin.Register(ctx, group, database, plugin, start)
		return c.confirm(err, "Extract %s registered, with %s.", group, c.describe(made))
	}
}

func readUnregister(args *syntax.Args) action {
	group, force := args.GroupName(), args.Accept("FORCE")
	return func(ctx context.Context, c *Client) error {
		r, err := c.admin.Unregister(ctx, group, force, c.loggedIn)
		if force && r.Slot != "" {
			return c.confirm(err, "Extract %s unregistered in this home only. Drop %s on any server that still has the slot, or it keeps its log for ever.", group, c.describe(r))
		}
		return c.confirm(err, "Extract %s unregistered; dropped %s.", group, c.describe(r))
	}
}

// describe also makes the registration the result.
func (c *Client) describe(r extract.Registration) string {
	result := map[string]string{"slot": r.Slot, "plugin": r.Plugin, "publication": r.Publication}
	if c.give(result); r.Start != "" {
		result["start"] = r.Start
		return "a schema history that starts at " + r.Start
	} else if r.Plugin == home.Binlog {
		return "its schema history"
	}
	slot := "replication slot " + r.Slot + " (" + r.Plugin + ")"
	if r.Publication == "" {
		return slot
	}
	return slot + " and publication " + r.Publication
}

func readReload(args *syntax.Args) action {
	pattern, extracts := readPattern(args), rule.Groups{Kind: string(paramfile.Extract), Pattern: "*"}
	if args.More() {
		args.Choice("EXTRACT")
		extracts.Pattern = args.GroupName()
	}
	return func(ctx context.Context, c *Client) error {
		asked, err := c.admin.Reload(ctx, extracts, pattern)
		for _, r := range asked {
			when := "INFO " + r.Name + " shows how far it is"
			if c.admin.Status(r.Group).State != ops.Running {
				when = "It begins at the next START"
			}
			c.say("%s will load %s. %s.", r.Group, r, when)
		}
		list(c, asked)
		return err
	}
}
