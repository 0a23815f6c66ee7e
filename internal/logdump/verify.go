package logdump

import (
	"bufio"
	"cmp"
	"context"
	"errors"

	"github.com/trailgate/trailgate/internal/terminal"
	"github.com/trailgate/trailgate/trail"
)

// verdict is what --verify prints of files in which it has found no fault.
type verdict struct {
	Trail        string         `json:"trail_id"`
	Files        int            `json:"files"`
	Transactions int64          `json:"transactions"`
	Changes      int64          `json:"changes"`
	First        trail.CommitID `json:"first_commit"`
	Last         trail.CommitID `json:"last_commit"`
	// FromStart is set if the trail's first file is among them.
	FromStart bool   `json:"from_start"`
	End       string `json:"end"`
}

var ends = map[trail.TailState][2]string{
	trail.Stopped:    {"sealed", "The last file is sealed: Extract stopped cleanly there."},
	trail.RolledOver: {"continued", "The trail goes on in a file that is not here."},
	trail.Unsealed:   {"unsealed", "The last file is unsealed: Extract is still writing it or was killed, or the copy is cut."},
}

// Verify reads and decodes every record, and fails at the first fault.
func Verify(ctx context.Context, o Options) error {
	info, err := o.Files.Describe()
	seqs, unlisted := o.Files.List()
	if err = errors.Join(err, unlisted); err != nil {
		return err
	}
	start, cut := earliest(o.Files, trail.Start{})
	v := verdict{Trail: info.ID, Files: len(seqs), FromStart: !cut}
	r := trail.NewReader(o.Files, start)
	defer r.Close()
	if err := v.read(ctx, r); err != nil {
		return err
	}
	p, end := &printer{Writer: bufio.NewWriter(o.Out)}, ends[r.Tail().State]
	if v.End = end[0]; o.JSON {
		return terminal.JSON(o.Out, v)
	}
	p.line("OK: %d files of trail %s, from database %s, hold %d transactions with %d changes.", v.Files, v.Trail, info.Source.Database, v.Transactions, v.Changes)
	if v.Transactions > 0 {
		p.line("The first commit is %s, and the last %s.", v.First, v.Last)
	}
	if cut {
		p.line("The trail began in files that are not here.")
	}
	p.line("%s", end[1])
	return p.Flush()
}

func (v *verdict) read(ctx context.Context, r *trail.Reader) error {
	for open := int64(0); ctx.Err() == nil; {
		rec, err := r.Next()
		switch {
		case errors.Is(err, trail.ErrEnd):
			return checkTail(r.Tail())
		case err != nil:
			return err
		case rec.Op == trail.OpCommit:
			v.Transactions, v.Changes, v.First, v.Last, open = v.Transactions+1, v.Changes+open, cmp.Or(v.First, rec.Commit.ID), rec.Commit.ID, 0
		case rec.Op == trail.OpAbandon:
			open = 0
		default:
			open++
		}
	}
	return ctx.Err()
}
