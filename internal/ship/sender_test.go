package ship

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"testing"

	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// thrifty puts off each full piece, as a bucket does.
type thrifty struct{ has trail.Position }

func (*thrifty) String() string                                 { return "thrifty" }
func (*thrifty) End(context.Context) (trail.Head, int64, error) { return trail.Head{}, 0, nil }

func (d *thrifty) Put(_ context.Context, p *trail.Piece) (bool, error) {
	if !p.Full {
		d.has = p.End()
	}
	return !p.Full, nil
}

func TestAFullPieceWithNothingBehindItIsDelivered(t *testing.T) {
	files, noise := trail.At(filepath.Join(t.TempDir(), "aa")), make([]byte, 900_000)
	w, err := trail.OpenWriter(files, trail.WriterOptions{ID: "test", FileSize: 1 << 30})
	err = errors.Join(err, w.Start(trail.Source{}))
	for range 5 {
		_, _ = rand.Read(noise)
		err = errors.Join(err, w.Write(&trail.Record{Op: trail.OpInsert, Table: &trail.Table{Columns: make([]trail.Column, 1)}, New: []trail.Value{{Kind: trail.Text, Text: noise}}}), w.Flush())
	}
	to, finish := &thrifty{}, make(chan struct{})
	close(finish)
	s := &Sender{Files: files, To: to, Live: live.Detached(&paramfile.File{}, nil)}
	err = errors.Join(err, s.Run(t.Context(), finish))
	if end, _ := files.Intact(0); err != nil || to.has.Offset != end || s.State().At != to.has || s.Live.Status().SentBytes != end {
		t.Errorf("%+v of %d bytes are delivered: %v", to.has, end, err)
	}
}
