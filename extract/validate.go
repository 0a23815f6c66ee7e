package extract

import (
	"cmp"
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Finding is something that is wrong, and the SQL that puts it right.
type Finding = finding.Finding

// Validate checks an Extract's file against its source, and changes nothing. The
// group may be running, or not yet added. Layouts holds what each of the file's
// trails would get now. The error is for a check that could not be made.
func Validate(ctx context.Context, opts Options, params *paramfile.File) (findings []Finding, layouts [][]*trail.Table, err error) {
	h := home.Home(opts.Home)
	params = new(*params)
	c := &capture{home: h, group: params.Group, params: params}
	if h.Registrations().Has(c.group) {
		if c.registration, err = h.Registrations().Load(c.group); err != nil {
			return nil, nil, err
		}
	}
	if h.Extracts().Has(c.group) {
		if c.saved, err = h.Extracts().Load(c.group); err != nil {
			return nil, nil, err
		}
	}
	if c.saved.Upstream != nil {
		return c.validateTrails(ctx, c.checkPump), make([][]*trail.Table, len(params.Trails)), nil
	}
	survey := c.surveyLoad
	if params.Running.Load.Only = params.Running.Load.Only || c.saved.LoadOnly; !params.Running.Load.Only || isMySQL(params.Database) {
		survey = func(ctx context.Context) ([]Finding, []*trail.Table, error) {
			return kindOf(params.Database).Validate(ctx, params, c.registration)
		}
		if h.Extracts().Has(c.group) && !params.Running.Load.Only {
			findings = c.validateTrails(ctx, c.orderTrails)
		}
	}
	ofSource, tables, err := survey(ctx)
	findings, layouts = append(findings, ofSource...), make([][]*trail.Table, len(params.Trails))
	s := newSorter(live.Detached(params, hclog.NewNullLogger()), nil, nil)
	for _, table := range tables {
		f, unmapped := s.fanOf(table)
		if unmapped != nil {
			findings = append(findings, finding.In(unmapped)...)
			continue
		}
		for _, branch := range f.branches {
			layouts[branch.Rule.Trail] = append(layouts[branch.Rule.Trail], branch.Layout)
		}
	}
	return findings, layouts, err
}

// validateTrails goes on to their hosts if order passes.
func (c *capture) validateTrails(ctx context.Context, order func() error) (findings []Finding) {
	if err := cmp.Or(c.checkKeys(), order()); err != nil {
		return finding.In(err)
	}
	for i, s := range c.senders() {
		if s == nil {
			continue
		}
		id := c.saved.Trails[i].ID
		if c.params.Running.Passthru {
			s.Files, id = c.home.Files(c.saved.Upstream.Trail), ""
		}
		findings = append(findings, finding.In(s.Probe(ctx, id))...)
	}
	if c.saved.Upstream != nil {
		findings = append(findings, finding.In(c.home.CheckTrailExists(c.saved.Upstream.Trail))...)
	}
	return findings
}

// surveyLoad is for an Extract under SOURCEISTABLE, which needs only to read its tables.
func (c *capture) surveyLoad(ctx context.Context) (findings []Finding, layouts []*trail.Table, err error) {
	conn, err := session.Connect(ctx, c.params.Database.Address)
	if err != nil {
		return nil, nil, err
	}
	defer session.Close(conn)
	p := pendingOf(home.Loads{})
	all, err := catalog.Relations(ctx, conn)
	if err = cmp.Or(err, p.list(all, c.params)); err != nil {
		return nil, nil, err
	}
	for _, t := range p.stored().Tables {
		table, err := catalog.ByOID(ctx, conn, t.OID)
		var sql string
		if table != nil && err == nil { // or it is a query
			layouts = append(layouts, table.Layout(true))
			sql, err = catalog.MissingGrants(ctx, conn, t.Name, "SELECT")
		}
		if err != nil {
			return nil, nil, err
		}
		if sql != "" {
			findings = append(findings, finding.Warn(sql, "the role may not read all of %s", t.Name))
		}
	}
	return findings, layouts, nil
}
