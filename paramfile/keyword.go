package paramfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// keyword is a row of the one table from which files are checked and the
// reference page is written: a parameter, or an option of one.
type keyword struct {
	// names has a space between synonyms, opposites or others of one standing.
	names   string
	process Process // empty for both kinds of group
	manager bool    // the Manager has it too
	// standing is empty if the keyword is honoured. Otherwise help is the reason.
	standing  syntax.Kind
	arguments string
	byDefault string
	// live is set if it can change while the group runs. It returns "" for the default.
	live func(*File) string
	// moot, if it is set, may return why it has no effect on a file's process.
	moot    func(*File) string
	help    string
	options []keyword
	read    reader
}

type reader func(*parser, *syntax.Args)

func ignored(reason, names string) keyword {
	return keyword{names: names, standing: syntax.Ignored, help: reason}
}

func refused(reason, names string) keyword {
	return keyword{names: names, standing: syntax.Unsupported, help: reason}
}

// alwaysSo reads a keyword that asks for what Trailgate does in any case.
func alwaysSo(*parser, *syntax.Args) {}

// vocabulary is keywords by each of their names.
type vocabulary struct {
	names  []string
	byName map[string]*keyword
}

func vocabularyOf(keywords []keyword) vocabulary {
	v := vocabulary{byName: map[string]*keyword{}}
	for i := range keywords {
		for name := range strings.FieldsSeq(keywords[i].names) {
			v.names, v.byName[strings.ToUpper(name)] = append(v.names, name), &keywords[i]
		}
	}
	return v
}

func (v vocabulary) has(name string) bool { return v.byName[name] != nil }

// isNear also holds for a mistyped or unknown keyword, which must not pass for another's value.
func (v vocabulary) isNear(word string) bool {
	return v.has(word) || longWord.MatchString(word) || len(word) > 4 && syntax.Suggestion(word, v.names) != ""
}

var longWord = regexp.MustCompile(`^[A-Z_]{11,}$`)

// known is set late because the readers of parameters look into it.
var known vocabulary

func init() { known = vocabularyOf(parameters()) }

// matters reports whether a word is a parameter that must not pass for an ignored
// one's value, as after a stray &. The short ones are also such values.
func matters(word string) bool {
	return known.has(word) && known.byName[word].standing != syntax.Ignored && (len(word) > 4 || word == "MAP")
}

// ownerOf returns the parameter that has an option, or "".
func ownerOf(option string) string {
	for _, name := range known.names {
		if slices.ContainsFunc(known.byName[name].options, func(o keyword) bool { return slices.Contains(strings.Fields(o.names), option) }) {
			return name
		}
	}
	return ""
}

func (p *parser) readParameter(args *syntax.Args) {
	p.keyword = strings.ToUpper(args.Word("a parameter"))
	k := known.byName[p.keyword]
	switch {
	case k != nil:
		if p.noEffect(k) == "" {
			p.honoured[p.keyword] = here(args)
		}
		p.readKeyword(k, args, func() {
			for args.More() && !matters(args.Peek()) {
				args.SkipOne()
			}
		})
	case strings.HasPrefix(p.keyword, "_"):
		args.FailAs(syntax.Unsupported, "%s is refused: what a hidden parameter does is not published; remove it", args.Shown())
	case strings.HasPrefix(p.keyword, "#"):
		args.Failf("# starts a macro's name; a comment starts with --")
	case ownerOf(p.keyword) != "":
		args.Failf("%s is an option of %s: write it in that statement", args.Shown(), ownerOf(p.keyword))
	default:
		args.FailAs(syntax.Unknown, "%s is not a parameter%s", args.Shown(), syntax.Suggestion(p.keyword, known.names))
	}
}

// readKeyword reads what follows p.keyword. If that has no effect, it calls skip.
func (p *parser) readKeyword(k *keyword, args *syntax.Args, skip func()) {
	if p.Process == "" {
		p.Process = k.process
	}
	switch reason := p.noEffect(k); {
	case reason != "":
		p.noticef(args, "%s has no effect: %s", p.keyword, reason)
		skip()
	case k.standing == syntax.Unsupported:
		args.FailAs(syntax.Unsupported, "%s is refused: %s", p.keyword, k.help)
	case k.process != "" && k.process != p.Process:
		args.Failf("%s belongs in the file of a process of kind %s, and this one is of kind %s", p.keyword, k.process, p.Process)
	default:
		k.read(p, args)
	}
}

func (p *parser) noEffect(k *keyword) string {
	switch {
	case k.standing == syntax.Ignored:
		return k.help
	case k.standing != "" || k.process != "":
		return ""
	case p.Process == Manager && !k.manager:
		return "it is for groups, and this is the Manager's file"
	case k.moot != nil:
		return k.moot(p.File)
	}
	return ""
}

// readOptions goes on after a faulty option, at the next one that it knows.
// A word that it does not know, and that is like none, is a finding of kind strange.
func readOptions(options []keyword, strange syntax.Kind) reader {
	v := vocabularyOf(options)
	return func(p *parser, args *syntax.Args) {
		skip := func() { args.Skip(v.isNear) }
		for owner := p.keyword; args.More(); {
			p.keyword = strings.ToUpper(args.Word("an option of " + owner))
			switch hint := ""; {
			case v.has(p.keyword):
				p.readKeyword(v.byName[p.keyword], args, skip)
			case known.has(p.keyword) && (owner == "TABLE" || owner == "MAP"):
				args.Failf("the %s statement before %s lacks its semicolon", owner, args.Shown())
				return
			default:
				if hint = syntax.Suggestion(p.keyword, v.names); hint != "" || strange == syntax.Unknown {
					args.FailAs(syntax.Unknown, "%s is not an option of %s%s", args.Shown(), owner, hint)
				}
				args.FailAs(strange, "%s is refused: Trailgate has no such option of %s, and cannot tell that it is safe to ignore", args.Shown(), owner)
			}
			if p.recover(args) {
				skip()
			}
			if len(p.findings) > 20*syntax.MaxFindings {
				args.SkipRest()
			}
		}
	}
}

// someOptions is readOptions for a parameter that means nothing without one.
// GoldenGate has hundreds of these, for each kind of database.
func someOptions(options []keyword) reader {
	read := readOptions(options, syntax.Unsupported)
	return func(p *parser, args *syntax.Args) {
		if !args.More() {
			args.Failf("expected an option after %s", p.keyword)
		}
		read(p, args)
	}
}
