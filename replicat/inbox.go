package replicat

import (
	"cmp"
	"context"
)

// inbox is a feed as its consumer sees it.
type inbox struct {
	batches <-chan *batch
	// done gives back a batch that has been dealt with.
	done func(*batch)
}

func (in inbox) each(consume func(*batch) error) error {
	for b := range in.batches {
		if err := consume(b); err != nil {
			return err
		}
		in.done(b)
	}
	return nil
}

// serve runs the feed for a consumer that holds up to f.held batches at a time.
// A fault in the trail is returned only when all that precedes it has been consumed.
func (f *feed) serve(ctx context.Context, consume func(inbox) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.full, f.free = make(chan *batch), make(chan *batch, f.batches())
	for range f.batches() {
		f.free <- &batch{}
	}
	f.renew()
	f.room = firstBatchBytes
	f.tune()
	var readErr error
	go func() {
		defer close(f.full)
		readErr = f.run(ctx)
	}()
	err := consume(inbox{f.full, func(b *batch) {
		f.progress.hold(-1)
		f.free <- b
	}})
	cancel()
	for b := range f.full {
		f.free <- b
	}
	return cmp.Or(err, readErr)
}

// batches is how many exist. Beyond those held, one is being filled, and one takes an open transaction over.
func (f *feed) batches() int { return f.held + 2 }
