package paramfile

import (
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

var managerDefaults = rule.Manager{Host: "127.0.0.1", Port: 7809, PurgeEvery: 10 * time.Minute, Lag: rule.LagRule{Every: time.Minute, Info: -1, Critical: -1}}

var managerParameters = []keyword{
	{names: "PORT", process: Manager, arguments: "n", byDefault: "7809", read: func(p *parser, args *syntax.Args) { p.Running.Manager.Port = args.Int(0, 65535) },
		help: "Where [the console](console.md), its API, /metrics and /healthz are served, and trails are received. 0 takes a free port, which INFO MGR shows."},
	{names: "LISTENADDRESS", process: Manager, arguments: "address", byDefault: "127.0.0.1", read: readListenAddress,
		help: "The IP address to listen on. 0.0.0.0 is all of them."},
	{names: "CERTFILE", process: Manager, arguments: "file", read: func(p *parser, args *syntax.Args) { p.Running.Manager.CertFile = args.Path("a file", "dircrd") },
		help: "The port speaks TLS, with this certificate and its issuers, in PEM form. Other machines get the console, and deliver trails, only so."},
	{names: "KEYFILE", process: Manager, arguments: "file", byDefault: "the CERTFILE", read: func(p *parser, args *syntax.Args) { p.Running.Manager.KeyFile = args.Path("a file", "dircrd") },
		help: "The certificate's private key."},
	{names: "HOSTNAMES", process: Manager, arguments: "name, ...", byDefault: "localhost, any IP address, and the certificate's", read: readHostNames,
		help: "More names by which the Manager may be called, as through a proxy."},
	{names: "AUTOSTART", process: Manager, arguments: "EXTRACT, REPLICAT, DISTPATH or ER pattern", help: "Starts these groups when the Manager starts.",
		read: func(p *parser, args *syntax.Args) {
			p.Running.Manager.Starts = append(p.Running.Manager.Starts, readGroups(args))
		}},
	{names: "AUTORESTART", process: Manager, arguments: "EXTRACT, REPLICAT, DISTPATH or ER pattern [, RETRIES n] [, WAITMINUTES n] [, RESETMINUTES n]", byDefault: "2, 2, 120", read: readRestart,
		help: "Starts an abended group again after the wait, and then up to RETRIES more times within the reset time. WAITSECONDS and RESETSECONDS work too. The last line that matches counts."},
	{names: "PURGEOLDEXTRACTS", process: Manager, arguments: "prefix [, USECHECKPOINTS] [, MINKEEPHOURS n or MINKEEPDAYS n] [, MINKEEPFILES n]", read: readPurge,
		help: "Deletes the files that no Replicat, pump or path of the home needs: see [purging](manager.md#purging). The prefix may hold *."},
	{names: "CHECKMINUTES CHECKSECONDS", process: Manager, arguments: "n", byDefault: "10 minutes", help: "How often to purge.",
		read: func(p *parser, args *syntax.Args) { p.Running.Manager.PurgeEvery = readSpan(p.keyword, args, 1) }},
	{names: "LAGREPORTMINUTES LAGREPORTHOURS LAGREPORTSECONDS", process: Manager, arguments: "n", byDefault: "1 minute", help: "How often lags are compared with the two thresholds.",
		read: func(p *parser, args *syntax.Args) { p.Running.Manager.Lag.Every = readSpan(p.keyword, args, 1) }},
	{names: "LAGINFOSECONDS LAGINFOMINUTES LAGINFOHOURS LAGINFO", process: Manager, arguments: "n", help: "Logs a running group's lag if it is at least this. LAGINFO is in seconds.",
		read: func(p *parser, args *syntax.Args) { p.Running.Manager.Lag.Info = readSpan(p.keyword, args, 0) }},
	{names: "LAGCRITICALSECONDS LAGCRITICALMINUTES LAGCRITICALHOURS LAGCRITICAL", process: Manager, arguments: "n", help: "The same with a warning, and /healthz fails.",
		read: func(p *parser, args *syntax.Args) { p.Running.Manager.Lag.Critical = readSpan(p.keyword, args, 0) }},
	ignored("the Manager has one port, on loopback unless LISTENADDRESS says otherwise, and a sender needs its token", "DYNAMICPORTLIST DYNAMICPORTREASSIGNDELAY ACCESSRULE"),
	ignored("there are no such tasks or tables", "PURGEOLDTASKS PURGEDDLHISTORY PURGEDDLHISTORYALT PURGEMARKERHISTORY"),
	ignored("a start is over when the group says so", "STARTUPVALIDATIONDELAY STARTUPVALIDATIONDELAYCSECS BOOTDELAYMINUTES"),
	ignored("each start, stop and abend is logged once, when it happens", "DOWNREPORTMINUTES DOWNREPORTHOURS DOWNCRITICAL UPREPORTMINUTES UPREPORTHOURS"),
}

func readGroups(args *syntax.Args) (g rule.Groups) {
	g.Kind, g.Pattern = args.Groups()
	return g
}

// readSpan reads a number whose unit ends the keyword, or else is seconds.
func readSpan(keyword string, args *syntax.Args, least int) time.Duration {
	const longest = 3650 * 24 * time.Hour
	unit := time.Second
	for name, length := range units {
		if strings.HasSuffix(keyword, name+"S") {
			unit = length
		}
	}
	return time.Duration(args.Int(least, int(longest/unit))) * unit
}

func readListenAddress(p *parser, args *syntax.Args) {
	p.Running.Manager.Host = args.Text("an IP address")
	if _, err := netip.ParseAddr(p.Running.Manager.Host); err != nil {
		args.Failf("expected an IP address such as 0.0.0.0, not %s; PORT gives the port", args.Shown())
	}
}

func readHostNames(p *parser, args *syntax.Args) {
	for first := true; first || args.More(); first = false {
		name := strings.ToLower(args.Text("a host's name"))
		if p.Running.Manager.Names = append(p.Running.Manager.Names, name); !hostName.MatchString(name) {
			args.Failf("expected a host's name without a port, not %s", args.Shown())
		}
	}
}

func readRestart(p *parser, args *syntax.Args) {
	r := rule.Restart{Groups: readGroups(args), Retries: 2, Wait: 2 * time.Minute, Reset: 2 * time.Hour}
	for args.More() {
		switch option := args.Choice("RETRIES", "WAITMINUTES", "WAITSECONDS", "RESETMINUTES", "RESETSECONDS"); option {
		case "RETRIES":
			r.Retries = args.Int(0, maxCount)
		case "WAITMINUTES", "WAITSECONDS":
			r.Wait = readSpan(option, args, 0)
		default:
			r.Reset = readSpan(option, args, 0)
		}
	}
	if r.Reset <= r.Wait {
		p.noticef(args, "RETRIES has no effect: the count is reset before each next attempt, so they never end")
	}
	p.Running.Manager.Restarts = append(p.Running.Manager.Restarts, r)
}

func readPurge(p *parser, args *syntax.Args) {
	purge := rule.Purge{Trails: args.Path("a trail prefix such as dirdat/sa", "dirdat")}
	if strings.ContainsAny(filepath.Dir(purge.Trails), "*?") || strings.HasSuffix(purge.Trails, "/") {
		args.Failf("give one folder and the start of the files' names, such as dirdat/sa or dirdat/*")
	}
	for args.More() {
		switch option := args.Choice("USECHECKPOINTS", "NOUSECHECKPOINTS", "MINKEEPHOURS", "MINKEEPDAYS", "MINKEEPFILES", "FREQUENCYMINUTES", "FREQUENCYHOURS"); option {
		case "NOUSECHECKPOINTS":
			p.noticef(args, "NOUSECHECKPOINTS has no effect: a file that a Replicat needs is never purged")
		case "MINKEEPHOURS", "MINKEEPDAYS":
			purge.KeepFor, purge.ByAge = readSpan(option, args, 0), true
		case "MINKEEPFILES":
			purge.KeepFiles = args.Int(1, maxCount)
		case "FREQUENCYMINUTES", "FREQUENCYHOURS":
			p.noticef(args, "%s has no effect: CHECKMINUTES says how often all trails are purged", option)
			args.Int(1, maxCount)
		}
	}
	p.Running.Manager.Purges = append(p.Running.Manager.Purges, purge)
}
