package replicat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/live"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/internal/syntax"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/replicat/internal/schema"
	"github.com/trailgate/trailgate/trail"
)

// Finding is something that is wrong, and the SQL that puts it right.
type Finding = finding.Finding

// Validate checks that a Replicat's target can take changes with the given
// layouts, and changes nothing. The group may be running, or not yet added. The
// error is for a check that could not be made.
func Validate(ctx context.Context, opts Options, params *paramfile.File, layouts []*trail.Table) (_ []Finding, err error) {
	var saved home.Replicat
	if records := home.Home(opts.Home).Replicats(); records.Has(params.Group) {
		if saved, err = records.Load(params.Group); err != nil {
			return nil, err
		}
	}
	j := newJob(home.Home(opts.Home), trail.At(saved.Trail), live.Detached(params, nil), scope{Selection: mapping.Of(params)})
	if j.table = checkpoint.TableOf(saved.Table, params); j.toKafka() {
		return j.validateKafka(ctx, layouts)
	}
	target, err := j.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	v := &validator{target: target, router: newRouter(j.scope, j.env, unguarded{target}, j.live), passed: map[string][]string{}}
	j.env.Database = target
	if v.all, err = target.CheckOwnTables(ctx, j.table, !params.Running.NoHeartbeat, j.lanesFor(target) > 0 && params.Apply.Parallelism > 0); err != nil {
		return nil, err
	}
	if j.scope.watches() {
		v.add(finding.In(target.CheckConflictLog(ctx))...)
	}
	if j.running.Loops.Tag != "" {
		v.add(finding.In(target.CheckOrigin(ctx))...)
	}
	for _, layout := range layouts {
		if err := v.check(ctx, layout); err != nil {
			return v.all, err
		}
	}
	if !v.lacksTables {
		v.add(finding.In(j.checkTargets(ctx, target))...)
		v.checkUnmet(params.Rules)
	}
	return v.all, nil
}

// unguarded finds tables without preparing a statement, which needs rights that may be lacking.
type unguarded struct{ *postgres.Target }

func (u unguarded) Find(ctx context.Context, _ *trail.Table, name trail.Name) (*catalog.Table, error) {
	return u.Table(ctx, name)
}

type validator struct {
	target      *postgres.Target
	router      *router
	all         []Finding
	lacksTables bool
	// passed has, by the place of a statement with a wildcard, the columns of all its tables.
	passed map[string][]string
}

// checkUnmet finds a misspelt name. A single table may lack what a wildcard's lists name, so running tells of none.
func (v *validator) checkUnmet(statements []paramfile.Rule) {
	for _, s := range statements {
		for _, name := range s.Options.Conflicts.Named() {
			if columns := v.passed[s.Where]; columns != nil && !slices.Contains(columns, name) {
				v.add(finding.Warn("", "%s: none of the statement's tables has the column %q%s", s.Where, name, syntax.Suggestion(name, columns)))
			}
		}
	}
}

// add takes each finding once: partitions and layouts share their tables.
func (v *validator) add(findings ...Finding) {
	for _, f := range findings {
		if !slices.Contains(v.all, f) {
			v.all = append(v.all, f)
		}
	}
}

func (v *validator) checkTaken(layout *trail.Table) {
	if s := v.router.scope; len(s.matches(layout)) == 0 && layout.Name != heartbeat.Seed && !s.Excluded(layout.Name, layout.Ancestors) {
		v.add(finding.Warn("", "no MAP takes %s; if that is meant, say so with MAPEXCLUDE", layout.Name))
	}
}

func (v *validator) check(ctx context.Context, layout *trail.Table) error {
	v.checkTaken(layout)
	for _, match := range v.router.scope.matches(layout) {
		w, err := v.router.resolve(ctx, layout, match)
		if errors.Is(err, errNoTable) {
			w.Way = mapping.Way{Rule: match.Rule, Via: match.Names[len(match.Names)-1]}
			w.Target = mapping.Target(match.Rule, w.Via)
		} else if err != nil {
			return err
		}
		if err := v.checkWay(ctx, layout, w); err != nil {
			return err
		}
	}
	return nil
}

