package adminclient

import (
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/trail"
)

// notices name the options that were accepted but have no effect.
type notices []string

func (n *notices) add(option, reason string) { *n = append(*n, option+" has no effect: "+reason) }

func (n notices) tell(c *Client) {
	for _, notice := range n {
		c.admin.Log.Warn(notice)
	}
}

var setupOptions = []string{"PARAMS", "REPORT", "DESC"}

// readSetup reads the value of one of those.
func readSetup(args *syntax.Args, option string, s *home.Setup) {
	switch option {
	case "PARAMS":
		s.Params = args.Path("a file", "dirprm")
	case "REPORT":
		s.Report = args.Path("a file", "dirrpt")
	case "DESC":
		s.Description = args.Text("a description in quotes")
	}
}

// readTime reads up to the next option: a time needs no quotes.
func readTime(args *syntax.Args, options []string) time.Time {
	t, err := moment.Parse(args.Rest("NOW or a time", options...), time.Local)
	if err != nil {
		args.Failf("%v", err)
	}
	return t
}

func readPosition(args *syntax.Args) trail.CommitID {
	id, err := trail.ParseCommitID(args.Text("a position such as 0/16B3748"))
	if err != nil || id.LSN == 0 {
		args.Failf("expected a position such as 0/16B3748, not %s", args.Shown())
	}
	return id
}

// once refuses a second option of a kind, which would silently outrank the first.
func once(args *syntax.Args, given *bool) {
	if *given {
		args.Failf("%s contradicts an earlier option: give only one place to begin", args.Shown())
	}
	*given = true
}

func refuse(args *syntax.Args, reason string) {
	args.FailAs(syntax.Unsupported, "%s is refused: %s", args.Shown(), reason)
}
