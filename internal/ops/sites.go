package ops

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/compare"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// site is a database, and the groups that are known to read or write it.
type site struct {
	config    *pgx.ConnConfig
	extracts  []*paramfile.File
	replicats []*inflow
	// read is set if it has a slot, whoever's that is.
	read bool
}

// inflow is a Replicat. Of another home's, only its checkpoint is known.
type inflow struct {
	group   string
	table   trail.Name
	targets []paramfile.Pattern
	params  *paramfile.File
	to      *site
	// These are nil unless its trail is written in this home.
	extract *paramfile.File
	from    *site
}

func (r *inflow) writes(p paramfile.Pattern) bool {
	return slices.ContainsFunc(r.targets, func(target paramfile.Pattern) bool { return mapping.MayOverlap(target, p) })
}

func (r *inflow) writesTable(name trail.Name) bool {
	return slices.ContainsFunc(r.targets, func(target paramfile.Pattern) bool { return mapping.Selects(target, name) })
}

// atlas is the home's groups by their databases. It leaves out those whose file or database is out of reach.
type atlas struct {
	sites  map[string]*site
	siteOf map[Group]*site
	files  map[Group]*paramfile.File
}

// survey also takes in groups that have not been added yet.
func (a Admin) survey(ctx context.Context, also ...Group) atlas {
	m := atlas{map[string]*site{}, map[Group]*site{}, map[Group]*paramfile.File{}}
	groups, _ := a.Groups() // what cannot be listed is not checked
	groups = append(slices.DeleteFunc(groups, func(g Group) bool { return slices.Contains(also, g) || g == Manager }), also...)
	for _, g := range groups {
		if g.Process != paramfile.Replicat && !a.captures(g) {
			continue
		}
		if config, params, err := a.databaseOf(g); err == nil {
			m.files[g], m.siteOf[g] = params, m.visit(ctx, config)
		}
	}
	for _, g := range groups {
		switch s := m.siteOf[g]; {
		case s == nil:
		case g.Process == paramfile.Extract:
			s.extracts = append(s.extracts, m.files[g])
		default:
			s.replicats = append(slices.DeleteFunc(s.replicats, func(r *inflow) bool { return r.group == g.Name }), a.inflowOf(g, m))
		}
	}
	return m
}

// visit returns nil for a database that does not answer soon.
func (m atlas) visit(ctx context.Context, config *pgx.ConnConfig) (s *site) {
	ctx, cancel := context.WithTimeout(ctx, visitWithin)
	defer cancel()
	_ = connected(ctx, config, func(conn *pgx.Conn) error {
		identity, err := compare.Identity(ctx, conn)
		if s = m.sites[identity]; s != nil || err != nil {
			return err
		}
		s = &site{config: config}
		m.sites[identity] = s
		rows, _ := checkpoint.All(ctx, conn) // as far as they can be read
		for _, row := range rows {
			r := &inflow{group: row.Group, table: row.Table, to: s}
			for _, text := range row.Targets {
				if pattern, err := paramfile.ParsePattern(text); err == nil && syntax.IsGroupName(row.Group) {
					r.targets = append(r.targets, pattern)
				}
			}
			s.replicats = append(s.replicats, r)
		}
		return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())`).Scan(&s.read)
	})
	return s
}

const visitWithin = 3 * time.Second

func (a Admin) inflowOf(g Group, m atlas) *inflow {
	saved, _ := a.Home.Replicats().Load(g.Name) // it may not have been added
	r := &inflow{group: g.Name, params: m.files[g], to: m.siteOf[g], table: checkpoint.TableOf(saved.Table, m.files[g])}
	for _, statement := range r.params.Rules {
		if reach, err := paramfile.ParsePattern(mapping.Reach(statement.Source, statement.Target)); err == nil && !statement.Target.IsZero() {
			r.targets = append(r.targets, reach)
		}
	}
	if c, err := a.chainOf(g.Name); err == nil {
		r.extract, r.from = m.files[c.extract], m.siteOf[c.extract]
	}
	return r
}
