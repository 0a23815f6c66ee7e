package extract

import (
	"time"

	"github.com/trailgate/trailgate/internal/stats"
)

// meter counts the open transaction's changes, which may yet be abandoned.
type meter struct {
	book    *stats.Book
	entries []stats.Entry
	// transaction tells a gauge whether its place among the entries still holds.
	transaction uint64
}

// gauge finds a flow's counts without a look-up for each change.
type gauge struct {
	flow        stats.Flow
	place       int
	transaction uint64
}

func (m *meter) counts(g *gauge) *stats.Counts {
	if g.transaction != m.transaction+1 {
		g.place, g.transaction = len(m.entries), m.transaction+1
		m.entries = append(m.entries, stats.Entry{Flow: g.flow})
	}
	return &m.entries[g.place].Counts
}

func (m *meter) commit() {
	m.book.Add(time.Now(), m.entries)
	m.abandon()
}

func (m *meter) abandon() {
	m.entries = m.entries[:0]
	m.transaction++
}
