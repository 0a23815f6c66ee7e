package logical

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/testdecoding"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// textPlugin is test_decoding. It sends every table of the database, and says
// nothing of keys, so those come from the catalog.
type textPlugin struct {
	stream  *stream
	decoder *testdecoding.Decoder
	catalog CatalogState
}

func newTextPlugin(s *stream) *textPlugin {
	p := &textPlugin{stream: s}
	p.decoder = testdecoding.NewDecoder(s.position.Epoch, newTranscoder(s.SQL).toUTF8, p.lookUp)
	return p
}

func (p *textPlugin) options() (all []session.Setting) {
	for _, name := range testdecoding.Switches {
		all = append(all, session.Setting{Name: name, Value: "1"})
	}
	if p.stream.onlyLocal {
		all = append(all, session.Setting{Name: "only-local", Value: "1"})
	}
	return all
}

func (p *textPlugin) transaction() transaction {
	xid, open := p.decoder.Transaction()
	return transaction{open: open, xid: xid}
}

func (p *textPlugin) tableID() uint32 { return 0 }

func (p *textPlugin) decode(ctx context.Context, xlog pglogrepl.XLogData) (*trail.Record, error) {
	rec, err := p.decoder.Decode(ctx, uint64(xlog.WALStart), xlog.WALData)
	if rec == nil || rec.Table == nil {
		return rec, err
	}
	if p.stream.slot.Amend(rec); !isIdentified(rec) && rec.Table.Name != heartbeat.Seed {
		return nil, fmt.Errorf("this %s does not identify its row: %s had no replica identity then, or none that the Extract has seen. "+
			"Run ADD TRANDATA %[2]s if it exists, get past the change with TABLEEXCLUDE %[2]s and --once, and reload the table", rec.Op, rec.Table.Name)
	}
	return rec, nil
}

// begin keeps what is known of the tables from being older than the transaction.
func (p *textPlugin) begin(ctx context.Context, forget bool) (err error) {
	s, before := p.stream, p.catalog
	xid, _ := p.decoder.Transaction()
	if p.catalog, err = s.slot.Catalog(ctx, xid); forget || before.Behind || p.catalog.Version != before.Version {
		p.decoder.Forget()
	}
	if err != nil || p.catalog.Version == before.Version {
		return err
	}
	relations, err := catalog.Relations(ctx, s.SQL)
	if err != nil {
		return err
	}
	return s.remember(ctx, relations)
}

func (p *textPlugin) lookUp(ctx context.Context, name trail.Name) (*testdecoding.Description, error) {
	s := p.stream
	if s.blind {
		return nil, nil
	}
	earlier := s.earlier(func(t home.KnownTable) bool { return t.Name == name })
	now, err := catalog.Named(ctx, s.SQL, name)
	switch {
	case err != nil:
		return nil, err
	case now != nil:
		now.Identity = s.slot.Identity(now.Relation)
	case p.catalog.Behind:
		xid, _ := p.decoder.Transaction()
		return nil, notVisible(xid)
	case len(earlier) > 0:
		now = &catalog.Table{Relation: catalog.Relation{Name: name, Identity: earlier[0].Identity, IdentityKey: earlier[0].Key}}
	default:
		// Refreshing a materialized view makes changes too.
		if kind, err := catalog.OtherKind(ctx, s.SQL, name); kind != "" || err != nil {
			return nil, err
		}
		now = &catalog.Table{Relation: catalog.Relation{Name: name, Identity: trail.IdentityNothing}}
	}
	if !s.wants(now, earlier) {
		if now.OID == 0 && len(earlier) == 0 {
			s.Log.Warn("skipping a table that has since been dropped or renamed; no TABLE statement names it", "table", name)
		}
		return nil, nil
	}
	return &testdecoding.Description{Now: now, Earlier: earlier}, nil
}

// isIdentified reports whether a change says which row it is about. The server
// guarantees that only for published tables.
func isIdentified(rec *trail.Record) bool {
	if rec.Op == trail.OpInsert || rec.Table.Identity == trail.IdentityFull && len(rec.Old) == len(rec.Table.Columns) {
		return true
	}
	row := rec.Old
	if len(row) == 0 {
		row = rec.New
	}
	keyed := false
	for i, c := range rec.Table.Columns {
		if c.Key && (len(row) == 0 || row[i].Kind != trail.Text) {
			return false
		}
		keyed = keyed || c.Key
	}
	return keyed
}
