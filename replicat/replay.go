package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// Point is a place in a trail, by commit position or by commit time. At most
// one is set.
type Point struct {
	ID   trail.CommitID
	Time time.Time
}

func (p Point) isZero() bool { return p.ID.IsZero() && p.Time.IsZero() }

func (p Point) reachedBy(c *trail.Commit) bool {
	return !p.ID.IsZero() && c.ID.Compare(p.ID) >= 0 || !p.Time.IsZero() && !c.Time.Before(p.Time)
}

// ReplayOptions say what to replay, and where to.
type ReplayOptions struct {
	Trail trail.Files
	// To is the target. It may be left to the TARGETDB of Params.
	To paramfile.Database
	// SQL, if set, gets a script for psql, and no target is used.
	SQL io.Writer
	// Params is a Replicat's file. If it names a group, the replay shares that
	// group's checkpoint. Without it, each table goes to the one of its name.
	Params *paramfile.File
	// Tables narrows the replay to the source tables that match.
	Tables []paramfile.Pattern
	// After and Until bound the replay. Both are exclusive.
	After, Until Point
	// Skip lists transactions to leave out.
	Skip []trail.CommitID
	// Progress, if set, is called every second.
	Progress func(Progress)
	// Log may be nil.
	Log hclog.Logger
}

// ReplayResult says how far a replay got, and why it went no further.
type ReplayResult struct {
	Progress
	// StoppedAt is the first transaction that Until kept out, if there is one.
	StoppedAt *trail.Commit
	// Tail says how the files end.
	Tail trail.Tail
}

// Replay applies the transactions in a trail's files that the target does not
// have yet. It needs neither the source nor a home. The result holds even if
// there is an error.
func Replay(ctx context.Context, opts ReplayOptions) (ReplayResult, error) {
	j, err := replayJob(opts)
	if err != nil {
		return ReplayResult{}, err
	}
	work := j.run
	if opts.SQL != nil {
		work = func(ctx context.Context) error { return j.print(ctx, opts.SQL) }
	}
	err = everySecond(ctx, func() error {
		if p, _ := j.progress.get(); opts.Progress != nil {
			opts.Progress(p)
		}
		return nil
	}, work)
	if gap, ok := errors.AsType[*trail.GapError](err); ok && !gap.Earliest.IsZero() {
		err = fmt.Errorf("%w or, if the target already has all up to there, add --after %s", err, gap.Earliest)
	}
	p, _ := j.progress.get()
	return ReplayResult{Progress: p, StoppedAt: j.stoppedAt, Tail: j.tail}, err
}

func replayJob(opts ReplayOptions) (j *job, err error) {
	params := opts.Params
	if params == nil {
		if params, err = paramfile.Parse("replay", strings.NewReader("MAP *.*, TARGET *.*;")); err != nil {
			return nil, err
		}
	}
	if err := checkMaps(params); err != nil {
		return nil, err
	}
	j = newJob(opts.Trail, params, opts.Log)
	j.address, j.after, j.bounds = cmp.Or(opts.To.Address, j.address), opts.After, bounds{until: opts.Until, skip: opts.Skip}
	if j.address == "" && opts.SQL == nil {
		return nil, fmt.Errorf("%s has no TARGETDB: name the target with --to", params.Name)
	}
	j.scope.only, j.scope.Rules = opts.Tables, slices.Clone(params.Rules)
	for i := range j.scope.Rules {
		j.scope.Rules[i].Truncates = cmp.Or(j.scope.Rules[i].Truncates, paramfile.Get)
	}
	j.group, j.admit = params.Group, admitOneTrail
	if j.group == "" || len(opts.Tables) > 0 {
		j.group, j.admit = replayGroup(params.Group, opts.Tables), j.admitReplay
	}
	return j, j.checkBounds()
}

// replayGroup names a checkpoint that no Replicat can have. Each choice of
// tables has its own, since it has passed over the changes of all others.
func replayGroup(group string, tables []paramfile.Pattern) string {
	var patterns []string
	for _, pattern := range tables {
		patterns = append(patterns, pattern.String())
	}
	slices.Sort(patterns)
	return "(replay)" + strings.TrimRight(" "+strings.TrimSpace(group+" "+strings.Join(slices.Compact(patterns), " ")), " ")
}

// admitReplay keeps a first replay from applying again what reached the target
// under another checkpoint, unless it is told where to start.
func (j *job) admitReplay(own postgres.Checkpoint, all []postgres.Checkpoint) error {
	for _, other := range all {
		if other.Trail == own.Trail && other.Group != own.Group && j.overlaps(other) && j.after.isZero() {
			var reached trail.CommitID
			if i := slices.IndexFunc(all, func(c postgres.Checkpoint) bool { return c.Group == own.Group && c.Trail == own.Trail }); i >= 0 {
				reached = all[i].Position
			}
			if other.Position.Compare(reached) > 0 {
				return fmt.Errorf("%q has already applied this trail to the target, for %s, up to %s. "+
					"To go on from there add --after %[3]s; if these are other tables, --after 0/0 starts at this replay's own checkpoint",
					other.Group, strings.Join(other.Tables, " "), other.Position)
			}
		}
	}
	return nil
}

func (j *job) overlaps(other postgres.Checkpoint) bool {
	return slices.ContainsFunc(other.Tables, func(text string) bool {
		theirs, err := paramfile.ParsePattern(text)
		return err != nil || slices.ContainsFunc(j.scope.patterns(), func(ours paramfile.Pattern) bool { return mapping.MayOverlap(ours, theirs) })
	})
}

// checkBounds refuses, before anything is applied, a position to skip that is
// no transaction's: the one that was meant would be applied.
func (j *job) checkBounds() error {
	info, err := j.files.Describe()
	if err != nil {
		return err
	}
	if since := info.Source.Since; j.after.ID.LSN > 0 && j.after.ID.Compare(since) < 0 {
		j.log.Warn("capture began later than --after, so the trail lacks whatever committed in between", "after", j.after.ID, "began", since)
	}
	for _, id := range j.bounds.skip {
		next, err := j.commitAfter(trail.CommitID{Epoch: id.Epoch, LSN: max(id.LSN, 1) - 1})
		if _, purged := errors.AsType[*trail.GapError](err); purged {
			continue // the run cannot reach it either
		}
		if err != nil && !errors.Is(err, trail.ErrEnd) {
			return err
		}
		if next != id {
			return fmt.Errorf("--skip %s names no transaction in these files; replay --sql shows each one's position", id)
		}
	}
	return nil
}

func (j *job) commitAfter(id trail.CommitID) (trail.CommitID, error) {
	r := trail.NewReader(j.files, trail.After(id))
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
