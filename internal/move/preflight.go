package move

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

func (m *mover) preflight(ctx context.Context) (*plan, error) {
	p := &plan{}
	for _, check := range m.origin().checks() {
		if err := check(ctx, p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (m fromPostgres) checks() []func(context.Context, *plan) error {
	return []func(context.Context, *plan) error{m.checkEnds, m.checkPatterns, m.checkSource, m.checkReadable, m.measure, m.checkRoom, m.checkRows, m.checkSchema, m.takeNotes}
}

var errYugabyteSchema = errors.New("a schema is not copied to or from YugabyteDB: create the target's tables with their keys, and give --data-only")

func (m *mover) checkEnds(ctx context.Context, p *plan) error {
	// Addresses can differ for one database, and a server's identifier is the same in its copies.
	// But only the source's own database shows the source's sessions.
	err := m.source.on(ctx, func(source *pgx.Conn) error {
		mark := "trailgate " + rand.Text()
		if _, err := source.Exec(ctx, "BEGIN; SET LOCAL application_name = "+session.Literal(mark)); err != nil {
			return err
		}
		return m.target.on(ctx, func(target *pgx.Conn) error {
			p.yugabyte.source, p.yugabyte.target = session.VersionOf(source).IsYugabyte(), session.VersionOf(target).IsYugabyte()
			var same bool
			err := target.QueryRow(ctx, `SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = $1 AND datname = current_database()`, mark).Scan(&same)
			if same {
				return errors.New("--from and --to name the same database: give the target a database of its own")
			}
			return err
		})
	})
	switch {
	case err != nil:
		return err
	case p.yugabyte.source && p.yugabyte.target && m.Replace:
		return errors.New("two nodes of YugabyteDB cannot be told to be of different clusters, so --replace might empty the source: empty the target's tables yourself")
	case (p.yugabyte.source || p.yugabyte.target) && !m.DataOnly:
		return errYugabyteSchema
	}
	if err := m.findPrograms(ctx); err != nil {
		return fmt.Errorf("%w. If the target has the tables, --data-only does without", err)
	}
	return nil
}

// findForeign looks for tables that an extension makes and fills by itself, on either side.
func (m *mover) findForeign(ctx context.Context) error {
	all, err := list[trail.Name](ctx, m.source, `
		SELECT json_build_object('schema', nspname, 'table', relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e' WHERE relkind IN ('r', 'p') ORDER BY nspname, relname`)
	if err != nil {
		return err
	}
	m.foreign = nil
	s, err := m.sourceScope(ctx)
	selected := s.names()
	m.foreign = slices.DeleteFunc(all, func(name trail.Name) bool { return !selected[name] })
	return err
}

func (m *mover) checkPatterns(ctx context.Context, p *plan) (err error) {
	if err := m.findForeign(ctx); err != nil {
		return err
	}
	if p.scope, err = m.sourceScope(ctx); err != nil {
		return err
	}
	named, err := list[trail.Name](ctx, m.source, `
		SELECT json_build_object('schema', nspname, 'table', relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')`)
	if err != nil {
		return err
	}
	s := p.scope
	if m.Reversed { // what was left out on the way there need not exist here
		s.Excludes = nil
	}
	return s.check(named, "correct the name, which folds to lower case unless it is in double quotes")
}

// check is given all that --exclude may name.
func (s scope) check(named []trail.Name, advice string) error {
	if len(s.all) == 0 {
		return errors.New("the source has no tables: check the database's name in --from, and that --from and --to are not swapped")
	}
	if r, found := s.idleRule(); found {
		return fmt.Errorf("--tables %s matches no table of the source: %s", r.Source, advice)
	}
	for _, excluded := range s.Excludes {
		if !slices.ContainsFunc(named, func(name trail.Name) bool { return mapping.Selects(excluded, name) }) {
			return fmt.Errorf("--exclude %s matches nothing on the source: %s", excluded, advice)
		}
	}
	if len(s.tables) == 0 {
		return errors.New("every table that is selected is also left out: give a narrower --exclude")
	}
	return nil
}

// validate passes over the faults that new replica identities will mend.
func (m *mover) validate(ctx context.Context) (faults, warnings []string, err error) {
	params, err := m.extractParams()
	if err != nil {
		return nil, nil, err
	}
	findings, _, err := extract.Validate(ctx, extract.Options{Home: string(m.Home), Group: params.Group}, params)
	if err != nil {
		return nil, nil, fmt.Errorf("the source: %w", err)
	}
	for _, f := range findings {
		if message := strings.NewReplacer("TABLEEXCLUDE", "--exclude", "the source", m.source.role).Replace(f.Message); f.Warning {
			warnings = append(warnings, message)
		} else if !strings.Contains(f.SQL, " REPLICA IDENTITY ") {
			faults = append(faults, message)
		}
	}
	return faults, warnings, nil
}

func (m *mover) checkSource(ctx context.Context, p *plan) error {
	faults, _, err := m.validate(ctx)
	if err != nil {
		return err
	}
	for _, r := range p.scope.tables {
		if !r.Owned {
			faults = append(faults, fmt.Sprintf("only its owner may publish %s: connect as that role, or make this one a member of it", r.Name))
		}
	}
	var freeSlots int
	var mayPublish bool
	err = m.source.on(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT current_setting('max_replication_slots')::int - count(*), has_database_privilege(current_database(), 'CREATE'), current_setting('is_superuser')::bool
			FROM pg_replication_slots`).Scan(&freeSlots, &mayPublish, &p.triggers)
	})
	if err == nil && !mayPublish {
		faults = append(faults, "the role may not create a publication: grant it CREATE on the database")
	}
	if freeSlots == 1 && !m.Reversed && !p.yugabyte.source {
		faults = append(faults, "a load needs two free replication slots, and there is one: drop another, or raise max_replication_slots and restart the server")
	}
	p.identities = p.scope.identityChanges(p.yugabyte.source)
	if len(faults) > 0 {
		return errors.New(m.source.role + " cannot be captured:" + indented(faults))
	}
	return err
}

func (m fromPostgres) checkReadable(ctx context.Context, p *plan) error {
	hidden, err := list[string](ctx, m.source, `SELECT oid::regclass::text FROM pg_class WHERE oid = ANY ($1) AND row_security_active(oid) ORDER BY 1`, p.scope.oids())
	if len(hidden) > 0 {
		return fmt.Errorf("row-level security would hide rows of these tables from the source's role, which needs BYPASSRLS:%s", indented(hidden))
	} else if err != nil {
		return err
	}
	return m.insist(ctx, func(ctx context.Context) error { _, err := m.readSequences(ctx); return err })
}

func (m *mover) checkRows(ctx context.Context, p *plan) error {
	s, err := m.targetScope(ctx)
	if err != nil {
		return err
	}
	sources, targets := p.scope.names(), s.names()
	isOf := func(r catalog.Relation, names map[trail.Name]bool) bool {
		return names[r.Name] || slices.ContainsFunc(r.Ancestors, func(name trail.Name) bool { return names[name] })
	}
	var missing []string
	for _, r := range p.scope.tables {
		if m.DataOnly && !isOf(r, targets) {
			missing = append(missing, r.Name.String())
		}
	}
	if len(missing) > 0 {
		return errors.New("--data-only needs these tables on the target: create them, or leave them out with --exclude" + indented(missing))
	}
	var filled []string
	err = m.target.on(ctx, func(conn *pgx.Conn) error {
		for _, r := range s.tables {
			if r.Partitioned || !isOf(r, sources) {
				continue
			}
			if grants, err := catalog.MissingGrants(ctx, conn, r.Name, "SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE"); grants != "" || err != nil {
				return cmp.Or(err, fmt.Errorf("the target's role may not write to %s: have its owner run %s", r.Name, grants))
			}
			has, err := hasRows(ctx, conn, r.Name)
			if err != nil {
				return err
			}
			if p.existing = append(p.existing, r.Name); has {
				p.filled, filled = append(p.filled, r.Name), append(filled, r.Name.String())
			}
		}
		return nil
	})
	if err == nil && len(filled) > 0 && !m.Replace {
		return errors.New("these tables of the target have rows already. Check that --from and --to are not swapped; then --replace deletes those rows, and --exclude leaves a table alone:" + indented(filled))
	}
	return err
}

func hasRows(ctx context.Context, conn *pgx.Conn, table trail.Name) (has bool, err error) {
	if err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM ONLY "+session.Table(table)+")", pgx.QueryExecModeExec).Scan(&has); err != nil {
		err = fmt.Errorf("the target's %s cannot be read: %w", table, err)
	}
	return has, err
}

// emptied takes the empty tables along, since they may refer to the others.
func (p *plan) emptied() []trail.Name {
	if len(p.filled) == 0 {
		return nil
	}
	return p.existing
}

func (m *mover) checkSchema(ctx context.Context, p *plan) error {
	if p.yugabyte.target { // a rollback does not undo its DDL
		return nil
	} else if m.DataOnly {
		return m.rehearse(ctx, &dump.Schema{}, p.emptied())
	}
	var s schemas
	err := m.insist(ctx, func(ctx context.Context) (err error) { s.wanted, s.have, err = m.readBoth(ctx, ""); return err })
	if err != nil {
		return err
	}
	m.noteTheirs(s)
	lacking := m.lacking(s.wanted.Schema, s.have)
	for _, e := range s.wanted.lost {
		p.notes = append(p.notes, e.String()+" is not copied: it needs a table that is left out.")
	}
	for _, item := range m.drift(s.wanted.Schema, s.have).theirs {
		p.notes = append(p.notes, "The target keeps a definition that is not the source's: "+item+".")
	}
	// What comes late to a table of the target's own may need an index that only the load builds.
	late, onTheirs := s.wanted.late(), s.wanted.Above(func(e *dump.Entry) bool { return isTable(e) && m.Theirs[e.Key] })
	p.lacking = lacking.Entries
	return m.insist(ctx, func(ctx context.Context) error {
		return m.rehearse(ctx, lacking.Only(func(e *dump.Entry) bool { return !late[e] || !onTheirs[e] }), p.emptied())
	})
}

func (m *mover) noteTheirs(s schemas) {
	m.Theirs = map[string]bool{}
	wanted := s.wanted.ByKey()
	for _, e := range s.have.Entries {
		if wanted[e.Key] != nil && m.Copied[e.Key] == "" {
			m.Theirs[e.Key] = true
		}
	}
}
