package binlog

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/extract/internal/mysqlddl"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// These logs are made up, for what a real server cannot be brought to write.

func eventOf(kind replication.EventType, body ...byte) event {
	e := append(make(event, headerSize), body...)
	e[4] = byte(kind)
	little.PutUint32(e[9:], uint32(len(e)))
	return e
}

func stating(sql string) event {
	return eventOf(replication.QUERY_EVENT, append(make([]byte, 14), sql...)...)
}

var (
	anonymous = eventOf(replication.ANONYMOUS_GTID_EVENT, make([]byte, 25)...)
	commit    = eventOf(replication.XID_EVENT, make([]byte, 8)...)
	// mapOfT is that of d.t (n int, j json, x decimal(9,2)).
	mapOfT = eventOf(replication.TABLE_MAP_EVENT, 7, 0, 0, 0, 0, 0, 0, 0, 1, 'd', 0, 1, 't', 0, 3, wire.MYSQL_TYPE_LONG, wire.MYSQL_TYPE_JSON, wire.MYSQL_TYPE_NEWDECIMAL, 3, 4, 9, 2, 7)
)

// insertOf has rows of n, [true] and 1.50.
func insertOf(n byte, rows int) event {
	row := []byte{0, n, 0, 0, 0, 8, 0, 0, 0, 2, 1, 0, 7, 0, 4, 1, 0, 0x80, 0, 0, 1, 50}
	return eventOf(replication.WRITE_ROWS_EVENTv2, append([]byte{7, 0, 0, 0, 0, 0, 0, 0, 2, 0, 3, 7}, slices.Repeat(row, rows)...)...)
}

func inserting(n byte, more ...event) []event {
	return append([]event{anonymous, stating("BEGIN"), mapOfT, insertOf(n, 1)}, more...)
}

// streamOver reads events that start at an offset, and then fails with io.EOF.
func streamOver(t testing.TB, offset uint64, events ...event) *stream {
	params, err := paramfile.Parse("e.prm", strings.NewReader("EXTRACT e\nTABLE d.t;"))
	catalog, _, parsed := mysqlddl.Statement{SQL: "CREATE TABLE d.t (n int, j json, x decimal(9,2))"}.Apply(mysql.NewCatalog(false))
	from, placed := placeOf(home.Place{File: "binlog.000002", Offset: offset})
	if err = errors.Join(err, parsed, placed); err != nil {
		t.Fatal(err)
	}
	b := &batch{err: io.EOF}
	for _, e := range events {
		offset += uint64(len(e))
		b.spans = append(b.spans, [2]int{b.Len(), b.Len() + len(e)})
		b.Write(e)
		little.PutUint32(b.Bytes()[b.Len()-len(e)+13:], uint32(offset))
	}
	conn := &mysql.Conn{Address: mysql.Address{Rules: mysql.Rules{Zone: time.UTC}}}
	values := mysql.NewValues(conn.Rules, func(context.Context) (*mysql.Conn, error) { return nil, io.EOF })
	s := newStream(source.Request{Params: params, Log: hclog.NewNullLogger(), Loops: func() *rule.Loops { return &rule.Loops{} }}, &keeper{})
	s.conn, s.values, s.wording = conn, values, values
	s.log = &reader{mark: mark{place: from, catalog: catalog}, conn: conn, dump: &dump{current: b}, offset: from.Offset, xa: branches{prepared: map[string]*branch{}}}
	s.history.adoptions = []home.Adoption{{At: home.Point{LSN: 1 << 62}, Table: catalog.Tables()[0]}} // so none is asked for
	return s
}

func transcript(s *stream) (lines []string) {
	for {
		rec, err := s.Next(context.Background())
		switch spoiled, is := errors.AsType[*source.Spoiled](err); {
		case is:
			lines = append(lines, "spoiled: "+spoiled.Cause.Error())
		case errors.Is(err, io.EOF):
			return lines
		case err != nil:
			return append(lines, err.Error())
		case rec == nil:
		case rec.Op == trail.OpInsert:
			lines = append(lines, fmt.Sprintf("%s %s %s", rec.New[0].Text, rec.New[1].Text, rec.New[2].Text))
		default:
			lines = append(lines, rec.Op.String())
		}
	}
}

