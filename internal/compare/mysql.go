package compare

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// This is a source that is MySQL or OceanBase. It can hash nothing as the target does, so all its rows are relayed.

// onMySQL is the worker's on.
func (w *worker) onMySQL(ctx context.Context, work func(*mysql.Conn) error) (err error) {
	if w.mysql == nil {
		w.mysql, err = w.address.Connect(ctx, nil)
	}
	if err == nil {
		err = work(w.mysql)
	}
	if err != nil {
		return fmt.Errorf("on %s: %w", atSource, err)
	}
	return nil
}

func (c *comparison) surveyMySQL(ctx context.Context, w *worker) error {
	c.Tables = slices.Clone(c.Tables)
	for i, pattern := range c.Tables {
		c.Tables[i] = pattern.Caseless()
	}
	return w.onMySQL(ctx, func(conn *mysql.Conn) error {
		c.source = server{foreign: true, identity: conn.UUID, described: trail.Source{Kind: conn.Kind(), Version: conn.Version, Database: conn.Tenant()}}
		return nil
	})
}

// mysqlRelations are those of the address's database, if it names one and no Extract's file chooses.
func (c *comparison) mysqlRelations(ctx context.Context, w *worker) (all []catalog.Relation, err error) {
	err = w.onMySQL(ctx, func(conn *mysql.Conn) error {
		now, err := conn.Catalog(ctx)
		if err != nil {
			return err
		}
		for _, t := range now.Tables() {
			if c.Extract != nil || conn.Database == "" || now.Fold(t.Name.Schema) == now.Fold(conn.Database) {
				all = append(all, catalog.Relation{Name: t.Name})
			}
		}
		return nil
	})
	return all, err
}

// describeMySQL leaves the feed without a table if there is none.
func (f *feed) describeMySQL(ctx context.Context, w *worker) error {
	return w.onMySQL(ctx, func(conn *mysql.Conn) (err error) {
		if f.mysql, err = conn.Table(ctx, f.source.Name); f.mysql == nil {
			return err
		}
		if f.mysql.Unknown != "" {
			return errors.New(f.mysql.Unknown)
		}
		if err := conn.CheckWhole(ctx, f.source.Name); err != nil {
			return err
		}
		f.layout, f.table = conn.Layout(f.mysql), &catalog.Table{Relation: f.source}
		for _, c := range f.layout.Columns {
			f.table.Columns = append(f.table.Columns, catalog.Column{Name: c.Name, Type: c.Type, Bounded: c.Type, Unbounded: c.Type, NotNull: c.NotNull})
		}
		return nil
	})
}

// readMySQL visits what unmapped selects.
func readMySQL(ctx context.Context, w *worker, r relation, visit visitor) error {
	f := r.feed
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE (\n%s\n) AND %s", f.mysql.SelectList(f.reads), mysql.Quoted(f.mysql.Name), cmp.Or(f.predicate, "true"), cmp.Or(r.part, "true"))
	var refused error
	versioned := [][]byte{{}}
	err := w.onMySQL(ctx, func(conn *mysql.Conn) error {
		return conn.Read(ctx, conn.Values(), f.mysql, sql, func(row [][]byte, fault error) error {
			if fault != nil {
				return fault
			}
			versioned = append(versioned[:1], row...)
			refused = visit(versioned)
			return refused
		})
	})
	return cmp.Or(refused, err)
}

var wholeNumber = regexp.MustCompile(`^-?\d+$`)

// narrowing is a condition that holds at least for the source's rows with the keys. It uses the columns whose text says what the source has stored.
func (j *job) narrowing(f *feed, keys textArrays) string {
	terms := []string{"true"}
	for i, c := range j.key {
		from := f.origins[c.Name].copies
		if from == nil || from.Bounded != c.Bounded && (familyOf(from.Unbounded) != c.family || natives[c.family] == "") {
			continue
		}
		column, literals := f.mysql.Columns[f.mysql.Column(from.Name)], []string{}
		for _, value := range keys.elements(i) {
			switch text, kind := string(value), column.Family(); {
			case kind == mysql.Integers && wholeNumber.MatchString(text):
				literals = append(literals, text)
			case kind == mysql.Bytes:
				literals = append(literals, "x"+mysql.Literal(strings.TrimPrefix(text, `\x`)))
			case kind == mysql.Texts && column.Charset == "utf8mb4" && j.MySQL.NUL == mysql.Abend:
				literals = append(literals, mysql.Literal(text))
			}
		}
		if len(literals) > 0 {
			terms = append(terms, mysql.Identifier(column.Name)+" IN ("+strings.Join(slices.Compact(literals), ", ")+")")
		}
	}
	return strings.Join(terms, " AND ")
}

// elements leaves out NULLs.
func (a textArrays) elements(column int) (all [][]byte) {
	for rest := a[column][lengthAt+8:]; len(rest) > 0; {
		n := int32(binary.BigEndian.Uint32(rest))
		if rest = rest[4:]; n >= 0 {
			all, rest = append(all, rest[:n]), rest[n:]
		}
	}
	return all
}
