package yugabyte

import (
	"fmt"
	"strings"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/trail"
)

// warnOfRelease names the ways in which this release can send wrong changes.
// They depend on what applications do, and the stream does not show them.
func (e *engine) warnOfRelease(plugin string, selected []logical.Selected) {
	if !honoursSavepoints(e.release) {
		e.Log.Warn(fmt.Sprintf("YugabyteDB %s streams work that was rolled back to a savepoint, as in an exception block or a retried READ COMMITTED statement: "+
			"avoid savepoints, or upgrade to %s, %s, %s or later", e.release, honouringSavepoints[0], honouringSavepoints[1], honouringSavepoints[2]))
	}
	if losesAfterLargeWrite(e.release) {
		e.Log.Warn(fmt.Sprintf("YugabyteDB %s can leave changes out of the stream after a write of more than 4 MB (advisory TA-29060): keep rows smaller, or upgrade to 2024.2.7, 2025.2 or later", e.release))
	}
	if e.release.Before(withDDL) {
		which := "a published table"
		if plugin == logical.TestDecoding {
			which = "any table of the database, since test_decoding reads them all; with PGPLUGINTYPE yboutput only published ones matter"
		}
		e.Log.Warn(fmt.Sprintf("on YugabyteDB %s, DROP TABLE can end the slot for good: do not drop %s", e.release, which))
	}
	var whole []string
	for _, table := range selected {
		if table.Identity == trail.IdentityFull || table.Identity == trail.IdentityDefault {
			whole = append(whole, table.Name.String())
		}
	}
	if len(whole) > 0 {
		e.Log.Warn("with replica identity FULL or DEFAULT, YugabyteDB can send wrong values for a row that changes twice in one transaction: "+e.imagesFix(),
			"tables", fmt.Sprintf("%.300s", strings.Join(whole, ", ")))
	}
}

func (e *engine) imagesFix() string {
	const change = "use REPLICA IDENTITY CHANGE and a new slot, or "
	if e.release.Before(withImagesWithinWork) {
		return fmt.Sprintf(change+"upgrade to %s and set cdc_enable_intra_transactional_before_image", withImagesWithinWork)
	}
	return change + "make sure that every node has cdc_enable_intra_transactional_before_image"
}
