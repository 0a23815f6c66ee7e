package compare

import (
	"strings"
	"testing"

	"github.com/trailgate/trailgate/trail"
)

func TestLinesSayEqualOnlyOfWhatWasVerified(t *testing.T) {
	t.Parallel()
	hot, odd := trail.Name{Schema: "s", Table: "hot"}, trail.Name{Schema: "s", Table: "odd"}
	result := Result{Tables: []Table{
		{Sources: []trail.Name{hot}, Target: hot, SourceRows: 5, Busy: 2},
		{Sources: []trail.Name{odd}, Target: odd, Found: Tally{Extra: 1}, Rows: []Row{{Kind: "extra", Copies: 1, Key: []Field{{Column: "a\ns.t: equal"}}}}},
	}}
	const want = `s.hot: no difference found in 5 rows; 2 rows changed too often to be verified
s.odd: 0 missing, 1 extra, 0 different, of no rows
  extra     a\ns.t: equal = NULL
Compared 5 rows in 2 tables: 1 difference. 2 rows could not be verified.`
	if got := strings.Join(result.Lines(), "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
