package ops

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func commit(n uint64) trail.CommitID { return trail.CommitID{Epoch: 1, LSN: n} }

// fiveFiles has commit n+1 in file n, which is 5-n days old.
func fiveFiles(t *testing.T) (Admin, trail.Files) {
	a := Admin{Home: home.Home(t.TempDir()), Approve: func(string) error { return nil }}
	must(t, home.MakeFolder(a.Home.Path("dirdat")))
	must(t, os.Symlink("dirdat", a.Home.Path("link")))
	files := trail.At(a.Home.Path("dirdat/sa"))
	for n := range uint32(5) {
		w, err := trail.OpenWriter(files, trail.WriterOptions{ID: "id", FileSize: 1 << 20})
		must(t, err)
		must(t, w.Start(trail.Source{}))
		must(t, w.Write(&trail.Record{Op: trail.OpCommit, Commit: &trail.Commit{ID: commit(uint64(n + 1))}}))
		must(t, w.Close())
		must(t, os.Chtimes(files.Path(n), time.Time{}, time.Now().Add(-time.Duration(5-n)*24*time.Hour)))
	}
	return a, files
}

func TestPurgeKeepsWhatAnyoneMayNeed(t *testing.T) {
	at := func(n uint64) home.Replicat {
		return home.Replicat{Trail: "dirdat/sa", TrailID: "id", Position: commit(n)}
	}
	with := func(change func(*home.Replicat)) []home.Replicat {
		r := at(4)
		change(&r)
		return []home.Replicat{at(5), r}
	}
	plain := rule.Purge{Trails: "dirdat/s*"}
	byAge := rule.Purge{Trails: "dirdat/sa", ByAge: true, KeepFor: 84 * time.Hour}
	for name, c := range map[string]struct {
		rules   []rule.Purge
		readers []home.Replicat
		first   uint32
	}{
		"no reader":                  {[]rule.Purge{plain, {Trails: "dirdat/sa", KeepFiles: 2}}, nil, 0},
		"no reader, by age":          {[]rule.Purge{byAge}, nil, 2},
		"all read":                   {[]rule.Purge{plain}, []home.Replicat{at(5)}, 4},
		"the slowest counts":         {[]rule.Purge{plain}, []home.Replicat{at(4), at(2)}, 2},
		"age does not outrank it":    {[]rule.Purge{byAge}, []home.Replicat{at(1)}, 1},
		"the strictest rule counts":  {[]rule.Purge{plain, {Trails: "link/sa", KeepFiles: 4}}, []home.Replicat{at(5)}, 1},
		"another trail's rule":       {[]rule.Purge{{Trails: "dirdat/s"}}, []home.Replicat{at(5)}, 0},
		"one that has not run":       {[]rule.Purge{byAge}, with(func(r *home.Replicat) { *r = home.Replicat{Trail: "link/sa"} }), 0},
		"one of an earlier trail":    {[]rule.Purge{plain}, with(func(r *home.Replicat) { r.TrailID = "former" }), 0},
		"one that may be rewound":    {[]rule.Purge{plain}, with(func(r *home.Replicat) { r.Begin.After = commit(1) }), 1},
		"one that is to skip, maybe": {[]rule.Purge{plain}, with(func(r *home.Replicat) { r.Position, r.Begin.After = commit(2), commit(5) }), 2},
		"one that goes back in time": {[]rule.Purge{plain}, with(func(r *home.Replicat) { r.Begin.Time, r.Committed = time.Unix(1, 0), time.Unix(2, 0) }), 0},
		"one that goes on in time":   {[]rule.Purge{plain}, with(func(r *home.Replicat) { r.Begin.Time = time.Now() }), 4},
	} {
		a, files := fiveFiles(t)
		for i, r := range c.readers {
			must(t, a.Home.Replicats().Save(fmt.Sprint("r", i), r))
		}
		_, err := a.Purge(t.Context(), c.rules)
		if seqs, _ := files.List(); err != nil || seqs[0] != c.first || len(seqs) != 5-int(c.first) {
			t.Errorf("%s: the files are %v, %v; want those from %d", name, seqs, err, c.first)
		}
	}
}

func TestThePurgeCommandKeepsWhatTheManagerWould(t *testing.T) {
	a, _ := fiveFiles(t)
	must(t, home.Replace(a.Home.ParamsPath(home.Manager), []byte("PURGEOLDEXTRACTS dirdat/*, MINKEEPHOURS 108"), 0o600))
	for trails, want := range map[string]int{"dirdat/other": 0, "dirdat/sa": 1} {
		if deleted, err := a.PurgeTrail(t.Context(), rule.Purge{Trails: trails, ByAge: true}); len(deleted) != want || err != nil {
			t.Errorf("%s: got %v, %v", trails, deleted, err)
		}
	}
}

func TestPurgeStopsAtARecordThatItCannotRead(t *testing.T) {
	a, _ := fiveFiles(t)
	must(t, home.Replace(a.Home.Path("dirchk/r.cpr"), []byte("{"), 0o600))
	if deleted, err := a.Purge(t.Context(), []rule.Purge{{Trails: "dirdat/sa", ByAge: true}}); len(deleted) > 0 || err == nil {
		t.Errorf("got %v, %v", deleted, err)
	}
}

func TestADiskIsInDangerBeforeItIsFull(t *testing.T) {
	const gigabyte = 1 << 30
	for d, want := range map[Disk]bool{
		{Free: 6 * gigabyte, Size: 100 * gigabyte}: false, {Free: 4 * gigabyte, Size: 100 * gigabyte}: true, {Free: gigabyte / 2, Size: gigabyte}: true, {}: false,
	} {
		if d.inDanger(500) != want {
			t.Errorf("%+v: want %v", d, want)
		}
	}
}
