package adminclient

import (
	"slices"

	"github.com/trailgate/trailgate/internal/command"
)

const (
	groupsUsage = "[EXTRACT | REPLICAT | DISTPATH | ER] group"
	startUsage  = groupsUsage + " [, ATCSN lsn | AFTERCSN lsn | SKIPTRANSACTION] [, NOFILTERDUPTRANSACTIONS]"
	setupUsage  = "[, PARAMS file] [, REPORT file] [, DESC 'text']"
)

// commands is the one table from which commands are read, and HELP, completion and the reference page come.
func commands() command.Table[action] {
	return slices.Concat(databaseCommands, groupCommands, shippingCommands, compareCommands, processCommands, sessionCommands, refusedCommands)
}

var databaseCommands = command.Table[action]{
	{Name: "ADD CREDENTIALSTORE", Read: noArguments(addStore),
		Help: "Creates the credential store. Adding its first user does that too."},
	{Name: "ALTER CREDENTIALSTORE", Arguments: "ADD | REPLACE | DELETE USER user[@host:port/database[;option=value]] [PASSWORD password | NOPASSWORD] [ALIAS alias] [DOMAIN domain]", Read: readAlterStore,
		Help:    "Keeps a login under an alias, which is the user's name by default. A service of pg_service.conf may follow the @. A password that is left out is asked for.",
		Example: "ALTER CREDENTIALSTORE ADD USER trailgate@db1:5432/shop ALIAS source"},
	{Name: "INFO CREDENTIALSTORE", Arguments: "[DOMAIN domain]", Read: readInfoStore,
		Help: "Lists the aliases, without their passwords."},
	{Name: "DBLOGIN", Arguments: "[SOURCEDB 'address'] [USERIDALIAS alias [DOMAIN domain] | USERID user [, PASSWORD password]]", Read: readLogin,
		Help: "Names the database, source or target, for the commands that follow.", Example: "DBLOGIN SOURCEDB 'postgres://trailgate@db1/shop'"},
	{Name: "LIST TABLES", Arguments: "[schema.table]", Read: readListTables,
		Help: "Lists the tables that a TABLE statement with that name would select.", Example: "LIST TABLES public.*"},
	{Name: "ADD TRANDATA", Arguments: "schema.table [ALLCOLS | KEYCOLSONLY]", Loses: true, Read: readAddTrandata,
		Help: "Makes the tables log what identifies a row: the key, or all columns if there is no key or ALLCOLS is given. Only KEYCOLSONLY makes one log less.", Example: "ADD TRANDATA public.*"},
	{Name: "INFO TRANDATA", Arguments: "schema.table", Read: readInfoTrandata,
		Help: "Shows what the tables log.", Example: "INFO TRANDATA public.orders"},
	{Name: "DELETE TRANDATA", Arguments: "schema.table", Loses: true, Read: readDeleteTrandata,
		Help: "Gives the tables the replica identity of a new one, unless their updates would then fail.", Example: "DELETE TRANDATA public.orders"},
	{Name: "ADD CHECKPOINTTABLE", Arguments: "[schema.table]", Read: onCheckpointTable(addCheckpointTable),
		Help: "Creates a checkpoint table: by default that of GLOBALS, or trailgate.checkpoint. A Replicat that may do so creates its own.", Example: "ADD CHECKPOINTTABLE ggadmin.checkpoints"},
	{Name: "INFO CHECKPOINTTABLE", Arguments: "[schema.table]", Read: onCheckpointTable(infoCheckpointTable),
		Help: "Shows its checkpoints."},
	{Name: "CLEANUP CHECKPOINTTABLE", Arguments: "[schema.table]", Loses: true, Read: onCheckpointTable(cleanCheckpointTable),
		Help: "Deletes all its checkpoints but those of this home's Replicats."},
	{Name: "DELETE CHECKPOINTTABLE", Arguments: "[schema.table]", Loses: true, Read: onCheckpointTable(deleteCheckpointTable),
		Help: "Drops it, unless a Replicat of this home has its checkpoint there."},
	{Name: "ADD HEARTBEATTABLE", Arguments: "[, FREQUENCY seconds] [, RETENTION_TIME days] [, TARGETONLY]", Read: readAddHeartbeats,
		Help: "Creates the heartbeat tables and the view trailgate.gg_lag. Run it on the source and on the target. The defaults are 60 seconds and 30 days.", Example: "ADD HEARTBEATTABLE, FREQUENCY 10"},
	{Name: "ALTER HEARTBEATTABLE", Arguments: "[, FREQUENCY seconds] [, RETENTION_TIME days]", Read: readAlterHeartbeats,
		Help: "Changes those settings, from the next heartbeat on.", Example: "ALTER HEARTBEATTABLE, RETENTION_TIME 7"},
	{Name: "INFO HEARTBEATTABLE", Read: noArguments(withLogin(infoHeartbeats)),
		Help: "Shows the settings, and the lag of each path that ends in this database."},
	{Name: "DELETE HEARTBEATTABLE", Loses: true, Read: noArguments(withLogin(deleteHeartbeats)),
		Help: "Drops the heartbeat tables and views."},
}

