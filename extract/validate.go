package extract

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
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
		findings = finding.In(c.orderTrails())
	}
	ofSource, tables, err := engines.Validate(ctx, params, c.registration)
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
