package binlog

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

// InnoDB carries out a foreign key's ON DELETE and ON UPDATE by itself, and the binlog has nothing of that.

// cascade is a way in which a change to a table's row may change selected tables unseen.
type cascade struct {
	op trail.Op
	// columns are those whose update sets it off.
	columns []int
	key     string
	reaches []trail.Name
}

func cascadesFrom(catalog *mysql.Catalog, parent *mysql.Table, wants func(trail.Name) bool) (all []cascade) {
	for _, child := range catalog.Referring(parent.Name) {
		for _, f := range child.Foreign {
			if !catalog.Same(f.Parent, parent.Name) {
				continue
			}
			for _, op := range []trail.Op{trail.OpDelete, trail.OpUpdate} {
				w := walk{catalog: catalog, seen: map[step]bool{}}
				w.along(child, f, op)
				c := cascade{op: op, key: f.Name, reaches: slices.DeleteFunc(w.reached, func(name trail.Name) bool { return !wants(name) })}
				for _, name := range f.Referenced {
					c.columns = append(c.columns, parent.Column(name))
				}
				if len(c.reaches) > 0 {
					all = append(all, c)
				}
			}
		}
	}
	return all
}

type walk struct {
	catalog *mysql.Catalog
	seen    map[step]bool
	reached []trail.Name
}

type step struct {
	child trail.Name
	key   string
	op    trail.Op
}

// along follows a foreign key whose parent has had a row deleted, or updated in the key's columns.
func (w *walk) along(child *mysql.Table, f mysql.ForeignKey, op trail.Op) {
	action := f.OnUpdate
	if op == trail.OpDelete {
		action = f.OnDelete
	}
	if action == "" || w.seen[step{child.Name, f.Name, op}] {
		return
	}
	if w.seen[step{child.Name, f.Name, op}] = true; !slices.Contains(w.reached, child.Name) {
		w.reached = append(w.reached, child.Name)
	}
	if action != "CASCADE" {
		op = trail.OpUpdate
	}
	for _, next := range w.catalog.Referring(child.Name) {
		for _, g := range next.Foreign {
			shared := slices.ContainsFunc(g.Referenced, func(name string) bool {
				return slices.ContainsFunc(f.Columns, func(own string) bool { return child.Column(own) == child.Column(name) })
			})
			if w.catalog.Same(g.Parent, child.Name) && (op == trail.OpDelete || shared) {
				w.along(next, g, op)
			}
		}
	}
}

func (c *cascade) follows(rec *trail.Record) bool {
	return rec.Op == c.op && (c.op == trail.OpDelete || slices.ContainsFunc(c.columns, func(i int) bool {
		return i < 0 || rec.Old[i].Kind != rec.New[i].Kind || !bytes.Equal(rec.Old[i].Text, rec.New[i].Text)
	}))
}

const cascadeAdvice = "Add cascades=reload to the source's address to have the table loaded again each time, or cascades=target if the target's own foreign keys act"

func (s *stream) spoilCascade(c *cascade) {
	for _, name := range c.reaches {
		if !s.spoiled[name] {
			cause := fmt.Errorf("the foreign key %s may have passed a change of %s on to it, which MySQL does not log", c.key, s.reading.name)
			s.spoilAs(source.Spoiled{Table: name, Cause: cause, Advice: cascadeAdvice, Reload: s.conn.Cascades == mysql.Reload})
		}
	}
}