var groupCommands = command.Table[action]{
	{Name: "CREATE SUBDIRS", Read: noArguments(createFolders),
		Help: "Makes the home's folders, which are otherwise made when they are needed."},
	{Name: "EDIT PARAMS", Arguments: "group | MGR | GLOBALS", Read: readEditParams,
		Help: "Opens the parameter file, or a commented template, in $EDITOR. The result takes the file's place only if it passes the checks.", Example: "EDIT PARAMS eshop"},
	{Name: "REGISTER EXTRACT", Arguments: "group [PGPLUGINTYPE test_decoding | pgoutput | yboutput] [BEGIN time | LOGNUM n, LOGPOS n | GTID 'set']", Read: readRegister,
		Help:    "Creates the group's replication slot: for test_decoding by default, or with a publication for the other two. From then on the source keeps its log for the group. On MySQL and OceanBase it records where the group starts, which may be in the past, and what the tables are like.",
		Example: "REGISTER EXTRACT eshop PGPLUGINTYPE pgoutput"},
	{Name: "UNREGISTER EXTRACT", Arguments: "group [, FORCE]", Loses: true, Read: readUnregister,
		Help: "Drops the slot, and the publication if REGISTER made it. FORCE, for a source that is gone, only forgets them.", Example: "UNREGISTER EXTRACT eshop"},
	{Name: "ADD EXTRACT", Arguments: "group, TRANLOG, " + beginUsage + " | SOURCEISTABLE | EXTTRAILSOURCE prefix [, " + placeUsage + "] " + setupUsage, Read: readAddExtract,
		Help: "Creates an Extract. With BEGIN NOW it starts at its slot; otherwise it skips what committed before that time, position or end of the log. With SOURCEISTABLE it only loads its tables, and needs no slot. " +
			"With EXTTRAILSOURCE it is a pump, which reads that trail, by default from its beginning.",
		Example: "ADD EXTRACT eshop, TRANLOG, BEGIN NOW"},
	{Name: "ALTER EXTRACT", Arguments: "group [, " + beginUsage + " | EXTSEQNO n [, EXTRBA n] | NEWSOURCE | ETROLLOVER] " + setupUsage, Loses: true, Read: readAlterExtract,
		Help: "Makes a stopped Extract skip ahead; BEGIN NOW is the same as EOF here, and EXTSEQNO is for a pump. NEWSOURCE makes it go on, in the same trail, from a server that has taken its source's place. " +
			"ETROLLOVER names the new file with which its next run begins, as every run does.",
		Example: "ALTER EXTRACT eshop, BEGIN 2026-03-01 14:30"},
	{Name: "ADD EXTTRAIL", Arguments: "prefix, EXTRACT group [, MEGABYTES n] [, SEQNO n]", Read: readAddTrail(false),
		Help:    "Gives an Extract a trail, which starts where the Extract is. A file is full at n megabytes: 500 by default, at most 2000. SEQNO numbers the first.",
		Example: "ADD EXTTRAIL dirdat/sa, EXTRACT eshop"},
	{Name: "ALTER EXTTRAIL", Arguments: "prefix, EXTRACT group, MEGABYTES n", Read: readAlterTrail(false),
		Help: "Changes the size of a stopped Extract's files.", Example: "ALTER EXTTRAIL dirdat/sa, EXTRACT eshop, MEGABYTES 100"},
	{Name: "INFO EXTTRAIL", Arguments: "[prefix]", Read: readInfoTrail(false),
		Help: "Shows where each Extract's trail ends, and the room that it takes."},
	{Name: "PURGE EXTTRAIL", Arguments: "prefix [, MINKEEPHOURS n]", Loses: true, Read: readPurgeTrail,
		Help: "Deletes the files that no Replicat, pump or path of the home needs, and that mgr.prm does not keep. If none reads the trail, MINKEEPHOURS must say how old they are to be.", Example: "PURGE EXTTRAIL dirdat/sa"},
	{Name: "DELETE EXTTRAIL", Arguments: "prefix", Loses: true, Read: readDeleteTrail(false),
		Help: "Takes a trail from its Extract, for good. The files stay.", Example: "DELETE EXTTRAIL dirdat/sa"},
	{Name: "ADD REPLICAT", Arguments: "group, EXTTRAIL | EXTFILE prefix [, " + placeUsage + "] [, CHECKPOINTTABLE schema.table] " + setupUsage, Read: readAddReplicat,
		Help: "Creates a Replicat that reads the trail, which may be at an s3:// URL, by default from its beginning.", Example: "ADD REPLICAT rshop, EXTTRAIL dirdat/sa"},
	{Name: "ALTER REPLICAT", Arguments: "group [, " + placeUsage + "] " + setupUsage, Loses: true, Read: readAlterReplicat,
		Help:    "Makes a stopped Replicat begin with the first transaction that commits there or later. It still skips what it has applied, unless it is started with NOFILTERDUPTRANSACTIONS.",
		Example: "ALTER REPLICAT rshop, EXTSEQNO 12, EXTRBA 0"},
	{Name: "RELOAD TABLE", Arguments: "schema.table [, EXTRACT group]", Loses: true, Read: readReload,
		Help:    "Has each Extract that selects the tables publish them if need be, load them anew, and join them to its changes. The other tables go on meanwhile.",
		Example: "RELOAD TABLE public.orders"},
	{Name: "VALIDATE", Arguments: groupsUsage, Read: readValidate,
		Help: "Checks a group against its databases and changes nothing. Each finding comes with the SQL that fixes it, if any does.", Example: "VALIDATE rshop"},
	{Name: "DELETE", Arguments: groupsUsage, Loses: true, Read: readDelete,
		Help: "Forgets a stopped group. Its files stay, and so does its slot or its checkpoint in the target.", Example: "DELETE REPLICAT rshop"},
	{Name: "DECOMMISSION", Arguments: groupsUsage, Loses: true, Read: readDecommission,
		Help: "Lists, then removes, a stopped group and all that was made for it in its database.", Example: "DECOMMISSION eshop"},
}

