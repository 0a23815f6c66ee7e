package yugabyte

import (
	"github.com/trailgate/trailgate/internal/session"
)

// The releases in which a behaviour begins.
var (
	withSlots            = session.Release{2024, 1, 1}
	previewWithSlots     = session.Release{2, 23, 0}
	withLongerRetention  = session.Release{2024, 2, 1}
	withAdvisoryLocks    = session.Release{2025, 1, 0}
	withImagesWithinWork = session.Release{2025, 2, 4}
	// From then on DROP TABLE is safe, publications change at commit, and
	// TRUNCATE succeeds without a word to the slot.
	withDDL = session.Release{2026, 1, 0}

	// honouringSavepoints are the first releases of their series to leave out
	// work that was rolled back to a savepoint.
	honouringSavepoints = []session.Release{{2024, 2, 8}, {2025, 1, 4}, {2025, 2, 2}}
)

func hasSlots(r session.Release) bool {
	preview := r[0] == previewWithSlots[0]
	return preview && !r.Before(previewWithSlots) || !r.Before(withSlots)
}

func retentionHours(r session.Release) int {
	if r.Before(withLongerRetention) {
		return 4
	}
	return 8
}

func honoursSavepoints(r session.Release) bool {
	var first session.Release
	for _, first = range honouringSavepoints {
		if r[0] == first[0] && r[1] == first[1] {
			break
		}
	}
	return !r.Before(first)
}

// losesAfterLargeWrite follows YugabyteDB's advisory TA-29060.
func losesAfterLargeWrite(r session.Release) bool {
	within := func(first, next session.Release) bool { return !r.Before(first) && r.Before(next) }
	return within(session.Release{2024, 1, 3}, session.Release{2024, 2, 7}) || within(session.Release{2025, 1, 0}, session.Release{2025, 1, 3})
}
