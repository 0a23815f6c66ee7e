package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Follower is what is known of a Replicat. One that has finished its work has neither CatchUp nor Doubt.
type Follower struct {
	// CatchUp waits until it has applied all that the source has committed. If it is nil, Doubt says why, and what to do.
	CatchUp func(context.Context) error
	Doubt   string
	// Unrelated is set if it applies the changes of another source.
	Unrelated bool
	// Maps is set if it, or its Extract, does more than copy tables to their own names.
	Maps bool
}

// writer is a Replicat that writes to some of the compared tables.
type writer struct {
	Follower
	checkpoint.Row
}

// writesTo goes by the patterns in the checkpoint.
func (w *writer) writesTo(p *pairing) bool {
	return slices.ContainsFunc(w.Targets, func(text string) bool {
		pattern, err := paramfile.ParsePattern(text)
		return err != nil || slices.ContainsFunc(p.kin, func(name trail.Name) bool { return pattern.Match(name.Schema, name.Table) })
	})
}

// writers are all that may carry the source's changes to the target.
type writers struct {
	all []*writer
	// following can be waited for. If watching is set there are, or may be, others.
	following []*writer
	watching  bool
	doubts    []string
}

func (ws *writers) none() bool { return len(ws.following) == 0 && !ws.watching }

func (c *comparison) findWriters(ctx context.Context, w *worker, pairings []*pairing) (*writers, error) {
	from, err := w.standing(ctx, atSource)
	if err != nil {
		return nil, err
	}
	to, err := w.standing(ctx, atTarget)
	if err != nil {
		return nil, err
	}
	if c.Repair && !c.Force && c.Replicat == nil && to.slots && len(from.checkpoints) > 0 && len(to.checkpoints) == 0 {
		return nil, fmt.Errorf("--from is the target of Replicat %s, and --to has a replication slot: are they the wrong way round? If not, add --force", from.checkpoints[0].Group)
	}
	// Without a slot no more changes come, but a trail may still hold some, and a standby does not show its primary's slots.
	ws, err := c.sortWriters(c.replicats(ctx, to.checkpoints, pairings), from.slots || from.standby || c.Repair)
	if err != nil {
		return nil, err
	}
	if to.hidden && (from.slots || from.standby) {
		ws.doubts = append(ws.doubts, "the target has a checkpoint table that the role may not read, so its Replicats are not known: grant SELECT on it")
	}
	if from.slots && !c.target.IsYugabyte() {
		halted, err := w.haltedSubscriptions(ctx, pairings)
		if err != nil {
			return nil, err
		}
		for _, name := range halted {
			ws.doubts = append(ws.doubts, fmt.Sprintf("the target's subscription %q is not running", name))
		}
	}
	// A slot may also serve a subscription, or another product.
	ws.watching = len(ws.doubts) > 0 || from.slots && len(ws.following) == 0
	if from.slots && to.slots {
		ws.addPeers(c.Peers(ctx, namesOf(pairings)))
	}
	if len(ws.doubts) > 0 && c.Repair && !c.Force {
		return nil, fmt.Errorf("a repair could collide with changes that are yet to be applied, since %s. If none are, FORCE or --force repairs all the same", ws.doubts[0])
	}
	if c.Repair && !c.DryRun && to.slots {
		err = c.marks.find(ctx, w, ws.all, append([]*paramfile.File{c.Replicat}, c.Neighbours...))
	}
	for i, doubt := range ws.doubts {
		ws.doubts[i] = "changes that are yet to be applied may show as differences, since " + doubt
	}
	return ws, err
}

// sortWriters tells which Replicats can be waited for. Of the others, only the comparison's own is a doubt unless suspicious is set.
func (c *comparison) sortWriters(all []*writer, suspicious bool) (*writers, error) {
	ws := &writers{all: all}
	for _, one := range all {
		switch {
		case one.Maps && c.Replicat == nil && c.Repair:
			return nil, fmt.Errorf("the Replicat %s renames, changes or filters what it applies here, and a repair by name would undo that: add --replicat %[1]s, in place of --from and --to", one.Group)
		case one.CatchUp != nil:
			ws.following = append(ws.following, one)
		case one.Doubt != "" && (suspicious || c.isOwn(one)):
			ws.doubts = append(ws.doubts, one.Doubt)
		}
		if one.Maps && c.Replicat == nil {
			c.Log.Warn(fmt.Sprintf("Replicat %s renames, changes or filters what it applies here: --replicat %[1]s compares through its mapping", one.Group))
		}
	}
	return ws, nil
}

