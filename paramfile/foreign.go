package paramfile

// These are GoldenGate's keywords that Trailgate does not honour. One is ignored
// only if the same rows arrive without it.

const (
	oracleTuning = "it tunes Oracle or another kind of database"
	noFetching   = "a later query would mix newer values into the change; have the source log them with ADD TRANDATA … ALLCOLS"
	noUserCode   = "Trailgate runs no code from outside itself"
	selfDescribe = "a trail describes its own tables"
	alwaysUTF8   = "text is always converted to UTF-8 and back"
)

var foreignParameters = []keyword{
	ignored(selfDescribe, "ASSUMETARGETDEFS TARGETDEFS NO_USE_TRAILDEFS USE_TRAILDEFS"),
	{names: "SOURCEDEFS", arguments: "file", read: readSourceDefs, help: "Accepted with a notice, because " + selfDescribe + ". With OVERRIDE it is refused."},
	{names: "CHARSET", arguments: "UTF-8", byDefault: "always", read: readCharset, help: "The file's encoding. Others are refused."},
	{names: "WILDCARDRESOLVE", arguments: "DYNAMIC", byDefault: "always", read: readWildcardResolve, help: "Wildcards match tables that are created later. Other values are accepted with a notice."},
	ignored("names are resolved when a table's first change comes", "DYNAMICRESOLUTION NODYNAMICRESOLUTION"),
	ignored("an update's before and after values always share one record", "UPDATERECORDFORMAT"),
	ignored("a group has one database", "SOURCECATALOG"),
	ignored("names must match in letter case, and one that does not is an error", "NAMEMATCHIGNORECASE NAMEMATCHNOWARNING"),
	ignored("Trailgate's own tables are in the schema trailgate, under fixed names", "GGSCHEMA HEARTBEATTABLE"),
	ignored("a trail may lie in any folder", "ALLOWOUTPUTDIR"),
	ignored("records are passed on as soon as they come",
		"FLUSHSECS FLUSHCSECS EOFDELAY EOFDELAYCSECS NOTCPSOURCETIMER TCPSOURCETIMER"),
	ignored("the source keeps an open transaction, and sends it again after a restart; CACHEMGR bounds the copy", "WARNLONGTRANS BR TRANSMEMORY LOBMEMORY"),
	ignored("the report has no such setting: see STATS, and SEND with REPORT or TRACE",
		"REPORT REPORTROLLOVER STATOPTIONS LIST NOLIST GETENV WARNRATE TRACE TRACE2 SYSLOG LOGFILESBEHIND LOGFILESBEHINDINFO CMDTRACE TLTRACE DIAGLOGRECS"),
	ignored("a duplicate is always known by its SQLSTATE", "SQLDUPERR"),
	ignored("an Extract always captures an update's new values", "GETUPDATEAFTERS"),
	ignored("only a key that is always unique identifies a row, unless KEYCOLS names another", "ALLOWNULLABLEKEYS NOALLOWNULLABLEKEYS ALLOWINVISIBLEINDEXKEYS HANDLETPKUPDATE"),
	ignored("trail files always have nine digits, and are closed to other users", "TRAIL_SEQLEN_6D TRAIL_SEQLEN_9D OUTPUTFILEUMASK"),
	ignored("the discard file is never rolled over", "DISCARDROLLOVER"),
	ignored("a trail file is full at the MEGABYTES of ADD EXTTRAIL", "ROLLOVER"),
	ignored("such limits grow as needed", "NUMFILES ALLOCFILES MAXSQLSTATEMENTS MAXFETCHSTATEMENTS MAXDISCARDRECS FUNCTIONSTACKSIZE MAXGROUPS"),
	ignored("Replicat reads, plans and applies side by side in any case", "MAP_PARALLELISM LOOK_AHEAD_TRANSACTIONS CHUNK_SIZE USEDEDICATEDCOORDINATIONTHREAD COORDSTATINTERVAL COORDTIMER"),
	ignored("transactions always commit in order", "COMMIT_SERIALIZATION"),
	ignored("a Replicat that keeps up uses one connection, and one that is behind as many as APPLY_PARALLELISM allows", "MIN_APPLY_PARALLELISM"),
	ignored("a transaction is never shared between connections", "SPLIT_TRANS_RECS"),
	ignored("a restart never repeats a transaction", "RECOVERYOPTIONS RESTARTCOLLISIONS NORESTARTCOLLISIONS FILTERDUPS NOFILTERDUPS TRANSACTIONTIMEOUT"),
	ignored("times in a trail are in UTC", "SOURCETIMEZONE PRESERVETARGETTIMEZONE"),
	ignored(alwaysUTF8, "TRAILCHARSET TRAILCHARSETASCII TRAILCHARSETUNICODE TRAILBYTEORDER BINARYCHARS NOBINARYCHARS SESSIONCHARSET CHARSETCONVERSION"),
	ignored("values are kept as the source prints them", "BINARY_JSON_FORMAT VARWIDTHNCHAR NOVARWIDTHNCHAR NOSPACESTONULL"),
	ignored("no value is ever fetched", "FETCHOPTIONS FETCHUSERID FETCHUSERIDALIAS REPFETCHEDCOLOPTIONS"),
	ignored("a pump logs no table by itself: see STATS", "PASSTHRUMESSAGES NOPASSTHRUMESSAGES"),
	ignored(oracleTuning, "THREADOPTIONS INSERTAPPEND NOINSERTAPPEND DYNSQL NODYNSQL JVMOPTIONS NOTRACETABLE ENABLEMONITORING ENABLECATALOGNAMES "+
		"ALLOWNONVALIDATEDKEYS MGRSERVNAME ALLOWLARGEFILE USEIPV4 USEIPV6 USETHREADS NOUSETHREADS XAGENABLE BLOBMEMORY CRYPTOENGINE DICTIONARY_CACHE_SIZE "+
		"HAVEUDTWITHNCHAR NAMECCSID MONITORING_HEARTBEAT_TIMEOUT VERIDATAREPORTAGE PTKCAPTUREPROCSTATS PTKCAPTURECACHEMGR PTKCAPTUREIFT PTKCAPTURENETWORK "+
		"PTKCAPTUREQUEUESTATS PTKCAPTURETABLESTATS PTKMONITORFREQUENCY CPU DICTIONARY"),

	refused("the credential store is in the home's dircrd, which may be a link to another folder", "CREDENTIALSTORELOCATION WALLETLOCATION"),
	refused("a load goes through a trail: use EXTFILE or RMTTRAIL, and a Replicat", "RMTFILE RMTTASK"),
	ignored("a load's rows are always applied by COPY", "BULKLOAD"),
	refused("schema changes are captured as definitions, of which DDL selects; one that cannot be carried stops the group",
		"DDLOPTIONS DDLERROR DDLSUBST NO_ABEND_ON_DDL ABEND_ON_DDL MAPDERIVED NOMAPDERIVED DDLRULEHINT AUTOSCHEMAOPTIONS"),
	ignored("the tables that capture schema changes are in the schema trailgate_ddl", "DDLTABLE DDLRULETABLE MARKERTABLE"),
	refused("a Replicat marks its transactions in its checkpoint table: name that in TRANLOGOPTIONS FILTERTABLE", "TRACETABLE"),
	refused(noUserCode, "CUSEREXIT VAM DSOPTIONS"),
	refused("Trailgate writes only its own trail format", "FORMATASCII FORMATSQL FORMATXML OUTPUTFORMAT NOHEADERS GENLOADFILES"),
	refused("it is for DEFGEN, which is not needed: "+selfDescribe, "DEFSFILE"),
	refused("Replicat does not wait to be asked about each change; trailgate replay --sql shows them", "SHOWSYNTAX"),
	refused("limit the discard file with DISCARDFILE's MAXBYTES", "ABORTDISCARDRECS"),
	refused("a partition is a table here: name it in TABLE, MAP or their exclusions", "PARTITION PARTITIONEXCLUDE MAPPARTITION MAPPARTITIONEXCLUDE"),
	refused("it is for NonStop's files", "AUDITREPS ALTINPUT FILEGROUP"),
	refused("it would change values on their way, and Trailgate does not do that; use COLMAP",
		"SOURCECHARSET CHARMAP NOCHARSETCONVERSION REPLACEBADCHAR REPLACEBADNUM SPACESTONULL USEDATEPREFIX USETIMEPREFIX USETIMESTAMPPREFIX "+
			"ASCIITOEBCDIC EBCDICTOASCII TRAILCHARSETEBCDIC Y2KCENTURYADJUSTMENT NOY2KCENTURYADJUSTMENT"),
	refused("it would leave changes out in a way that Trailgate does not; use TABLEEXCLUDE, SCHEMAEXCLUDE or COLSEXCEPT",
		"CATALOGEXCLUDE EXCLUDEHIDDENCOLUMNS NOMAPINVISIBLECOLUMNS IGNOREUPDATEAFTERS"),
	ignored("PostgreSQL has no invisible columns", "MAPINVISIBLECOLUMNS MAPALLCOLUMNS"),
	refused("an update that changes nothing is always applied", "NOALLOWNOOPUPDATES NOAPPLYNOOPUPDATES"),
	refused("position a group with ADD, ALTER or START, and a replay with --after", "BEGIN"),
	refused("the group would run where it is meant only to be checked; use trailgate checkprm", "CHECKPARAMS"),
	refused("it replicates calls of Oracle's own packages", "PROCEDURE"),
}

