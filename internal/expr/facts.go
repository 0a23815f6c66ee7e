package expr

import (
	"os"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// Fact is something that @GETENV knows: a group, then a space and a key if it has keys.
type Fact string

// The facts. Now is for @DATENOW.
const (
	Now        Fact = "NOW"
	JulianNow  Fact = "JULIANTIMESTAMP"
	Operation  Fact = "GGHEADER OPTYPE"
	Indicator  Fact = "GGHEADER BEFOREAFTERINDICATOR"
	TableName  Fact = "GGHEADER TABLENAME"
	RecordSize Fact = "GGHEADER RECORDLENGTH"

	CommitTime     Fact = "GGHEADER COMMITTIMESTAMP"
	CommitLSN      Fact = "GGHEADER LOGPOSITION"
	CommitPosition Fact = "TRANSACTION CSN"
	XID            Fact = "TRANSACTION XID"

	Place      Fact = "GGHEADER TRANSACTIONINDICATOR"
	LagMillis  Fact = "LAG MSEC"
	LagSeconds Fact = "LAG SEC"
	LagMinutes Fact = "LAG MIN"
	FileNumber Fact = "RECORD FILESEQNO"
	FileOffset Fact = "RECORD FILERBA"

	ErrorNumber  Fact = "LASTERR DBERRNUM"
	ErrorState   Fact = "LASTERR SQLSTATE"
	ErrorMessage Fact = "LASTERR DBERRMSG"
	ErrorType    Fact = "LASTERR ERRTYPE"

	GroupName Fact = "GGENVIRONMENT GROUPNAME"
	GroupType Fact = "GGENVIRONMENT GROUPTYPE"
	HostName  Fact = "GGENVIRONMENT HOSTNAME"
	OSUser    Fact = "GGENVIRONMENT OSUSERNAME"
	ProcessID Fact = "GGENVIRONMENT PROCESSID"

	DatabaseName    Fact = "DBENVIRONMENT DBNAME"
	DatabaseUser    Fact = "DBENVIRONMENT DBUSER"
	DatabaseVersion Fact = "DBENVIRONMENT DBVERSION"
	DatabaseHost    Fact = "DBENVIRONMENT SERVERNAME"

	SourceName    Fact = "GGFILEHEADER DBNAME"
	SourceKind    Fact = "GGFILEHEADER DBTYPE"
	SourceVersion Fact = "GGFILEHEADER DBVERSIONSTRING"
)

var (
	commitFacts = []Fact{CommitTime, CommitLSN, CommitPosition, XID}
	applyFacts  = []Fact{Place, LagMillis, LagSeconds, LagMinutes, FileNumber, FileOffset, ErrorNumber, ErrorState, ErrorMessage, ErrorType}
	facts       = slices.Concat(commitFacts, applyFacts, []Fact{
		JulianNow, Operation, Indicator, TableName, RecordSize, GroupName, GroupType, HostName, OSUser, ProcessID,
		DatabaseName, DatabaseUser, DatabaseVersion, DatabaseHost, SourceName, SourceKind, SourceVersion,
	})
	synonyms = map[Fact]Fact{
		"LAG": LagSeconds, "JULIANTIMESTAMP_PRECISE": JulianNow, "LASTERR OPTYPE": Operation, "GGHEADER OBJECTNAME": TableName,
		"GGHEADER LOGRBA": CommitLSN, "TRANSACTION TIMESTAMP": CommitTime, "TRANSACTION TRANSACTIONID": XID,
	}
)

// OfCommit reports whether the fact is in the transaction's commit record, which comes last.
func (f Fact) OfCommit() bool { return slices.Contains(commitFacts, f) }

// OfApply reports whether only a Replicat can know the fact.
func (f Fact) OfApply() bool { return slices.Contains(applyFacts, f) }

func compileGetEnv(c *compiler, args []*syntax.Expr) Node {
	var words []string
	for _, arg := range args {
		words = append(words, c.literal(arg, "a name in quotes"))
	}
	if len(words) == 2 && strings.EqualFold(words[0], "OSVARIABLE") {
		if value, set := os.LookupEnv(words[1]); set {
			return Constant(Unknown, Of(value))
		}
		return Constant(Unknown, Value{State: Null})
	}
	fact := Fact(strings.ToUpper(strings.Join(words, " ")))
	if same, has := synonyms[fact]; has {
		fact = same
	}
	if slices.Contains(facts, fact) {
		return c.scope.Fact(fact)
	}
	names := make([]string, len(facts))
	for i, known := range facts {
		names[i] = string(known)
	}
	return c.failAs(args[len(args)-1], syntax.Unsupported, "@GETENV has no %.60q here; docs/expressions.md lists what it has%s", fact, syntax.Suggestion(string(fact), names))
}
