package manager

import (
	"slices"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
)

func TestAGroupThatKeepsFailingIsTriedAgainAfterTheResetTime(t *testing.T) {
	r, start := rule.Restart{Retries: 2, Wait: 2 * time.Minute, Reset: time.Hour}, time.Now()
	var a attempts
	at := map[verdict][]int{}
	for minute := range 65 {
		v := a.judge(r, start.Add(time.Duration(minute)*time.Minute))
		at[v] = append(at[v], minute)
	}
	if !slices.Equal(at[restart], []int{2, 5, 8, 62}) || !slices.Equal(at[giveUp], []int{9}) {
		t.Errorf("restarts at %v, and giving up at %v", at[restart], at[giveUp])
	}
}
