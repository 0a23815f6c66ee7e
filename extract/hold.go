package extract

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/trailgate/trailgate/extract/internal/spool"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/trail"
)

// hold keeps a table's changes while it is being loaded. It need not outlive the
// process: a load that is cut short begins again, from a later snapshot.
type hold struct {
	queue   *spool.Queue
	layouts []*trail.Table
	// These count changes: all, those of whole transactions, and the first ones, which the snapshot has.
	added, whole, loaded int
	// void are the ranges of abandoned ones.
	void [][2]int
	// ends are the commits that came before the hand-over was known.
	ends []end
	// altered is the last transaction that truncated the table or changed its definition.
	altered  *trail.Commit
	altering bool // the open one does
	asked    bool // for again, by RELOAD TABLE
}

type end struct {
	commit trail.Commit
	whole  int
}

// add queues op(1) maker(1) layout(uvarint), then the old and the new row. A row is a count and its values, each a kind, a length and its text.
func (h *hold) add(rec *trail.Record, maker rule.Maker, buffer []byte) ([]byte, error) {
	if n := len(h.layouts); n == 0 || h.layouts[n-1] != rec.Table {
		h.layouts = append(h.layouts, rec.Table)
	}
	buffer = binary.AppendUvarint(append(buffer[:0], byte(rec.Op), byte(maker)), uint64(len(h.layouts)-1))
	for _, row := range [][]trail.Value{rec.Old, rec.New} {
		buffer = binary.AppendUvarint(buffer, uint64(len(row)))
		for _, v := range row {
			buffer = append(binary.AppendUvarint(append(buffer, byte(v.Kind)), uint64(len(v.Text))), v.Text...)
		}
	}
	h.added++
	return buffer, h.queue.Add(buffer)
}

func (h *hold) commit(c *trail.Commit, handover home.Point) {
	if h.altering {
		h.altered, h.altering = new(*c), false
	}
	if h.whole = h.added; handover.IsZero() {
		h.ends = append(h.ends, end{*c, h.whole})
	} else if !handover.Precedes(c) {
		h.loaded = h.whole
	}
}

func (h *hold) abandon() {
	h.void, h.whole, h.altering = append(h.void, [2]int{h.whole, h.added}), h.added, false
}

func (h *hold) learn(handover home.Point) {
	for _, e := range h.ends {
		if !handover.Precedes(&e.commit) {
			h.loaded = e.whole
		}
	}
	h.ends = nil
}

// stale reports whether the table is no longer as the snapshot has it.
func (h *hold) stale(handover home.Point) bool {
	return h.asked || h.altered != nil && handover.Precedes(h.altered)
}

// release visits the changes that follow the hand-over. The queue's bytes are this process's own.
func (h *hold) release(visit func(*trail.Record, rule.Maker) error) error {
	var rec trail.Record
	for i := 0; ; i++ {
		data, err := h.queue.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for len(h.void) > 0 && i >= h.void[0][1] {
			h.void = h.void[1:]
		}
		if i < h.loaded || len(h.void) > 0 && i >= h.void[0][0] {
			continue
		}
		maker := rule.Maker(data[1])
		rec.Op, data = trail.Op(data[0]), data[2:]
		number := func() int {
			n, size := binary.Uvarint(data)
			data = data[size:]
			return int(n)
		}
		rec.Table = h.layouts[number()]
		for _, row := range []*[]trail.Value{&rec.Old, &rec.New} {
			*row = (*row)[:0]
			for range number() {
				v := trail.Value{Kind: trail.Kind(number())}
				if n := number(); v.Kind == trail.Text {
					v.Text, data = data[:n], data[n:]
				}
				*row = append(*row, v)
			}
		}
		if err := visit(&rec, maker); err != nil {
			return err
		}
	}
}
