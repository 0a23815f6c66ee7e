package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Reload is the tables that one Extract has been asked to load.
type Reload struct {
	Group
	Tables []trail.Name `json:"tables"`
}

// AddLoad creates an Extract that only loads its tables.
func (a Admin) AddLoad(ctx context.Context, group string, setup home.Setup) error {
	setup.Added = time.Now().UTC()
	return a.add(ctx, group, func() error { return a.Home.Extracts().Save(group, home.Extract{LoadOnly: true, Setup: setup}) })
}

// Reload asks each of the Extracts, running or not, to load those of its tables that match.
func (a Admin) Reload(ctx context.Context, extracts rule.Groups, pattern paramfile.Pattern) (asked []Reload, err error) {
	groups, err := a.Select(extracts)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		if !a.captures(g) && extracts.IsWildcard() {
			continue
		} else if !a.captures(g) {
			return nil, fmt.Errorf("%s is a pump, which cannot load: name the Extract on the database", g.Name)
		}
		var tables []home.Pending
		err := a.withParams(g, func(params *paramfile.File) (err error) {
			if isMySQL(params.Database) {
				tables, err = a.mysqlLoadable(ctx, params, pattern)
				return err
			}
			return a.On(ctx, params.Database, func(d Database) (err error) {
				tables, err = d.loadable(ctx, params, pattern)
				return err
			})
		})
		if err != nil {
			return asked, fmt.Errorf("%s: %w", g, err)
		}
		if len(tables) == 0 {
			continue
		}
		r := Reload{Group: g}
		for _, t := range tables {
			r.Tables = append(r.Tables, t.Name)
		}
		if err := a.approvef("Every target of %s loses its rows of %s, and is without some until the load has ended.", g, r); err != nil {
			return asked, err
		}
		if err := a.Home.AskReload(ctx, g.Name, tables); err != nil {
			return asked, err
		}
		asked = append(asked, r)
	}
	if len(asked) == 0 {
		return nil, fmt.Errorf("%s matches no table that an Extract selects: correct the name or, for a new table, add a TABLE statement first, and START the Extract after this command", pattern)
	}
	return asked, nil
}

func (r Reload) String() string {
	if len(r.Tables) == 1 {
		return r.Tables[0].String()
	}
	return fmt.Sprintf("%s and %d more", r.Tables[0], len(r.Tables)-1)
}

func queriesOf(selection mapping.Selection, pattern paramfile.Pattern) (tables []home.Pending) {
	for _, statement := range selection.Rules {
		var name trail.Name
		if name.Schema, name.Table = statement.Source.Expand("", ""); statement.Options.Reading.Query != "" && mapping.Selects(pattern, name) {
			tables = append(tables, home.Pending{Name: name, Replaces: true})
		}
	}
	return tables
}

// loadable refuses a table that would stop the Extract.
func (d Database) loadable(ctx context.Context, params *paramfile.File, pattern paramfile.Pattern) (tables []home.Pending, err error) {
	selection, named := mapping.Of(params), mapping.Selection{Rules: []paramfile.Rule{{Source: pattern}}}
	tables = queriesOf(selection, pattern)
	all, err := catalog.Relations(ctx, d.conn)
	for _, r := range all {
		switch {
		case r.Partitioned || len(named.MatchesOf(r)) == 0 || len(selection.MatchesOf(r)) == 0:
		case !trandataOf(r).Enough && d.admin.Home.Registrations().Has(params.Group):
			return nil, fmt.Errorf("%s does not log what identifies a row: run ADD TRANDATA %[1]s first", r.Name)
		case !slices.ContainsFunc(tables, func(t home.Pending) bool { return t.OID == 0 && t.Name == r.Name }):
			table, err := catalog.ByOID(ctx, d.conn, r.OID)
			if err != nil {
				return nil, err
			} else if table != nil {
				tables = append(tables, home.Pending{OID: r.OID, Name: r.Name, Replaces: true, Ancestors: r.Ancestors, Bound: table.Bound})
			}
		}
	}
	return tables, err
}
