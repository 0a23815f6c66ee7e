package binlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/trailgate/trailgate/extract/internal/binrows"
	"github.com/trailgate/trailgate/extract/internal/mysqlddl"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// tables has what the numbers in rows events stand for, under one catalog.
type tables struct {
	catalog *mysql.Catalog
	byID    map[uint64]*bound
	// layouts last as long as a table stays as it is, so that a trail's file declares it once.
	layouts map[*mysql.Table]*trail.Table
}

// bound is a Table_map event, with what the history says of its table.
type bound struct {
	event  []byte
	name   trail.Name
	wanted bool
	// table is nil if its rows are of no interest, or cannot be read because of fault.
	table    *binrows.Table
	fault    error
	cascades []cascade
}

// keepTo is called only between statements, since one may map several tables first.
func (t *tables) keepTo(catalog *mysql.Catalog) {
	const most = 1 << 14
	if t.catalog == catalog && len(t.byID) < most {
		return
	}
	t.catalog = catalog
	clear(t.byID)
	for table := range t.layouts {
		if catalog.Table(table.Name) != table {
			delete(t.layouts, table)
		}
	}
}

func (s *stream) layout(t *mysql.Table) *trail.Table {
	if s.tables.layouts[t] == nil {
		s.tables.layouts[t] = s.conn.Layout(t)
	}
	return s.tables.layouts[t]
}

func (s *stream) wants(name trail.Name) bool { return selects(s.selection, name) }

func (s *stream) bind(event []byte) error {
	id := binrows.ID(event)
	if b := s.tables.byID[id]; b != nil && bytes.Equal(b.event, event) {
		return nil
	}
	m, err := binrows.ReadMap(event)
	if err != nil {
		return err
	}
	t := cmp.Or(s.catalog.Table(m.Name), &mysql.Table{Name: m.Name, Unknown: mysqlddl.Unseen})
	b := &bound{event: bytes.Clone(event), name: t.Name, wanted: s.wants(t.Name) || s.selection.IsMark(t.Name)}
	if s.conn.Cascades != mysql.ByTarget {
		b.cascades = cascadesFrom(s.catalog, t, s.wants)
	}
	switch s.tables.byID[id] = b; {
	case !b.wanted && len(b.cascades) == 0:
	case t.Unknown != "":
		b.fault = errors.New(t.Unknown)
	default:
		b.table, b.fault = m.Bind(t, s.layout(t), s.values)
	}
	return nil
}

func (s *stream) openRows(ctx context.Context, e event) error {
	b := s.tables.byID[binrows.ID(e.body())]
	switch {
	case b == nil:
		return s.log.explain(errDamaged)
	case !b.wanted && len(b.cascades) == 0:
		return nil
	case b.wanted && s.log.txn.time.Before(s.assumed):
		s.spoilAs(source.Spoiled{Table: b.name, Reload: true, Cause: errors.New("the binlog service has sent a change later than a load had waited for it")})
	}
	if s.reading = b; b.fault != nil {
		s.giveUpRows(binrows.Op(e.kind()), b.fault)
		if b.wanted {
			return s.adopt(ctx, b.name)
		}
		return nil
	}
	return s.checkRows(binrows.Op(e.kind()), s.rows.Open(e.kind(), e.body(), b.table))
}

// nextRow returns nil for one that is not to be passed on.
func (s *stream) nextRow(ctx context.Context) (*trail.Record, error) {
	b := s.reading
	rec, err := s.rows.Next(ctx)
	if err != nil {
		return nil, s.checkRows(rec.Op, err)
	}
	for i := 0; i < len(b.cascades) && s.rows.Cascades; i++ {
		if c := &b.cascades[i]; c.follows(rec) {
			s.spoilCascade(c)
		}
	}
	if !b.wanted {
		return nil, nil
	}
	return rec, nil
}

// checkRows tells a fault of the table's from one of the log or the connection.
func (s *stream) checkRows(op trail.Op, err error) error {
	if _, unfit := errors.AsType[*mysql.Unfit](err); unfit || errors.Is(err, binrows.ErrPartialRows) || errors.Is(err, binrows.ErrPartialJSON) {
		s.giveUpRows(op, err)
		return nil
	}
	if err == nil && s.reading.wanted && s.lastTouched != s.reading {
		s.touched[s.reading.name], s.lastTouched = true, s.reading
	}
	return s.log.explain(err)
}

// giveUpRows assumes the worst of those that cannot be read.
func (s *stream) giveUpRows(op trail.Op, cause error) {
	b := s.reading
	how := source.Spoiled{Table: b.name, Cause: cause}
	if _, unfit := errors.AsType[*mysql.Unfit](cause); unfit {
		how.Advice = fmt.Sprintf("If the source no longer has that value, RELOAD TABLE %s gets past it", b.name)
	}
	if b.wanted {
		s.spoilAs(how)
	}
	for i := range b.cascades {
		if b.cascades[i].op == op {
			s.spoilCascade(&b.cascades[i])
		}
	}
}

func (s *stream) spoil(name trail.Name, cause error) {
	s.spoilAs(source.Spoiled{Table: name, Cause: cause})
}

// spoilAs tells of each table once in a transaction, unless it is to be left out anyway.
func (s *stream) spoilAs(how source.Spoiled) {
	if !s.spoiled[how.Table] && !s.isExcluded() {
		s.spoiled[how.Table], how.At = true, s.log.where()
		s.queue = append(s.queue, outcome{spoiled: &how})
	}
}

// spoilAll is for changes to some tables or, if they are nil, to any.
func (s *stream) spoilAll(names []trail.Name, cause error) {
	how := source.Spoiled{Cause: cause}
	if names == nil {
		how.Cause, how.Advice = fmt.Errorf("%w, and may be to any table", cause), "RELOAD TABLE *.* gets past it"
		for _, t := range s.catalog.Tables() {
			names = append(names, t.Name)
		}
	}
	for _, how.Table = range names {
		if s.wants(how.Table) {
			s.spoilAs(how)
		}
	}
}
