package logs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/trailgate/trailgate/internal/home"
)

const (
	maxFileSize = 20 << 20
	keptFiles   = 10
)

// file is a log that several processes may write, and that anyone may move
// away: it is opened for each line.
type file struct {
	path  string
	limit int64
	// heading, if it is set, opens each file.
	heading func() string
}

func (f *file) Write(line []byte) (int, error) {
	if f.size() > f.limit {
		if err := f.age(f.limit); err != nil {
			return 0, err
		}
	}
	if err := home.MakeFolder(filepath.Dir(f.path)); err != nil {
		return 0, err
	}
	text := string(line)
	if f.heading != nil && f.size() == 0 {
		text = f.heading() + text
	}
	// Messages may quote rows.
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return 0, err
	}
	_, err = out.WriteString(text)
	return len(line), errors.Join(err, out.Close())
}

func (f *file) size() int64 {
	info, err := os.Stat(f.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// age moves a file of more than so many bytes to the front of the older ones.
func (f *file) age(beyond int64) error {
	if f.size() <= beyond {
		return nil
	}
	lock := flock.New(filepath.Dir(f.path), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if f.size() <= beyond { // another process was quicker
		return nil
	}
	for n := keptFiles - 1; n > 0; n-- {
		if err := os.Rename(f.older(n-1), f.older(n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Rename(f.path, f.older(0))
}

// older has a dot before the number, or rep1's would be the report of rep10.
func (f *file) older(n int) string {
	extension := filepath.Ext(f.path)
	return fmt.Sprintf("%s.%d%s", strings.TrimSuffix(f.path, extension), n, extension)
}
