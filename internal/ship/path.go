package ship

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/paramfile"
)

// RunPath runs a DISTPATH until ctx ends, which is a clean stop, or until a fault that will
// not pass. With once, it returns when it has delivered all that the trail held at its start. Log may be nil.
func RunPath(ctx context.Context, h home.Home, typed string, once bool, log hclog.Logger) error {
	name, unlock, err := home.Claim(ctx, h.Paths(), typed)
	if err != nil {
		return err
	}
	defer unlock()
	saved, err := h.Paths().Load(name)
	if err != nil {
		return err
	}
	saved.Run.Begin(saved.Delivered.Position)
	if err = h.Announce(name); err == nil {
		err = h.Paths().Save(name, saved)
	}
	if err == nil {
		err = live.Run(ctx, h, paramfile.Path, name, log, func(ctx context.Context, p *live.Process) error {
			s, err := SenderOf(h, saved, p)
			if err == nil && once {
				err = h.CheckTrailExists(saved.Trail)
			}
			if err != nil {
				return err
			}
			return Fleet{s}.Alone(ctx, once, func(now State) error {
				saved.Delivered = now.Delivery
				saved.Run.Checkpoint(now.Lag)
				return h.Paths().Save(name, saved)
			})
		})
	}
	err = saved.Run.End(err, once)
	return errors.Join(err, h.Paths().Save(name, saved))
}

// SenderOf returns a DISTPATH's.
func SenderOf(h home.Home, path home.Path, p *live.Process) (*Sender, error) {
	s := &Sender{Files: h.Files(path.Trail), FirstSeq: path.FirstSeq, Delay: time.Duration(path.DelaySeconds) * time.Second, Live: p}
	if s.Recall(path.Delivered); bucket.IsURL(path.Target) {
		s.To = bucket.NewArchive(path.Target, s.Files)
		return s, nil
	}
	remote, err := ParseRemote(path.Target)
	remote.TokenFile, remote.CAFile = path.TokenFile, path.CAFile
	s.To = remote.In(h)
	return s, err
}
