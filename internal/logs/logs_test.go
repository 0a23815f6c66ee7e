package logs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
)

func TestRepeatsAreCountedAndOtherLinesKept(t *testing.T) {
	for options, want := range map[rule.Log]int{{}: burst + 1, {Repeats: true}: 20, {Level: "ERROR"}: 0} {
		var out strings.Builder
		log := To(New(&out, false), options)
		for i := range 20 {
			log.Warn("trying again", "in", time.Duration(i), "cause", "down")
			log.With("table", i).Warn("discarded")
		}
		log.Close()
		text := out.String()
		if strings.Count(text, "trying again") != want || strings.Contains(text, "more_times=17") != (want == burst+1) || want > 0 && strings.Count(text, "discarded") != 20 {
			t.Errorf("%+v gave:\n%s", options, text)
		}
	}
}

func TestWritersThatShareAFileLoseNoLineWhenItAges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shared.log")
	write := func(writers, lines int) (files int, all string) {
		var writing sync.WaitGroup
		for range writers {
			writing.Go(func() {
				f := &file{path: path, limit: 1000}
				for range lines {
					fmt.Fprintf(f, "%09d\n", 0)
				}
			})
		}
		writing.Wait()
		paths, _ := filepath.Glob(strings.TrimSuffix(path, "log") + "*")
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			all += string(text)
		}
		return len(paths), all
	}
	if files, all := write(4, 200); files < 7 || len(all) != 8000 {
		t.Errorf("%d files hold %d bytes", files, len(all))
	}
	if files, _ := write(1, 2000); files != keptFiles+1 {
		t.Errorf("%d files are kept", files)
	}
}
