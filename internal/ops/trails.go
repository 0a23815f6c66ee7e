package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

func checkPrefix(prefix string) error {
	if bucket.IsURL(prefix) {
		if err := bucket.Check(prefix); err != nil || strings.Count(prefix, "/") == 2 {
			return cmp.Or(err, fmt.Errorf("%s is only a bucket: add the start of the files' names, as the DISTPATH's TARGET has it", prefix))
		}
	} else if strings.Contains(prefix, "://") {
		return errors.New("a trail lies in a folder, as dirdat/aa does, or at an s3:// URL")
	}
	if strings.HasSuffix(prefix, "/") || strings.HasPrefix(filepath.Base(prefix), ".") {
		return fmt.Errorf("%s is not a trail's prefix: give the folder and the start of the files' names, such as dirdat/aa", prefix)
	}
	return nil
}

// AddTrail gives an Extract a trail to write, from where it has got to.
func (a Admin) AddTrail(ctx context.Context, group string, t home.Trail) error {
	if strings.Contains(t.Name(), "://") {
		return errors.New("an Extract writes to a folder, such as dirdat: ADD DISTPATH takes its trail from there to a URL")
	}
	if err := checkPrefix(t.Name()); err != nil {
		return err
	}
	if t.Remote != "" {
		t.Prefix = home.Outbox(group, t.Remote)
	}
	return a.Home.Exclusively(ctx, func() error {
		return edit(ctx, a.Home.Extracts(), group, func(e *home.Extract) error {
			if slices.ContainsFunc(e.Trails, func(other home.Trail) bool { return t.Remote != "" && other.Prefix == t.Prefix }) {
				return fmt.Errorf("%s has an RMTTRAIL named %s already: choose another", group, filepath.Base(t.Remote))
			}
			if e.Upstream != nil && a.Home.SamePath(e.Upstream.Trail, t.Prefix) {
				return fmt.Errorf("%s is the trail that %s reads: choose another prefix", t.Prefix, group)
			}
			t.ID = uuid.NewString()
			e.Trails = append(e.Trails, t)
			return a.checkTrailIsFree(t.Prefix)
		})
	})
}

func (a Admin) checkTrailIsFree(prefix string) error {
	writer, err := a.Home.WriterOf(prefix)
	if err != nil {
		return err
	}
	if writer != "" {
		return fmt.Errorf("%s is the trail of Extract %s, and a trail has one writer: choose another prefix", prefix, writer)
	}
	if _, err = trail.At(a.Home.Path(prefix)).Describe(); err == nil {
		return fmt.Errorf("files of an earlier trail lie at %s: choose another prefix, or move them away", prefix)
	}
	if errors.Is(err, trail.ErrEnd) {
		return nil
	}
	return err
}

// editTrail changes the stopped Extract that has a trail, and is told which of its trails that is. The group may be left out if only one has it.
func (a Admin) editTrail(ctx context.Context, t home.Trail, group string, change func(e *home.Extract, group string, i int) error) error {
	isIt := func(other home.Trail) bool { return a.Home.SameTrail(t, other) }
	groups, err := a.Home.Extracts().Groups()
	groups = slices.DeleteFunc(groups, func(name string) bool {
		e, unread := a.Home.Extracts().Load(name)
		err = cmp.Or(err, unread)
		return !slices.ContainsFunc(e.Trails, isIt)
	})
	none := fmt.Errorf("no Extract of home %s has the trail %s", a.Home, t.Name())
	switch {
	case len(groups) == 0:
		return cmp.Or(err, none)
	case group == "" && len(groups) > 1:
		return fmt.Errorf("%s each have a trail %s: add EXTRACT and one of them", strings.Join(groups, " and "), t.Name())
	case group != "" && !slices.Contains(groups, group):
		return fmt.Errorf("%s is the trail of Extract %s", t.Name(), groups[0])
	}
	group = cmp.Or(group, groups[0])
	return edit(ctx, a.Home.Extracts(), group, func(e *home.Extract) error {
		if i := slices.IndexFunc(e.Trails, isIt); i >= 0 {
			return change(e, group, i)
		}
		return none
	})
}

// ResizeTrail gives a trail's later files the Megabytes of t.
func (a Admin) ResizeTrail(ctx context.Context, t home.Trail, group string) error {
	return a.editTrail(ctx, t, group, func(e *home.Extract, _ string, i int) error {
		e.Trails[i].Megabytes = t.Megabytes
		return nil
	})
}

