package move

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// fromMySQL is the origin for MySQL and OceanBase. The load creates the tables with their indexes, and the cutover adds the foreign keys.
type fromMySQL struct{ *mover }

func (m fromMySQL) on(ctx context.Context, work func(*mysql.Conn) error) error {
	c, err := mysql.Connect(ctx, m.source.address())
	if err != nil {
		return fmt.Errorf("%s: %w", m.source.role, err)
	}
	defer c.Close()
	return work(c)
}

// onTables gives work the selected ones.
func (m fromMySQL) onTables(ctx context.Context, work func(*mysql.Conn, []*mysql.Table) error) error {
	s, err := m.sourceScope(ctx)
	if err != nil {
		return err
	}
	return m.on(ctx, func(c *mysql.Conn) error {
		now, err := c.Catalog(ctx)
		if err != nil {
			return err
		}
		selected := s.names()
		return work(c, slices.DeleteFunc(now.Tables(), func(t *mysql.Table) bool { return !selected[t.Name] }))
	})
}

func (m fromMySQL) relations(ctx context.Context) (all []catalog.Relation, err error) {
	err = m.on(ctx, func(c *mysql.Conn) error {
		standings, err := c.Standings(ctx)
		for name := range standings {
			all = append(all, catalog.Relation{Name: name})
		}
		return err
	})
	slices.SortFunc(all, func(a, b catalog.Relation) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	return all, err
}

func (m fromMySQL) checks() []func(context.Context, *plan) error {
	return []func(context.Context, *plan) error{m.checkSelected, m.checkTables, m.checkRoom, m.checkRows, m.checkTarget}
}

func (m fromMySQL) checkSelected(ctx context.Context, p *plan) (err error) {
	if p.scope, err = m.sourceScope(ctx); err != nil {
		return err
	}
	var names []trail.Name
	for _, r := range p.scope.all {
		names = append(names, r.Name)
	}
	return p.scope.check(names, "correct the name, which is database.table, or grant SELECT on it")
}

func (m fromMySQL) checkTables(ctx context.Context, p *plan) error {
	faults, warnings, err := m.validate(ctx)
	if err != nil {
		return err
	}
	err = m.onTables(ctx, func(c *mysql.Conn, tables []*mysql.Table) error {
		standings, err := c.Standings(ctx)
		for _, t := range tables {
			p.bytes += standings[t.Name].Bytes + standings[t.Name].IndexBytes
			faults = append(faults, obstacles(c, t)...)
		}
		if err != nil {
			return err
		}
		lacking, err := m.lackingRights(ctx, c, p.scope)
		warnings = append(warnings, lacking...)
		return err
	})
	if len(faults) > 0 {
		return errors.New(m.source.role + " cannot be captured:" + indented(faults))
	}
	if err == nil {
		p.notes, err = m.uncopied(ctx)
	}
	p.notes = append(p.notes, warnings...)
	return err
}

// lackingRights notes what would otherwise show only much later, or never. It does not work out which
// tables a grant covers, so it tells only of the privileges that the user has nowhere.
func (m fromMySQL) lackingRights(ctx context.Context, c *mysql.Conn, s scope) (notes []string, err error) {
	rows, err := c.Rows(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, err
	}
	has := func(privilege, on string) bool {
		grant := regexp.MustCompile(`^GRANT (.*, ?)?(ALL PRIVILEGES|` + privilege + `)(,.*)? ON ` + regexp.QuoteMeta(on))
		return slices.ContainsFunc(rows, func(row []string) bool { return grant.MatchString(row[0]) })
	}
	seesAll := has("SELECT", "*.*")
	if !seesAll && slices.ContainsFunc(s.Rules, takesManyDatabases) {
		notes = append(notes, "The source's user may not read all databases, and a change to a selected table that it cannot see stops the sync. Name the databases in --from or --tables, or grant SELECT ON *.*.")
	}
	if !has("LOCK TABLES", "") {
		notes = append(notes, "The source's user lacks LOCK TABLES, which the cutover needs.")
	}
	if !m.DataOnly && (!has("TRIGGER", "") || !has("EVENT", "") || !seesAll && !has("SHOW_ROUTINE", "")) {
		notes = append(notes, "The target gets no triggers, routines or events, and the source's user may not list all of them: look for them yourself.")
	}
	return notes, nil
}

func takesManyDatabases(r paramfile.Rule) bool {
	const star = "\x00" // no name holds it
	databases, _ := r.Source.Expand(star, "")
	return strings.Contains(databases, star)
}

// systemColumns are in each of PostgreSQL's tables.
var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// obstacles are those that an Extract with a file of its own could get around.
func obstacles(c *mysql.Conn, t *mysql.Table) (all []string) {
	if strings.HasPrefix(t.Name.Schema, "pg_") {
		all = append(all, fmt.Sprintf("%s cannot be made in PostgreSQL, which keeps the schemas that begin with pg_ for itself: move it to another database, or leave it out with --exclude", t.Name))
	}
	for _, column := range t.Columns {
		if slices.Contains(systemColumns, column.Name) {
			all = append(all, fmt.Sprintf("in %s, the column %s has the name of one of PostgreSQL's own: rename it, or leave the table out with --exclude", t.Name, column.Name))
		}
	}
	if i := slices.IndexFunc(t.Foreign, mysql.ForeignKey.Acts); i >= 0 && c.Cascades != mysql.Reload {
		all = append(all, fmt.Sprintf("MySQL does not log what the foreign key %s does to %s: add cascades=reload to --from, which loads the table again whenever that may have happened", t.Foreign[i].Name, t.Name))
	}
	if name := t.TooLong(); name != "" {
		all = append(all, fmt.Sprintf("in %s, the name %s is longer than PostgreSQL's %d bytes: rename it, or leave the table out with --exclude", t.Name, name, mysql.LongestName))
	}
	return all
}

// checkTarget also notes which of its tables and foreign keys the sync has not made.
func (m fromMySQL) checkTarget(ctx context.Context, p *plan) error {
	version, err := m.target.version(ctx)
	if err != nil {
		return err
	}
	s, err := m.targetScope(ctx)
	m.Theirs = map[string]bool{}
	for _, r := range s.all {
		m.Theirs[tableKey(r.Name)] = true
	}
	if err == nil {
		err = m.noteTheirKeys(ctx)
	}
	switch {
	case err != nil:
		return err
	case version.IsYugabyte() && !m.DataOnly:
		return errYugabyteSchema
	case version.IsYugabyte(): // a rollback does not undo its DDL
		return nil
	}
	return m.rehearse(ctx, &dump.Schema{}, p.emptied())
}

func tableKey(name trail.Name) string { return dump.KeyOf(dump.Table, name.Schema, name.Table) }

// referenceKey goes by a foreign key's columns, since the target's owner may have named it otherwise.
func referenceKey(table trail.Name, columns []string) string {
	return fmt.Sprintf("%s FOREIGN KEY %q", tableKey(table), columns)
}

func (m fromMySQL) noteTheirKeys(ctx context.Context) error {
	return m.target.on(ctx, func(conn *pgx.Conn) error {
		var table trail.Name
		var columns []string
		rows, _ := conn.Query(ctx, `
			SELECT nspname, relname, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (conkey) ORDER BY array_position(conkey, attnum))
			FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE contype = 'f'`)
		_, err := pgx.ForEachRow(rows, []any{&table.Schema, &table.Table, &columns}, func() error {
			m.Theirs[referenceKey(table, columns)] = true
			return nil
		})
		return err
	})
}

func (m fromMySQL) uncopied(ctx context.Context) (notes []string, err error) {
	if m.DataOnly {
		return nil, nil
	}
	err = m.onTables(ctx, func(c *mysql.Conn, tables []*mysql.Table) error {
		unlike, err := c.Untranslated(ctx, tables)
		for _, u := range unlike {
			names := strings.Join(u.Names[:min(len(u.Names), 5)], ", ")
			if len(u.Names) > 5 {
				names += fmt.Sprintf(" and %d more", len(u.Names)-5)
			}
			notes = append(notes, fmt.Sprintf("The target does not get the source's %s: %s.", u.What, names))
		}
		return err
	})
	return append(notes, "Text is compared and sorted by the target's collation, in which letter case and trailing spaces count."), err
}

// sequenceStatements has none for a table whose sequence only the cutover sets.
func (m fromMySQL) sequenceStatements(context.Context) (string, error) {
	if m.DataOnly {
		return "", nil
	}
	return "SEQUENCE *.*;\n", nil
}

func (m fromMySQL) register(ctx context.Context) error {
	_, err := m.admin.Register(ctx, m.extract().Name, m.source.database(), "", extract.Start{})
	return err
}

func (fromMySQL) createTables(context.Context) (ops.Begin, error) { return ops.Begin{}, nil }

// prepare lets the target's columns take the NULLs of zero_dates=null. They may have been made before that was given.
func (m fromMySQL) prepare(ctx context.Context) error {
	if a, err := mysql.ParseAddress(m.source.place); err != nil || a.ZeroDates != mysql.ToNull || m.DataOnly {
		return err
	}
	return m.onTables(ctx, func(c *mysql.Conn, tables []*mysql.Table) error {
		return m.target.on(ctx, func(conn *pgx.Conn) error {
			for _, t := range tables {
				for i, column := range c.Layout(t).Columns {
					if column.NotNull || !t.Columns[i].NotNull {
						continue
					}
					if err := allowNull(ctx, conn, t.Name, column.Name); err != nil {
						return fmt.Errorf("%s of %s cannot be made to take the NULLs of zero_dates=null: %w. Drop its NOT NULL yourself, or give zero_dates=min", column.Name, t.Name, err)
					}
				}
			}
			return nil
		})
	})
}

// allowNull takes no lock on a table that has no need of it.
func allowNull(ctx context.Context, conn *pgx.Conn, table trail.Name, column string) error {
	var refuses bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2 AND attnotnull)`, session.Table(table), column).Scan(&refuses)
	if refuses {
		_, err = conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ALTER %s DROP NOT NULL", session.Table(table), session.Identifier(column)))
	}
	return err
}

func (m fromMySQL) readSequences(ctx context.Context) (all []sequence, err error) {
	err = m.onTables(ctx, func(c *mysql.Conn, tables []*mysql.Table) error {
		counters, err := c.Counters(ctx, tables)
		for _, q := range counters {
			all = append(all, sequence{Name: q.Name, Table: q.Table, Column: q.Column, state: q.Sequence})
		}
		return err
	})
	return all, err
}

// openWriter finds one by the lock that it keeps others from.
func (m fromMySQL) openWriter(ctx context.Context, s scope) (writer string, err error) {
	err = m.on(ctx, func(c *mysql.Conn) error {
		for _, r := range s.tables {
			switch err := c.Exec(ctx, "SET lock_wait_timeout = 1", "LOCK TABLES "+mysql.Quoted(r.Name)+" READ", "UNLOCK TABLES"); {
			case mysql.Code(err) == wire.ER_LOCK_WAIT_TIMEOUT:
				writer = fmt.Sprintf("a transaction has changes to %s that are not committed yet", r.Name)
				return nil
			case mysql.Code(err) == wire.ER_DBACCESS_DENIED_ERROR:
				return fmt.Errorf("open transactions cannot be looked for: give the source's user LOCK TABLES on %s.*", mysql.Identifier(r.Name.Schema))
			case err != nil:
				return err
			}
		}
		return nil
	})
	return writer, err
}

func (m fromMySQL) onceSelected(context.Context) (func(catalog.Relation) bool, error) {
	return func(r catalog.Relation) bool { return !m.Theirs[tableKey(r.Name)] }, nil
}

// eachForeignKey is for those that the target did not have beforehand. Their parents need not be selected.
// A table that it had gets them too, since that may be from a sync that was given up.
func (m fromMySQL) eachForeignKey(ctx context.Context, work func(conn *pgx.Conn, table trail.Name, f mysql.ForeignKey, name string) error) error {
	return m.onTables(ctx, func(_ *mysql.Conn, tables []*mysql.Table) error {
		return m.target.on(ctx, func(conn *pgx.Conn) (err error) {
			for _, t := range tables {
				if m.DataOnly && m.Theirs[tableKey(t.Name)] {
					continue
				}
				for _, f := range t.Foreign {
					if err == nil && !m.Theirs[referenceKey(t.Name, f.Columns)] {
						err = work(conn, t.Name, f, session.Identifier(mysql.Within(t.Name.Table, f.Name)))
					}
				}
			}
			return err
		})
	})
}

func (m fromMySQL) finishSchema(ctx context.Context) (d drift, err error) {
	d.advice = "these foreign keys of the source cannot be made on the target. Correct what is named, or give --accept-schema:"
	err = m.eachForeignKey(ctx, func(conn *pgx.Conn, table trail.Name, f mysql.ForeignKey, name string) error {
		_, err := conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s, ADD CONSTRAINT %[2]s %s", session.Table(table), name, f.Postgres()))
		if code := session.Code(err); code != "" && !session.Transient(err) {
			d.add(fmt.Sprintf("FOREIGN KEY %s of %s: %v", f.Name, table, err), code != session.UndefinedTable && code != session.UndefinedSchema)
			return nil
		}
		return err
	})
	return d, err
}

func (m fromMySQL) withdraw(ctx context.Context) error {
	return m.eachForeignKey(ctx, func(conn *pgx.Conn, table trail.Name, _ mysql.ForeignKey, name string) error {
		_, err := conn.Exec(ctx, fmt.Sprintf("ALTER TABLE IF EXISTS %s DROP CONSTRAINT IF EXISTS %s", session.Table(table), name))
		return err
	})
}
