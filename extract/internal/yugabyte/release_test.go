package yugabyte

import (
	"testing"

	"github.com/trailgate/trailgate/internal/session"
)

func TestBehaviourFollowsTheRelease(t *testing.T) {
	type behaviour struct {
		slots           bool
		hours           int
		savepoints      bool
		largeWritesLose bool
	}
	for release, want := range map[session.Release]behaviour{
		{2, 20, 7}:   {false, 4, false, false},
		{2, 25, 0}:   {true, 4, false, false},
		{2024, 1, 0}: {false, 4, false, false},
		{2024, 1, 9}: {true, 4, false, true},
		{2024, 2, 0}: {true, 4, false, true},
		{2024, 2, 7}: {true, 8, false, false},
		{2024, 2, 8}: {true, 8, true, false},
		{2025, 1, 2}: {true, 8, false, true},
		{2025, 1, 3}: {true, 8, false, false},
		{2025, 1, 4}: {true, 8, true, false},
		{2025, 2, 1}: {true, 8, false, false},
		{2025, 2, 2}: {true, 8, true, false},
		{2026, 1, 0}: {true, 8, true, false},
	} {
		if got := (behaviour{hasSlots(release), retentionHours(release), honoursSavepoints(release), losesAfterLargeWrite(release)}); got != want {
			t.Errorf("%s: got %+v, want %+v", release, got, want)
		}
	}
}