// DeleteTrail takes a trail from its Extract. The files stay.
func (a Admin) DeleteTrail(ctx context.Context, t home.Trail, group string) error {
	return a.editTrail(ctx, t, group, func(e *home.Extract, group string, i int) error {
		gone := []home.Trail{e.Trails[i]}
		e.Trails = slices.Delete(e.Trails, i, i+1)
		return a.giveUp(gone, fmt.Sprintf("Trail %s gets no more changes from %s, and cannot be continued later.", t.Name(), group))
	})
}

// giveUp has a loss approved, with that of the trails' outboxes. It removes those of which all is delivered.
func (a Admin) giveUp(trails []home.Trail, loss string) error {
	var delivered []trail.Files
	for _, t := range trails {
		outbox := Trail{Prefix: t.Prefix, Delivered: &Delivered{Seq: t.Delivered.At.Seq, Offset: t.Delivered.At.Offset}}
		if t.Remote == "" {
			continue
		} else if err := a.measure(&outbox); err != nil {
			return err
		} else if waiting := outbox.Delivered.Waiting; waiting > 0 {
			loss += fmt.Sprintf(" %d bytes of %s will never be sent: they stay in %s, to be copied by hand.", waiting, t.Remote, filepath.Dir(t.Prefix))
		} else {
			delivered = append(delivered, a.Home.Files(t.Prefix))
		}
	}
	err := a.Approve(loss)
	for _, files := range delivered {
		seqs, _ := files.List() // it has just been measured
		for i := 0; i < len(seqs) && err == nil; i++ {
			err = os.Remove(files.Path(seqs[i]))
		}
	}
	return err
}

// Written is a trail, and its Extract.
type Written struct {
	Trail
	Extract string `json:"extract"`
}

// Name is what parameters and commands call it.
func (t Trail) Name() string {
	if t.Delivered != nil {
		return t.Delivered.To
	}
	return t.Prefix
}

// Trails returns the EXTTRAIL or RMTTRAIL with a prefix or, for *, all of them.
func (a Admin) Trails(prefix string, remote bool) (all []Written, err error) {
	groups, err := a.Groups()
	for _, g := range groups {
		for _, t := range a.Status(g).Trails {
			if g.Process == paramfile.Extract && err == nil && remote == (t.Delivered != nil) && (prefix == "*" || a.Home.SamePath(prefix, t.Name())) {
				err = a.measure(&t)
				all = append(all, Written{t, g.Name})
			}
		}
	}
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("no Extract of home %s has the trail %s", a.Home, prefix)
	}
	return all, err
}

// Disk is what a trail takes up, and what is left beside it.
type Disk struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Free and Size are those of its file system, or zero if its folder does not exist.
	Free int64 `json:"free_bytes"`
	Size int64 `json:"size_bytes"`
}

// measure fills in a trail's Disk, and what waits to be delivered.
func (a Admin) measure(t *Trail) error {
	files, d, sent := trail.At(a.Home.Path(t.Prefix)), &t.Disk, cmp.Or(t.Delivered, &Delivered{})
	*d, sent.Waiting = Disk{}, 0
	seqs, err := files.List()
	if err != nil {
		return err
	}
	for _, seq := range seqs {
		if info, err := os.Stat(files.Path(seq)); err == nil { // or it has just been purged
			d.Files, d.Bytes = d.Files+1, d.Bytes+info.Size()
			if seq > sent.Seq {
				sent.Waiting += info.Size()
			} else if seq == sent.Seq {
				sent.Waiting += max(info.Size()-sent.Offset, 0)
			}
		}
	}
	var stat syscall.Statfs_t
	if err := syscall.Statfs(filepath.Dir(a.Home.Path(t.Prefix)), &stat); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.Free, d.Size = int64(stat.Bavail)*int64(stat.Bsize), int64(stat.Blocks)*int64(stat.Bsize) //nolint:unconvert // the types differ on macOS
	return nil
}

// inDanger holds below a twentieth of the disk, or the room for two more files.
func (d Disk) inDanger(megabytes int) bool {
	return d.Size > 0 && d.Free < max(d.Size/20, 2*int64(megabytes)<<20)
}
