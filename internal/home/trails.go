package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"syscall"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Files returns the trail at a prefix of a parameter or command, or in a bucket, with the home's keys.
func (h Home) Files(prefix string) trail.Files { return h.FilesWhile(context.Background(), prefix) }

// FilesWhile is Files for a reader that must not wait for a silent bucket when ctx ends.
func (h Home) FilesWhile(ctx context.Context, prefix string) trail.Files {
	if bucket.IsURL(prefix) {
		return bucket.At(ctx, prefix).WithKeys(h)
	}
	return trail.At(h.Path(prefix)).WithKeys(h)
}

// Find is FilesWhile for an existing trail, which a folder or a file may name too.
func (h Home) Find(ctx context.Context, path string) (files trail.Files, err error) {
	if bucket.IsURL(path) {
		files, err = bucket.Find(ctx, path)
	} else {
		files, err = trail.Find(h.Path(path))
	}
	return files.WithKeys(h), err
}

// ReadBy returns a trail as a file's DECRYPTTRAIL wants it read.
func ReadBy(params *paramfile.File, files trail.Files) trail.Files {
	if params.Running.Decrypt {
		return files.OnlyEncrypted()
	}
	return files
}

// FreeAt returns the room on the disk of a folder, which may be yet to be made.
func FreeAt(path string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(path, &stat)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		return FreeAt(filepath.Dir(path))
	} else if err != nil {
		return 0, fmt.Errorf("the home's %s: %w", path, err)
	}
	return int64(stat.Bavail) * int64(stat.Bsize), nil //nolint:unconvert // the types differ on macOS
}

// IsFull reports whether a write failed for lack of room.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// CheckTrailExists keeps a run with a mistyped trail from passing as one with nothing to do.
func (h Home) CheckTrailExists(prefix string) error {
	files := h.Files(prefix)
	if _, err := files.Describe(); !errors.Is(err, trail.ErrEnd) {
		return nil
	}
	writer, err := h.WriterOf(prefix)
	if err == nil && writer == "" {
		return fmt.Errorf("there are no trail files at %s, and no Extract of this home writes there: copy the files, or DELETE the group and add it with the right prefix", files)
	}
	return err
}

// FirstCommit returns the first transaction's from a start on, or trail.ErrEnd.
func FirstCommit(files trail.Files, start trail.Start) (trail.CommitID, error) {
	r := trail.NewReader(files, start)
	defer r.Close()
	for {
		rec, err := r.Next()
		if err != nil {
			return trail.CommitID{}, err
		}
		if rec.Op == trail.OpCommit {
			return rec.Commit.ID, nil
		}
	}
}

// LastCommit returns the last in a trail's files.
func LastCommit(files trail.Files) (trail.CommitID, error) {
	reader := trail.NewReader(files, trail.After(trail.CommitID{Epoch: math.MaxUint32, LSN: math.MaxUint64}))
	defer reader.Close()
	if _, err := reader.Next(); !errors.Is(err, trail.ErrEnd) {
		return trail.CommitID{}, err
	}
	return reader.Tail().Last, nil
}
