package paramfile

import (
	"cmp"
	"net/netip"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/syntax"
)

// Path is a DISTPATH, which has no file but GLOBALS.
const Path Process = "DISTPATH"

var shippingParameters = []keyword{
	{names: "RMTHOST", process: Extract, arguments: "host [, PORT n] [, TOKENFILE file] [, CAFILE file]", options: hostOptions, read: readHost,
		help: "The Manager that later RMTTRAILs are [shipped](shipping.md) to."},
	{names: "RMTTRAIL", process: Extract, arguments: "prefix", read: readRemoteTrail,
		help: "As EXTTRAIL, for a trail in that Manager's dirdat, as given to ADD RMTTRAIL."},
	{names: "PASSTHRU NOPASSTHRU", process: Extract, byDefault: "the second", read: readPassthru,
		help: "A pump sends the files of its trail as they are, byte for byte."},
	{names: "ENCRYPTTRAIL NOENCRYPTTRAIL", process: Extract, arguments: "[AES256] [KEYNAME name]", byDefault: "the second", read: readEncrypt,
		help: "Whether the trails that are named after it are [encrypted](encryption.md)."},
	{names: "DECRYPTTRAIL", arguments: "[AES256]", read: readDecrypt,
		help: "Refuses a file that is not encrypted. One that is needs only its key."},
	{names: "MASTERKEYNAME", arguments: "name", byDefault: rule.DefaultKey, read: readDefaultKey,
		help: "The key of a later ENCRYPTTRAIL that names none. It suits GLOBALS."},
	ignored("a trail's blocks are always compressed, and travel over TLS unless they stay on this machine", "RMTHOSTOPTIONS"),
}

var hostOptions = []keyword{
	{names: "PORT MGRPORT", arguments: "n", byDefault: "7809", read: func(p *parser, args *syntax.Args) { p.shipping.next.Host.Port = args.Int(1, 65535) },
		help: "The PORT of that Manager."},
	{names: "TOKENFILE", arguments: "file", byDefault: "dircrd/host.token", read: func(p *parser, args *syntax.Args) { p.shipping.next.Host.TokenFile = args.Path("a file", "dircrd") },
		help: "A copy of its dircrd/manager.token."},
	{names: "CAFILE", arguments: "file", byDefault: "the system's", read: func(p *parser, args *syntax.Args) { p.shipping.next.Host.CAFile = args.Path("a file", "dircrd") },
		help: "Its certificate, or that of the issuer. With it, TLS is used on loopback too."},
	ignored("a trail's blocks are always compressed", "COMPRESS COMPRESSTHRESHOLD"),
	ignored("trails travel over TLS unless they stay on this machine", "ENCRYPT KEYNAME"),
	ignored("a silent connection is given up after a minute, and made again", "TIMEOUT"),
	ignored("the system sizes a connection's buffers", "TCPBUFSIZE TCPFLUSHBYTES STREAMING NOSTREAMING"),
	refused("name a proxy with the variable HTTPS_PROXY", "SOCKSPROXY"),
}

// shipping is the state of these parameters.
type shipping struct {
	// next is what the next trail gets.
	next    rule.Output
	keyName string
	// These are the places of PASSTHRU, and of an RMTHOST and an ENCRYPTTRAIL that no trail has followed yet.
	passthru, host, encrypt *Finding
}

var (
	readHostOptions = readOptions(hostOptions, syntax.Unknown)
	hostName        = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
)

func readHost(p *parser, args *syntax.Args) {
	name := strings.Trim(args.Text("a host"), "[]")
	if _, err := netip.ParseAddr(name); err != nil && !hostName.MatchString(name) {
		args.Failf("expected a host's name or address, as in RMTHOST backup.example.com, PORT 7809")
	}
	p.shipping.next.Host, p.shipping.host = rule.Host{Name: name, Port: managerDefaults.Port}, here(args)
	readHostOptions(p, args)
}

func readRemoteTrail(p *parser, args *syntax.Args) {
	if !p.shipping.next.IsRemote() {
		args.Failf("an RMTHOST line must come before RMTTRAIL")
	}
	readTrail(p, args)
}

// noteOutput gives the trail that has just been named what the parameters before it say.
func (p *parser) noteOutput(args *syntax.Args) {
	out := p.shipping.next
	if p.shipping.encrypt = nil; p.keyword == "RMTTRAIL" {
		p.shipping.host = nil
	} else {
		out.Host = rule.Host{}
	}
	if outputs := &p.Running.Outputs; p.rule.Trail == len(*outputs) {
		*outputs = append(*outputs, out)
	} else if (*outputs)[p.rule.Trail] != out {
		args.Failf("an earlier line has this prefix with another host or key: give each trail a prefix of its own")
	}
}

