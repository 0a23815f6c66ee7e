package paramfile

import (
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// parameter is a row of the one table from which files are checked and the
// reference page is written.
type parameter struct {
	name      string
	process   Process // empty for both
	arguments string
	byDefault string
	live      bool // it can change while the group runs
	help      string
	options   []option
	read      func(*parser, *syntax.Args)
}

// option is a keyword inside a parameter.
type option struct {
	name      string
	arguments string
	byDefault string
	help      string
	read      func(*parser, *syntax.Args)
}

var parameters = []parameter{
	{name: "EXTRACT", process: Extract, arguments: "group", read: readGroup,
		help: "Names the Extract that the file belongs to."},
	{name: "SOURCEDB", process: Extract, arguments: "'address'", read: readDatabase,
		help: "The source: a URL, keyword=value pairs, or a service in pg_service.conf."},
	{name: "EXTTRAIL", process: Extract, arguments: "prefix", read: readTrail,
		help: "The trail to write, as given to ADD EXTTRAIL."},
	{name: "TRANLOGOPTIONS", process: Extract, arguments: "option", options: tranlogOptions, read: readOptions(tranlogOptions, 1),
		help: "How the source's log is read."},
	{name: "TABLE", process: Extract, arguments: "schema.table;", read: readRule,
		help: "Captures the tables that match."},
	{name: "TABLEEXCLUDE", process: Extract, arguments: "schema.table", read: readExclude,
		help: "Leaves the tables that match out of every TABLE, wherever it stands."},

	{name: "REPLICAT", process: Replicat, arguments: "group", read: readGroup,
		help: "Names the Replicat that the file belongs to."},
	{name: "TARGETDB", process: Replicat, arguments: "'address'", read: readDatabase,
		help: "The target, written like SOURCEDB."},
	{name: "MAP", process: Replicat, arguments: "schema.table, TARGET schema.table;", read: readRule,
		help: "Applies the source tables that match to the target. Columns match by name."},
	{name: "MAPEXCLUDE", process: Replicat, arguments: "schema.table", read: readExclude,
		help: "Leaves the source tables that match out of every MAP, wherever it stands."},
	{name: "BATCHSQL", process: Replicat, arguments: "[option]...", byDefault: "on", options: batchOptions, read: readBatchSQL,
		help: "Folds many transactions to the net change of each row, and applies that in sets."},
	{name: "NOBATCHSQL", process: Replicat, read: func(p *parser, _ *syntax.Args) { p.Apply.NoBatchSQL = true },
		help: "Applies each change by itself, in source order."},
	{name: "GROUPTRANSOPS", process: Replicat, arguments: "n", byDefault: "1000", read: count(func(a *Apply) *int { return &a.GroupTransOps }),
		help: "Groups whole source transactions into one until it has n changes. Under BATCHSQL it stands in for BATCHTRANSOPS if only it is given."},
	{name: "DBOPTIONS", process: Replicat, arguments: "option...", options: databaseOptions, read: readOptions(databaseOptions, 1),
		help: "How the target session behaves."},

	{name: "GETTRUNCATES", byDefault: "in Extract", read: readTruncates(Get),
		help: "Later TABLE and MAP statements carry TRUNCATE."},
	{name: "IGNORETRUNCATES", byDefault: "in Replicat", read: readTruncates(Ignore),
		help: "Later TABLE and MAP statements drop TRUNCATE, with a warning each time."},
}

var tranlogOptions = []option{
	{name: "STREAMINGOPTIONS", arguments: `(publication_names="a,b";)`, byDefault: "the group's own publication", read: readStreamingOptions,
		help: "Reads these publications, which must exist before REGISTER EXTRACT. Names are exact. One that holds a comma goes in double quotes of its own."},
}

var batchOptions = []option{
	{name: "BATCHTRANSOPS", arguments: "n", byDefault: "100000", read: count(func(a *Apply) *int { return &a.BatchTransOps }),
		help: "Groups whole source transactions into one until it has n changes."},
	{name: "BYTESPERQUEUE", arguments: "n", byDefault: "20000000", read: count(func(a *Apply) *int { return &a.BytesPerQueue }),
		help: "The memory for one batch. A larger transaction is applied in pieces, and still commits as one."},
	{name: "OPSPERQUEUE", arguments: "n", byDefault: "no limit", read: count(func(a *Apply) *int { return &a.OpsPerQueue }),
		help: "Folds at most n changes at a time."},
	{name: "OPSPERBATCH", arguments: "n", byDefault: "no limit", read: count(func(a *Apply) *int { return &a.OpsPerBatch }),
		help: "Puts at most n rows in one statement."},
	{name: "TRACE", read: func(p *parser, _ *syntax.Args) { p.Apply.Trace = true },
		help: "Logs each batch: its transactions, changes and time."},
	{name: "BATCHESPERQUEUE", arguments: "n", read: withoutEffect("a batch may hold any number of statements"),
		help: "Accepted with a notice: a batch may hold any number of statements."},
	{name: "NOBATCHERRORMODE", byDefault: "always", read: alwaysSo,
		help: "After an error, the batch is applied again in source order."},
	{name: "BATCHERRORMODE", read: refused("it would hide duplicate and missing rows"),
		help: "Refused: it would hide duplicate and missing rows."},
}

var databaseOptions = []option{
	{name: "SUPPRESSTRIGGERS", byDefault: "on", read: func(p *parser, _ *syntax.Args) { p.Apply.FireTriggers = false },
		help: "Triggers and foreign-key actions do not fire on the target. Where the role may not suppress them, a table that has some is refused."},
	{name: "NOSUPPRESSTRIGGERS", read: func(p *parser, _ *syntax.Args) { p.Apply.FireTriggers = true },
		help: "They fire, and the changes of such tables are applied in source order."},
	{name: "DEFERREFCONST", byDefault: "always", read: alwaysSo,
		help: "Deferrable constraints are checked at commit."},
	{name: "LIMITROWS", byDefault: "always", read: alwaysSo,
		help: "A change to a table without a key touches one row."},
	{name: "NOLIMITROWS", read: refused("one change would hit every equal row"),
		help: "Refused: one change would hit every equal row."},
	{name: "_BatchMechanism", arguments: "n", read: withoutEffect("BATCHSQL chooses its statements itself"),
		help: "Accepted with a notice: BATCHSQL chooses its statements itself."},
}

func (p *parser) lookup(name string) (parameter, bool) {
	i := slices.IndexFunc(p.known, func(param parameter) bool { return param.name == name })
	if i < 0 {
		return parameter{}, false
	}
	return p.known[i], true
}

// ownerOf returns the parameter that has an option, or "".
func (p *parser) ownerOf(name string) string {
	for _, param := range p.known {
		if slices.ContainsFunc(param.options, func(o option) bool { return strings.EqualFold(o.name, name) }) {
			return param.name
		}
	}
	return ""
}
