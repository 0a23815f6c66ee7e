package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/replicat"
	"github.com/trailgate/trailgate/trail"
)

// Place is where a command tells a Replicat to start. It has a Start, a File or neither.
type Place struct {
	Start home.Start
	File  *trail.Position
	// InFile is set if File has its sequence number. Otherwise that is the checkpoint's.
	InFile bool
}

// locate refuses a place that the files no longer reach back to.
func (a Admin) locate(prefix string, p Place) (start home.Start, err error) {
	files, start := trail.At(a.Home.Path(prefix)), p.Start
	_, noFiles := files.Describe()
	switch {
	case p.File != nil && *p.File == trail.Position{} && errors.Is(noFiles, trail.ErrEnd):
		return home.Start{}, nil
	case p.File != nil:
		if start.After, err = files.Before(*p.File); err != nil {
			return start, err
		}
	case start.IsZero():
		return start, nil
	}
	from := trail.After(start.After)
	if start.After.IsZero() {
		from = trail.AfterTime(start.Time.Add(-time.Microsecond))
	}
	r := trail.NewReader(files, from)
	defer r.Close()
	if _, err = r.Next(); !errors.Is(err, trail.ErrEnd) {
		return start, err
	}
	if last := r.Tail().Last; start.After.LSN > 0 && start.After.Compare(last) > 0 || time.Until(start.Time) > time.Minute {
		a.Log.Warn("the trail has not got that far, so changes that are yet to come will be skipped too: if that is a mistake, correct it with ALTER REPLICAT")
	}
	return start, nil
}

// AddReplicat creates a Replicat from a record that has its trail, and returns where it begins.
func (a Admin) AddReplicat(ctx context.Context, group string, record home.Replicat, p Place) (_ home.Start, err error) {
	if err := checkPrefix(record.Trail); err != nil {
		return home.Start{}, err
	}
	if record.Begin, err = a.locate(record.Trail, p); err != nil {
		return home.Start{}, err
	}
	record.Setup.Added = time.Now().UTC()
	return record.Begin, add(ctx, a, a.Home.Replicats(), group, record)
}

// MoveReplicat tells a stopped Replicat where to start. Back is set if it has
// applied more than that, which it skips all the same unless it is rewound.
func (a Admin) MoveReplicat(ctx context.Context, group string, p Place) (start home.Start, back bool, err error) {
	err = edit(ctx, a.Home.Replicats(), group, func(r *home.Replicat) error {
		if p.File != nil && !p.InFile {
			p.File = &trail.Position{Seq: r.At.Seq, Offset: p.File.Offset}
		}
		if start, err = a.locate(r.Trail, p); err != nil {
			return err
		}
		r.Begin = start
		if back = start.After.Compare(r.Position) < 0; start.After.IsZero() {
			back = !start.Time.After(r.Committed)
		}
		if back || start.After.LSN <= r.Position.LSN && start.Time.IsZero() && start.After.Epoch <= max(r.Position.Epoch, 1) {
			return nil
		}
		return a.approvef("Replicat %s will never apply %s, as far as it has not yet.", group, start.Skips())
	})
	return start, back && !start.IsZero(), err
}

// Skip is replicat.Skip.
func (a Admin) Skip(ctx context.Context, group string) error {
	return home.Isolated(func() error { return replicat.Skip(ctx, a.replicat(group), a.Approve) })
}

// Rewind is replicat.Rewind.
func (a Admin) Rewind(ctx context.Context, group string) error {
	return home.Isolated(func() error { return replicat.Rewind(ctx, a.replicat(group), a.Approve) })
}

// readersOf returns the records of the Replicats that read a trail. It fails
// if any record cannot be read, since that might be one of them.
func (a Admin) readersOf(prefix string) (map[string]home.Replicat, error) {
	groups, err := a.Home.Replicats().Groups()
	readers := map[string]home.Replicat{}
	for _, group := range groups {
		r, err := a.Home.Replicats().Load(group)
		if err != nil {
			return nil, fmt.Errorf("it is not known which trail %s reads: %w", group, err)
		}
		if a.Home.SamePath(r.Trail, prefix) {
			readers[group] = r
		}
	}
	return readers, err
}
