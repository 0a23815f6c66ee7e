package scripted

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

// slot numbers its records from 2: BEGIN, each row and COMMIT take one each.
type slot struct {
	name, plugin string
	identities   map[uint32]byte // as they were when it was made
	log          []transaction
	acknowledged uint64
}

type transaction struct {
	commit  uint64
	xid     uint32
	time    time.Time
	changes []change
}

func (s *slot) end() uint64 {
	if len(s.log) == 0 {
		return 1
	}
	return s.log[len(s.log)-1].commit
}

func (c *session) createSlot(ctx context.Context, words []string) error {
	// CREATE_REPLICATION_SLOT name LOGICAL plugin NOEXPORT_SNAPSHOT ;
	if len(words) != 6 || words[2] != "LOGICAL" || words[3] == "pgoutput" {
		c.violate("not every release can stream from this slot: %v", words)
	}
	made := &slot{name: words[1], plugin: words[3], identities: map[uint32]byte{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.db.Exec(ctx, `INSERT INTO yb_slots (slot_name, plugin) VALUES ($1, $2)`, made.name, made.plugin); err != nil {
		return err
	}
	var oid uint32
	var identity byte
	rows, _ := c.db.Query(ctx, `SELECT oid, yb_identity(oid) FROM pg_class WHERE relkind = 'r'`)
	if _, err := pgx.ForEachRow(rows, []any{&oid, &identity}, func() error { made.identities[oid] = identity; return nil }); err != nil {
		return err
	}
	c.slots[made.name] = made
	return c.ready(
		&pgproto3.RowDescription{Fields: make([]pgproto3.FieldDescription, 4)},
		&pgproto3.DataRow{Values: [][]byte{[]byte(made.name), []byte("0/2"), nil, []byte(made.plugin)}},
		&pgproto3.CommandComplete{CommandTag: []byte("CREATE_REPLICATION_SLOT")})
}

// Commit adds a transaction to every slot. Each change is written as in
//
//	update t1 O[2,defg,t] N[2,n,f]
//
// where n is NULL, u is a column that is left out, and x*9 is x nine times.
// "raw text" is sent as it is.
func (s *Server) Commit(changes ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := transaction{time: time.Now()}
	for _, text := range changes {
		c, err := parseChange(context.Background(), s.db, text)
		if err != nil {
			return err
		}
		t.changes = append(t.changes, c)
	}
	for _, slot := range s.slots {
		t.commit, t.xid = slot.end()+uint64(len(changes))+2, uint32(len(slot.log)+2)
		slot.log = append(slot.log, t)
	}
	return nil
}

// acknowledge also advances the restart time of a slot that is idle, though
// without the minute that this takes on a cluster.
func (s *Server) acknowledge(ctx context.Context, slot *slot, lsn uint64, frozen bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lsn != 0 && !slices.ContainsFunc(slot.log, func(t transaction) bool { return t.commit == lsn }) {
		s.violations = append(s.violations, "a position that is no commit's was acknowledged")
	}
	slot.acknowledged = max(slot.acknowledged, lsn)
	_, err := s.db.Exec(context.WithoutCancel(ctx), `
		UPDATE yb_slots SET confirmed_flush_lsn = ('0/' || to_hex(greatest($2::int, 2)))::pg_lsn,
		  yb_restart_commit_ht = CASE WHEN $3 THEN (extract(epoch FROM now()) * 1000000)::int8 << 12 ELSE yb_restart_commit_ht END
		WHERE slot_name = $1`, slot.name, slot.acknowledged, max(slot.acknowledged, 1) >= slot.end() && !frozen)
	return err
}
