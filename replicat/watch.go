package replicat

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/trail"
)

// Without word of a change, a feed that follows looks for more after shortestNap,
// and ever less often. Writes from another machine to a shared folder bring none.
const (
	shortestNap = 2 * time.Millisecond
	longestNap  = 250 * time.Millisecond
)

// watch tells when a trail may have grown.
type watch struct {
	watcher *fsnotify.Watcher // nil if the system has none to give
	stirred chan struct{}
	ended   chan struct{}
}

func watchTrail(files trail.Files, log hclog.Logger) *watch {
	w := &watch{stirred: make(chan struct{}, 1), ended: make(chan struct{})}
	prefix := filepath.Clean(files.String())
	var err error
	if w.watcher, err = fsnotify.NewWatcher(); err == nil {
		go w.relay(prefix)
		err = w.watcher.Add(filepath.Dir(prefix))
	}
	if err != nil {
		log.Info("the trail's folder cannot be watched, so new changes may wait for "+longestNap.String(), "cause", err)
	}
	return w
}

func (w *watch) relay(prefix string) {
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

func (w *watch) wait(ctx context.Context, nap time.Duration) {
	select {
	case <-w.stirred:
	case <-time.After(nap):
	case <-ctx.Done():
	}
}

func (w *watch) close() {
	if w.watcher != nil {
		_ = w.watcher.Close() // it only gives back a descriptor
		<-w.ended
	}
}