var foreignTranlogOptions = []keyword{
	refused("name the tags that are to be left out, with EXCLUDETAG", "INCLUDETAG"),
	refused("PostgreSQL's log does not say who made a change", "EXCLUDEUSER EXCLUDEUSERID EXCLUDETRANS"),
	ignored(oracleTuning, "INTEGRATEDPARAMS DBLOGREADER DBLOGREADERBUFSIZE BUFSIZE ALTARCHIVELOGDEST ALTARCHIVEDLOGFORMAT ALTLOGDEST ARCHIVEDLOGONLY "+
		"ASMUSER ASMUSERALIAS ASMPASSWORD ASMBUFSIZE CONVERTUCS2CLOBS LOGRETENTION PATHMAP RAWDEVICEOFFSET MANAGESECONDARYTRUNCATIONPOINT NOMANAGESECONDARYTRUNCATIONPOINT "+
		"MININGUSER MININGUSERALIAS MININGPASSWORD MINEFROMACTIVEDG PERFORMANCEPROFILE CHECKPOINTRETENTIONTIME FETCHPARTIALLOB FETCHPARTIALJSON INCLUDEAUX FETCHPARTIALXML INCLUDEREGIONID "+
		"INCLUDEREGIONIDWITHOFFSET USENATIVEOBJSUPPORT PURGEORPHANEDTRANSACTIONS COMPLETEARCHIVEDLOGONLY NOCOMPLETEARCHIVEDLOGONLY TRANCOUNT QUERYTIMEOUT"),
}