func readPassthru(p *parser, args *syntax.Args) {
	if p.Running.Passthru = p.keyword == "PASSTHRU"; p.shipping.passthru != nil {
		args.FailAs(syntax.Unsupported, "PASSTHRU holds for the whole pump, or not at all: to filter some tables, remove both lines")
	}
	if p.Running.Passthru {
		p.shipping.passthru = here(args)
	}
}

func readDefaultKey(p *parser, args *syntax.Args) {
	if p.shipping.keyName = args.KeyName(); p.shipping.next.Key == rule.DefaultKey {
		args.Failf("MASTERKEYNAME holds only for an ENCRYPTTRAIL after it: move it up")
	}
}

// readCipher returns any KEYNAME.
func readCipher(p *parser, args *syntax.Args) (name string) {
	for args.More() {
		switch option := args.Choice("AES256", "KEYNAME", "AES128", "AES192"); option {
		case "KEYNAME":
			name = args.KeyName()
		case "AES128", "AES192":
			p.noticef(args, "%s has no effect: trails are encrypted with AES-256-GCM", option)
		}
	}
	return name
}

func readEncrypt(p *parser, args *syntax.Args) {
	next := &p.shipping.next
	if next.Key, next.Plain, p.shipping.encrypt = "", p.keyword == "NOENCRYPTTRAIL", nil; !next.Plain {
		p.shipping.encrypt = here(args)
		next.Key = cmp.Or(readCipher(p, args), p.shipping.keyName, rule.DefaultKey)
	}
}

func readDecrypt(p *parser, args *syntax.Args) {
	if p.Running.Decrypt = true; readCipher(p, args) != "" {
		p.noticef(args, "KEYNAME has no effect here: each file names its own key")
	}
}

// These are what a pump heeds under PASSTHRU, and what none does.
const (
	passthruHeeds = "EXTRACT PASSTHRU RMTHOST RMTTRAIL TABLE TABLEEXCLUDE SCHEMAEXCLUDE SETENV LOGLEVEL LOGFORMAT LOGTHROTTLE NODUPMSGSUPPRESSION GETTRUNCATES"
	sourceOnly    = "TRANLOGOPTIONS INITIALLOADOPTIONS SOURCEISTABLE SOURCEISFILE CACHEMGR"
)

func inGlobals(place *Finding) bool { return filepath.Base(place.File) == "GLOBALS" }

func (p *parser) concludeShipping() {
	s := &p.shipping
	for keyword := range strings.FieldsSeq(sourceOnly) {
		if place := p.honoured[keyword]; place != nil && !inGlobals(place) {
			p.Running.SourceOnly = keyword
		}
	}
	if s.encrypt != nil && p.heading != nil && p.Process == Extract {
		p.add(s.encrypt, syntax.Invalid, "ENCRYPTTRAIL holds only for the trails after it, and there is none: move it up, above EXTTRAIL or RMTTRAIL")
	}
	if s.host != nil && len(p.faults()) == 0 {
		p.add(s.host, syntax.Ignored, "RMTHOST has no effect: no RMTTRAIL follows it")
	}
	if !p.Running.Passthru {
		return
	}
	for i, out := range p.Running.Outputs {
		if !out.IsRemote() || out.Key != "" {
			p.add(s.passthru, syntax.Invalid, "PASSTHRU only sends files as they are, so it can neither write nor encrypt %s: remove PASSTHRU", p.Trails[i])
		}
	}
	for i, r := range p.Rules {
		if !r.Target.IsZero() || r.Truncates == Ignore || !reflect.DeepEqual(r.Options, rule.Options{}) {
			p.add(p.places[i], syntax.Invalid, "PASSTHRU sends every change as it is, and this statement, or a parameter before it, would not: remove PASSTHRU")
		}
	}
	for keyword, place := range p.honoured {
		switch {
		case slices.Contains(strings.Fields(passthruHeeds), keyword):
		case keyword == "END" || keyword == "DECRYPTTRAIL" || keyword == "DDL" && len(p.DDL.Includes)+len(p.DDL.Excludes) > 0:
			p.add(place, syntax.Invalid, "PASSTHRU sends every change as it is, whatever %s says: remove one of the two", keyword)
		case !inGlobals(place):
			p.add(place, syntax.Ignored, "%s has no effect: PASSTHRU sends files as they are", keyword)
		}
	}
}
