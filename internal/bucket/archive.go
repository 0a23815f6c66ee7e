package bucket

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/minio/minio-go/v7"

	"github.com/trailgate/trailgate/trail"
)

// smallPart is the size below which a part is replaced by a longer one, rather than
// followed by another. That bounds the objects of a file that grows slowly.
const smallPart = 256 << 10

// Archive is the copy of a trail in a bucket.
type Archive struct {
	url, key string
	store    *store
	from     trail.Files
	// objects are those of the file in hand.
	file    string
	objects []object
}

// NewArchive takes its bytes from the files themselves, as far as it is told that they are sound.
func NewArchive(url string, from trail.Files) *Archive {
	_, key := split(url)
	return &Archive{url: url, key: key, store: newStore(url), from: from}
}

func (a *Archive) String() string { return a.url }

func (a *Archive) keyOf(seq uint32) string { return fmt.Sprintf("%s%09d", a.key, seq) }

// End returns the last file and its length. The head is zero if there is none.
func (a *Archive) End(ctx context.Context) (head trail.Head, end int64, err error) {
	files := At(ctx, a.url)
	seqs, err := files.List()
	for i := len(seqs) - 1; i >= 0 && err == nil && end == 0; i-- { // one whose beginning has expired is sent again
		err = a.turnTo(ctx, seqs[i])
		for o, found := covering(a.objects, 0); found; o, found = covering(a.objects, end) {
			end = o.end
		}
		if end > 0 {
			head, err = files.Head(seqs[i])
		}
	}
	return head, end, err
}

func (a *Archive) turnTo(ctx context.Context, seq uint32) (err error) {
	a.file = a.keyOf(seq)
	a.objects, err = a.store.objectsOf(ctx, a.file)
	return err
}

// Put reports whether the bucket now has all up to the piece's end. It puts off
// one that has more behind it, since the file may then go up in one.
func (a *Archive) Put(ctx context.Context, p *trail.Piece) (delivered bool, err error) {
	file := a.keyOf(p.At.Seq)
	if file != a.file || p.At.Offset == 0 {
		if err := a.turnTo(ctx, p.At.Seq); err != nil {
			return false, err
		}
	}
	next := object{key: file, file: file, end: p.End().Offset}
	if p.Full {
		return false, nil
	} else if !p.Final {
		next = part(file, a.startOfPart(), next.end)
	}
	if !slices.Contains(a.objects, next) {
		if err := a.upload(ctx, next, p.At.Seq); err != nil {
			return false, err
		}
		a.objects = append(a.objects, next)
	}
	return true, a.removeWithin(ctx, next)
}

func (a *Archive) startOfPart() (start int64) {
	for o, found := covering(a.objects, 0); found && o.end-o.start >= smallPart; o, found = covering(a.objects, start) {
		start = o.end
	}
	return start
}

func (a *Archive) upload(ctx context.Context, o object, seq uint32) error {
	client, err := a.store.connect()
	if err != nil {
		return err
	}
	file, err := os.Open(a.from.Path(seq))
	if err != nil {
		return err
	}
	defer file.Close()
	size, sum := o.end-o.start, md5.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, o.start, size)); err != nil {
		return err
	}
	_, err = client.PutObject(ctx, a.store.name, o.key, io.NewSectionReader(file, o.start, size), size, base64.StdEncoding.EncodeToString(sum.Sum(nil)), "", minio.PutObjectOptions{})
	return a.store.explain(o.key, err)
}

func (a *Archive) removeWithin(ctx context.Context, outer object) error {
	client, err := a.store.connect()
	a.objects = slices.DeleteFunc(a.objects, func(o object) bool {
		if err != nil || o == outer || o.isWhole() || o.start < outer.start || o.end > outer.end {
			return false
		}
		err = a.store.explain(o.key, client.RemoveObject(ctx, a.store.name, o.key, minio.RemoveObjectOptions{}))
		return err == nil
	})
	return err
}
