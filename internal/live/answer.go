package live

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
)

func (p *Process) answer(r control.Request) (reply control.Reply, err error) {
	switch r.Verb {
	case control.GetStatus:
	case control.GetStats, control.ResetStats:
		reply.Stats = new(p.Stats.Read(time.Now(), r.Verb == control.ResetStats))
	case control.GetParams:
		reply.Lines, reply.Settings = p.describe(), p.Params().Settings()
	default:
		var line string
		if line, err = p.obey(r); err == nil {
			reply.Lines = []string{line}
		}
	}
	reply.Status = p.Status()
	return reply, err
}

// takers are the verbs that not every process takes.
var takers = map[control.Verb][]paramfile.Process{
	control.Report: groups, control.Trace: groups, control.Suspend: append(groups, paramfile.Path), control.Resume: append(groups, paramfile.Path),
	control.RollOver: {paramfile.Extract}, control.Collisions: {paramfile.Replicat}, control.NoCollisions: {paramfile.Replicat},
}

var groups = []paramfile.Process{paramfile.Extract, paramfile.Replicat}

// obey does what changes something, and puts that on record.
func (p *Process) obey(r control.Request) (line string, err error) {
	if kinds, limited := takers[r.Verb]; limited && !slices.Contains(kinds, p.file.Process) {
		return "", fmt.Errorf("%s is not for a process of kind %s", r.Verb, p.file.Process)
	}
	if p.file.Running.Passthru && (r.Verb == control.RollOver || r.Verb == control.Trace) {
		return "", fmt.Errorf("%s is not for a pump under PASSTHRU, which sends files as they are", r.Verb)
	}
	if (r.Verb == control.Collisions || r.Verb == control.NoCollisions) && login.IsKafka(p.file.Database.Address) {
		return "", fmt.Errorf("%s would have no effect: the Replicat sends to Kafka, where nothing collides", r.Verb)
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	if line, err = p.do(r); err == nil {
		p.Log.Record(hclog.Info, "command received", "command", strings.TrimSpace(fmt.Sprint(r.Verb, " ", r.Name, " ", r.Value)))
	}
	return line, err
}

func (p *Process) do(r control.Request) (string, error) {
	switch r.Verb {
	case control.Stop:
		p.stop()
		return "Request processed.", nil
	case control.Report:
		p.Log.Block("statistics", p.Stats.Read(time.Now(), false).Lines(stats.Rate{}, false))
		return "The statistics are in the report.", nil
	case control.Suspend:
		if p.Gate.Close(); !p.Gate.drain(control.Patience / 2) {
			return "The process will be suspended when it has finished the work in hand.", nil
		}
		return "Suspended. The connection stays open, and RESUME goes on.", nil
	case control.Resume:
		if !p.Gate.open() {
			return "The process was not suspended.", nil
		}
		return "Resumed.", nil
	case control.RollOver:
		p.rollOver.Store(true)
		return "Request processed: each trail goes on in a new file.", nil
	case control.Set:
		return p.setLive(r.Name, r.Value)
	case control.Reset:
		return p.resetLive(r.Name)
	case control.Trace:
		if r.Name == "" {
			return "No table is traced.", p.order("", func(o *Orders, _ paramfile.Pattern) { o.traced = nil })
		}
		return "Each change to " + r.Name + " gets a line in the report, until TRACE OFF.",
			p.order(r.Name, func(o *Orders, tables paramfile.Pattern) { o.traced = append(o.traced, tables) })
	case control.Collisions, control.NoCollisions:
		return fmt.Sprintf("%s is set for target tables %s, until the process ends.", r.Verb, cmp.Or(r.Name, "*.*")),
			p.order(r.Name, func(o *Orders, tables paramfile.Pattern) {
				o.collisions = append(o.collisions, collisionOrder{tables, r.Verb == control.Collisions})
			})
	}
	return "", errors.New("the process is of an older release, which does not know this request: restart it")
}
