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

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Point is a place in a trail, by commit position or by commit time. At most
// one is set.
type Point struct {
	ID   trail.CommitID
	Time time.Time
}

// ReachedBy reports whether a transaction lies at the point or beyond it.
func (p Point) ReachedBy(c *trail.Commit) bool {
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
	// Home has the credential store, and is where the relative path of a discard file starts.
	Home string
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
		return ReplayResult{}, explainGap(err)
	}
	work := func(ctx context.Context) error { return j.run(ctx, "replay") }
	if opts.SQL != nil {
		work = func(ctx context.Context) error { return j.print(ctx, opts.SQL) }
	}
	err = j.progress.everySecond(ctx, func() error {
		if opts.Progress != nil {
			opts.Progress(j.progress.get().Progress)
		}
		return nil
	}, work)
	j.filter.warnOfUnusedPatterns()
	j.live.Log.Close()
	return ReplayResult{Progress: j.progress.get().Progress, StoppedAt: j.stoppedAt, Tail: j.tail}, explainGap(err)
}

func explainGap(err error) error {
	if gap, ok := errors.AsType[*trail.GapError](err); ok && !gap.Earliest.IsZero() {
		return fmt.Errorf("%w or, if the target already has all up to there, add --after %s", err, gap.Earliest)
	}
	return err
}

func replayJob(opts ReplayOptions) (j *job, err error) {
	params := opts.Params
	if params == nil {
		if params, err = paramfile.Parse("replay", strings.NewReader("MAP *.*, TARGET *.*;")); err != nil {
			return nil, err
		}
	}
	log := orNull(opts.Log)
	if err := cmp.Or(checkMaps(params), home.Heed(params, log)); err != nil {
		return nil, err
	}
	s := scope{Selection: mapping.Of(params), only: opts.Tables}
	s.Rules = slices.Clone(s.Rules)
	for i := range s.Rules {
		if o := &s.Rules[i].Options; !o.KeepsDeleted() && !o.IgnoreDeletes {
			s.Rules[i].Truncates = cmp.Or(s.Rules[i].Truncates, paramfile.Get)
		}
	}
	if s.any(func(o *rule.Options) bool { return o.Events&rule.Suspend != 0 }) {
		return nil, fmt.Errorf("%s has EVENTACTIONS (SUSPEND), and nothing could resume a replay: use STOP", params.Name)
	}
	j = newJob(home.Home(opts.Home), opts.files(params), live.Detached(params, log), s)
	j.running.Delay, j.running.Discards.Purge, j.running.NoHeartbeat = 0, false, true
	j.bounds = bounds{until: cmp.Or(opts.Until, j.bounds.until), skip: opts.Skip}
	if opts.SQL == nil {
		if err := j.findTarget(opts.To, params); err != nil {
			return nil, err
		}
		if err := j.checkFit(params); err != nil {
			return nil, err
		}
	}
	if j.group == "" || len(opts.Tables) > 0 {
		j.group = replayGroup(params.Group, opts.Tables)
	} else if slices.ContainsFunc(params.Rules, func(rule paramfile.Rule) bool { return rule.Truncates == paramfile.Unstated }) {
		j.log.Warn("a replay applies truncates, though the Replicat would not without GETTRUNCATES: IGNORETRUNCATES keeps them out of both")
	}
	if err := j.startAfter(opts.After); err != nil {
		return nil, err
	}
	return j, j.checkSkips()
}

// findTarget settles the address, and the table that has the checkpoint of the file's group.
func (j *job) findTarget(to paramfile.Database, params *paramfile.File) (err error) {
	h := j.home
	if alias := params.Running.Alias; to.Address != "" {
		j.address = to.Address
	} else if alias.Name != "" {
		j.address, err = h.Address(alias, j.address)
	} else if j.address == "" {
		err = fmt.Errorf("%s has no TARGETDB: name the target with --to", params.Name)
	}
	var saved home.Replicat
	if err == nil && params.Group != "" && h.Replicats().Has(params.Group) {
		saved, err = h.Replicats().Load(params.Group)
	}
	j.table = checkpoint.TableOf(saved.Table, params)
	return err
}

// checkFit is for a --to of another kind than the file has been checked against.
func (j *job) checkFit(params *paramfile.File) error {
	if own := params.Database.Address; own != "" && login.IsKafka(own) == j.toKafka() {
		return nil
	}
	notices, err := params.Retarget(paramfile.Database{Address: j.address})
	for _, notice := range notices {
		j.log.Warn(notice)
	}
	return err
}

func checkMaps(params *paramfile.File) error {
	if params.Process == paramfile.Extract {
		return fmt.Errorf("%s is an Extract's file: give a Replicat's, which has MAP statements", params.Name)
	}
	if len(params.Rules) == 0 {
		return fmt.Errorf("%s needs a line such as `MAP public.*, TARGET public.*;`", params.Name)
	}
	return nil
}

// replayGroup names a replay's checkpoint. Each choice of
// tables has its own, since it has passed over the changes of all others.
func replayGroup(group string, tables []paramfile.Pattern) string {
	var patterns []string
	for _, pattern := range tables {
		patterns = append(patterns, pattern.String())
	}
	slices.Sort(patterns)
	return replayPrefix + strings.TrimRight(" "+strings.TrimSpace(group+" "+strings.Join(slices.Compact(patterns), " ")), " ")
}

// startAfter turns a time into the position before the first later transaction.
func (j *job) startAfter(p Point) error {
	info, err := j.files.Describe()
	if err != nil {
		return err
	}
	if source := info.Source; p.ID.LSN > 0 && p.ID.Compare(source.Since) < 0 || !p.Time.IsZero() && p.Time.Before(source.SinceTime) {
		j.log.Warn("capture began later than --after, so the trail lacks whatever committed in between", "position", source.Since, "time", source.SinceTime)
	}
	if j.after = p.ID; p.Time.IsZero() {
		return nil
	}
	next, err := home.FirstCommit(j.files, trail.AfterTime(p.Time))
	if j.after = next.Previous(); errors.Is(err, trail.ErrEnd) {
		j.after, err = beyondAll, nil
	}
	return err
}

// checkSkips refuses, before anything is applied, a position to skip that is
// no transaction's: the one that was meant would be applied.
func (j *job) checkSkips() error {
	for _, id := range j.bounds.skip {
		next, err := home.FirstCommit(j.files, trail.After(id.Previous()))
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
