package paramfile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

var kafkaParameters = []keyword{
	{names: "FORMAT", process: Replicat, arguments: "DEBEZIUM [, NOSCHEMAS] [, DECIMALSTRINGS], JSON or XML", byDefault: "DEBEZIUM", read: readFormat,
		help: "How changes are written as [messages for Kafka](kafka.md#formats)."},
	topic,
	{names: "KAFKAOPTIONS", process: Replicat, arguments: "option...", options: kafkaOptions, read: readKafkaOptions,
		help: "How a Replicat uses [Kafka](kafka.md)."},
}

var topic = keyword{names: "TOPIC", process: Replicat, arguments: "'name'", byDefault: "'${schemaName}.${tableName}'", read: positional(readTopic),
	help: "The [topic](kafka.md#topics) of later statements or, as an option, of one."}

var kafkaOptions = []keyword{
	{names: "CREATETOPICS NOCREATETOPICS", byDefault: "the first", read: func(p *parser, _ *syntax.Args) { p.Running.Kafka.NoCreate = p.keyword[0] == 'N' },
		help: "Whether a topic that is missing is created, or stops the group."},
	{names: "PARTITIONS", arguments: "n", byDefault: "the brokers'", read: count(func(f *File) *int { return &f.Running.Kafka.Partitions }),
		help: "How many partitions a new topic gets."},
	{names: "REPLICATIONFACTOR", arguments: "n", byDefault: "the brokers'", read: func(p *parser, args *syntax.Args) { p.Running.Kafka.Replicas = args.Int(1, math.MaxInt16) },
		help: "How many replicas a new topic gets."},
	{names: "TRANSACTIONTIMEOUT", arguments: "n unit", byDefault: "5 MINUTES",
		read: func(p *parser, args *syntax.Args) { p.Running.Kafka.Timeout = readUnit(args, args.Int(1, maxCount)) },
		help: "The longest that one source transaction may take to send, and that a killed Replicat holds consumers up."},
}

func readKafkaOptions(p *parser, args *syntax.Args) {
	if !args.More() {
		args.Failf("expected an option after KAFKAOPTIONS")
	}
	readOptions(kafkaOptions, syntax.Unknown)(p, args)
}

func readFormat(p *parser, args *syntax.Args) {
	kinds := []string{"DEBEZIUM", "JSON", "XML"}
	format := rule.Format{Kind: rule.FormatKind(max(slices.Index(kinds, args.Choice(kinds...)), 0))}
	for format.Kind == rule.Debezium && args.More() {
		option := args.Choice("NOSCHEMAS", "DECIMALSTRINGS")
		format.NoSchemas, format.DecimalStrings = format.NoSchemas || option == "NOSCHEMAS", format.DecimalStrings || option == "DECIMALSTRINGS"
	}
	p.Running.Kafka.Format = format
}

func readTopic(p *parser, args *syntax.Args) {
	name := rule.Topic(args.Text("a topic's name in quotes"))
	if name == "" || !rule.IsTopicName(name.For("s", "t")) {
		args.Failf("%s; ${schemaName} and ${tableName} stand for those of the TARGET", rule.TopicSyntax)
	}
	p.rule.Options.Topic = name
}

// concludeKafka leaves a file that names no target to the replay that does.
func (p *parser) concludeKafka() {
	if p.Process != Replicat || p.Database.Address == "" && p.Running.Alias.Name == "" {
		return
	}
	p.addMisfits(p.misfits(p.Database.Address))
}

func (p *parser) addMisfits(all []misfit) {
	for _, m := range all {
		place := cmp.Or(p.heading, &Finding{File: p.Name, Line: 1, Column: 1, Caret: -1})
		if m.rule >= 0 {
			place = p.places[m.rule]
		}
		p.add(place, m.kind, "%s", m.message)
	}
}

// Retarget returns the notices and the faults that the file would have with another TARGETDB.
func (f *File) Retarget(to Database) (notices []string, err error) {
	for _, m := range f.misfits(to.Address) {
		where := f.Name
		if m.rule >= 0 {
			where = f.Rules[m.rule].Where
		}
		if m.kind == syntax.Ignored {
			notices = append(notices, where+": "+m.message)
		} else {
			err = errors.Join(err, errors.New(where+": "+m.message))
		}
	}
	return notices, err
}

// misfit is a parameter that is for the other kind of target.
type misfit struct {
	rule    int // or -1
	kind    syntax.Kind
	message string
}

// misfits has each one once, though a positional parameter holds for many statements.
type misfits struct {
	all  []misfit
	rule int
	// of is what they do not suit.
	of string
}