var foreignDatabaseOptions = []keyword{
	refused("one change would hit every equal row", "NOLIMITROWS"),
	refused("the address says where the database is", "HOST CONNECTIONPORT"),
	refused("it reads what Oracle's import leaves; INITIALLOADOPTIONS USESNAPSHOT joins a load to its changes", "ENABLE_INSTANTIATION_FILTERING"),
	ignored("BATCHSQL chooses its statements itself", "_BatchMechanism"),
	ignored(oracleTuning, "INTEGRATEDPARAMS ALLOWUNUSEDCOLUMN ALLOWLOBDATATRUNCATE DISABLELOBCACHING FETCHBATCHSIZE FETCHLOBS NOFETCHLOBS FETCHCHECKFREQ FETCHTIMEOUT "+
		"LOBBUFSIZE LOBWRITESIZE XMLBUFSIZE REPARSELOBSQL SKIPTEMPLOB NOSKIPTEMPLOB TRUSTEDCONNECTION USEODBC USEREPLICATIONUSER SHOWINFOMESSAGES SHOWWARNINGS DISABLECOMMITNOWAIT"),
}

var foreignStatementOptions = []keyword{
	ignored(selfDescribe, "DEF TARGETDEF"),
	ignored("there is no coordinated Replicat, and all changes are applied in order", "THREAD THREADRANGE COORDINATED"),
	ignored(oracleTuning, "INSERTAPPEND NOINSERTAPPEND MAPINVISIBLECOLUMNS MAPALLCOLUMNS NOMAPALLCOLUMNS"),
	refused(noFetching, "FETCHCOLS FETCHCOLSEXCEPT FETCHMODCOLS FETCHMODCOLSEXCEPT FETCHBEFOREFILTER"),
	refused(noUserCode, "EXITPARAM"),
	refused(alwaysUTF8, "ATTRCHARSET COLCHARSET CHARSET"),
	refused("it is for NonStop's files", "PARTIALCOLSOK MAPID SQLNAME USEALTKEY RANGE TARGETDICT DICTIONARY ALTNAME"),
	refused("name the partition as a table", "PARTITIONOBJID"),
}
