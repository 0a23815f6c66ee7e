// Package live is the side of a running process that an operator sees and
// steers: its log, its counts, and the settings that can change while it runs.
package live

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/control"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/logs"
	"github.com/trailgate/trailgate/internal/stats"
	"github.com/trailgate/trailgate/paramfile"
)

// Process is safe for concurrent use.
type Process struct {
	Log   *logs.Log
	Stats *stats.Book
	Gate  Gate

	file     *paramfile.File
	params   atomic.Pointer[paramfile.File]
	orders   atomic.Pointer[Orders]
	pace     atomic.Pointer[pace]
	rollOver atomic.Bool
	stop     context.CancelFunc

	changing sync.Mutex // held while a request changes params or orders
	set      map[string]string
	vet      func(*paramfile.File) error

	mu     sync.Mutex
	status control.Status
}

// Detached returns a process that has no files and takes no requests. Log may be nil.
func Detached(params *paramfile.File, log hclog.Logger) *Process {
	p := newProcess(params)
	p.Log = logs.To(log, params.Running.Log)
	p.adopt(params)
	return p
}

func newProcess(params *paramfile.File) *Process {
	p := &Process{file: params, Stats: stats.NewBook(time.Now()), set: map[string]string{}, status: control.Status{PID: os.Getpid()}}
	p.params.Store(params)
	p.orders.Store(&Orders{})
	return p
}

// Run does the work of the process whose lock the caller holds, by its
// parameter file. A STOP ends the work's context. Log may be nil.
func Run(ctx context.Context, h home.Home, kind paramfile.Process, name string, log hclog.Logger, work func(context.Context, *Process) error) error {
	params, err := h.Params(kind, name)
	params = cmp.Or(params, &paramfile.File{})
	p := newProcess(params)
	p.Log = logs.Open(h, name, log, params.Running.Log, p.describe)
	p.Log.Record(hclog.Info, string(kind)+" starting", "pid", os.Getpid())
	if err == nil {
		err = p.run(ctx, h, name, work)
	}
	p.Log.Close()
	if sheet := p.Stats.Read(time.Now(), false); len(sheet.Tables) > 0 {
		p.Log.Block("statistics", sheet.In([]stats.Period{stats.Total}).Lines(stats.Rate{}, false))
	}
	if err == nil || errors.Is(err, context.Canceled) {
		p.Log.Record(hclog.Info, string(kind)+" stopped normally")
	} else {
		p.Log.Record(hclog.Error, "PROCESS ABENDING.", "cause", err)
	}
	return err
}

func (p *Process) run(ctx context.Context, h home.Home, name string, work func(context.Context, *Process) error) error {
	if err := home.Adopt(p.file, p.Log); err != nil {
		return err
	}
	p.adopt(p.file)
	ctx, p.stop = context.WithCancel(ctx)
	defer p.stop()
	stopServing, err := control.Serve(h, name, p.answer)
	if err != nil {
		return err
	}
	defer stopServing()
	defer p.Gate.Leave()
	return work(ctx, p)
}

// Params returns the file as SET has changed it.
func (p *Process) Params() *paramfile.File { return p.params.Load() }

// Update changes what STATUS tells.
func (p *Process) Update(change func(*control.Status)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.status)
}

// Status returns what STATUS tells.
func (p *Process) Status() control.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	status.Suspended = p.Gate.Closed()
	return status
}

// Ready notes that the process has connected and passed its checks.
func (p *Process) Ready() { p.Update(func(s *control.Status) { s.Ready, s.Trouble = true, "" }) }

// Troubled notes a fault that the process is waiting out.
func (p *Process) Troubled(cause error) {
	p.Update(func(s *control.Status) { s.Trouble, s.AtEOF = cause.Error(), false })
}

// RollOverAsked reports each ROLLOVER once.
func (p *Process) RollOverAsked() bool { return p.rollOver.Swap(false) }
