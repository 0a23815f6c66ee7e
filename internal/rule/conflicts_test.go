package rule

import "testing"

func TestSitesConvergeOnlyIfTheyPickTheSameRow(t *testing.T) {
	for pair, want := range map[[2]Method]bool{
		{UseMax, UseMax}: true, {UseMin, UseMinEq}: true, {Overwrite, Keep}: true, {KeepAndDiscard, Overwrite}: true, {UseDelta, UseDelta}: true,
		{UseMax, UseMin}: false, {UseMaxEq, UseMaxEq}: false, {Overwrite, Overwrite}: false, {Keep, Keep}: false, {UseDelta, Overwrite}: false,
	} {
		if Converge([]Resolution{{Method: pair[0]}}, []Resolution{{Method: pair[1]}}) != want {
			t.Errorf("%v: want %v", pair, want)
		}
	}
	if Converge([]Resolution{{Method: UseMax, By: []string{"a"}}}, []Resolution{{Method: UseMax, By: []string{"b"}}}) {
		t.Error("sites that rank by different columns do not converge")
	}
}