// addPeers sees to it that what only one side has heard of is not taken for a
// difference. A repair would undo it at the target, and it would still reach the source.
func (ws *writers) addPeers(peers []Follower) {
	for _, f := range peers {
		if f.CatchUp != nil {
			ws.following = append(ws.following, &writer{Follower: f})
		} else if f.Doubt != "" {
			ws.doubts = append(ws.doubts, f.Doubt)
		}
	}
}

// namesOf returns those that the tables have on either side.
func namesOf(pairings []*pairing) (names []trail.Name) {
	for _, p := range pairings {
		names = append(names, p.kin...)
		for _, path := range p.paths {
			names = append(append(names, path.source.Name), path.source.Ancestors...)
		}
	}
	return names
}

// standing is a database's part in replication.
type standing struct {
	slots, standby bool
	// checkpoints are those of groups, and not of replays. With hidden, the role cannot read them all.
	checkpoints []checkpoint.Row
	hidden      bool
}

func (w *worker) standing(ctx context.Context, at side) (s standing, err error) {
	if at == atSource && w.address != nil { // like a standby, it does not show who reads its log
		return standing{standby: true}, nil
	}
	err = w.on(ctx, at, func(conn *pgx.Conn) error {
		err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()), pg_is_in_recovery()`).Scan(&s.slots, &s.standby)
		if err != nil {
			return err
		}
		readable, err := catalog.CheckpointTables(ctx, conn)
		if err != nil {
			return err
		}
		all, err := catalog.Relations(ctx, conn)
		if s.hidden = slices.ContainsFunc(all, func(r catalog.Relation) bool { return r.Checkpoints && !slices.Contains(readable, r.Name) }); err == nil {
			s.checkpoints, err = checkpoint.All(ctx, conn)
		}
		return err
	})
	s.checkpoints = slices.DeleteFunc(s.checkpoints, func(r checkpoint.Row) bool { return !syntax.IsGroupName(r.Group) })
	return s, err
}

// haltedSubscriptions returns those of the target that write to some of the tables, and are disabled or failing.
func (w *worker) haltedSubscriptions(ctx context.Context, pairings []*pairing) (halted []string, err error) {
	err = w.on(ctx, atTarget, func(conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, `
			SELECT s.subname::text, n.nspname::text, c.relname::text FROM pg_stat_subscription s
			JOIN pg_subscription_rel r ON r.srsubid = s.subid JOIN pg_class c ON c.oid = r.srrelid JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE s.pid IS NULL ORDER BY 1`)
		var subscription string
		var table trail.Name
		_, err := pgx.ForEachRow(rows, []any{&subscription, &table.Schema, &table.Table}, func() error {
			if slices.ContainsFunc(pairings, func(p *pairing) bool { return slices.Contains(p.kin, table) }) {
				halted = append(halted, subscription)
			}
			return nil
		})
		return err
	})
	return slices.Compact(halted), err
}

func (c *comparison) isOwn(w *writer) bool { return c.Replicat != nil && w.Group == c.Replicat.Group }

// replicats counts in the home's, and the comparison's own, though they have never run and so have no checkpoint.
func (c *comparison) replicats(ctx context.Context, rows []checkpoint.Row, pairings []*pairing) (all []*writer) {
	for _, file := range append(slices.Clone(c.Neighbours), c.Replicat) {
		if file == nil || slices.ContainsFunc(rows, func(r checkpoint.Row) bool { return r.Group == file.Group }) {
			continue
		}
		row := checkpoint.Row{Group: file.Group}
		for _, r := range file.Rules {
			if !r.Target.IsZero() {
				row.Targets = append(row.Targets, r.Target.String())
			}
		}
		rows = append(rows, row)
	}
	for _, row := range rows {
		w := &writer{Row: row}
		known := slices.ContainsFunc(all, func(other *writer) bool { return other.Group == row.Group })
		if known || !c.isOwn(w) && !slices.ContainsFunc(pairings, w.writesTo) {
			continue
		}
		if w.Follower = c.Follow(ctx, row.Group); w.CatchUp != nil || w.Doubt != "" || w.Unrelated || w.Maps && c.Replicat == nil {
			all = append(all, w)
		}
	}
	return all
}

// otherWriter returns a Replicat whose rows a table may hold beside the source's, or "".
func (j *job) otherWriter() string {
	var others []*writer
	for _, w := range j.writers.all {
		if w.writesTo(j.pairing) && !j.isOwn(w) && (j.Replicat != nil || w.CatchUp == nil) {
			others = append(others, w)
		}
	}
	// A sole Replicat is taken to be the source's own, unless it is known not to be.
	if len(others) == 0 || j.Replicat == nil && len(j.writers.all) == 1 && !others[0].Unrelated {
		return ""
	}
	return others[0].Group
}
