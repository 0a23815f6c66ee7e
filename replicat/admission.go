package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// replayPrefix starts the name of a checkpoint that no Replicat can have.
const replayPrefix = "(replay)"

func isReplay(c checkpoint.Row) bool { return strings.HasPrefix(c.Group, replayPrefix) }

// admit refuses a job that would apply again what the target has, or could not
// keep to its bounds. All is the target's checkpoints.
func (j *job) admit(own checkpoint.Row, all []checkpoint.Row) error {
	var ahead checkpoint.Row // the furthest of the others that fed these tables
	var elsewhere checkpoint.Row
	for _, other := range all {
		switch {
		case other.Group == own.Group && other.Table != own.Table: // it may be a mere backup
			if other.Trail == own.Trail && other.Position.Compare(elsewhere.Position) > 0 {
				elsewhere = other
			}
		case other.Group == own.Group && other.Trail == own.Trail:
			own.Position, own.Time, own.Skipped = other.Position, other.Time, other.Skipped
		case other.Group == own.Group && !isReplay(own) && !other.Position.IsZero():
			return fmt.Errorf("%s has applied trail %s to this target, and these files are of trail %q. "+
				"If the target is ready for all of them, run there: %s", own.Group, other.Trail, own.Trail, other.ForgetSQL())
		case other.Trail == own.Trail && overlap(own, other) && other.Position.Compare(ahead.Position) > 0:
			ahead = other
		}
	}
	if err := j.checkNotForgotten(own, elsewhere); err != nil {
		return err
	}
	if ahead.Position.Compare(own.Position) > 0 && ahead.Position.Compare(j.after) > 0 {
		return j.wouldRepeat(own, ahead)
	}
	if err := j.checkLeap(own, ahead.Position); err != nil {
		return err
	}
	return j.checkNotPassed(own)
}

// checkNotForgotten is for a job that starts afresh, and was not told to.
func (j *job) checkNotForgotten(own, elsewhere checkpoint.Row) error {
	switch {
	case !own.Position.IsZero() || !j.after.IsZero():
		return nil
	case !elsewhere.Position.IsZero():
		return fmt.Errorf("%s has its checkpoint for this trail in %s, and would start afresh in %s: name the first with CHECKPOINTTABLE, unless it is an old copy. "+
			"If the target is ready for the whole trail again, run there: %s", own.Group, elsewhere.Table, own.Table, elsewhere.ForgetSQL())
	case j.remembered.Trail == own.Trail && !j.remembered.Position.IsZero():
		j.log.Warn("the target has no checkpoint of the group, so it is taken for a new or restored one, and gets the whole trail", "applied_before", j.remembered.Position)
	}
	return nil
}

// overlap reports whether two checkpoints may stand for the same rows. Two
// Replicats are taken to know what they do.
func overlap(a, b checkpoint.Row) bool {
	return (isReplay(a) || isReplay(b)) && patternsOverlap(a.Sources, b.Sources) && patternsOverlap(a.Targets, b.Targets)
}

func patternsOverlap(ours, theirs []string) bool {
	return slices.ContainsFunc(ours, func(one string) bool {
		return slices.ContainsFunc(theirs, func(other string) bool {
			a, errA := paramfile.ParsePattern(one)
			b, errB := paramfile.ParsePattern(other)
			return errA != nil || errB != nil || mapping.MayOverlap(a, b)
		})
	})
}

// justAfter is the --until that lets a transaction through, and no later one.
func justAfter(id trail.CommitID) trail.CommitID {
	id.Step++
	return id
}

func (j *job) wouldRepeat(own, other checkpoint.Row) error {
	goOn := fmt.Sprintf("add --after %s", other.Position)
	if j.positioned {
		goOn = fmt.Sprintf("run in trailgate admin: START REPLICAT %s, AFTERCSN %s", own.Group, other.Position)
	} else if !isReplay(own) {
		goOn = fmt.Sprintf("run: %s --after %s --until %s", j.asReplay, other.Position, justAfter(other.Position))
	}
	return fmt.Errorf("%q has already applied this trail to the target, for %s, up to %s, and this run would repeat that.\n"+
		"  If the target has all of this run's tables up to there, %s\n"+
		"  If it has only some, first replay the others with --tables and --until %s\n"+
		"  If those rows have been removed since, run there: %s",
		other.Group, strings.Join(other.Sources, " "), other.Position, goOn, justAfter(other.Position), other.ForgetSQL())
}

// checkLeap refuses a start that would leave out transactions between the
// checkpoint and itself, unless another checkpoint covers them.
func (j *job) checkLeap(own checkpoint.Row, covered trail.CommitID) error {
	from := slices.MaxFunc([]trail.CommitID{own.Position, covered}, trail.CommitID.Compare)
	if j.positioned || own.Position.IsZero() || j.after.Compare(from) <= 0 {
		return nil
	}
	next, err := home.FirstCommit(j.files, trail.After(from))
	if _, purged := errors.AsType[*trail.GapError](err); purged || errors.Is(err, trail.ErrEnd) {
		return nil
	}
	if err == nil && next.Compare(j.after) <= 0 {
		return fmt.Errorf("the target has this trail up to %s, and --after would pass over what follows, from transaction %s on: leave --after out. "+
			"If the target has been restored to that later point, run there: %s", from, next, own.ForgetSQL())
	}
	return err
}

// checkNotPassed refuses to keep out what is in the target already.
func (j *job) checkNotPassed(own checkpoint.Row) error {
	byEnd := !j.running.End.IsZero() && j.bounds.until.Time.Equal(j.running.End)
	if !own.Position.IsZero() && !byEnd && j.bounds.until.ReachedBy(&trail.Commit{ID: own.Position, Time: own.Time}) {
		return fmt.Errorf("the target is at %s, which is already past --until: replay into an earlier state of it", own.Position)
	}
	for _, id := range j.bounds.skip {
		if id.Compare(own.Position) <= 0 && !slices.Contains(own.Skipped, id.String()) || id.Compare(j.after) <= 0 && id.Compare(own.Position) > 0 {
			return fmt.Errorf("--skip %s comes too late: the replay starts after that transaction, so the target has it. Replay into an earlier state of the target", id)
		}
	}
	return nil
}

// checkNotSource refuses to send a table's changes back to that table, which
// would capture them again without end.
func (j *job) checkNotSource(ctx context.Context, target *postgres.Target, source trail.Source) error {
	hasSlot, err := target.HasSlot(ctx, source.Slot)
	for _, rule := range j.scope.applying().Rules {
		if hasSlot && mapping.MayReturn(rule) {
			return fmt.Errorf("the target is the trail's own source, since it has replication slot %s, and %s would apply changes to the tables that they came from: correct the target's address. "+
				"If it is a restored copy, run there: SELECT pg_drop_replication_slot(%s)", source.Slot, rule.Where, session.Literal(source.Slot))
		}
	}
	return err
}
