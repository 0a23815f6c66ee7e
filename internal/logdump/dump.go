package logdump

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/growth"
	"github.com/trailgate/trailgate/trail"
)

// Options say which of a trail's changes to show, and how.
type Options struct {
	Files  trail.Files
	Filter Filter
	Start  trail.Start
	// From, if it is set, takes the place of Start.
	From *trail.Position
	// Stops reports whether a transaction lies beyond those that are wanted.
	Stops func(*trail.Commit) bool
	// Limit is 0 for none.
	Limit                            int
	Uncommitted, Follow, Count, JSON bool

	Out io.Writer
	Log hclog.Logger

	watch *growth.Watch
}

func (o Options) scanner() (s *scanner, err error) {
	var from trail.Position
	if o.From != nil {
		id, err := o.Files.Before(*o.From)
		if o.Start, from = trail.After(id), *o.From; err != nil {
			return nil, err
		}
	}
	start, cut := earliest(o.Files, o.Start)
	if cut {
		o.Log.Info("earlier files are not here, so this starts with the first whole transaction")
	}
	s = newScanner(o.Files, start)
	s.uncommitted, s.from = o.Uncommitted, from
	return s, nil
}

// Dump prints the changes, or their counts. With Follow, the end of ctx is no failure.
func Dump(ctx context.Context, o Options) error {
	s, err := o.scanner()
	if err != nil {
		return err
	}
	defer s.reader.Close()
	if o.Follow {
		o.watch = growth.Of(o.Files, o.Log)
		defer o.watch.Close()
	}
	p, counts := &printer{Writer: bufio.NewWriter(o.Out), files: o.Files, json: o.JSON}, tally{}
	for n := 0; err == nil && (o.Limit == 0 || n < o.Limit); s.advance() {
		var c change
		if c, err = o.await(ctx, s, p); err != nil || c.commit != nil && o.Stops(c.commit) {
			break
		}
		if !o.Filter.passes(c) {
			continue
		}
		if n++; o.Count {
			counts.add(c, &o.Filter)
		} else {
			err = p.change(c)
		}
	}
	if err = o.explain(err, s); err == nil && o.Count {
		err = p.tally(counts, true)
	}
	return errors.Join(err, p.Flush())
}

func (o Options) await(ctx context.Context, s *scanner, p *printer) (change, error) {
	for {
		c, err := s.peek(ctx)
		if !o.Follow || !errors.Is(err, trail.ErrEnd) {
			return c, err
		}
		if err := p.Flush(); err != nil {
			return c, err
		}
		o.watch.Wait(ctx, growth.LongestNap)
	}
}

func (o Options) explain(err error, s *scanner) error {
	switch {
	case o.Follow && errors.Is(err, context.Canceled):
		return nil
	case !errors.Is(err, trail.ErrEnd):
		return err
	case s.held != nil:
		o.Log.Info("the last transaction has no commit in these files; --uncommitted shows it")
	}
	return checkTail(s.reader.Tail())
}

func checkTail(tail trail.Tail) error {
	if tail.State == trail.Short {
		return fmt.Errorf("trail file %s, offset %d: the file is cut short, though later ones are here; copy it again", tail.File, tail.Position.Offset)
	}
	return nil
}
