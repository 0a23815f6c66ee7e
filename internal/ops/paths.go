package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/dial"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/ship"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// defaultDelay bounds what a bucket lacks, at a request every few seconds.
const defaultDelay = 5

// settlePath checks what a command has said of a path, and spells its trail and target in full.
func settlePath(p *home.Path) error {
	if u, err := url.Parse(p.Trail); err == nil && u.Scheme == "trail" {
		if own, _ := os.Hostname(); !dial.IsLoopback(u.Hostname()) && !strings.EqualFold(u.Hostname(), own) {
			return fmt.Errorf("a path sends a trail of its own home, whatever %s is: write the SOURCE as %s", u.Hostname(), ship.PrefixIn(u))
		}
		p.Trail = ship.PrefixIn(u)
	}
	if strings.Contains(p.Trail, "://") || p.Trail == "" {
		return errors.New("a SOURCE is a trail of this machine, such as dirdat/sa; a Replicat or a pump can read one in a bucket")
	}
	if err := checkPrefix(p.Trail); err != nil {
		return err
	}
	if !bucket.IsURL(p.Target) {
		if p.DelaySeconds != 0 {
			return errors.New("MAXDELAY is for a bucket: a Manager gets each block at once")
		}
		remote, err := ship.ParseRemote(p.Target)
		if err == nil && !remote.TLS && p.CAFile != "" {
			err = errors.New("CAFILE is for TLS: begin the TARGET with https://")
		}
		return err
	}
	if p.TokenFile+p.CAFile != "" {
		return errors.New("TOKENFILE and CAFILE are for a Manager: a bucket takes the AWS variables, such as AWS_ACCESS_KEY_ID and AWS_CA_BUNDLE")
	}
	if strings.HasSuffix(p.Target, "/") || strings.Count(p.Target, "/") == 2 {
		p.Target = strings.TrimSuffix(p.Target, "/") + "/" + filepath.Base(p.Trail)
	}
	p.DelaySeconds = cmp.Or(p.DelaySeconds, defaultDelay)
	return bucket.Check(p.Target)
}

// AddPath creates a DISTPATH, and returns it as it is stored.
func (a Admin) AddPath(ctx context.Context, name string, p home.Path) (home.Path, error) {
	if err := settlePath(&p); err != nil {
		return p, err
	}
	if err := a.Home.Confine(syntax.Path{Name: p.Trail, Folder: "dirdat"}); a.Caller != "" && err != nil { // it may have come as a URL
		return p, err
	}
	a.warnOfNoTrail(p.Trail)
	p.Setup.Added = time.Now().UTC()
	return p, a.add(ctx, name, func() error { return a.Home.Paths().Save(name, p) })
}

func (a Admin) warnOfNoTrail(prefix string) {
	if a.Home.CheckTrailExists(prefix) != nil {
		a.Log.Warn("there are no files at " + prefix + " yet, and no Extract of this home writes there")
	}
}

// AlterPath gives a stopped DISTPATH what is set in change.
func (a Admin) AlterPath(ctx context.Context, name string, change home.Path) error {
	return edit(ctx, a.Home.Paths(), name, func(p *home.Path) error {
		if change.Target != "" && change.Target != p.Target {
			if bucket.IsURL(change.Target) != bucket.IsURL(p.Target) {
				p.TokenFile, p.CAFile, p.DelaySeconds = "", "", 0
			}
			p.Target, p.Delivered = change.Target, home.Delivery{}
		}
		p.TokenFile, p.CAFile, p.DelaySeconds = cmp.Or(change.TokenFile, p.TokenFile), cmp.Or(change.CAFile, p.CAFile), cmp.Or(change.DelaySeconds, p.DelaySeconds)
		p.Setup.Report, p.Setup.Description = cmp.Or(change.Setup.Report, p.Setup.Report), cmp.Or(change.Setup.Description, p.Setup.Description)
		return settlePath(p)
	})
}

