package paramfile

import (
	"math"
	"slices"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

func parameters() []keyword {
	return slices.Concat(extractParameters, replicatParameters, commonParameters, loadParameters, shippingParameters, schemaParameters, loopParameters, kafkaParameters, runningParameters, statementSwitches, switches, managerParameters, foreignParameters)
}

var extractParameters = []keyword{
	{names: "EXTRACT", process: Extract, arguments: "group", read: readGroup,
		help: "Names the Extract that the file belongs to."},
	{names: "SOURCEDB", process: Extract, arguments: "'address' [USERID …]", read: readDatabase,
		help: "The source: a URL, keyword=value pairs, or a service in pg_service.conf. For [MySQL and OceanBase](mysql.md), a mysql:// or oceanbase:// URL."},
	{names: "EXTTRAIL", arguments: "prefix", read: readTrail,
		help: "A trail to write, as given to ADD EXTTRAIL. The TABLE statements after it belong to it. Under SPECIALRUN, the trail to read."},
	{names: "TRANLOGOPTIONS", process: Extract, arguments: "option...", options: tranlogOptions, read: someOptions(tranlogOptions),
		help: "How the source's log is read."},
	{names: "TABLE FILE", arguments: "schema.table [, option]...;", read: readStatement,
		help: "Captures the tables that match. In a Replicat it only sets off EVENTACTIONS."},
	{names: "TABLEEXCLUDE", process: Extract, arguments: "schema.table", read: readExclude(""),
		help: "Leaves tables out of the trail named before it or, if there is none, out of all."},
}

var replicatParameters = []keyword{
	{names: "REPLICAT", process: Replicat, arguments: "group", read: readGroup,
		help: "Names the Replicat that the file belongs to."},
	{names: "TARGETDB", process: Replicat, arguments: "'address' [USERID …]", read: readDatabase,
		help: "The target, written like a PostgreSQL SOURCEDB."},
	{names: "MAP", process: Replicat, arguments: "schema.table, TARGET schema.table [, option]...;", options: statementOptions, read: readStatement,
		help: "Applies the source tables that match to the target. Its options are TABLE's too."},
	{names: "MAPEXCLUDE", process: Replicat, arguments: "schema.table", read: readExclude(""),
		help: "Leaves the source tables that match out of every MAP, wherever it stands."},
	{names: "CACHEMGR", arguments: "option...", options: cacheOptions, read: readOptions(cacheOptions, syntax.Unknown), moot: notSpooling,
		help: "Bounds an Extract's spool of [large transactions](mechanics.md#large-transactions) that have not committed yet."},
	{names: "BATCHSQL", process: Replicat, arguments: "[option]...", byDefault: "on", options: batchOptions, read: readBatchSQL,
		help: "Folds many transactions to the net change of each row, and applies that in sets."},
	{names: "NOBATCHSQL", process: Replicat, read: func(p *parser, _ *syntax.Args) { p.Apply.NoBatchSQL = true },
		help: "Applies each change by itself, in source order."},
	liveCount(keyword{names: "GROUPTRANSOPS", process: Replicat, byDefault: "1000", moot: outranked,
		help: "Groups whole source transactions into one until it has n changes. Under BATCHSQL it stands in for BATCHTRANSOPS if only it is given."},
		func(f *File) *int { return &f.Apply.GroupTransOps }),
	{names: "APPLY_PARALLELISM MAX_APPLY_PARALLELISM", process: Replicat, arguments: "n", byDefault: "2, and 1 on YugabyteDB",
		read: func(p *parser, args *syntax.Args) {
			p.Apply.Parallelism, p.parallelism = args.Int(1, 64), args.Finding(syntax.Ignored, "")
		},
		help: "Applies up to n batches of a backlog [side by side](mechanics.md#several-connections), over as many more connections. They still commit in order. It needs BATCHSQL."},
	{names: "MAXTRANSOPS", process: Replicat, arguments: "n", byDefault: "no limit", read: count(func(f *File) *int { return &f.Running.MaxTransOps }),
		help: "Commits a larger transaction in parts of n changes, which readers can see. Each part is still applied once."},
	{names: "DEFERAPPLYINTERVAL", process: Replicat, arguments: "n unit", byDefault: "0", read: readDelay,
		help: "Applies a transaction only so long after its commit, up to 7 days. A replay does not wait."},
	{names: "SPECIALRUN", process: Replicat, read: readSpecialRun,
		help: "Applies the EXTTRAIL as it is now and exits. It needs no REPLICAT line and no ADD REPLICAT."},
	{names: "RETRYDELAY", process: Replicat, arguments: "seconds", byDefault: "60", read: readRetryDelay,
		help: "The pause before each attempt of RETRYOP."},
	{names: "DBOPTIONS", arguments: "option...", options: databaseOptions, read: someOptions(databaseOptions),
		help: "How the target session behaves."},
	{names: "ALLOWNOOPUPDATES APPLYNOOPUPDATES", process: Replicat, byDefault: "always", read: alwaysSo,
		help: "An update that changes nothing is no error, if its row exists."},
}

var commonParameters = []keyword{
	{names: "USERID", arguments: "user [, PASSWORD password]", read: readUser,
		help: "The role to log in as, in place of the address's."},
	{names: "USERIDALIAS", arguments: "alias [DOMAIN domain]", read: readAlias,
		help: "Takes the role and password from the [credential store](operation.md#passwords), and the address too if the file has none."},
	{names: "SCHEMAEXCLUDE", arguments: "schema", read: readExclude(".*"),
		help: "TABLEEXCLUDE or MAPEXCLUDE for whole schemas."},
	{names: "EXCLUDEWILDCARDOBJECTSONLY", read: func(p *parser, _ *syntax.Args) { p.Running.WildcardExcludes = true },
		help: "Exclusions spare a table that a statement names in full."},
	{names: "END", arguments: "RUNTIME or time", read: readEnd,
		help: "Exits before the first transaction that committed at or after the time. RUNTIME is the same as --once."},
	{names: "SETENV", manager: true, arguments: "(NAME = value)", read: readSetEnv,
		help: "Sets a variable for the process, such as PGSSLMODE, and for later ?NAME."},
	{names: "SQLEXEC", arguments: "'sql' [EVERY n unit] [ONEXIT]", read: readScript,
		help: "Runs SQL in the group's database at the start, at intervals, or at a clean stop. A SET is made in each session that applies or looks up."},
	{names: "DISCARDFILE", arguments: "[file] [, APPEND or PURGE] [, MAXBYTES n or MEGABYTES n]", byDefault: "dirrpt/group.dsc, APPEND, 50 MB", read: readDiscardFile,
		help: "Where discarded changes are written. A full file stops the group."},
	{names: "NODISCARDFILE", read: func(p *parser, _ *syntax.Args) { p.Running.Discards = rule.Discards{Off: true} },
		help: "Discarded changes go to the log, without their values."},
	{names: "REPORTCOUNT", arguments: "[EVERY] n RECORDS or unit [, RATE]", read: readReportCount,
		help: "Logs the number of changes so far, at most once a second."},
	{names: "USEANSISQLQUOTES NOUSEANSISQLQUOTES", byDefault: "the first", read: func(p *parser, _ *syntax.Args) { p.oldQuotes = p.keyword[0] == 'N' },
		help: "In later expressions, double quotes hold a column's name, or else text."},
	{names: "NAMEMATCHEXACT", byDefault: "always", read: alwaysSo,
		help: "A target's name must match in letter case."},

	{names: "GETTRUNCATES IGNORETRUNCATES", byDefault: "the first in Extract, the second in Replicat", read: positional(readTruncates),
		help: "Whether later statements carry TRUNCATE. Each one that is dropped gives a warning."},
	{names: "COLMATCH", arguments: "NAMES target = source, or PREFIX p, SUFFIX s or RESET", read: positional(readColumnMatch),
		help: "In later statements, these columns count as having one name. A prefix or suffix is ignored on either side."},
	{names: "REPERROR", arguments: "(code, action) or RESET", byDefault: "ABEND", read: positional(readResponse),
		help: "What later statements do about a change that fails: see [errors](errors.md)."},
}

func outranked(f *File) string {
	if !f.Apply.NoBatchSQL && f.Apply.BatchTransOps > 0 {
		return "BATCHTRANSOPS is set"
	}
	return ""
}

var tranlogOptions = slices.Concat([]keyword{
	{names: "STREAMINGOPTIONS", arguments: `(publication_names="a,b";)`, byDefault: "the group's own publication", read: readStreamingOptions,
		help: "Reads these publications, which must exist before REGISTER EXTRACT. Names are exact. One that holds a comma goes in double quotes of its own."},
	{names: "CATCHUP NOCATCHUP", byDefault: "the first", read: func(p *parser, _ *syntax.Args) { p.Running.CatchUp.Off = p.keyword[0] == 'N' },
		help: "Whether a backlog is [read by queries](mechanics.md#catching-up), which is several times as fast as streaming it."},
	{names: "CATCHUPBYTES", arguments: "n", byDefault: "16000000", read: func(p *parser, args *syntax.Args) { p.Running.CatchUp.From = args.Int(1, math.MaxInt/8) },
		help: "How much of the source's log counts as a backlog."},
	{names: "MAXCATCHUPBYTES", arguments: "n", byDefault: "1000000000", read: func(p *parser, args *syntax.Args) { p.Running.CatchUp.To = args.Int(1, math.MaxInt/8) },
		help: "The most log that one such query may read. The source keeps its result in a temporary file."},
	{names: "SPOOL NOSPOOL", byDefault: "the first", read: func(p *parser, _ *syntax.Args) { p.Running.Spool.Off = p.keyword[0] == 'N' },
		help: "Whether a [large transaction](mechanics.md#large-transactions) is received while it is open, or left to the source until it commits."},
	{names: "HEARTBEATSECS", arguments: "n", byDefault: "60", read: count(func(f *File) *int { return &f.Running.HeartbeatSeconds }),
		help: "How often an Extract on [MySQL or OceanBase](mysql.md) writes a heartbeat to its trails."},
}, loopOptions, foreignTranlogOptions)

var batchOptions = []keyword{
	batchSetting(keyword{names: "BATCHTRANSOPS", byDefault: "100000",
		help: "Groups whole source transactions into one until it has n changes."}, func(f *File) *int { return &f.Apply.BatchTransOps }),
	batchSetting(keyword{names: "BYTESPERQUEUE", byDefault: "automatic",
		help: "The memory for one batch: by default, 60 MB divided by two more than `APPLY_PARALLELISM`. A larger transaction is applied in pieces, and still commits as one."}, func(f *File) *int { return &f.Apply.BytesPerQueue }),
	batchSetting(keyword{names: "OPSPERQUEUE", byDefault: "no limit",
		help: "Folds at most n changes at a time."}, func(f *File) *int { return &f.Apply.OpsPerQueue }),
	batchSetting(keyword{names: "OPSPERBATCH", byDefault: "no limit",
		help: "Puts at most n rows in one statement."}, func(f *File) *int { return &f.Apply.OpsPerBatch }),
	{names: "TRACE", read: func(p *parser, _ *syntax.Args) { p.Apply.Trace = true },
		help: "Logs each batch: its transactions, changes and time."},
	ignored("a batch may hold any number of statements", "BATCHESPERQUEUE"),
	ignored("a batch that fails is always narrowed down to the row, which REPERROR or HANDLECOLLISIONS then deals with", "BATCHERRORMODE NOBATCHERRORMODE"),
	ignored("there is no coordinated Replicat", "THREADS"),
}

var databaseOptions = slices.Concat([]keyword{
	{names: "SUPPRESSTRIGGERS NOSUPPRESSTRIGGERS", process: Replicat, byDefault: "the first", read: func(p *parser, _ *syntax.Args) { p.Apply.FireTriggers = p.keyword[0] == 'N' },
		help: "Whether triggers and foreign keys are kept quiet on the target. Where the role may not do that, a table with triggers or cascades is refused. Tables whose triggers fire are changed in source order."},
	setTag,
	{names: "DEFERREFCONST", process: Replicat, byDefault: "always", read: alwaysSo,
		help: "Deferrable constraints are checked at commit."},
	{names: "LIMITROWS", process: Replicat, byDefault: "always", read: alwaysSo,
		help: "A change to a table without a key touches one row."},
}, foreignDatabaseOptions)