var shippingCommands = command.Table[action]{
	{Name: "ADD RMTTRAIL", Arguments: "prefix, EXTRACT group [, MEGABYTES n] [, SEQNO n]", Read: readAddTrail(true),
		Help: "Gives an Extract or a pump a trail in the dirdat of its RMTHOST. It is otherwise as ADD EXTTRAIL.", Example: "ADD RMTTRAIL dirdat/rt, EXTRACT pshop"},
	{Name: "ALTER RMTTRAIL", Arguments: "prefix, EXTRACT group, MEGABYTES n", Read: readAlterTrail(true),
		Help: "As ALTER EXTTRAIL.", Example: "ALTER RMTTRAIL dirdat/rt, EXTRACT pshop, MEGABYTES 100"},
	{Name: "INFO RMTTRAIL", Arguments: "[prefix]", Read: readInfoTrail(true),
		Help: "As INFO EXTTRAIL, which also tells how much is delivered."},
	{Name: "DELETE RMTTRAIL", Arguments: "prefix [, EXTRACT group]", Loses: true, Read: readDeleteTrail(true),
		Help: "As DELETE EXTTRAIL. What is not delivered stays in dirdat/outbox.", Example: "DELETE RMTTRAIL dirdat/rt"},
	{Name: "ADD DISTPATH", Arguments: "path, SOURCE prefix, TARGET 'url' [, EXTSEQNO n] " + pathUsage, Read: readAddPath,
		Help: "Creates a path, which copies a trail's files to another home's Manager or to a bucket. It is started, stopped and deleted like any group. " +
			"EXTSEQNO is the first file to send. A bucket gets what has been written every MAXDELAY seconds, 5 by default.",
		Example: "ADD DISTPATH archive, SOURCE dirdat/sa, TARGET 's3://backups/shop/sa'"},
	{Name: "ALTER DISTPATH", Arguments: "path [, TARGET 'url'] " + pathUsage, Read: readAlterPath,
		Help: "Changes a stopped path. It goes on where its target ends.", Example: "ALTER DISTPATH archive, MAXDELAY 60"},
	{Name: "ADD MASTERKEY", Arguments: "[name]", Read: readMakeKey(false),
		Help: "Makes a key for ENCRYPTTRAIL. Without a name, here and below, it is the one named default.", Example: "ADD MASTERKEY shop"},
	{Name: "RENEW MASTERKEY", Arguments: "[name]", Read: readMakeKey(true),
		Help: "Makes a new key of that name, for each trail's next file. The earlier ones stay, for reading.", Example: "RENEW MASTERKEY shop"},
	{Name: "INFO MASTERKEY", Arguments: "[name]", Read: readInfoKeys,
		Help: "Lists the keys, without their secrets."},
	{Name: "EXPORT MASTERKEY", Arguments: "[name] TO file", Read: readExportKeys,
		Help: "Writes all keys of that name to a file, which is as secret as they are.", Example: "EXPORT MASTERKEY shop TO /media/safe/shop.keys"},
	{Name: "IMPORT MASTERKEY", Arguments: "FROM file", Read: readImportKeys,
		Help: "Adds the keys of such a file to the home's.", Example: "IMPORT MASTERKEY FROM shop.keys"},
	{Name: "DELETE MASTERKEY", Arguments: "id", Loses: true, Read: readDeleteKey,
		Help: "Removes one key, unless a group's trail in a folder has a file that needs it.", Example: "DELETE MASTERKEY 5f0c9d1e2ab34c78"},
}