func (a Admin) validatePath(ctx context.Context, g Group) error {
	p, err := a.Home.Paths().Load(g.Name)
	if err != nil {
		return err
	}
	return a.withParams(g, func(params *paramfile.File) error {
		s, err := ship.SenderOf(a.Home, p, live.Detached(params, nil))
		if err = cmp.Or(err, a.Home.CheckTrailExists(p.Trail)); err != nil {
			return err
		}
		return s.Probe(ctx, "")
	})
}

// AddPump creates an Extract that reads a trail, and returns where it begins.
func (a Admin) AddPump(ctx context.Context, group, prefix string, p Place, setup home.Setup) (start home.Start, err error) {
	if err := checkPrefix(prefix); err != nil {
		return start, err
	}
	a.warnOfNoTrail(prefix)
	setup.Added = time.Now().UTC()
	err = a.add(ctx, group, func() (err error) {
		if p != (Place{}) {
			if start, err = a.locate(prefix, p); err != nil {
				return err
			}
		}
		return a.Home.Extracts().Save(group, home.Extract{Upstream: &home.Upstream{Trail: prefix, Begin: start}, Setup: setup})
	})
	return start, err
}

// MovePump makes a stopped pump skip ahead, and returns to where.
func (a Admin) MovePump(ctx context.Context, group string, p Place) (start home.Start, err error) {
	err = edit(ctx, a.Home.Extracts(), group, func(e *home.Extract) (err error) {
		up := e.Upstream
		switch {
		case up == nil:
			return fmt.Errorf("%s reads a database, which has no files: give BEGIN, LSN or EOF", group)
		case up.Passthru:
			return fmt.Errorf("%s has run under PASSTHRU, and a copy can have no gap: add a new pump, with a new RMTTRAIL", group)
		case p.File != nil && !p.InFile:
			p.File = &trail.Position{Seq: up.At.Seq, Offset: p.File.Offset}
		}
		if start, err = a.locate(up.Trail, p); err != nil {
			return err
		}
		if (home.Replicat{Position: e.Position, Committed: e.Committed}).HasPassed(start) || start.IsZero() && !e.Position.IsZero() {
			return fmt.Errorf("%s is beyond that, and its trails cannot go back: add a new pump, with new trails", group)
		}
		up.Begin = start
		return a.approvef("Pump %s will never pass on %s, as far as it has not yet.", group, start.Skips())
	})
	return start, err
}

// neededBySenders returns the first file of a trail that a path or a pump needs, and whether it has any such.
func (a Admin) neededBySenders(prefix string) (needed uint32, read bool, err error) {
	groups, err := a.Groups()
	files, needed := a.Home.Files(prefix), uint32(math.MaxUint32)
	info, unread := files.Describe()
	delivered := func(d home.Delivery, first uint32) uint32 {
		if d.TrailID != info.ID {
			return first
		}
		return d.At.Seq
	}
	err = cmp.Or(err, unread)
	for i := 0; i < len(groups) && err == nil; i++ {
		var p home.Path
		var e home.Extract
		if g := groups[i]; g.Process == paramfile.Path {
			p, err = a.Home.Paths().Load(g.Name)
		} else if g.Process == paramfile.Extract {
			e, err = a.Home.Extracts().Load(g.Name)
		}
		var first uint32
		switch up := e.Upstream; {
		case p.Trail != "" && a.Home.SamePath(p.Trail, prefix):
			first = delivered(p.Delivered, p.FirstSeq)
		case up == nil || !a.Home.SamePath(up.Trail, prefix):
			continue
		case up.Passthru:
			first = delivered(home.Delivery{TrailID: up.TrailID, At: up.At}, 0)
		default:
			first, err = neededBy(files, home.Replicat{TrailID: up.TrailID, Position: e.Position})
		}
		needed, read = min(needed, first), true
	}
	return needed, read, err
}
