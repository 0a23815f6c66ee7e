package bucket

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/trail"
)

// At returns the trail whose objects' URLs start with a prefix. It can only be read.
func At(ctx context.Context, url string) trail.Files {
	_, key := split(url)
	dir, prefix := path.Split(key)
	return trail.In(&folder{ctx: ctx, store: newStore(url), dir: dir, only: prefix}, prefix)
}

// Find is trail.Find for a URL.
func Find(ctx context.Context, url string) (trail.Files, error) {
	_, key := split(url)
	below := &folder{ctx: ctx, store: newStore(url), dir: strings.TrimPrefix(strings.TrimSuffix(key, "/")+"/", "/")}
	if key == "" || strings.HasSuffix(key, "/") {
		return trail.In(below, "").Find(below)
	}
	return At(ctx, url).Find(below)
}

// folder is a trail.FS.
type folder struct {
	ctx   context.Context
	store *store
	dir   string // empty, or with a slash at its end
	only  string // how the names that matter begin
}

var errReadOnly = errors.New("a trail gets into a bucket only by a DISTPATH")

func (f *folder) Path(name string) string                { return scheme + f.store.name + "/" + f.dir + name }
func (f *folder) Create(string) (trail.WriteFile, error) { return nil, errReadOnly }
func (f *folder) Rename(_, _ string) error               { return errReadOnly }
func (f *folder) Sync(string) error                      { return errReadOnly }

func (f *folder) List() (names []string, err error) {
	all, err := f.store.list(f.ctx, f.dir+f.only)
	for _, o := range all {
		names = append(names, strings.TrimPrefix(o.file, f.dir))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (f *folder) Open(name string) (trail.ReadFile, error) {
	file := &file{folder: f, key: f.dir + name}
	return file, file.look()
}

// A file is read ahead by ever more while it is read in order, since each request takes its time.
const leastAhead, mostAhead = 64 << 10, 16 << 20

// file is as long as it was when it was opened.
type file struct {
	*folder
	key      string
	objects  []object
	window   []byte
	windowAt int64
}

// look lists twice before it believes that a file is gone: the first listing may have run past the whole just as that took the parts' place.
func (f *file) look() (err error) {
	for range 2 {
		if f.objects, err = f.store.objectsOf(f.ctx, f.key); err != nil || len(f.objects) > 0 {
			return err
		}
	}
	return fs.ErrNotExist
}

func (f *file) Close() error { return nil }

func (f *file) ReadAt(b []byte, offset int64) (n int, err error) {
	for n < len(b) && err == nil {
		if at := offset + int64(n) - f.windowAt; at >= 0 && at < int64(len(f.window)) {
			n += copy(b[n:], f.window[at:])
		} else {
			err = f.fetch(offset+int64(n), len(b)-n)
		}
	}
	return n, err
}

func (f *file) fetch(offset int64, wanted int) error {
	ahead := leastAhead
	if offset == f.windowAt+int64(len(f.window)) {
		ahead = min(max(4*len(f.window), leastAhead), mostAhead)
	}
	for missed := ""; ; {
		o, found := covering(f.objects, offset)
		if !found {
			return io.EOF
		}
		size := int(min(int64(max(wanted, ahead)), o.end-offset))
		f.window, f.windowAt = slices.Grow(f.window[:0], size)[:size], offset
		err := f.store.get(f.ctx, o, f.window, offset)
		if err != nil {
			f.window = f.window[:0]
		}
		if !errors.Is(err, fs.ErrNotExist) || o.key == missed {
			return err
		}
		// A longer object has taken its place.
		if missed, err = o.key, f.look(); err != nil {
			return err
		}
	}
}
