package paramfile

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

var cacheOptions = []keyword{
	{names: "CACHESIZE", arguments: "size", byDefault: "16MB", read: func(p *parser, args *syntax.Args) { p.Running.Spool.Memory = readSize(args) },
		help: "The memory for open transactions, at most a quarter of MAXMEGABYTES. A size is a number of bytes, or of KB, MB or GB."},
	{names: "CACHEDIRECTORY", arguments: "folder [size]", byDefault: "dirtmp, no limit", read: readCacheDirectory,
		help: "Where the rest goes, and how much may."},
	ignored("the spool has one budget and one folder", "CACHESIZEMAX CACHEPAGEOUTSIZE CACHEBUFFERSIZE CACHEFSOPTION"),
}

func readCacheDirectory(p *parser, args *syntax.Args) {
	if p.Running.Spool.Folder != "" {
		args.Failf("the spool has one folder, and an earlier CACHEDIRECTORY names it: remove one of them")
	}
	if p.Running.Spool.Folder = args.Path("a folder", "dirtmp"); size.MatchString(args.Peek()) {
		p.Running.Spool.Disk = readSize(args)
	}
}

var (
	size      = regexp.MustCompile(`^(?i)(\d{1,15})([A-Z]*)$`)
	sizeUnits = map[string]int{"K": 10, "KB": 10, "M": 20, "MB": 20, "G": 30, "GB": 30}
)

func readSize(args *syntax.Args) int64 {
	parts := size.FindStringSubmatch(strings.ToUpper(args.Word("a size")))
	if parts != nil && parts[2] == "" && sizeUnits[args.Peek()] > 0 {
		parts[2] = strings.ToUpper(args.Word("a unit"))
	}
	if parts != nil && (parts[2] == "" || sizeUnits[parts[2]] > 0) {
		n, _ := strconv.ParseInt(parts[1], 10, 64) // it has few enough digits
		if shift := sizeUnits[parts[2]]; n > 0 && n <= math.MaxInt64>>shift {
			return n << shift
		}
	}
	args.Failf("expected a size such as 500MB or 2GB, not %s", args.Shown())
	return 0
}

func notSpooling(f *File) string {
	if f.Process == Replicat {
		return "a Replicat holds no transaction; BYTESPERQUEUE bounds its memory"
	}
	return ""
}
