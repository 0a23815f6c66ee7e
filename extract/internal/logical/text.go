package logical

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/testdecoding"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/trail"
)

// textPlugin is test_decoding. It sends every table of the database, and says
// nothing of keys, so those come from the catalog.
type textPlugin struct {
	stream  *stream
	decoder *testdecoding.Decoder
	catalog CatalogState
	// lastSeen outlives a table, whose last changes may come after it is gone.
	lastSeen map[trail.Name]*catalog.Table
}

func newTextPlugin(s *stream) *textPlugin {
	p := &textPlugin{stream: s, lastSeen: map[trail.Name]*catalog.Table{}}
	p.decoder = testdecoding.NewDecoder(s.position.Epoch, newTranscoder(s.SQL).toUTF8, p.lookUp)
	return p
}

func (p *textPlugin) arguments() []string { return testdecoding.Arguments }

func (p *textPlugin) transaction() transaction {
	_, open := p.decoder.Transaction()
	return transaction{open: open}
}

func (p *textPlugin) decode(ctx context.Context, xlog pglogrepl.XLogData) (*trail.Record, error) {
	_, wasOpen := p.decoder.Transaction()
	rec, err := p.decoder.Decode(ctx, uint64(xlog.WALStart), xlog.WALData)
	switch xid, open := p.decoder.Transaction(); {
	case err != nil:
		return nil, err
	case open && !wasOpen:
		return nil, p.followCatalog(ctx, xid)
	case rec == nil || rec.Table == nil:
		return rec, nil
	}
	if p.stream.slot.Amend(rec); !isIdentified(rec) {
		return nil, fmt.Errorf("this %s does not identify its row: %s had no replica identity then, or has since been dropped, renamed or given another key. "+
			"Run ADD TRANDATA %[2]s if it exists, get past the change with TABLEEXCLUDE %[2]s and --once, and reload the table", rec.Op, rec.Table.Name)
	}
	return rec, nil
}

// followCatalog keeps what is known of the tables from being older than the transaction.
func (p *textPlugin) followCatalog(ctx context.Context, xid uint32) (err error) {
	version := p.catalog.Version
	wasBehind := p.catalog.Behind
	if p.catalog, err = p.stream.slot.Catalog(ctx, xid); p.catalog.Version != version || wasBehind {
		p.decoder.Forget()
	}
	return err
}

func (p *textPlugin) lookUp(ctx context.Context, name trail.Name) (*catalog.Table, error) {
	s := p.stream
	now, err := catalog.Named(ctx, s.SQL, name)
	switch {
	case err != nil:
		return nil, err
	case now != nil:
		now.Identity = s.slot.Identity(now.Relation)
	case p.catalog.Behind:
		xid, _ := p.decoder.Transaction()
		return nil, notVisible(xid)
	case p.lastSeen[name] != nil:
		now = p.lastSeen[name]
	default:
		// Refreshing a materialized view makes changes too.
		if kind, err := catalog.OtherKind(ctx, s.SQL, name); kind != "" || err != nil {
			return nil, err
		}
		now = &catalog.Table{Relation: catalog.Relation{Name: name, Identity: trail.IdentityNothing}}
	}
	if len(s.selection.Matches(name, now.Ancestors)) == 0 {
		if now.OID == 0 {
			s.Log.Warn("skipping a table that has since been dropped or renamed; no TABLE statement names it", "table", name)
		}
		return nil, nil
	}
	p.lastSeen[name] = now
	return now, nil
}

// isIdentified reports whether a change says which row it is about. The server
// guarantees that only for published tables.
func isIdentified(rec *trail.Record) bool {
	if rec.Op == trail.OpInsert {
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
	return keyed || rec.Table.Identity == trail.IdentityFull && len(rec.Old) == len(rec.Table.Columns)
}
