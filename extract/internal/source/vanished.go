package source

import (
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/paramfile"
)

// Vanished is the warning for a TABLE statement that has matched tables, and matches none now.
func Vanished(rule paramfile.Rule) finding.Finding {
	return finding.Warn("", "%s: TABLE %s matches no table any more. If its table has a new name or is hidden from the source's user, "+
		"that is not captured in full: name it, or grant SELECT on it. If it was dropped, the statement can go once the Extract has caught up", rule.Where, rule.Source)
}
