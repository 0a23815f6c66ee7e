package logdump

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/command"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/moment"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

type action func(context.Context, *Session) error

const forwardOnly = "a trail is read forwards; go back with POS or SFTS"

func commands() command.Table[action] {
	return command.Table[action]{
		{Name: "OPEN", Arguments: "trail", Read: readOpen, Help: "Opens a file or, by its prefix or folder, a whole trail."},
		{Name: "NEXT", Arguments: "[n]", Read: readNext(true), Help: "Shows the next change, or n of them. One without a commit is marked."},
		{Name: "N", Arguments: "[n]", Read: readNext(true), Help: "The same."},
		{Name: "SFH", Read: readScanForHeader, Help: "The same: every position is that of a record."},
		{Name: "SCANFORHEADER", Read: readScanForHeader, Help: "The same."},
		{Name: "SKIP", Arguments: "[n]", Read: readNext(false), Help: "Passes over n changes."},
		{Name: "POS", Arguments: "rba | FIRST | LAST | EOF", Read: readPosition, Help: "Goes to an offset of the file in hand, to the beginning, to the last transaction, or to the end."},
		{Name: "POSITION", Arguments: "rba | FIRST | LAST | EOF", Read: readPosition, Help: "The same."},
		{Name: "SFET", Read: func(*syntax.Args) action { return opened(scanForEnd) }, Help: "Passes over the rest of the transaction, and shows the first change of the next."},
		{Name: "SFTS", Arguments: "time", Read: readScanForTime, Help: "Shows the first change that committed at that time or later."},
		{Name: "NEXTTRAIL", Read: func(*syntax.Args) action { return opened(nextFile) }, Help: "Goes to the next file."},
		{Name: "COUNT", Arguments: "[DETAIL]", Read: readCount, Help: "Counts the committed changes in what is open. DETAIL does so by table."},
		{Name: "FILTER", Arguments: "[INCLUDE | EXCLUDE] FILENAME schema.table | RECTYPE operation | STRING 'text'", Read: readFilter,
			Help: "Adds a filter. A change must meet one INCLUDE of each kind that there is, and no EXCLUDE."},
		{Name: "FILTER CLEAR", Read: setting(func(s *Session) { s.include, s.exclude = Filter{}, Filter{} }), Help: "Removes all filters."},
		{Name: "FILEHEADER", Arguments: "[ON | DETAIL]", Read: readFileHeader, Help: "Shows where the file in hand comes from."},
		{Name: "GHDR", Arguments: "ON | OFF", Read: toggle(func(p *printer) *bool { return &p.noHeader }), Help: "Whether each change's file and offset are shown. This and the next three start ON."},
		{Name: "GGSTOKEN", Arguments: "ON | OFF", Read: toggle(func(p *printer) *bool { return &p.noCommit }), Help: "Whether its commit is."},
		{Name: "USERTOKEN", Arguments: "ON | OFF", Read: toggle(func(p *printer) *bool { return &p.noTokens }), Help: "Whether its tokens are."},
		{Name: "DETAIL", Arguments: "ON | OFF | DATA", Read: readDetail, Help: "Whether its values are. DATA adds their types."},
		{Name: "RECLEN", Arguments: "n", Read: readLength, Help: "Shows at most n characters of a value, or all for 0."},
		{Name: "HELP", Read: setting(help), Help: "Lists the commands."},
		{Name: "EXIT", Read: setting(func(s *Session) { s.exited = true }), Help: "Ends the session."},
		{Name: "QUIT", Read: setting(func(s *Session) { s.exited = true }), Help: "The same."},
		{Name: "POS REVERSE", Help: forwardOnly},
		{Name: "SAVE", Help: "trailgate replay takes whole files, and chooses among their transactions itself"},
	}
}

// opened makes an action that needs OPEN.
func opened(run action) action {
	return func(ctx context.Context, s *Session) error {
		if s.scanner == nil {
			return errors.New("open a trail first, as in OPEN dirdat/sa")
		}
		return run(ctx, s)
	}
}

func changes(change func(*Session)) action {
	return func(_ context.Context, s *Session) error {
		change(s)
		return nil
	}
}

func setting(change func(*Session)) func(*syntax.Args) action {
	return func(*syntax.Args) action { return changes(change) }
}

func toggle(hides func(*printer) *bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		off := args.Choice("ON", "DETAIL", "OFF") == "OFF"
		return changes(func(s *Session) { *hides(&s.printer) = off })
	}
}

func help(s *Session) {
	for _, c := range commands().Offered() {
		s.note("%s", c.Usage())
		s.note("    %s", c.Help)
	}
}

func readOpen(args *syntax.Args) action {
	path := args.Text("a trail's file, prefix or folder")
	return func(_ context.Context, s *Session) error {
		s.Close()
		s.scanner = nil // after a failure, nothing may come from the previous trail
		return s.open(path)
	}
}

