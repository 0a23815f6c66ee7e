package logical

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// binaryPlugin is pgoutput, or yboutput.
type binaryPlugin struct {
	stream  *stream
	decoder *pgoutput.Decoder
	// detached are the relations that have the ancestors of a former state.
	detached map[uint32]*pgoutput.Relation
	// described are all relations, if the stream follows the schema.
	described map[uint32]*pgoutput.Relation
}

func newBinaryPlugin(s *stream) *binaryPlugin {
	return &binaryPlugin{stream: s, decoder: pgoutput.NewDecoder(s.position.Epoch), detached: map[uint32]*pgoutput.Relation{}, described: map[uint32]*pgoutput.Relation{}}
}

func (p *binaryPlugin) options() []session.Setting {
	// The plugin reads the literal as a list of identifiers.
	names := make([]string, len(p.stream.publications))
	for i, name := range p.stream.publications {
		names[i] = session.Identifier(name)
	}
	publications := session.Setting{Name: "publication_names", Value: strings.Join(names, ",")}
	if p.stream.assembler != nil {
		return []session.Setting{{Name: "proto_version", Value: "2"}, publications, {Name: "streaming", Value: "on"}}
	}
	return []session.Setting{{Name: "proto_version", Value: "1"}, publications}
}

func (p *binaryPlugin) transaction() transaction {
	t, open := p.decoder.Transaction()
	return transaction{open: open, xid: t.XID, origin: t.Origin, start: pglogrepl.LSN(t.Start), time: t.Time}
}

func (p *binaryPlugin) decode(ctx context.Context, xlog pglogrepl.XLogData) (*trail.Record, error) {
	aborts := p.decoder.StrayAborts
	rec, rel, err := p.decoder.Decode(xlog.WALData)
	switch {
	case rel != nil:
		return nil, p.define(ctx, rel)
	case rec != nil:
		p.stream.slot.Amend(rec)
	case p.decoder.StrayAborts > aborts:
		p.stream.Log.Warn("ignored a Stream Abort message for a transaction that was never sent", "count", p.decoder.StrayAborts)
	}
	return rec, err
}

func (p *binaryPlugin) begin(ctx context.Context, forget bool) error {
	if !forget {
		return nil
	}
	for _, rel := range maps.Clone(p.detached) {
		if err := p.define(ctx, rel); err != nil {
			return err
		}
	}
	return nil
}

func (p *binaryPlugin) define(ctx context.Context, rel *pgoutput.Relation) (err error) {
	var layout *trail.Table
	if delete(p.detached, rel.OID); !p.stream.blind {
		layout, err = p.layout(ctx, rel)
	}
	if p.decoder.Define(rel.OID, layout); p.stream.followsSchema {
		p.described[rel.OID] = rel
	}
	return err
}

// redefined is source.Stream's. The server does not describe a table again when its schema gets a new name.
func (p *binaryPlugin) redefined(ctx context.Context, change *trail.Schema) error {
	oid := mapping.Subject(change).ID
	switch rel := p.described[oid]; {
	case change.After == nil:
		delete(p.described, oid)
	case rel != nil && rel.Name != change.After.Name:
		rel.Name = change.After.Name
		return p.define(ctx, rel)
	}
	return nil
}

// layout returns a relation's layout for the trail, or nil if it is not selected.
func (p *binaryPlugin) layout(ctx context.Context, rel *pgoutput.Relation) (*trail.Table, error) {
	s := p.stream
	now, err := p.lookUp(ctx, rel.OID)
	if err != nil {
		return nil, err
	}
	earlier, dropped := s.earlier(func(t home.KnownTable) bool { return t.OID == rel.OID }), now == nil
	if dropped {
		now = &catalog.Table{}
	}
	depth := len(now.Ancestors)
	if now.Name = rel.Name; !s.wants(now, earlier) {
		if dropped && len(earlier) == 0 && !s.followsSchema {
			s.Log.Warn("skipping a published table that has since been dropped; no TABLE statement names it", "table", rel.Name)
		}
		return nil, nil
	}
	if len(now.Ancestors) != depth {
		p.detached[rel.OID] = rel
	}
	types, err := p.typeNames(ctx, rel.Columns)
	if err != nil {
		return nil, err
	}
	table := &trail.Table{Name: rel.Name, Identity: rel.Identity}
	for i, c := range rel.Columns {
		table.Columns = append(table.Columns, trail.Column{Name: c.Name, Type: types[i], InIdentity: c.InIdentity})
	}
	if s.start.Plugin == YBOutput && !dropped { // not every release flags the key
		now.MarkIdentity(table)
	}
	now.Complete(table)
	return table, nil
}

func (p *binaryPlugin) lookUp(ctx context.Context, oid uint32) (*catalog.Table, error) {
	t, _ := p.decoder.Transaction()
	state, err := p.stream.slot.Catalog(ctx, t.XID)
	if err != nil {
		return nil, err
	}
	table, err := catalog.ByOID(ctx, p.stream.SQL, oid)
	if err == nil && table == nil && state.Behind {
		err = notVisible(t.XID)
	}
	return table, err
}

func notVisible(xid uint32) error {
	return fmt.Errorf("%w: transaction %d has made a table, and still waits to become visible", session.ErrInterrupted, xid)
}

func (p *binaryPlugin) typeNames(ctx context.Context, columns []pgoutput.Column) ([]string, error) {
	types, modifiers := make([]uint32, len(columns)), make([]int32, len(columns))
	for i, c := range columns {
		types[i], modifiers[i] = c.Type, c.Modifier
	}
	rows, _ := p.stream.SQL.Query(ctx, `SELECT format_type(t, m) FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY u(t, m, n) ORDER BY n`, types, modifiers)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for i, name := range names {
		if name == "???" { // it has been dropped
			names[i] = columns[i].TypeName.String()
		}
	}
	return names, err
}

func (p *binaryPlugin) tableID() uint32 { return p.decoder.Latest }
