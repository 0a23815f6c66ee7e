package ship

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// reserve is the room that is left to the receiving home, whose Replicats need some to go on and free more.
const reserve = 64 << 20

// copied is a trail that is being received. All writes go through root, which is dirdat, so no link leads them out of it.
type copied struct {
	root   *os.Root
	prefix string // within root
	files  trail.Files
}

func openCopy(h home.Home, prefix string) (*copied, error) {
	dirdat, err := filepath.Abs(h.Path("dirdat"))
	if err != nil {
		return nil, err
	}
	path, _ := filepath.Abs(h.Path(prefix)) // it fails only as the other does
	within, _ := filepath.Rel(dirdat, path)
	if !filepath.IsLocal(within) || strings.HasSuffix(prefix, "/") || !plainPrefix.MatchString(within) {
		return nil, refuse(http.StatusForbidden, "%.200q is not a trail's prefix inside the receiver's dirdat: give one such as dirdat/rt, of letters, digits, - and _", prefix)
	}
	if writer, err := h.WriterOf(path); writer != "" || err != nil {
		return nil, cmp.Or(err, refuse(http.StatusForbidden, "%s is the trail of the receiver's Extract %s, and a trail has one writer: choose another prefix", prefix, writer))
	}
	if err := home.MakeFolder(dirdat); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dirdat)
	if err != nil {
		return nil, err
	}
	if _, err := root.Stat(filepath.Dir(within)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(root.Close(), refuse(http.StatusForbidden, "the folder of %s is none inside the receiver's dirdat (%v)", prefix, err))
	}
	return &copied{root: root, prefix: within, files: trail.At(path)}, nil
}

var plainPrefix = regexp.MustCompile(`^([\pL\pN_][\pL\pN_.-]{0,99}/){0,4}[\pL\pN_][\pL\pN_.-]{0,99}$`)

func (c *copied) name(seq uint32) string {
	return filepath.Join(filepath.Dir(c.prefix), filepath.Base(c.files.Path(seq)))
}

// last is zero if there is no file.
func (c *copied) last() (trail.Head, error) {
	seqs, err := c.files.List()
	if err != nil || len(seqs) == 0 {
		return trail.Head{}, err
	}
	head, err := c.files.Head(seqs[len(seqs)-1])
	if _, damaged := errors.AsType[*trail.DamageError](err); damaged {
		err = refuse(http.StatusUnprocessableEntity, "at the receiver, %v, or remove it so that it is sent again", err)
	}
	return head, err
}

// end syncs first: a receiver that was killed may have written what it has not synced.
func (c *copied) end() (e end, err error) {
	if e.Head, err = c.last(); err != nil || e.Head.ID == "" {
		return e, err
	}
	if err := cmp.Or(c.sync(c.name(e.Head.Seq)), c.syncFolders()); err != nil {
		return e, err
	}
	e.Offset, err = c.files.Intact(e.Head.Seq)
	return e, err
}

func (c *copied) sync(name string) error {
	file, err := c.root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (c *copied) syncFolders() (err error) {
	for folder := c.prefix; folder != "." && err == nil; {
		folder = filepath.Dir(folder)
		err = c.sync(folder)
	}
	return err
}

var errMisplaced = refuse(http.StatusConflict, "a piece does not follow what the receiver has")

func (c *copied) put(p *trail.Piece) error {
	last, err := c.last()
	if err != nil {
		return err
	}
	if free, err := home.FreeAt(c.root.Name()); err != nil || free < reserve {
		return cmp.Or[error](err, syscall.ENOSPC)
	}
	switch {
	case last.ID != "" && last.ID != p.Trail:
		return refuse(http.StatusUnprocessableEntity, "%v", errForeign(last))
	case p.At.Offset == 0 && (last.ID == "" || p.At.Seq == last.Seq+1):
		return c.begin(p)
	case last.ID != "" && p.At.Seq == last.Seq:
		return c.extend(p)
	}
	return errMisplaced
}

// begin gives a file its name only when its header is on the disk.
func (c *copied) begin(p *trail.Piece) error {
	if head, err := trail.ReadHead(bytes.NewReader(p.Bytes)); err != nil || head.ID == "" || head.ID != p.Trail || head.Seq != p.At.Seq {
		return refuse(http.StatusUnprocessableEntity, "the piece does not begin file %d of the trail (%v)", p.At.Seq, cmp.Or(err, errors.New("its header is another's")))
	}
	name := c.name(p.At.Seq)
	if err := c.root.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	if err := c.write(name+".tmp", os.O_CREATE|os.O_TRUNC, p); err != nil {
		return errors.Join(err, c.root.Remove(name+".tmp"))
	}
	if err := c.root.Rename(name+".tmp", name); err != nil {
		return err
	}
	return c.syncFolders()
}

// extend writes over nothing but a torn tail, which was never acknowledged.
func (c *copied) extend(p *trail.Piece) error {
	info, err := c.root.Stat(c.name(p.At.Seq))
	if err != nil {
		return err
	}
	if p.At.Offset != info.Size() {
		if intact, err := c.files.Intact(p.At.Seq); err != nil || p.At.Offset < intact || p.At.Offset > info.Size() {
			return cmp.Or(err, errMisplaced)
		}
	}
	return c.write(c.name(p.At.Seq), 0, p)
}

// write takes back what it cannot sync: a later sync would succeed, and prove nothing.
func (c *copied) write(name string, flags int, p *trail.Piece) error {
	file, err := c.root.OpenFile(name, os.O_WRONLY|flags, 0o640)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(p.Bytes, p.At.Offset); err == nil {
		if err = file.Sync(); err != nil {
			err = errors.Join(err, file.Truncate(p.At.Offset))
		}
	}
	return errors.Join(err, file.Close())
}
