package stats

import (
	"maps"
	"testing"
	"time"
)

func TestPeriodsFollowTheLocalClock(t *testing.T) {
	start := time.Date(2026, 3, 1, 23, 40, 0, 0, time.FixedZone("", 5*3600+1800))
	b := NewBook(start)
	for minutes, inserts := range []int64{0: 1, 30: 10, 50: 100, 90: 1000} {
		now := start.Add(time.Duration(minutes) * time.Minute)
		b.Add(now, []Entry{{Counts: Counts{Inserts: inserts}}})
		b.Read(now, minutes == 30)
	}
	sheet := b.Read(start.Add(100*time.Minute), false)
	want := map[Period]Counts{Total: {Inserts: 1111}, Daily: {Inserts: 1110}, Hourly: {Inserts: 1000}, Latest: {Inserts: 1100}}
	if got := sheet.Tables[0].Counts; !maps.Equal(got, want) || !sheet.Since[Hourly].Equal(start.Add(80*time.Minute)) {
		t.Errorf("got %v since %v", got, sheet.Since)
	}
}