var processCommands = command.Table[action]{
	{Name: "START", Arguments: startUsage, Loses: true, Read: readStart(false),
		Help: "Runs groups, or MGR, in the background, and tells why if one cannot start. ATCSN begins with that transaction, and AFTERCSN after it. " +
			"SKIPTRANSACTION writes a Replicat's next one to the discard file instead of applying it.",
		Example: "START ER *"},
	{Name: "STOP", Arguments: groupsUsage, Loses: true, Read: readStop,
		Help: "Ends groups, or MGR, cleanly. Open work is rolled back, and done again at the next start. An abended group becomes a stopped one.", Example: "STOP REPLICAT rshop"},
	{Name: "RESTART", Arguments: startUsage, Loses: true, Read: readStart(true),
		Help: "STOP, then START, as after a change to the parameter file.", Example: "RESTART eshop"},
	{Name: "KILL", Arguments: groupsUsage, Loses: true, Read: readKill,
		Help: "Ends a process that does not answer. Nothing is lost. It counts as abended, so AUTORESTART applies.", Example: "KILL EXTRACT eshop"},
	{Name: "STATUS", Arguments: groupsUsage, Read: readStatus,
		Help: "Shows whether groups, or MGR, run.", Example: "STATUS ER *"},
	{Name: "INFO ALL", Read: noArguments(infoAll),
		Help: "Shows each group's state and lag, and warns of a slot or a disk that is in danger."},
	{Name: "INFO", Arguments: groupsUsage + " [, DETAIL] [, SHOWCH]", Read: readInfo,
		Help: "Shows a group's position and its slot, or where MGR listens. DETAIL adds its trails, runs and files, and SHOWCH its checkpoints.", Example: "INFO eshop, DETAIL"},
	{Name: "STATS", Arguments: groupsUsage + " [, TOTAL] [, DAILY] [, HOURLY] [, LATEST] [, RESET] [, TABLE schema.table | TOTALSONLY schema.table] [, REPORTRATE HR | MIN | SEC] [, REPORTCDR]", Read: readStats,
		Help: "Shows a running group's changes by table. RESET starts the LATEST counts again, and REPORTCDR adds the conflicts.", Example: "STATS rshop, TOTAL, TABLE public.orders"},
	{Name: "LAG", Arguments: groupsUsage, Read: readLag,
		Help: "Asks a running group how far behind it is.", Example: "LAG ER *"},
	{Name: "SEND", Arguments: groupsUsage + ", STATUS | GETLAG | LOGEND | PARAMS | REPORT | SET setting value | RESET setting | RESET ALL | SUSPEND | RESUME | " +
		"TRACE TABLE schema.table | TRACE OFF | ROLLOVER | HANDLECOLLISIONS [schema.table] | NOHANDLECOLLISIONS [schema.table] | STOP", Read: readSend,
		Help: "Asks or tells a running group, or MGR, something. What it changes holds until the process ends.", Example: "SEND rshop, SET BATCHTRANSOPS 5000"},
	{Name: "VIEW PARAMS", Arguments: "group | MGR | GLOBALS", Read: readViewParams,
		Help: "Shows the parameter file, without what may be a password.", Example: "VIEW PARAMS eshop"},
	{Name: "VIEW REPORT", Arguments: "group | MGR", Read: readViewReport,
		Help: "Shows the log of the present or last run.", Example: "VIEW REPORT eshop"},
	{Name: "VIEW DISCARD", Arguments: "group", Read: readViewDiscard,
		Help: "Shows the discard file.", Example: "VIEW DISCARD rshop"},
	{Name: "VIEW MESSAGES", Read: noArguments(viewMessages),
		Help: "Shows ggserr.log: commands, starts, stops, warnings and errors."},
	{Name: "VIEW GGSEVT", Read: noArguments(viewMessages),
		Help: "The same."},
}