func readNext(show bool) func(*syntax.Args) action {
	return func(args *syntax.Args) action {
		n := 1
		if args.More() {
			n = args.Int(1, math.MaxInt32)
		}
		return opened(func(ctx context.Context, s *Session) error { return s.next(ctx, n, show) })
	}
}

func readScanForHeader(args *syntax.Args) action {
	if args.Accept("PREV") {
		args.FailAs(syntax.Unsupported, "PREV is refused: %s", forwardOnly)
	}
	return readNext(true)(args)
}

func readPosition(args *syntax.Args) action {
	switch place := args.Peek(); {
	case args.Accept("FORWARD"):
		return changes(func(s *Session) { s.note("Reading forward") })
	case args.Accept("FIRST"):
		return opened(func(_ context.Context, s *Session) error { return s.goTo(s.start()) })
	case args.Accept("LAST"), args.Accept("EOF"):
		return opened(func(ctx context.Context, s *Session) error { return s.toEnd(ctx, place == "LAST") })
	}
	offset := int64(args.Int(0, math.MaxInt))
	return opened(func(_ context.Context, s *Session) error {
		return s.goTo(Options{From: &trail.Position{Seq: s.seq, Offset: offset}})
	})
}

// scanForEnd goes by commits, since a filter may hide a transaction's first change.
func scanForEnd(ctx context.Context, s *Session) error {
	inHand := s.shown
	return s.find(ctx, func(c change) bool {
		if inHand == nil {
			inHand = c.commit
		}
		return c.commit == nil || c.commit.ID != inHand.ID
	})
}

func readScanForTime(args *syntax.Args) action {
	t, err := moment.Parse(strings.ReplaceAll(args.Rest("a time"), "/", "-"), time.Local) // as GoldenGate's logdump prints dates
	if err != nil {
		args.Failf("%v", err)
	}
	return opened(func(ctx context.Context, s *Session) error {
		if err := s.goTo(Options{Start: home.Start{Time: t}.InTrail()}); err != nil {
			return err
		}
		return s.find(ctx, func(c change) bool { return !s.oneFile || c.Position.Seq == s.seq })
	})
}

func nextFile(_ context.Context, s *Session) error { return s.goToFile(s.seq + 1) }

func readCount(args *syntax.Args) action {
	byTable := args.Accept("DETAIL")
	return opened(func(ctx context.Context, s *Session) error { return s.count(ctx, byTable) })
}

func readFileHeader(args *syntax.Args) action {
	_ = args.Accept("ON") || args.Accept("DETAIL") // there is one amount of it
	return opened(func(_ context.Context, s *Session) error { return s.showHeader() })
}

func readDetail(args *syntax.Args) action {
	amount := args.Choice("ON", "OFF", "DATA")
	return changes(func(s *Session) { s.printer.noValues, s.printer.types = amount == "OFF", amount == "DATA" })
}

func readLength(args *syntax.Args) action {
	n := args.Int(0, 1_000_000)
	return changes(func(s *Session) { s.printer.maxLength = n })
}

// ParseOp reads the name of a kind of change, in any letter case.
func ParseOp(name string) (trail.Op, error) {
	for _, op := range []trail.Op{trail.OpInsert, trail.OpUpdate, trail.OpDelete, trail.OpTruncate, trail.OpLoad, trail.OpSchema, trail.OpSequence} {
		if strings.EqualFold(name, op.String()) {
			return op, nil
		}
	}
	return 0, errors.New("an operation is INSERT, UPDATE, DELETE, TRUNCATE, LOAD, DDL or SEQUENCE")
}

func readFilter(args *syntax.Args) action {
	exclude := !args.Accept("INCLUDE") && !args.Accept("INC") && (args.Accept("EXCLUDE") || args.Accept("EXC"))
	var added Filter
	for first := true; first || args.More(); first = false {
		var err error
		switch args.Choice("FILENAME", "RECTYPE", "STRING") {
		case "FILENAME":
			added.Tables = append(added.Tables, paramfile.Pattern{})
			added.Tables[len(added.Tables)-1], err = paramfile.ParsePattern(args.Word("schema.table"))
		case "RECTYPE":
			added.Ops = append(added.Ops, 0)
			added.Ops[len(added.Ops)-1], err = ParseOp(args.Word("an operation"))
		case "STRING":
			added.Values = append(added.Values, args.Text("a text in quotes"))
		}
		if err != nil {
			args.Failf("%v", err)
		}
	}
	return changes(func(s *Session) {
		f := &s.include
		if exclude {
			f = &s.exclude
		}
		f.Tables, f.Ops, f.Values = append(f.Tables, added.Tables...), append(f.Ops, added.Ops...), append(f.Values, added.Values...)
	})
}
