package load

import (
	"context"
	"errors"
)

// worker reads over one connection.
type worker struct {
	*copier
	reader  Reader
	refused map[*Table]bool
	chunk   Chunk
}

func (w *worker) copy(ctx context.Context, t *Table, first bool) (err error) {
	defer func() {
		if err != nil {
			w.update(func() { t.state = over })
		}
		if left := w.reader.Leave(ctx); left != nil && (err == nil || errors.Is(err, ErrStale)) {
			err = left
		}
	}()
	if first {
		err = w.open(ctx, t)
	} else if joined, err := w.reader.Join(ctx, t); !joined {
		// It would wait behind a statement that waits for the first worker, and keep that from ending the table.
		w.refused[t] = true
		return err
	}
	if err != nil {
		return err
	}
	return w.readParts(ctx, t)
}

func (w *worker) open(ctx context.Context, t *Table) error {
	parts, err := w.reader.Open(ctx, t)
	if err == nil {
		err = w.sink.Begin(ctx, t)
	}
	if err == nil {
		w.update(func() { t.state, t.parts = reading, parts })
	}
	return err
}

// readParts ends the table if this worker is the last to leave it.
func (w *worker) readParts(ctx context.Context, t *Table) (err error) {
	var part string
	var last bool
	take := func() {
		if part = ""; t.state == reading && len(t.parts) > 0 {
			part, t.parts = t.parts[0], t.parts[1:]
			t.readers++
		} else if last = t.state == reading && t.readers == 0; last {
			t.state = over
		}
	}
	for w.update(take); part != ""; w.update(func() { t.readers--; take() }) {
		if err := w.read(ctx, t, part); err != nil {
			return err
		}
	}
	if last {
		return w.sink.End(ctx, t)
	}
	return nil
}

func (w *worker) read(ctx context.Context, t *Table, part string) error {
	const chunkBytes = 2 << 20
	w.chunk.reset(len(t.Layout.Columns))
	err := w.reader.Read(ctx, t, part, func(row [][]byte, fault error) (err error) {
		if fault != nil {
			var one Chunk
			one.reset(len(row))
			one.add(row)
			return w.sink.Reject(ctx, t, one.Row(0), fault)
		}
		if w.chunk.add(row); w.chunk.Len() == w.FetchSize || w.chunk.Bytes >= chunkBytes {
			err = w.sink.Rows(ctx, t, &w.chunk)
			w.chunk.reset(w.chunk.width)
		}
		return err
	})
	if err != nil || w.chunk.Len() == 0 {
		return err
	}
	return w.sink.Rows(ctx, t, &w.chunk)
}
