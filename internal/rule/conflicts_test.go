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

func TestAnUpdateAndADeleteMustHaveOneWinner(t *testing.T) {
	overwrite, keep := []Resolution{{Method: Overwrite}}, []Resolution{{Method: Keep}}
	for i, c := range []struct {
		missing, changed []Resolution
		compared         BeforesKind
		split            bool
	}{
		{overwrite, keep, AllColumns, false}, {keep, overwrite, AllColumns, false}, {keep, nil, 0, false}, {nil, keep, AllColumns, false}, {overwrite, nil, AllColumns, false},
		{overwrite, overwrite, AllColumns, true}, {keep, keep, AllColumns, true}, {overwrite, nil, KeyOnly, true},
	} {
		both := &Conflicts{Delete: Befores{Kind: c.compared}, Resolutions: [ConflictTypes][]Resolution{UpdateRowMissing: c.missing, DeleteRowExists: c.changed}}
		if SplitOverDeletes(both, both) != c.split {
			t.Errorf("case %d: want %v", i, c.split)
		}
	}
}