func TestUnusualLogs(t *testing.T) {
	large := slices.Repeat([]event{insertOf(1, 1<<16)}, mostHeld>>20)
	for name, c := range map[string]struct {
		events []event
		want   []string
	}{
		"a rollback":                {slices.Concat(inserting(1, stating("ROLLBACK")), inserting(2, commit)), []string{"1 [true] 1.50", "abandon", "2 [true] 1.50", "commit"}},
		"a transaction with no end": {slices.Concat(inserting(1), inserting(2, commit)), []string{"1 ", "abandon", "2 ", "commit"}},
		"no GTID events":            {inserting(1, stating("COMMIT"))[1:], []string{"1 ", "commit"}},
		"a savepoint":               {inserting(1, stating("ROLLBACK TO `s`"), commit), []string{"1 ", "rolled back to a savepoint", "commit"}},
		"an incident":               {[]event{anonymous, eventOf(replication.INCIDENT_EVENT, 1, 0)}, []string{"failed to log some changes", "commit"}},
		"an unknown event":          {[]event{anonymous, eventOf(99)}, []string{"binlog.000002:4, the binlog has an event of type 99"}},
		"rows without a map":        {[]event{anonymous, stating("BEGIN"), insertOf(1, 1)}, []string{"damaged"}},
		"a row that is cut short":   {inserting(1, insertOf(2, 1)[:40]), []string{"1 ", "If mysqlbinlog cannot read it either"}},
		"DDL without a table":       {[]event{anonymous, stating("RENAME TABLE d.t AROUND")}, []string{"RENAME TABLE cannot be understood", "commit"}},
		"a large XA transaction": {
			slices.Concat([]event{anonymous, stating("XA START x"), mapOfT}, large, []event{eventOf(replication.XA_PREPARE_LOG_EVENT, 0), anonymous, stating("XA COMMIT x")}),
			[]string{"64 MB", "commit"},
		},
	} {
		got := transcript(streamOver(t, firstOffset, c.events...))
		if !slices.EqualFunc(got, c.want, func(line, part string) bool { return strings.Contains(strings.ToLower(line), strings.ToLower(part)) }) {
			t.Errorf("%s gave %q, want %q", name, got, c.want)
		}
	}
}

func TestPositionsRisePast4GB(t *testing.T) {
	const start = 1<<32 - 100
	events := inserting(1, commit)
	s := streamOver(t, start, events...)
	transcript(s)
	if got, want := s.Position().LSN, uint64(2<<offsetBits+start+len(slices.Concat(events...))-1); got != want {
		t.Errorf("the position is %x, want %x", got, want)
	}
}

func TestAWrongChecksumIsRefused(t *testing.T) {
	e := eventOf(replication.XID_EVENT, make([]byte, 12)...)
	little.PutUint32(e[len(e)-4:], crc32.ChecksumIEEE(e[:len(e)-4]))
	d := dump{checksums: true}
	if got, err := d.verified(e); err != nil || len(got) != len(e)-4 {
		t.Errorf("a sound event gave %x, %v", got, err)
	}
	e[headerSize] ^= 1
	if _, err := d.verified(e); !errors.Is(err, errDamaged) {
		t.Errorf("a damaged event gave %v", err)
	}
}

func TestARowAllocatesNothing(t *testing.T) {
	s := streamOver(t, firstOffset, inserting(1, insertOf(2, 2000))...)
	perRow := testing.AllocsPerRun(1000, func() {
		if rec, err := s.Next(context.Background()); rec == nil {
			t.Fatal(err)
		}
	})
	if perRow > 0 {
		t.Errorf("each row allocates %v times", perRow)
	}
}

func FuzzLog(f *testing.F) {
	f.Add(mapOfT.body(), insertOf(1, 2).body(), byte(replication.WRITE_ROWS_EVENTv2))
	f.Add(mapOfT.body(), stating("XA START x").body(), byte(replication.QUERY_EVENT))
	f.Add(mapOfT.body(), append([]byte{0}, insertOf(1, 1)...), byte(replication.TRANSACTION_PAYLOAD_EVENT))
	f.Add([]byte{}, make([]byte, 60), byte(replication.GTID_TAGGED_LOG_EVENT))
	f.Fuzz(func(t *testing.T, tableMap, body []byte, kind byte) {
		s := streamOver(t, firstOffset, anonymous, stating("BEGIN"), eventOf(replication.TABLE_MAP_EVENT, tableMap...), eventOf(replication.EventType(kind), body...), commit)
		if lines := transcript(s); len(lines) > 8*len(body)+4 {
			t.Errorf("%d bytes gave %d records", len(body), len(lines))
		}
	})
}
