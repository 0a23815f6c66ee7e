package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/replorigin"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// marks make a repair look like a Replicat's work to whoever reads the target's log, so that it is not sent back.
type marks struct {
	tables []trail.Name
	// tag and group name the origin, if there is to be one. It serves one session at a time.
	tag, group string
	inUse      sync.Mutex
}

// find is for a target that has slots.
func (m *marks) find(ctx context.Context, w *worker, writers []*writer, files []*paramfile.File) error {
	var unknown bool
	for _, one := range writers {
		if i := slices.IndexFunc(files, func(f *paramfile.File) bool { return f != nil && f.Group == one.Group }); i >= 0 && m.tag == "" {
			m.tag, m.group = files[i].Running.Loops.Tag, one.Group
		}
		if one.Table.Table == "" {
			unknown = true
		} else if !slices.Contains(m.tables, one.Table) {
			m.tables = append(m.tables, one.Table)
		}
	}
	return w.on(ctx, atTarget, func(conn *pgx.Conn) (err error) {
		if unknown { // a Replicat that has never run may come to use any of them
			if m.tables, err = catalog.CheckpointTables(ctx, conn); err != nil {
				return err
			}
		}
		for _, table := range m.tables {
			if sql, err := catalog.MissingGrants(ctx, conn, table, "INSERT", "DELETE"); err != nil {
				return err
			} else if sql != "" {
				return fmt.Errorf("a repair marks its transactions in %s, so that they are not replicated back: have its owner run %s", table, sql)
			}
		}
		return nil
	})
}

// around runs a transaction under the origin.
func (m *marks) around(ctx context.Context, w *worker, transaction func() error) error {
	if m.tag == "" {
		return transaction()
	}
	m.inUse.Lock()
	defer m.inUse.Unlock()
	if err := w.on(ctx, atTarget, func(conn *pgx.Conn) error { return replorigin.Assume(ctx, conn, m.tag, m.group, "repair") }); err != nil {
		return err
	}
	err := transaction()
	if err == nil {
		return w.exec(ctx, atTarget, replorigin.Release)
	}
	if session.Code(err) != "" {
		err = errors.Join(err, w.exec(ctx, atTarget, "ROLLBACK"), w.exec(ctx, atTarget, replorigin.Release))
	}
	return err
}

// statements must be the transaction's first changes.
func (m *marks) statements(key string) (all []string) {
	for _, table := range m.tables {
		all = append(all, checkpoint.TouchSQL(table, "(repair)", key)...)
	}
	if m.tag != "" {
		all = append(all, replorigin.Stamp)
	}
	return all
}