func (v *validator) checkWay(ctx context.Context, layout *trail.Table, w way) error {
	branch, unmapped := v.router.env.Bind(layout, w.Way, describe(w.table))
	switch {
	case unmapped != nil || w.Rule.Target.IsZero():
		v.add(finding.In(unmapped)...)
		return nil
	case w.table == nil && v.router.live.Params().DDL.Mapped:
		v.add(finding.Warn("", "the target has no table %s, so the trail must bring its definition", w.Target))
		return nil
	case w.table == nil:
		v.lacksTables = true
		sql := fmt.Sprintf("%s; GRANT %s ON %s TO %s", createSQL(w.Target, branch.Layout), strings.Join(rightsFor(w.Rule), ", "), session.Table(w.Target), v.target.Role())
		v.add(finding.New(sql, "the target has no table %s for the changes to %s", w.Target, w.Via))
		return nil
	}
	ofRole, err := v.target.CheckRole(ctx, w.table, rightsFor(w.Rule))
	v.add(ofRole...)
	route, unrouted := plan.NewRoute(branch.Layout, v.checkColumns(branch, w))
	if v.add(finding.In(unrouted)...); unrouted != nil {
		return err
	}
	if w.Rule.Source.IsWildcard() && w.Rule.Options.Conflicts.Stated() {
		for _, c := range route.Columns {
			v.passed[w.Rule.Where] = append(v.passed[w.Rule.Where], c.Name)
		}
	}
	blindSpot, unwatched := watchRoute(route, branch)
	if v.add(finding.In(unwatched)...); blindSpot.Message != "" {
		v.add(blindSpot)
	}
	if indexSQL(route, branch) != "" {
		v.add(finding.Warn(indexSQL(route, branch), "%s has no index for the key in use, so updates and deletes scan it", w.Target))
	}
	return err
}

func rightsFor(r paramfile.Rule) []string {
	rights := []string{"SELECT", "INSERT", "UPDATE", "DELETE"}
	if r.Options.InsertAll {
		rights = rights[:2]
	}
	if r.Truncates == paramfile.Get {
		rights = append(rights, "TRUNCATE")
	}
	return rights
}

// checkColumns returns the table as it is once it has all that the branch fills.
func (v *validator) checkColumns(branch *mapping.Branch, w way) *catalog.Table {
	alter, complete := "ALTER TABLE "+session.Table(w.Target), *w.table
	for i, c := range branch.Layout.Columns {
		name := session.Identifier(c.Name)
		switch there := w.table.Column(c.Name); {
		case there == nil:
			complete.Columns = append(slices.Clip(complete.Columns), catalog.Column{Name: c.Name})
			v.add(finding.New(fmt.Sprintf("%s ADD COLUMN %s %s", alter, name, typeSQL(c)), "%s lacks the column %s", w.Target, name))
		case branch.Computed(i) || there.Generated:
		case c.Type != there.Type && there.Type != "text" && !strings.HasPrefix(c.Type, there.Type+"("):
			v.add(finding.Warn(fmt.Sprintf("%s ALTER COLUMN %[2]s TYPE %[3]s USING %[2]s::text::%[3]s", alter, name, typeSQL(c)),
				"the column %s of %s is %s, and the source's is %s, so values may be rounded or rejected", name, w.Target, there.Type, c.Type))
		case there.NotNull && !c.NotNull && !c.Key:
			v.add(finding.Warn(alter+" ALTER COLUMN "+name+" DROP NOT NULL", "the column %s of %s is NOT NULL, and the source's is not", name, w.Target))
		}
	}
	for _, c := range w.table.Columns {
		filled := slices.ContainsFunc(branch.Layout.Columns, func(own trail.Column) bool { return own.Name == c.Name })
		if name := session.Identifier(c.Name); c.NotNull && !c.HasDefault && !filled && !w.table.FiresAsReplica && !w.Rule.Options.IgnoreInserts {
			v.add(finding.New(alter+" ALTER COLUMN "+name+" DROP NOT NULL", "the column %s of %s is NOT NULL, has no default, and gets no value", name, w.Target))
		}
	}
	return &complete
}

// typeSQL takes care, since a trail is data, and the statement will be pasted.
func typeSQL(c trail.Column) string {
	if schema.IsType(c.Type) {
		return c.Type
	}
	return "text"
}

func createSQL(name trail.Name, layout *trail.Table) string {
	var parts, key []string
	for _, c := range layout.Columns {
		if parts = append(parts, session.Identifier(c.Name)+" "+typeSQL(c)); c.Key {
			key = append(key, session.Identifier(c.Name))
		}
	}
	if key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %s (%s)", session.Identifier(name.Schema), session.Table(name), strings.Join(parts, ", "))
}
