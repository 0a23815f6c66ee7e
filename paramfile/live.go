package paramfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

var runningParameters = []keyword{
	{names: "LOGLEVEL", manager: true, arguments: "ERROR, WARN, INFO or DEBUG", byDefault: "INFO",
		read: func(p *parser, args *syntax.Args) {
			p.Running.Log.Level = strings.TrimSuffix(args.Choice("ERROR", "WARN", "WARNING", "INFO", "DEBUG"), "ING")
		},
		live: func(f *File) string { return f.Running.Log.Level },
		help: "The least that is logged. DEBUG adds each checkpoint and batch."},
	{names: "LOGTHROTTLE", manager: true, arguments: "ON or OFF", byDefault: "ON",
		read: func(p *parser, args *syntax.Args) { p.Running.Log.Repeats = args.Choice("ON", "OFF") == "OFF" },
		live: func(f *File) string { return map[bool]string{true: "OFF"}[f.Running.Log.Repeats] },
		help: "A warning that repeats is logged three times a minute, and the rest are counted."},
	{names: "NODUPMSGSUPPRESSION", manager: true, read: func(p *parser, _ *syntax.Args) { p.Running.Log.Repeats = true },
		help: "The same as LOGTHROTTLE OFF."},
	{names: "LOGFORMAT", manager: true, arguments: "TEXT or JSON", byDefault: "TEXT",
		read: func(p *parser, args *syntax.Args) { p.Running.Log.JSON = args.Choice("TEXT", "JSON") == "JSON" },
		help: "The form of the lines in the report and in ggserr.log."},
	liveCount(keyword{names: "MAXRATE", byDefault: "no limit",
		help: "Handles at most n changes a second."}, func(f *File) *int { return &f.Running.MaxRate }),
	liveCount(keyword{names: "MAXMEGABYTESPERSEC", byDefault: "no limit",
		help: "Handles at most n million bytes of values a second."}, func(f *File) *int { return &f.Running.MaxMegabytesPerSecond }),
	liveCount(keyword{names: "MAXMEGABYTES", byDefault: "no limit",
		help: "Collects garbage as hard as it takes to stay within n megabytes, and keeps a Replicat's batches together to three eighths of that. One large row can still exceed it."},
		func(f *File) *int { return &f.Running.MaxMegabytes }),
	extractOnly(liveCount(keyword{names: "CHECKPOINTSECS", byDefault: "1",
		help: "An Extract syncs its trails and tells the source every n seconds. Readers see changes at once in any case."}, func(f *File) *int { return &f.Running.CheckpointSeconds })),
	extractOnly(liveCount(keyword{names: "CHECKPOINTRECORDS", byDefault: "no limit",
		help: "An Extract does that also at the first commit after n changes."}, func(f *File) *int { return &f.Running.CheckpointRecords })),
	{names: "CHECKPOINTTABLE", arguments: "schema.table", byDefault: "trailgate.checkpoint", read: readCheckpointTable,
		help: "Usually in GLOBALS: the table of a Replicat that was added without one. A Replicat keeps the table of its first run."},
	{names: "DISABLE_HEARTBEAT_TABLE DISABLEHEARTBEAT ENABLE_HEARTBEAT_TABLE", byDefault: "the last",
		read: func(p *parser, _ *syntax.Args) { p.Running.NoHeartbeat = p.keyword[0] == 'D' },
		help: "Whether the group makes or records [heartbeats](monitoring.md#heartbeats), where their tables exist."},
}

// liveCount makes a number that can change while the group runs.
func liveCount(k keyword, field func(*File) *int) keyword {
	k.arguments, k.read = "n", count(field)
	k.live = func(f *File) string {
		if *field(f) == 0 {
			return ""
		}
		return strconv.Itoa(*field(f))
	}
	return k
}

// extractOnly is for the checkpoint's intervals, which Replicats' files often have too.
func extractOnly(k keyword) keyword {
	k.moot = func(f *File) string {
		if f.Process == Replicat {
			return "a Replicat's checkpoint is part of each transaction"
		}
		return ""
	}
	return k
}

// batchSetting is for a live option of BATCHSQL.
func batchSetting(k keyword, field func(*File) *int) keyword {
	k.process, k.moot = Replicat, func(f *File) string {
		if f.Apply.NoBatchSQL {
			return "the Replicat runs with NOBATCHSQL"
		}
		return ""
	}
	return liveCount(k, field)
}

func readCheckpointTable(p *parser, args *syntax.Args) {
	pattern, err := ParsePattern(args.Word("schema.table"))
	if err != nil || pattern.IsWildcard() {
		args.Failf("expected one table's name in two parts, such as ggadmin.checkpoints, not %s", args.Shown())
		return
	}
	p.Running.CheckpointTable.Schema, p.Running.CheckpointTable.Table = pattern.Expand("", "")
}

// Parameter describes a parameter that is honoured, or an option of one.
type Parameter struct {
	Name, Arguments, Default, Help string
	// Live is set if it can change while the group runs.
	Live bool
}

// Parameters returns those that are honoured, each followed by its options.
func Parameters() (all []Parameter) {
	for _, k := range honoured() {
		for name := range strings.FieldsSeq(k.names) {
			all = append(all, Parameter{Name: name, Arguments: k.arguments, Default: k.byDefault, Help: k.help, Live: k.live != nil})
		}
	}
	return all
}

func honoured() (all []keyword) {
	for _, k := range parameters() {
		all = append(append(all, k), k.options...)
	}
	return slices.DeleteFunc(all, func(k keyword) bool { return k.standing != "" })
}

func (f *File) liveKeywords() []keyword {
	return slices.DeleteFunc(honoured(), func(k keyword) bool {
		return k.live == nil || k.process != "" && k.process != f.Process || (f.Process == Manager || f.Process == Path || f.Running.Passthru) && !k.manager
	})
}

// Settings returns the values of the live parameters that matter to the file's process.
func (f *File) Settings() (all []rule.Setting) {
	for _, k := range f.liveKeywords() {
		if k.moot == nil || k.moot(f) == "" {
			all = append(all, rule.Setting{Name: k.names, Value: cmp.Or(k.live(f), k.byDefault), Default: k.live(f) == ""})
		}
	}
	return all
}

// With returns the file with another value for a live parameter.
func (f *File) With(name, value string) (*File, error) {
	v := vocabularyOf(f.liveKeywords())
	k := v.byName[strings.ToUpper(name)]
	if k == nil {
		var names []string
		for _, s := range f.Settings() {
			names = append(names, s.Name)
		}
		return nil, fmt.Errorf("%s cannot change while this process runs%s It takes %s", name, cmp.Or(syntax.Suggestion(name, names), "."), strings.Join(names, ", "))
	}
	if k.moot != nil && k.moot(f) != "" {
		return nil, fmt.Errorf("%s would have no effect: %s", k.names, k.moot(f))
	}
	if strings.HasPrefix(k.arguments, "'") {
		value = "'" + strings.ReplaceAll(value, "'", "''") + "'"
	}
	statements, err := syntax.Parse("SET", strings.NewReader(value))
	if err != nil || len(statements) != 1 {
		return nil, fmt.Errorf("%s takes one value: %s", k.names, k.arguments)
	}
	changed := *f // what is live is no part of what the two then share
	k.read(&parser{File: &changed}, statements[0])
	if fault, failed := errors.AsType[*Finding](statements[0].Finish()); failed {
		return nil, fmt.Errorf("%s: %s", k.names, fault.Message)
	}
	return &changed, nil
}
