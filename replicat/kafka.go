package replicat

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/kafka"
	"github.com/trailgate/trailgate/trail"
)

func (j *job) toKafka() bool { return login.IsKafka(j.address) }

// connectKafka fails for good where a database's first connection would: in a run that someone waits for.
func (j *job) connectKafka(ctx context.Context) (*kafka.Cluster, error) {
	cluster, err := kafka.Connect(ctx, j.address, j.running.Kafka, j.home.Path)
	if j.met = j.met || err == nil; !j.met && !j.follow && ctx.Err() == nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), session.ErrInterrupted.Error()+": "))
	}
	return cluster, err
}

// publish is connection, for Kafka.
func (j *job) publish(ctx context.Context) error {
	cluster, err := j.connectKafka(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	defer j.progress.setAtEnd(false)
	info, err := j.describe(ctx)
	if errors.Is(err, trail.ErrEnd) {
		return nil
	}
	if err != nil {
		return err
	}
	producer, err := j.resumeKafka(ctx, cluster, info)
	if err != nil {
		return err
	}
	defer producer.Close()
	j.env.Learn(info.Source, nil)
	p := &publisher{job: j, producer: producer, topics: j.newTopics(info.Source, cluster.Ensure)}
	p.reset()
	j.live.Vet(vetForKafka)
	j.live.Ready()
	defer j.live.Gate.Leave()
	err = j.read(ctx, producer.Checkpoint(), 1, nil, func(in inbox) error {
		return in.each(func(b *batch) error { return p.consume(ctx, b) })
	})
	if err != nil {
		return err
	}
	return j.recordStart(ctx, producer)
}

func vetForKafka(changed *paramfile.File) error {
	if a := changed.Apply; a.OpsPerQueue+a.OpsPerBatch > 0 {
		return errors.New("OPSPERQUEUE and OPSPERBATCH have no effect, since changes for Kafka are never folded: take them out of the file if it has them")
	}
	return nil
}

func (j *job) resumeKafka(ctx context.Context, cluster *kafka.Cluster, info trail.Info) (*kafka.Producer, error) {
	own := j.firstCheckpoint(info)
	producer, all, err := cluster.Claim(ctx, &j.copy, own, j.statements())
	if err != nil {
		return nil, err
	}
	if err = j.checkNotLost(producer.Checkpoint()); err == nil {
		own.Removal = producer.Checkpoint().Removal
		err = j.admit(own, all)
	}
	if err != nil {
		producer.Close()
		return nil, err
	}
	j.resumed(producer.Checkpoint())
	return producer, nil
}

func (j *job) statements() (all []kafka.Statement) {
	for _, r := range j.scope.applying().Rules {
		s := kafka.Statement{Where: r.Where, Share: mapping.Way{Rule: r}.Share()}
		s.Flow = fmt.Sprintf("%s to %s in topic %s", r.Source, r.Target, r.Options.Topic.For("${schemaName}", "${tableName}"))
		if s.Hashed == nil { // no layout says here whether that is the same as another's columns
			s.Hashed = []string{"the key"}
		}
		all = append(all, s)
	}
	return all
}

// checkNotLost is stricter than for a database, whose keys would reject most of what came twice.
func (j *job) checkNotLost(own checkpoint.Row) error {
	known, told := j.remembered, !j.after.IsZero()
	// What the run was told at its start says nothing about what it has sent since.
	if s := j.progress.get(); s.trailID != "" {
		known.Trail, known.Position, told = s.trailID, s.Reached.ID, s.Reached.ID.Compare(j.after) <= 0
	}
	if !own.Position.IsZero() || told || known.Trail != own.Trail || known.Position.IsZero() {
		return nil
	}
	return fmt.Errorf("%[1]s has sent this trail up to %[2]s, and the cluster has no checkpoint of it in topic %[3]s, so all would be sent again.\n"+
		"  If the topics have exactly that much, run in trailgate admin: START REPLICAT %[1]s, AFTERCSN %[2]s\n"+
		"  If they are to get the whole trail, run DELETE REPLICAT %[1]s, and add it again", j.group, known.Position, j.table)
}

// validateKafka creates nothing, and fences nobody.
func (j *job) validateKafka(ctx context.Context, layouts []*trail.Table) ([]Finding, error) {
	cluster, err := j.connectKafka(ctx)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	v := &validator{}
	topics := j.newTopics(trail.Source{}, func(ctx context.Context, name string) (*kafka.Topic, error) {
		topic, err := cluster.Find(ctx, name)
		if topic == nil && err == nil {
			v.add(finding.Warn("", "there is no topic %s yet, so the Replicat will create it", name))
			topic = &kafka.Topic{Name: name}
		}
		return topic, err
	})
	v.router = topics.router
	_, err = cluster.FindCheckpoints(ctx, j.table)
	v.add(finding.In(err)...)
	for _, layout := range layouts {
		v.checkTaken(layout)
		if _, err = topics.fanOf(ctx, layout); session.Transient(err) || ctx.Err() != nil {
			return v.all, err
		}
		v.add(finding.In(err)...)
	}
	return v.all, nil
}

// Forget removes the checkpoint that a stopped Replicat has in Kafka. The caller holds the group's lock.
func Forget(ctx context.Context, opts Options, params *paramfile.File) error {
	h := home.Home(opts.Home)
	saved, err := h.Replicats().Load(params.Group)
	if err != nil || saved.TrailID == "" {
		return err
	}
	j := newJob(h, trail.At(saved.Trail), live.Detached(params, opts.Log), scope{})
	j.table = checkpoint.TableOf(saved.Table, params)
	cluster, err := j.connectKafka(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	producer, _, err := cluster.Claim(ctx, &j.copy, j.firstCheckpoint(trail.Info{ID: saved.TrailID}), nil)
	if err != nil {
		return err
	}
	defer producer.Close()
	if producer.Checkpoint().Position.IsZero() && !saved.Position.IsZero() {
		return fmt.Errorf("%s has sent up to %s, and this cluster has no such checkpoint: name its target, or run DELETE REPLICAT if that is gone", j.group, saved.Position)
	}
	return producer.Forget(ctx)
}
