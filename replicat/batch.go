package replicat

import (
	"cmp"
	"slices"
	"sort"
	"time"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/slab"
	"github.com/trailgate/trailgate/trail"
)

// batch is what the feed hands to the applier: whole transactions, or a piece
// of one that is too large to hold. The last piece has the transaction's commit.
type batch struct {
	changes      []change
	transactions []transaction
	// piece is set on every piece, and abandoned if the pieces are void.
	piece, abandoned bool
	// full is set if it ends for its size, and so more is likely to be waiting.
	full bool
	// directs is set if it may have a directive, and alters if that may be a schema change.
	directs, alters bool
	// part, if it is set, commits a piece: so many of the transaction's changes in the trail are then done.
	part int
	// upcoming is a piece's commit, if the feed has looked ahead for it.
	upcoming *trail.Commit
	// position is that of the last change.
	position trail.Position
	// heartbeat is the last among the transactions, if there is one.
	heartbeat heartbeat.Arrival
	draft     draft

	bytes, wholeBytes int // of all changes; of those in whole transactions
	text              slab.Slab[byte]
	values            slab.Slab[trail.Value]
}

type change struct {
	op               trail.Op
	number           uint32 // among all of its transaction in the trail
	table            *trail.Table
	old, new, tokens []trail.Value
	directive        *trail.Directive
	truncate         *trail.Truncate
	position         trail.Position
	first, last      bool // of those that are wanted of its transaction
	warned           bool // of a truncate that is left out; a retry meets it again
}

type transaction struct {
	commit     trail.Commit
	position   trail.Position
	start, end int // in batch.changes
	skipped    bool
}

// What a batch counts beyond the values' text. A change is held twice: as it
// was read, and as it is planned.
const (
	valueBytes       = int(unsafe.Sizeof(trail.Value{}))
	changeBytes      = 2 * int(unsafe.Sizeof(change{}))
	transactionBytes = int(unsafe.Sizeof(transaction{}))
)

func (b *batch) reset() {
	clear(b.changes)
	b.text.Reset()
	b.values.Reset()
	b.draft.steps = nil
	*b = batch{changes: b.changes[:0], transactions: b.transactions[:0], draft: b.draft, text: b.text, values: b.values}
}

// add copies the change's values.
func (b *batch) add(c change) {
	c.old, c.new = b.keep(c.old), b.keep(c.new)
	if c.tokens != nil {
		c.tokens = b.keep(c.tokens)
	}
	b.directs, b.alters = b.directs || c.directive != nil, b.alters || c.op == trail.OpSchema
	b.changes, b.bytes = append(b.changes, c), b.bytes+changeBytes
}

func (b *batch) keep(row []trail.Value) []trail.Value {
	size := 0
	for _, v := range row {
		size += len(v.Text)
	}
	b.bytes += size + len(row)*valueBytes
	kept, text := b.values.Take(len(row)), b.text.Take(size)
	for i, v := range row {
		if kept[i] = v; v.Kind == trail.Text {
			n := copy(text, v.Text)
			kept[i].Text, text = text[:n:n], text[n:]
		}
	}
	return kept
}

// whole returns how many changes belong to whole transactions.
func (b *batch) whole() int {
	if len(b.transactions) == 0 {
		return 0
	}
	return b.transactions[len(b.transactions)-1].end
}

func (b *batch) commit(rec *trail.Record, skipped bool) {
	if n := len(b.changes); n > b.whole() {
		b.changes[n-1].last = true
	}
	b.transactions = append(b.transactions, transaction{commit: *rec.Commit, position: rec.Position, start: b.whole(), end: len(b.changes), skipped: skipped})
	b.bytes += transactionBytes
	b.wholeBytes = b.bytes
}

// transactionOf returns the index of the transaction that a change belongs to.
func transactionOf(transactions []transaction, change int) int {
	return sort.Search(len(transactions), func(i int) bool { return transactions[i].end > change })
}

// row returns a change as mappings see it.
func (b *batch) row(i int) mapping.Row {
	c, commit := &b.changes[i], b.upcoming
	if n := transactionOf(b.transactions, i); n < len(b.transactions) {
		commit = &b.transactions[n].commit
	}
	return mapping.Row{Op: c.op, Old: c.old, New: c.new, Tokens: c.tokens, Commit: commit, Position: c.position, First: c.first, Last: c.last}
}

// nextDirective returns the first among b.changes[start:end], or end.
func (b *batch) nextDirective(start, end int) int {
	for ; b.directs && start < end; start++ {
		if b.changes[start].directive != nil {
			return start
		}
	}
	return end
}

// isRow reports whether the change is an insert, an update or a delete.
func (c *change) isRow() bool { return c.op != trail.OpTruncate && c.directive == nil }

// subject is the table that a change is counted under.
func (c *change) subject() *trail.Table {
	if c.op == trail.OpTruncate {
		return c.truncate.Tables[0]
	}
	return c.table
}

// dropOpen forgets the changes that follow the last whole transaction. Their
// memory stays in use until reset, so it still counts.
func (b *batch) dropOpen() {
	b.changes, b.wholeBytes = slices.Delete(b.changes, b.whole(), len(b.changes)), b.bytes
}

func (b *batch) log(p *live.Process, begun time.Time, more ...any) {
	level := hclog.Debug
	if p.Params().Apply.Trace {
		level = hclog.Info
	}
	p.Log.Log(level, "batch", append([]any{"transactions", len(b.transactions), "changes", len(b.changes), "took", time.Since(begun)}, more...)...)
}

func (b *batch) trace(p *live.Process) {
	for i := 0; i < len(b.changes) && p.Orders().Tracing(); i++ {
		c, commit := &b.changes[i], cmp.Or(b.row(i).Commit, &trail.Commit{})
		p.Trace(live.Change{XID: commit.XID, Op: c.op, Table: c.table, Truncate: c.truncate, Position: commit.ID, Time: commit.Time})
	}
}
