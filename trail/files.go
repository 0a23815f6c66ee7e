package trail

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const seqDigits = 9

// Files names the files of one trail.
type Files struct {
	fs     FS
	prefix string
	only   string // if set, no other file counts as present

	keys          Keyring
	onlyEncrypted bool
	keyless       bool // blocks are only copied
}

// In returns the trail with the given prefix in fsys.
func In(fsys FS, prefix string) Files { return Files{fs: fsys, prefix: prefix} }

// At returns the trail whose files' paths start with prefix, as "dirdat/sa".
func At(prefix string) Files { return In(folder(filepath.Dir(prefix)), filepath.Base(prefix)) }

// Find returns the existing trail that path names: a prefix, a folder that
// holds one trail, or a file, which then stands alone.
func Find(path string) (Files, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return At(path).Find(nil)
	}
	return At(path).Find(folder(path))
}

// Find is the function of that name, for a trail In any folder. Below is the folder that
// the prefix would name, or nil if it names a file.
func (f Files) Find(below FS) (Files, error) {
	if seqs, err := f.List(); len(seqs) > 0 || err != nil {
		return f, err
	}
	if prefix, seq, ok := splitName(f.prefix); ok {
		alone := Files{fs: f.fs, prefix: prefix, only: f.prefix}
		if seqs, err := alone.List(); slices.Contains(seqs, seq) || err != nil {
			return alone, err
		}
	}
	if below == nil {
		return Files{}, fmt.Errorf("%s is not named like a trail file: a prefix, then %d digits", f, seqDigits)
	}
	return f.findIn(below)
}

func (f Files) findIn(below FS) (Files, error) {
	names, err := below.List()
	if errors.Is(err, fs.ErrNotExist) {
		return Files{}, fmt.Errorf("no trail at %s: name a prefix such as dirdat/sa, a folder or a file", f)
	} else if err != nil {
		return Files{}, err
	}
	var prefixes []string
	for _, name := range names {
		// Copying tools keep their own data in hidden files.
		if prefix, _, ok := splitName(name); ok && name[0] != '.' && !slices.Contains(prefixes, prefix) {
			prefixes = append(prefixes, prefix)
		}
	}
	switch len(prefixes) {
	case 0:
		return Files{}, fmt.Errorf("folder %s holds no trail files", f)
	case 1:
		return In(below, prefixes[0]), nil
	}
	return Files{}, fmt.Errorf("folder %s holds several trails (%s): name one, such as %s", f, strings.Join(prefixes, ", "), below.Path(prefixes[0]))
}

func splitName(name string) (prefix string, seq uint32, ok bool) {
	cut := len(name) - seqDigits
	if cut < 1 {
		return "", 0, false
	}
	n, err := strconv.ParseUint(name[cut:], 10, 32)
	return name[:cut], uint32(n), err == nil
}

// WithNeighbours returns the trail of which Find has found one file.
func (f Files) WithNeighbours() Files {
	f.only = ""
	return f
}

func (f Files) String() string { return f.fs.Path(f.prefix) }

// Path is what messages call the file with the given sequence number.
func (f Files) Path(seq uint32) string { return f.fs.Path(f.name(seq)) }

func (f Files) name(seq uint32) string { return fmt.Sprintf("%s%0*d", f.prefix, seqDigits, seq) }

func (f Files) counts(name string) bool { return f.only == "" || f.only == name }

func (f Files) open(seq uint32) (ReadFile, error) {
	if !f.counts(f.name(seq)) {
		return nil, fs.ErrNotExist
	}
	return f.fs.Open(f.name(seq))
}

// List returns the sequence numbers present, in order.
func (f Files) List() ([]uint32, error) {
	names, err := f.fs.List()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var seqs []uint32
	for _, name := range names {
		if prefix, seq, ok := splitName(name); ok && prefix == f.prefix && f.counts(name) {
			seqs = append(seqs, seq)
		}
	}
	slices.Sort(seqs)
	return seqs, err
}

// Describe reads the first file's header. It returns ErrEnd if there is no
// file yet.
func (f Files) Describe() (Info, error) {
	h, _, err := f.first("")
	return h.Info, err
}

// first returns the first file's header, and the sequence numbers from there on.
func (f Files) first(id string) (header, []uint32, error) {
	seqs, err := f.List()
	for ; err == nil && len(seqs) > 0; seqs = seqs[1:] {
		// One may have been purged since the folder was listed.
		if h, err := f.readHeader(seqs[0], id); !errors.Is(err, fs.ErrNotExist) {
			return h, seqs, err
		}
	}
	return header{}, nil, cmp.Or(err, ErrEnd)
}

// errorAt locates err. What a newer release wrote is not damage.
func (f Files) errorAt(at Position, err error) error {
	if errors.Is(err, errNewer) {
		return fmt.Errorf("trail file %s, offset %d: %w", f.Path(at.Seq), at.Offset, err)
	}
	return &DamageError{File: f.Path(at.Seq), Offset: at.Offset, Err: err}
}

func (f Files) missing(seq uint32) error {
	return f.errorAt(Position{Seq: seq}, errors.New("the file is missing"))
}
