package adminclient

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

const (
	placeUsage = "BEGIN NOW | BEGIN time | EXTSEQNO n [, EXTRBA n]"
	maxSeq     = 999_999_999
)

// replicatOptions are those of ADD and ALTER REPLICAT.
type replicatOptions struct {
	record      home.Replicat
	place       ops.Place
	placed, now bool
	notices
}

func readReplicatOptions(args *syntax.Args, more ...string) (o replicatOptions) {
	options := slices.Concat(more, []string{"BEGIN", "EXTSEQNO", "EXTRBA"}, setupOptions)
	for first := true; first || args.More(); first = false {
		if args.Accept("SPECIALRUN") {
			refuse(args, "a file that has SPECIALRUN and EXTTRAIL needs no group; run it with trailgate replicat")
		}
		o.read(args, args.Choice(options...), options)
	}
	return o
}

func (o *replicatOptions) read(args *syntax.Args, option string, options []string) {
	switch option {
	case "EXTTRAIL", "EXTFILE":
		o.record.Trail = args.Path("a trail prefix", "dirdat")
	case "CHECKPOINTTABLE":
		o.record.Table = readTableName(args)
	case "NODBCHECKPOINT":
		o.add(option, "only a checkpoint in the target keeps a transaction from being applied twice")
	case "PARALLEL", "COORDINATED":
		if args.Accept("MAXTHREADS") {
			args.Int(1, math.MaxInt32)
		}
		o.add(option, "APPLY_PARALLELISM in the parameter file gives any Replicat several connections")
	case "BEGIN":
		once(args, &o.placed)
		if o.now = args.Accept("NOW"); !o.now {
			o.place.Start.Time = readTime(args, options)
		}
	case "EXTSEQNO", "EXTRBA":
		readFilePlace(args, option, &o.place, &o.placed)
	default:
		readSetup(args, option, &o.record.Setup)
	}
}

// readFilePlace reads the value of EXTSEQNO or EXTRBA.
func readFilePlace(args *syntax.Args, option string, p *ops.Place, placed *bool) {
	if p.File == nil {
		once(args, placed)
		p.File = &trail.Position{}
	}
	if option == "EXTRBA" {
		p.File.Offset = int64(args.Int(0, math.MaxInt))
	} else {
		p.File.Seq, p.InFile = uint32(args.Int(0, maxSeq)), true
	}
}

func itSkips(start home.Start) string {
	if start.After.LSN == 0 && start.Time.IsZero() {
		return ""
	}
	return " It skips " + start.Skips() + "."
}

// where is the place at the moment when the command runs.
func (o *replicatOptions) where() ops.Place {
	if o.now {
		return ops.Place{Start: home.Start{Time: time.Now()}}
	}
	return o.place
}

func readAddReplicat(args *syntax.Args) action {
	group, o := args.GroupName(), readReplicatOptions(args, "EXTTRAIL", "EXTFILE", "CHECKPOINTTABLE", "NODBCHECKPOINT", "PARALLEL", "COORDINATED")
	if o.record.Trail == "" {
		args.Choice("EXTTRAIL")
	}
	return func(ctx context.Context, c *Client) error {
		o.tell(c)
		start, err := c.admin.AddReplicat(ctx, group, o.record, o.where())
		return c.confirm(err, "Replicat %s added.%s", group, itSkips(start))
	}
}

func readAlterReplicat(args *syntax.Args) action {
	group, o := args.GroupName(), readReplicatOptions(args)
	return func(ctx context.Context, c *Client) error {
		if err := c.alterSetup(ctx, ops.Group{Process: paramfile.Replicat, Name: group}, o.record.Setup); err != nil || !o.placed {
			return err
		}
		return c.moveReplicat(ctx, group, o.where(), false)
	}
}

func (c *Client) moveReplicat(ctx context.Context, group string, p ops.Place, rewinding bool) error {
	start, back, err := c.admin.MoveReplicat(ctx, group, p, rewinding)
	switch {
	case back && !rewinding:
		return c.confirm(err, "Replicat %[1]s altered. It has been beyond that, and still skips what its target has, unless you run START REPLICAT %[1]s, NOFILTERDUPTRANSACTIONS.", group)
	case back:
		return c.confirm(err, "Replicat %s altered.", group)
	}
	return c.confirm(err, "Replicat %s altered.%s", group, itSkips(start))
}
