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

func (a Admin) locate(prefix string, p Place) (start home.Start, err error) {
	files, start := a.Home.Files(prefix), p.Start
	if _, noFiles := files.Describe(); p.File != nil && (*p.File != trail.Position{} || !errors.Is(noFiles, trail.ErrEnd)) {
		start.After, err = files.Before(*p.File)
	}
	if err != nil {
		return start, err
	}
	last, err := a.reach(prefix, start)
	if err != nil && start.IsZero() { // the files may be on their way
		a.Log.Warn("the group cannot start as things are: " + err.Error())
		return start, nil
	}
	if start.After.LSN > 0 && start.After.Compare(last) > 0 || time.Until(start.Time) > time.Minute {
		a.Log.Warn("the trail has not got that far, so changes that are yet to come will be skipped too: if that is a mistake, correct it with ALTER")
	}
	return start, err
}

// reach refuses a start that the files no longer go back to. It returns their last commit, or the start's if that is earlier.
func (a Admin) reach(prefix string, start home.Start) (trail.CommitID, error) {
	r := trail.NewReader(a.Home.Files(prefix), start.InTrail())
	defer r.Close()
	_, err := r.Next()
	if gap, is := errors.AsType[*trail.GapError](err); is && !gap.Earliest.IsZero() {
		err = fmt.Errorf("%w or, if the target has all up to there, begin later: with BEGIN or EXTSEQNO, or by START with AFTERCSN %s", err, gap.Earliest)
	}
	if !errors.Is(err, trail.ErrEnd) {
		return start.After, err
	}
	return r.Tail().Last, nil
}

// AddReplicat creates a Replicat from a record that has its trail, and returns where it begins.
func (a Admin) AddReplicat(ctx context.Context, group string, record home.Replicat, p Place) (home.Start, error) {
	if err := checkPrefix(record.Trail); err != nil {
		return home.Start{}, err
	}
	err := a.add(ctx, group, func() (err error) {
		if record.Begin, err = a.locate(record.Trail, p); err != nil {
			return err
		}
		record.Setup.Added = time.Now().UTC()
		return a.Home.Replicats().Save(group, record)
	})
	return record.Begin, err
}

// MoveReplicat tells a stopped Replicat where to start. Back is set if the home
// has seen it apply more than that. What its target has, it skips all the same,
// unless rewind is set.
func (a Admin) MoveReplicat(ctx context.Context, group string, p Place, rewind bool) (start home.Start, back bool, err error) {
	var before home.Start
	err = edit(ctx, a.Home.Replicats(), group, func(r *home.Replicat) (err error) {
		if p.File != nil && !p.InFile {
			p.File = &trail.Position{Seq: r.At.Seq, Offset: p.File.Offset}
		}
		if start, err = a.locate(r.Trail, p); err != nil {
			return err
		}
		before, back = r.Begin, r.HasPassed(start)
		// Even a place behind may skip: the target may have been restored to an earlier one.
		if start.After.LSN > 0 || !start.Time.IsZero() {
			if err := a.approvef("Replicat %s will never apply %s, as far as its target does not have that.", group, start.Skips()); err != nil {
				return err
			}
		}
		r.Begin = start
		return a.Home.Exclusively(ctx, func() error { // no purge may come between the two
			if _, err := a.reach(r.Trail, start); err != nil {
				return err
			}
			return a.Home.Replicats().Save(group, *r)
		})
	})
	if err != nil || !rewind {
		return start, back, err
	}
	if err = a.Rewind(ctx, group); err != nil {
		err = errors.Join(err, edit(context.WithoutCancel(ctx), a.Home.Replicats(), group, func(r *home.Replicat) error { r.Begin = before; return nil }))
	}
	return start, back, err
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
