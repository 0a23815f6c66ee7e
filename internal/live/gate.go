package live

import (
	"context"
	"sync"
	"time"
)

// Gate suspends the one goroutine that handles changes, between its pieces of work.
type Gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil unless the gate is closed
	inside bool
}

// TryEnter begins a piece of work, unless the gate is closed.
func (g *Gate) TryEnter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside = g.inside || g.opened == nil
	return g.opened == nil
}

// Enter ends the work in hand, and waits until the next may begin.
func (g *Gate) Enter(ctx context.Context) error {
	for {
		g.mu.Lock()
		opened := g.opened
		g.inside = opened == nil
		g.mu.Unlock()
		if opened == nil {
			return nil
		}
		select {
		case <-opened:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Leave ends a piece of work.
func (g *Gate) Leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside = false
}

// Closed reports whether Enter would wait.
func (g *Gate) Closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened != nil
}

// Close lets the work in hand go on.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *Gate) open() (wasClosed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if wasClosed = g.opened != nil; wasClosed {
		close(g.opened)
	}
	g.opened = nil
	return wasClosed
}

// drain reports whether the work in hand ends within a time.
func (g *Gate) drain(within time.Duration) bool {
	for deadline := time.Now().Add(within); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		g.mu.Lock()
		inside := g.inside
		g.mu.Unlock()
		if !inside {
			return true
		}
	}
	return false
}