func (m *misfits) add(kind syntax.Kind, message string) {
	if !slices.ContainsFunc(m.all, func(other misfit) bool { return other.message == message }) {
		m.all = append(m.all, misfit{m.rule, kind, message})
	}
}

func (m *misfits) ignore(stated bool, name, reason string) {
	if stated {
		m.add(syntax.Ignored, fmt.Sprintf("%s has no effect: %s", name, reason))
	}
}

func (m *misfits) refuse(stated bool, name, reason string) {
	if stated {
		m.add(syntax.Unsupported, fmt.Sprintf("%s is refused for %s: %s", name, m.of, reason))
	}
}

const (
	noRows     = "a topic has no rows that a change could collide with"
	noDatabase = "there is no database to run it in"
	noFolding  = "changes for Kafka are never folded"
)

func (f *File) misfits(address string) []misfit {
	m := &misfits{rule: -1, of: "a Kafka target"}
	if login.IsMySQL(address) {
		m.add(syntax.Unsupported, "MySQL and OceanBase can be only sources: a target is PostgreSQL, YugabyteDB or Kafka")
	}
	if !login.IsKafka(address) {
		for _, k := range kafkaParameters {
			inRule := k.names == topic.names && slices.ContainsFunc(f.Rules, func(r Rule) bool { return r.Options.Topic != "" })
			m.ignore(inRule || f.states(k.names), k.names, "it is for Kafka, and the target is a database")
		}
		return m.all
	}
	k := &f.Running.Kafka
	m.refuse(len(f.Running.Scripts) > 0, "SQLEXEC", noDatabase)
	m.ignore(slices.ContainsFunc(f.Running.Statements, func(s string) bool { return strings.EqualFold(s, "BATCHSQL") }), "BATCHSQL", noFolding)
	m.ignore(f.Apply.OpsPerQueue > 0, "OPSPERQUEUE", noFolding)
	m.ignore(f.Apply.OpsPerBatch > 0, "OPSPERBATCH", noFolding)
	m.ignore(f.Apply.Parallelism > 1, "APPLY_PARALLELISM", "one producer sends to all partitions at once")
	m.ignore(f.states("DBOPTIONS"), "DBOPTIONS", "the target is Kafka")
	m.ignore(f.states("DDL"), "DDL", "Kafka gets no schema changes; each message has the columns of its time")
	m.ignore(f.states("RETRYDELAY"), "RETRYDELAY", "Kafka's passing faults are always retried, with a growing pause")
	m.ignore(f.Running.Load.MaxBadRows > 0, "MAXBADROWS", "for Kafka, REPERROR sets a load's rows aside")
	m.ignore(k.NoCreate && k.Partitions+k.Replicas > 0, "the size of new topics", "under NOCREATETOPICS there are none")
	for m.rule = range f.Rules {
		m.ofRule(&f.Rules[m.rule])
	}
	return m.all
}

func (m *misfits) ofRule(r *Rule) {
	o := &r.Options
	m.refuse(len(o.Lookups) > 0, "SQLEXEC", noDatabase+"; look the values up in the Extract")
	m.refuse(o.Events != 0, "EVENTACTIONS", "use FILTER to leave rows out, END to stop, or the Extract's EVENTACTIONS")
	m.refuse(o.Conflicts.Stated(), "COMPARECOLS or RESOLVECONFLICT", noRows)
	m.refuse(r.Exception != nil, "an exceptions mapping", "use REPERROR (DEFAULT, DISCARD)")
	m.ignore(o.HandleCollisions, "HANDLECOLLISIONS", noRows)
	m.ignore(o.OverrideDuplicates, "OVERRIDEDUPS", noRows)
	m.ignore(o.InsertMissingUpdates, "INSERTMISSINGUPDATES", noRows)
	for _, response := range o.Responses {
		m.refuse(response.Action > rule.Ignore, "REPERROR with "+response.Action.String(), "use ABEND, DISCARD or IGNORE")
		raised := slices.ContainsFunc(o.Filters, func(f rule.Filter) bool { return f.Raises == response.Code })
		m.ignore(!raised && !slices.Contains([]string{rule.Default, rule.TooLarge, rule.Unwritable}, response.Code), "REPERROR "+response.Code,
			"for Kafka, the errors are "+rule.TooLarge+", "+rule.Unwritable+" and those of a statement's RAISEERROR")
	}
}

// states reports whether the file has the parameter.
func (f *File) states(name string) bool {
	return slices.ContainsFunc(f.Running.Statements, func(s string) bool { return strings.HasPrefix(strings.ToUpper(s)+" ", name+" ") })
}
