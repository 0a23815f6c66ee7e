package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/trailgate/trailgate/extract"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// This is what differs for MySQL and OceanBase, where Trailgate only reads.

func isMySQL(database paramfile.Database) bool { return login.IsMySQL(database.Address) }

// ReadsBinlog reports whether a group is registered with one of those.
func (a Admin) ReadsBinlog(group string) bool {
	reg, _ := a.Home.Registrations().Load(group) // it may have none
	return reg.ReadsBinlog()
}

// HasSlot reports whether it is registered with any other.
func (a Admin) HasSlot(group string) bool {
	return a.Home.Registrations().Has(group) && !a.ReadsBinlog(group)
}

func mysqlWhereabouts(ctx context.Context, database paramfile.Database) (Whereabouts, error) {
	c, err := mysql.Connect(ctx, database.Address)
	if err != nil {
		return Whereabouts{}, err
	}
	defer c.Close()
	return Whereabouts{Database: cmp.Or(c.Tenant(), c.Kind()), Server: c.Endpoint, system: c.UUID}, nil
}

func mysqlTables(ctx context.Context, database paramfile.Database, pattern paramfile.Pattern) (names []trail.Name, err error) {
	c, err := mysql.Connect(ctx, database.Address)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	now, err := c.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	pattern = pattern.Caseless()
	for _, t := range now.Tables() {
		if mapping.Selects(pattern, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names, nil
}

// mysqlLoadable counts a table that the history still has, since the Extract may have stopped at a change to one that is gone.
func (a Admin) mysqlLoadable(ctx context.Context, params *paramfile.File, pattern paramfile.Pattern) ([]home.Pending, error) {
	names, err := mysqlTables(ctx, params.Database, pattern)
	if history, none := a.Home.Histories().Load(params.Group); none == nil {
		pattern = pattern.Caseless()
		for _, t := range history.Catalog.Tables() {
			if mapping.Selects(pattern, t.Name) {
				names = append(names, t.Name)
			}
		}
	}
	selection := mapping.Of(params)
	tables, listed := queriesOf(selection, pattern), map[trail.Name]bool{}
	for _, t := range tables {
		listed[t.Name] = true
	}
	for _, name := range slices.DeleteFunc(names, func(name trail.Name) bool { return len(selection.Matches(name, nil)) == 0 }) {
		if !listed[name] {
			tables, listed[name] = append(tables, home.Pending{Name: name, Replaces: true}), true
		}
	}
	return tables, err
}

func (a Admin) decommissionBinlog(ctx context.Context, result *Remains) error {
	g := result.Group
	var steps []removal
	if a.Home.Registrations().Has(g.Name) {
		steps = append(steps, removal{"its registration and schema history", func() error { _, err := extract.Forget(ctx, a.extract(g.Name)); return err }})
	}
	if a.Home.Extracts().Has(g.Name) {
		steps = append(steps, removal{"the group in this home", func() error { return a.locked(ctx, g.Name, func() error { return a.forget(g) }) }})
	}
	return a.remove(steps, "The changes that it has not captured are lost to it.", result)
}
