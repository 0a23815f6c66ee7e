package replicat

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/kafka"
	"github.com/trailgate/trailgate/replicat/internal/message"
	"github.com/trailgate/trailgate/trail"
)

// topics finds where a table's changes go in Kafka.
type topics struct {
	router *router
	open   func(ctx context.Context, name string) (*kafka.Topic, error)
	format rule.Format
	// about is the part that all tables share.
	about       message.Table
	checkpoints string

	fans map[*trail.Table]*topicFan
	// tenants has the target table of each compacted topic.
	tenants map[string]trail.Name
}

// topicFan has an outlet for each branch.
type topicFan struct {
	branches mapping.Fan
	outlets  []*outlet
}

// outlet is one layout's way into a topic.
type outlet struct {
	topic   *kafka.Topic
	encoder *message.Encoder
	flow    stats.Flow
}

func (j *job) newTopics(source trail.Source, open func(context.Context, string) (*kafka.Topic, error)) *topics {
	return &topics{
		router: newRouter(j.scope, j.env, nil, j.live), open: open, format: j.running.Kafka.Format, about: message.Table{Group: j.group, Database: source.Database},
		checkpoints: kafka.TopicOf(j.table), fans: map[*trail.Table]*topicFan{}, tenants: map[string]trail.Name{},
	}
}

// waysOf sends a partition to the topic of the highest table that the statement names, so that a row
// which moves between partitions keeps its order.
func (t *topics) waysOf(ctx context.Context, table *trail.Table) ([]way, error) {
	return t.router.waysBy(ctx, table, func(_ context.Context, _ *trail.Table, match mapping.Match) (way, error) {
		via := match.Names[len(match.Names)-1]
		return way{Way: mapping.Way{Rule: match.Rule, Via: via, Target: mapping.Target(match.Rule, via)}}, nil
	})
}

func (t *topics) fanOf(ctx context.Context, table *trail.Table) (*topicFan, error) {
	if f := t.fans[table]; f != nil {
		return f, nil
	}
	ways, err := t.waysOf(ctx, table)
	if err != nil {
		return nil, err
	}
	f := &topicFan{}
	for _, w := range ways {
		branch, err := t.router.env.Bind(table, w.Way, nil)
		if err != nil {
			return nil, err
		}
		if err := checkKeyHasOneShard(branch); err != nil {
			return nil, err
		}
		o, err := t.outletOf(ctx, table.Name, w, branch.Layout)
		if err != nil {
			return nil, err
		}
		f.branches, f.outlets = append(f.branches, branch), append(f.outlets, o)
	}
	t.fans[table] = f
	return f, nil
}

// checkKeyHasOneShard keeps each key's messages in order, since shards never wait for each other.
func checkKeyHasOneShard(b *mapping.Branch) error {
	share, copies := b.Hashed()
	keyed := slices.ContainsFunc(b.Layout.Columns, func(c trail.Column) bool { return c.Key })
	if !share.Divided() || !keyed || copies != nil && !slices.ContainsFunc(copies, func(c trail.Column) bool { return !c.Key }) {
		return nil
	}
	return fmt.Errorf("%s hashes (%s), which is not within the key of the messages of %s, so two shards could send one key's changes out of order: name columns of that key in @RANGE, or add these to KEYCOLS",
		b.Rule.Where, strings.Join(share.Hashed, ", "), b.Target)
}

func topicOf(w way) string { return w.Rule.Options.Topic.For(w.Target.Schema, w.Target.Table) }

func (t *topics) outletOf(ctx context.Context, source trail.Name, w way, layout *trail.Table) (o *outlet, err error) {
	o = &outlet{flow: stats.Flow{From: source, To: w.Target}}
	about, name := t.about, topicOf(w)
	about.Name, about.Layout = w.Target, layout
	if name == t.checkpoints {
		return nil, fmt.Errorf("%s would send %s to %s, which is the topic of the checkpoints: name another with TOPIC", w.Rule.Where, source, name)
	}
	if o.encoder, err = message.NewEncoder(t.format, about); err != nil {
		return nil, err
	}
	if o.topic, err = t.open(ctx, name); err != nil || !o.topic.Compacted() {
		return o, err
	}
	switch t.tenants[name] = cmp.Or(t.tenants[name], w.Target); {
	case t.tenants[name] != w.Target:
		return nil, fmt.Errorf("%s and %s both go to the compacted topic %s, where equal keys would replace each other's rows: give each its own with TOPIC", t.tenants[name], w.Target, name)
	case len(layout.Columns) == 0:
		return nil, fmt.Errorf("%s was emptied, and the compacted topic %s takes no message without a key, such as a truncate: put IGNORETRUNCATES before %s", source, name, w.Rule.Where)
	case !o.encoder.Keyed():
		return nil, fmt.Errorf("%s has no key, and the compacted topic %s takes no message without one: name a key with KEYCOLS, or set the topic's cleanup.policy to delete", source, name)
	}
	return o, nil
}

// emptied returns the outlets that are to hear of a truncate. As in a database, that takes a
// target all of whose rows are gone.
func (t *topics) emptied(ctx context.Context, truncate *trail.Truncate) (outlets []*outlet, err error) {
	type place struct {
		topic  string
		target trail.Name
	}
	var told []place
	tables, emptied := t.router.emptiedBy(truncate)
	for _, table := range tables {
		ways, err := t.waysOf(ctx, table)
		if err != nil {
			return nil, err
		}
		for _, w := range ways {
			switch here := (place{topicOf(w), w.Target}); {
			case w.Rule.Truncates != paramfile.Get:
				t.router.live.Log.Warn("TRUNCATE is not sent, because no GETTRUNCATES precedes the MAP", "table", table.Name, "map", w.Rule.Where)
			case !emptied[w.Via] || !t.owns(table, w):
				return nil, fmt.Errorf("%s was truncated, but %s in topic %s may stand for other rows too, which consumers would drop: put IGNORETRUNCATES before %s",
					table.Name, w.Target, here.topic, w.Rule.Where)
			case !slices.Contains(told, here):
				o, err := t.truncateOutlet(ctx, table, w)
				if err != nil {
					return nil, err
				}
				outlets, told = append(outlets, o), append(told, here)
			}
		}
	}
	return outlets, nil
}

// reloaded is emptied for the beginning of a load that replaces a table's rows.
func (t *topics) reloaded(ctx context.Context, table *trail.Table) (outlets []*outlet, err error) {
	ways, err := t.waysOf(ctx, table)
	for _, w := range ways {
		if w.Rule.Truncates != paramfile.Get || w.Via != table.Name || !t.owns(table, w) {
			t.router.live.Log.Warn("a table is loaded anew, and no truncate is sent first, so consumers keep any rows that the source no longer has", "table", table.Name, "topic", topicOf(w))
			continue
		}
		o, err := t.truncateOutlet(ctx, table, w)
		if err != nil {
			return nil, err
		}
		outlets = append(outlets, o)
	}
	return outlets, err
}

func (t *topics) owns(table *trail.Table, w way) bool {
	return !table.Partial && w.Owns(table, nil) && !w.Rule.Options.KeepsDeleted() && !t.router.scope.Shared(w.Via, w.Target)
}

// truncateOutlet needs no columns, and the table of a load's beginning has none.
func (t *topics) truncateOutlet(ctx context.Context, table *trail.Table, w way) (*outlet, error) {
	return t.outletOf(ctx, table.Name, w, &trail.Table{})
}
