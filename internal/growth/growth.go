// Package growth waits for a trail to grow.
package growth

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/trail"
)

// Without word of a change, a reader that follows looks for more after ShortestNap,
// and ever less often. Writes from another machine to a shared folder bring none.
const (
	ShortestNap = 2 * time.Millisecond
	LongestNap  = 250 * time.Millisecond
)

// bucketNap is longer, since each look is paid for.
const bucketNap = 2 * time.Second

// Watch tells when a trail may have grown.
type Watch struct {
	watcher *fsnotify.Watcher // nil if the system has none to give
	stirred chan struct{}
	ended   chan struct{}
	remote  bool
}

// Of begins to watch a trail.
func Of(files trail.Files, log hclog.Logger) *Watch {
	w := &Watch{stirred: make(chan struct{}, 1), ended: make(chan struct{})}
	if w.remote = bucket.IsURL(files.String()); w.remote {
		return w
	}
	prefix := filepath.Clean(files.String())
	var err error
	if w.watcher, err = fsnotify.NewWatcher(); err == nil {
		go w.relay(prefix)
		err = w.watcher.Add(filepath.Dir(prefix))
	}
	if err != nil {
		log.Info("the trail's folder cannot be watched, so new changes may wait for "+LongestNap.String(), "cause", err)
	}
	return w
}

func (w *Watch) relay(prefix string) {
	defer close(w.ended)
	for {
		select {
		case event, open := <-w.watcher.Events:
			if !open {
				return
			}
			if !strings.HasPrefix(filepath.Base(event.Name), filepath.Base(prefix)) {
				continue
			}
		case <-w.watcher.Errors: // some events were lost
		}
		select {
		case w.stirred <- struct{}{}:
		default:
		}
	}
}

// Wait returns at word of a change, or after the nap.
func (w *Watch) Wait(ctx context.Context, nap time.Duration) {
	if w.remote {
		nap = bucketNap
	}
	select {
	case <-w.stirred:
	case <-time.After(nap):
	case <-ctx.Done():
	}
}

// Close ends the watch.
func (w *Watch) Close() {
	if w.watcher != nil {
		_ = w.watcher.Close() // it only gives back a descriptor
		<-w.ended
	}
}
