package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/trailgate/trailgate/extract/internal/binrows"
	"github.com/trailgate/trailgate/trail"
)

// An XA transaction's changes are logged when it is prepared, and count only from its commit, which is logged apart.

// mostHeld is the room for all that are prepared at one time.
const mostHeld = 64 << 20

type branches struct {
	open     *branch
	prepared map[string]*branch
	// released is the one that the open transaction commits.
	released *branch
	held     int
}

type branch struct {
	id string
	// before is where a start must read from to have it again.
	before mark
	events []byte
	tables map[trail.Name]bool
	// lost is set if its events had no room.
	lost bool
}

func (x *branches) hold(e event) error {
	b := x.open
	if e.kind() == replication.TABLE_MAP_EVENT {
		m, err := binrows.ReadMap(e.body())
		if b.tables[m.Name] = true; err != nil {
			return err
		}
	}
	if b.lost = b.lost || x.held+len(e) > mostHeld; b.lost {
		x.held, b.events = x.held-len(b.events), nil
	} else {
		x.held, b.events = x.held+len(e), appendNested(b.events, e)
	}
	return nil
}

func (x *branches) drop(b *branch) {
	if x.open = nil; b != nil {
		x.held -= len(b.events)
		delete(x.prepared, b.id)
	}
}

// direct takes one of the statements that the server words itself.
func (r *reader) direct(sql string) item {
	verb, id, _ := strings.Cut(strings.TrimPrefix(sql, "XA "), " ")
	switch verb {
	case "START":
		r.txn.lasting, r.xa.open = true, &branch{id: id, before: r.clone(), tables: map[trail.Name]bool{}}
	case "COMMIT":
		return r.release(r.xa.prepared[id])
	case "ROLLBACK":
		r.txn.over = true
		r.xa.drop(r.xa.prepared[id])
	}
	return item{}
}

func (r *reader) prepare(onePhase bool) item {
	b := r.xa.open
	if onePhase {
		return r.release(b)
	}
	if r.txn.over, r.xa.open = true, nil; b != nil {
		r.xa.prepared[b.id] = b
	}
	return item{}
}

func (r *reader) release(b *branch) item {
	r.txn.over, r.xa.released = true, b
	switch r.xa.drop(b); {
	case b == nil:
		return item{kind: untold, cause: errors.New("an XA transaction commits that was prepared before the Extract's start in the binlog, so its changes are not known")}
	case b.lost:
		return item{kind: untold, tables: slices.Collect(maps.Keys(b.tables)), cause: fmt.Errorf("it is part of an XA transaction, and those that are prepared may have %d MB of changes in all", mostHeld>>20)}
	}
	r.nested.from = bytes.NewReader(b.events)
	return item{}
}

// resumable is the latest mark from which all that has yet to commit would be read.
func (r *reader) resumable() mark {
	from := &r.mark
	for _, b := range r.xa.prepared {
		if b.before.lsn() < from.lsn() {
			from = &b.before
		}
	}
	if b := r.xa.released; b != nil && b.before.lsn() < from.lsn() {
		from = &b.before
	}
	return from.clone()
}