var sessionCommands = command.Table[action]{
	{Name: "CONNECT", Arguments: "url [, TOKENFILE file] [, CAFILE file]", Read: readConnect,
		Help: "Sends the commands that follow to a Manager, for its home. The token is by default in dircrd/host.token, or asked for.", Example: "CONNECT https://far.example.com:7809, TOKENFILE far.token"},
	{Name: "DISCONNECT", Read: noArguments(disconnect),
		Help: "Goes back to the home of this machine."},
	{Name: "ADD TOKEN", Arguments: "name, ACCESS READ | DELIVER | ALL", Read: readAddToken,
		Help: "Makes a token for the Manager, and shows it once. It may only look, only deliver trails, or do all.", Example: "ADD TOKEN oncall, ACCESS READ"},
	{Name: "INFO TOKEN", Read: noArguments(infoTokens),
		Help: "Lists the tokens, without their secrets."},
	{Name: "DELETE TOKEN", Arguments: "name", Read: readDeleteToken,
		Help: "Revokes one at once, also in browsers that have signed in with it.", Example: "DELETE TOKEN oncall"},
	{Name: "OBEY", Arguments: "file", Read: readObey,
		Help: "Runs the commands in a file.", Example: "OBEY dirprm/setup.oby"},
	{Name: "ALLOWNESTED", Read: setting(func(c *Client) { c.nesting = true }),
		Help: "Lets an OBEY file obey another."},
	{Name: "NOALLOWNESTED", Read: setting(func(c *Client) { c.nesting = false }),
		Help: "Forbids that again."},
	{Name: "HISTORY", Read: noArguments(history),
		Help: "Lists what was typed at the prompt, except lines that may hold a password."},
	{Name: "HELP", Arguments: "[command | parameter]", Read: readHelp,
		Help: "Lists the commands, or explains some of them or a parameter.", Example: "HELP ADD REPLICAT"},
	{Name: "EXIT", Read: setting(func(c *Client) { c.exited = true }),
		Help: "Ends the session. Groups go on running."},
	{Name: "QUIT", Read: setting(func(c *Client) { c.exited = true }),
		Help: "The same."},
}

var refusedCommands = command.Table[action]{
	{Name: "CREATE WALLET", Help: "ADD MASTERKEY needs none: keys lie in dircrd"},
	{Name: "OPEN WALLET", Help: "keys lie in dircrd, and need no opening"},
	{Name: "ADD SCHEMATRANDATA", Help: "use ADD TRANDATA schema.*, and run it again for later tables"},
	{Name: "DELETE CREDENTIALSTORE", Help: "use ALTER CREDENTIALSTORE DELETE USER for each alias"},
	{Name: "SET EDITOR", Help: "the variable EDITOR names it"},
	{Name: "REFRESH", Help: "use RESTART MGR, which leaves the groups running"},
	{Name: "FC", Help: "the arrow keys recall and edit earlier lines"},
	{Name: "VERSIONS", Help: "run trailgate version"},
	{Name: "SHELL", Help: "Trailgate runs no commands but its own and the editor"},
}
