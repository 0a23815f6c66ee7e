package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

var trailFile = regexp.MustCompile(`^([^.].*)\d{9}$`)

// prefixes returns the trails that a rule names, and that have files.
func (a Admin) prefixes(r rule.Purge) (all []string, err error) {
	folder, pattern := filepath.Split(r.Trails)
	entries, err := os.ReadDir(a.Home.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if m := trailFile.FindStringSubmatch(entry.Name()); m != nil {
			if matches, _ := filepath.Match(pattern, m[1]); (matches || pattern == m[1]) && !slices.Contains(all, folder+m[1]) {
				all = append(all, folder+m[1])
			}
		}
	}
	return all, err
}

// PurgeTrail is Purge for the trails of one rule, within the Manager's rules for them.
func (a Admin) PurgeTrail(ctx context.Context, r rule.Purge) ([]string, error) {
	if bucket.IsURL(r.Trails) {
		return nil, errors.New("files in a bucket are not purged: use the bucket's own rules")
	}
	params, err := a.Home.Params(paramfile.Manager, home.Manager)
	if err != nil {
		return nil, err
	}
	return a.purge(ctx, append([]rule.Purge{r}, params.Running.Manager.Purges...), 1)
}

// Purge deletes the files that no reader needs, and that every rule for their
// trail lets go. It goes on after a trail that it cannot judge.
func (a Admin) Purge(ctx context.Context, rules []rule.Purge) ([]string, error) {
	return a.purge(ctx, rules, len(rules))
}

// purge deals with the trails that the first so many rules name.
func (a Admin) purge(ctx context.Context, rules []rule.Purge, naming int) (deleted []string, err error) {
	var trails []string
	rulesOf := map[string][]rule.Purge{}
	for n, r := range rules {
		prefixes, unlisted := a.prefixes(r)
		err = errors.Join(err, unlisted)
		for _, prefix := range prefixes {
			if i := slices.IndexFunc(trails, func(other string) bool { return a.Home.SamePath(prefix, other) }); i >= 0 {
				prefix = trails[i]
			} else if n < naming {
				trails = append(trails, prefix)
			}
			rulesOf[prefix] = append(rulesOf[prefix], r)
		}
	}
	for _, prefix := range trails {
		gone, failure := a.purgeOne(ctx, prefix, rulesOf[prefix])
		if deleted = append(deleted, gone...); failure != nil {
			err = errors.Join(err, fmt.Errorf("trail %s: %w", prefix, failure))
		}
	}
	return deleted, err
}

func (a Admin) purgeOne(ctx context.Context, prefix string, rules []rule.Purge) (deleted []string, err error) {
	approved, err := a.purgeable(prefix, rules)
	if err != nil || len(approved) == 0 {
		return nil, err
	}
	if err := a.approvef("%d files, %s to %s, can then no longer be replayed.", len(approved), approved[0], filepath.Base(approved[len(approved)-1])); err != nil {
		return nil, err
	}
	err = a.Home.Exclusively(ctx, func() error {
		paths, err := a.purgeable(prefix, rules) // a reader may have been added meanwhile
		// The oldest first, so that what is left has no hole.
		for i := 0; i < len(paths) && err == nil && slices.Contains(approved, paths[i]); i++ {
			if err = os.Remove(paths[i]); err == nil {
				deleted = append(deleted, paths[i])
			}
		}
		return err
	})
	return deleted, err
}

func (a Admin) purgeable(prefix string, rules []rule.Purge) (paths []string, err error) {
	files := a.Home.Files(prefix)
	seqs, err := files.List()
	if err != nil || len(seqs) < 2 {
		return nil, err
	}
	needed, read, err := a.firstNeeded(prefix, seqs[len(seqs)-1])
	if err != nil {
		return nil, err
	}
	var keep rule.Purge
	for _, r := range rules {
		keep.KeepFiles, keep.KeepFor, keep.ByAge = max(keep.KeepFiles, r.KeepFiles), max(keep.KeepFor, r.KeepFor), keep.ByAge || r.ByAge
	}
	if !read && !keep.ByAge { // someone carries it off by hand, and nothing says how far they are
		return nil, nil
	}
	for _, seq := range seqs[:max(0, len(seqs)-keep.KeepFiles)] {
		info, err := os.Stat(files.Path(seq))
		if err != nil || seq >= needed || keep.KeepFor > 0 && time.Since(info.ModTime()) < keep.KeepFor {
			return paths, err
		}
		paths = append(paths, files.Path(seq))
	}
	return paths, nil
}

// firstNeeded returns the first file that the trail's writer or a reader needs, and whether it has a reader.
func (a Admin) firstNeeded(prefix string, last uint32) (needed uint32, read bool, err error) {
	files, needed := a.Home.Files(prefix), last
	writer, err := a.Home.WriterOf(prefix)
	if writer != "" {
		var e home.Extract
		e, err = a.Home.Extracts().Load(writer)
		for _, t := range e.Trails {
			if a.Home.SamePath(t.Prefix, prefix) {
				needed = min(needed, t.Synced.Seq)
			}
			if a.Home.SamePath(t.Prefix, prefix) && t.Remote != "" { // an outbox, which its Extract empties
				needed = 0
			}
		}
	}
	if err != nil {
		return 0, false, err
	}
	first, read, err := a.neededBySenders(prefix)
	if needed = min(needed, first); err != nil {
		return 0, false, fmt.Errorf("it is not known what its paths and pumps need: %w", err)
	}
	readers, err := a.readersOf(prefix)
	for name, r := range readers {
		first, err := neededBy(files, r)
		if err != nil {
			return 0, false, fmt.Errorf("it is not known what %s needs: %w", strings.ToUpper(name), err)
		}
		needed = min(needed, first)
	}
	return needed, read || len(readers) > 0, err
}

// neededBy goes by what the target has flushed. A start that lies earlier may yet be rewound to.
func neededBy(files trail.Files, r home.Replicat) (uint32, error) {
	info, err := files.Describe()
	switch back := r.HasPassed(r.Begin); {
	case err != nil || info.ID != r.TrailID || r.Position.IsZero() || back && r.Begin.After.IsZero():
		return 0, err
	case back:
		return files.FirstNeeded(r.Begin.After)
	}
	return files.FirstNeeded(r.Position)
}
