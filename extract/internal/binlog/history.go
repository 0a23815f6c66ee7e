package binlog

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// keeper stores the history now and then, behind the checkpoint. That holds a whole catalog, so it is too large to be part of each.
type keeper struct {
	records home.Records[home.History]
	group   string
	saved   mark
	// adoptions are all since the stream was opened. A mark counts those that precede it.
	adoptions []home.Adoption

	// candidate may be saved once the trails hold all up to needs.
	candidate *mark
	needs     uint64
	due       time.Time
}

func loadHistory(h home.Home, group string) (*keeper, error) {
	k := &keeper{records: h.Histories(), group: group}
	stored, err := k.records.Load(group)
	if err == nil {
		k.saved.catalog, k.adoptions = stored.Catalog, stored.Adoptions
		k.saved.place, err = placeOf(stored.Place)
	}
	return k, err
}

func (k *keeper) save(m mark) error {
	err := k.records.Save(k.group, home.History{Place: m.stored(), Catalog: m.catalog, Adoptions: k.adoptions[m.adopted:]})
	if err == nil {
		k.saved = m
	}
	return err
}

// confirm spends a fiftieth of the time at most.
func (k *keeper) confirm(r *reader, durable uint64) error {
	if time.Now().Before(k.due) {
		return nil
	}
	if k.candidate == nil || r.lsn() <= durable {
		m := r.resumable()
		k.candidate, k.needs = &m, r.lsn()
	}
	if k.needs > durable {
		return nil
	}
	m, started := *k.candidate, time.Now()
	// A dump cannot be asked for from past 4 GB.
	if k.candidate = nil; m.lsn() < k.saved.lsn() || m.stored() == k.saved.stored() || !m.ByGTID && m.Offset > math.MaxUint32 {
		return nil
	}
	err := k.save(m)
	k.due = time.Now().Add(max(5*time.Second, 50*time.Since(started)))
	return err
}

// adopt has the history take tables as they are now, once it gets there.
func (s *stream) adopt(ctx context.Context, names ...trail.Name) error {
	k, before := s.history, len(s.history.adoptions)
	awaited := map[trail.Name]bool{}
	for _, a := range k.adoptions[s.log.adopted:] {
		awaited[a.Table.Name] = true
	}
	for _, name := range slices.DeleteFunc(names, func(name trail.Name) bool { return awaited[name] }) {
		a, err := s.adoption(ctx, name)
		if err != nil {
			return err
		}
		if a.Table != nil {
			k.adoptions = append(k.adoptions, a)
		}
	}
	if len(k.adoptions) == before {
		return nil
	}
	return k.save(k.saved)
}

// adoption has no table if there is none to be seen.
func (s *stream) adoption(ctx context.Context, name trail.Name) (a home.Adoption, err error) {
	switch err = s.conn.Exec(ctx, "SET lock_wait_timeout = 10", "START TRANSACTION", pinning(name)); {
	case mysql.IsAbsent(err), mysql.Code(err) == wire.ER_TABLEACCESS_DENIED_ERROR:
		err = nil
	case err == nil:
		a, err = s.pinned(ctx, name)
	}
	if err != nil {
		return a, err
	}
	return a, s.conn.Exec(ctx, "ROLLBACK")
}

// pinned reads the table again where no lock holds it still.
func (s *stream) pinned(ctx context.Context, name trail.Name) (a home.Adoption, err error) {
	if a.Table, err = s.conn.Table(ctx, name); err == nil {
		a.At, err = s.End(ctx)
	}
	if err != nil || !s.conn.OceanBase {
		return a, err
	}
	again, err := s.conn.Table(ctx, name)
	if err == nil && !reflect.DeepEqual(a.Table, again) {
		err = fmt.Errorf("%w: %s is being altered", session.ErrInterrupted, name)
	}
	return a, err
}

// pinning keeps a table of MySQL's from being altered until the transaction ends.
func pinning(name trail.Name) string { return "SELECT 1 FROM " + mysql.Quoted(name) + " LIMIT 0" }

// takeAdoptions comes between transactions, when the next one's time is known.
func (s *stream) takeAdoptions() {
	r, catalog := s.log, s.log.catalog
	for ; r.adopted < len(s.history.adoptions); r.adopted++ {
		a := s.history.adoptions[r.adopted]
		if !a.At.IsAt(r.id()) && (a.At.LSN != 0 || r.txn.time.Before(a.At.Time)) {
			break
		}
		if catalog == r.catalog {
			catalog = catalog.Clone()
		}
		catalog.Put(a.Table)
	}
	r.catalog = catalog
}
