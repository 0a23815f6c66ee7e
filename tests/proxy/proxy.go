// Package proxy relays loopback connections to a server, and breaks them on request.
package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy stands for a network, and for an address that follows a failover.
type Proxy struct {
	listener *net.TCPListener
	upstream atomic.Int64
	// commitsToLose is the number of replies to COMMIT that are yet to be lost.
	commitsToLose atomic.Int64
	roundTrip     atomic.Int64
	relays        sync.WaitGroup

	mu    sync.Mutex
	links []*link
}

type link struct {
	cut     context.CancelFunc
	done    <-chan struct{}
	delay   time.Duration // in each direction
	stalled atomic.Bool
	doomed  atomic.Bool // the server's next bytes end it
}

func loopback(port int) *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }

// Start listens on a free port, for the server at another.
func Start(upstream int) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", loopback(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener}
	p.Redirect(upstream)
	p.relays.Go(p.accept)
	return p, nil
}

// Port is where it listens.
func (p *Proxy) Port() int { return p.listener.Addr().(*net.TCPAddr).Port }

// Redirect sends new connections to another port.
func (p *Proxy) Redirect(upstream int) { p.upstream.Store(int64(upstream)) }

// Delay adds to each round trip of new connections, and takes nothing from their bandwidth.
func (p *Proxy) Delay(roundTrip time.Duration) { p.roundTrip.Store(int64(roundTrip)) }

// Cut closes the present connections.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		l.cut()
	}
	p.links = nil
}

// Stall makes the present connections pass nothing on, not even that one end
// has closed, or lets them go on. New ones work.
func (p *Proxy) Stall(stalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		l.stalled.Store(stalled)
	}
}

// LoseCommitReply lets the next COMMIT through, and cuts its connection in place
// of the reply. Lost reports whether that COMMIT has come.
func (p *Proxy) LoseCommitReply() (lost func() bool) {
	p.commitsToLose.Store(1)
	return func() bool { return p.commitsToLose.Load() == 0 }
}

// Close ends it all.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.relays.Wait()
}

func (p *Proxy) accept() {
	defer p.Cut() // one may have come in during Close
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.DialTCP("tcp", nil, loopback(int(p.upstream.Load())))
		if err != nil {
			_ = client.Close()
			continue
		}
		ctx, cut := context.WithCancel(context.Background())
		context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
		l := &link{cut: cut, done: ctx.Done(), delay: time.Duration(p.roundTrip.Load()) / 2}
		p.mu.Lock()
		p.links = append(p.links, l)
		p.mu.Unlock()
		p.relays.Go(func() {
			l.relay(client, server, func(request []byte) bool {
				if bytes.Contains(request, []byte("\x00COMMIT\x00")) && p.commitsToLose.CompareAndSwap(1, 0) {
					l.doomed.Store(true)
				}
				return true
			})
		})
		p.relays.Go(func() { l.relay(server, client, func([]byte) bool { return !l.doomed.Load() }) })
	}
}

func (l *link) relay(from, to net.Conn, passes func([]byte) bool) {
	defer l.cut()
	flying, landed := make(chan packet, 1024), make(chan struct{})
	go func() {
		defer close(landed)
		l.deliver(flying, to)
	}()
	defer func() {
		close(flying)
		<-landed
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		for l.stalled.Load() {
			select {
			case <-l.done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
		if err != nil || !passes(buffer[:n]) {
			return
		}
		flying <- packet{bytes.Clone(buffer[:n]), time.Now().Add(l.delay)}
	}
}

type packet struct {
	data []byte
	due  time.Time
}

func (l *link) deliver(flying <-chan packet, to net.Conn) {
	for p := range flying {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			l.cut()
		}
	}
}
