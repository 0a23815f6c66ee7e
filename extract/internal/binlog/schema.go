package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trailgate/trailgate/extract/internal/mysqlddl"
	"github.com/trailgate/trailgate/internal/ddl"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// wordingOf returns what puts a server's statements into UTF-8.
func wordingOf(c *mysql.Conn) *mysql.Values {
	return mysql.NewValues(mysql.Rules{NUL: mysql.Replace}, c.Another)
}

func statementOf(ctx context.Context, c *mysql.Conn, wording *mysql.Values, q query) (mysqlddl.Statement, error) {
	st := mysqlddl.Statement{SQL: string(q.text), Database: string(q.database), ServerCharset: mysql.Charset(c.Settings["character_set_server"]), InlineReferences: !c.OceanBase && c.AtLeast(9)}
	if mode := q.setting(settingMode); mode != nil {
		st.Mode = little.Uint64(mode)
	}
	if explicit := q.setting(settingTimestamps); explicit != nil {
		st.ImplicitTimestamps = explicit[0] == 0
	}
	charsets := q.setting(settingCharsets)
	if charsets == nil || c.OceanBase { // its converter makes them up
		return st, nil
	}
	st.ServerCharset = mysqlddl.CharsetOf(int(little.Uint16(charsets[4:])))
	client := mysqlddl.CharsetOf(int(little.Uint16(charsets)))
	if client == "" || client == "binary" || strings.HasPrefix(client, "utf8") || st.Kind() != mysqlddl.Tables || !slices.ContainsFunc(q.text, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return st, nil
	}
	form := wording.Forms(&mysql.Table{Columns: []mysql.Column{{Type: mysql.Type{Base: "longtext", Charset: client}}}})[0]
	text, err := form.Text(ctx, nil, q.text)
	if _, unfit := errors.AsType[*mysql.Unfit](err); unfit { // it has bytes in a literal
		return st, nil
	}
	st.SQL = string(text)
	return st, err
}

// follow takes a statement into the open transaction's catalog.
func (s *stream) follow(ctx context.Context, q query) error {
	st, err := statementOf(ctx, s.conn, s.wording, q)
	switch kind := st.Kind(); {
	case err != nil, kind == mysqlddl.Other:
		return err
	case kind == mysqlddl.Rows:
		// Triggers and functions may have written anywhere, unless the user has vouched for the table by leaving it out.
		written := st.Written()
		if !s.muted && (written == nil || !mysql.IsSystem(written[0].Schema) && !s.selection.Excluded(written[0], nil)) {
			s.spoilAll(nil, errStatement)
		}
		return nil
	}
	after, changes, err := st.Apply(s.catalog)
	if err != nil {
		after, changes = forgetAll(s.catalog, err), nil
	}
	s.catalog = after
	if s.tables.keepTo(after); s.muted {
		return nil
	}
	if err != nil {
		s.spoilAll(nil, err)
	}
	for i, c := range changes {
		if s.isSwappedOut(c, changes[i+1:]) {
			c = mysqlddl.Change{Before: c.Before}
		}
		if err := s.tell(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// isSwappedOut reports whether a table leaves the selection for another to take its name, as with gh-ost. The target
// is to drop it: nothing that is done to it later gets there, so it would be in the way of the next such swap.
func (s *stream) isSwappedOut(c mysqlddl.Change, later []mysqlddl.Change) bool {
	return c.Before != nil && c.After != nil && !s.wants(c.After.Name) &&
		slices.ContainsFunc(later, func(next mysqlddl.Change) bool { return next.After != nil && next.After.Name == c.Before.Name })
}

func forgetAll(catalog *mysql.Catalog, cause error) *mysql.Catalog {
	after := catalog.Clone()
	for _, t := range catalog.Tables() {
		after.Put(&mysql.Table{Name: t.Name, Unknown: cause.Error(), Foreign: t.Foreign})
	}
	return after
}

func (s *stream) tell(ctx context.Context, c mysqlddl.Change) error {
	was, is, carried := c.Before != nil && s.wants(c.Before.Name), c.After != nil && s.wants(c.After.Name), s.request.Params.DDL.Mapped
	switch {
	case !was && !is:
		return nil
	case c.MayBeView:
		return s.spoilIfTable(ctx, c.After)
	case c.Truncated:
		s.queue = append(s.queue, outcome{record: &trail.Record{Op: trail.OpTruncate, Truncate: &trail.Truncate{Tables: []*trail.Table{s.layout(c.After)}, RestartIdentity: true}}})
		return nil
	case is && c.After.Unknown != "":
		s.spoil(c.After.Name, errors.New(c.After.Unknown))
		return s.adopt(ctx, c.After.Name)
	case is && !carried && c.Stale != "":
		s.spoil(c.After.Name, errors.New(c.Stale))
	case is && !carried && !was && c.Before != nil:
		s.spoil(c.After.Name, fmt.Errorf("it has come into the selection with the rows that it had as %s", c.Before.Name))
	}
	steps, filled := c.Steps(s.conn.Rules), carried && (c.Stale != "" || c.Unvalued)
	if len(steps) == 0 && filled {
		steps = []trail.Schema{{Before: s.conn.Definition(c.Before), After: s.conn.Definition(c.After)}}
	}
	for i := range steps {
		s.queue = append(s.queue, outcome{record: &trail.Record{Op: trail.OpSchema, Directive: &trail.Directive{Schema: &steps[i]}}, filled: filled && i == len(steps)-1})
	}
	return nil
}

// spoilIfTable goes by the present catalog, since the history has no views.
func (s *stream) spoilIfTable(ctx context.Context, t *mysql.Table) error {
	if now, err := s.conn.Table(ctx, t.Name); now == nil {
		return err
	}
	s.spoil(t.Name, errors.New(t.Unknown))
	return s.adopt(ctx, t.Name)
}

// FollowsSchema implements source.Stream.
func (*stream) FollowsSchema() bool { return true }

// Redefined implements source.Stream.
func (s *stream) Redefined(_ context.Context, rec *trail.Record) (ddl.Change, error) {
	return ddl.Change{Schema: *rec.Directive.Schema, Filled: s.latest.filled}, nil
}

// Define implements source.Stream.
func (s *stream) Define(ctx context.Context, name trail.Name) (*trail.Definition, error) {
	t, err := s.conn.Table(ctx, name)
	return s.conn.Definition(t), err
}
