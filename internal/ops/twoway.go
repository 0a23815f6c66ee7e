package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// validateTwoWay warns of what goes wrong where a database both sends and takes the changes of one table.
func (a Admin) validateTwoWay(ctx context.Context, g Group) (all []finding.Finding) {
	m := a.survey(ctx, g)
	here := m.siteOf[g]
	if here == nil {
		return nil
	}
	for _, r := range here.replicats {
		for _, e := range here.extracts {
			if r.group == g.Name || e.Group == g.Name {
				all = append(all, m.checkEcho(r, e)...)
			}
		}
		if r.group == g.Name && r.params != nil && r.isTwoWay() {
			all = slices.Concat(all, r.checkConvergence(), r.checkSequences(ctx))
		}
	}
	return all
}

// checkEcho looks at whether an Extract captures what a Replicat of its source applies.
func (m atlas) checkEcho(r *inflow, e *paramfile.File) []finding.Finding {
	loops := &e.Running.Loops
	if r.params == nil && loops.ExcludesSome() || r.params != nil && r.params.Running.Loops.Tag != "" && loops.Excludes(rule.OriginOf(r.params.Running.Loops.Tag, r.group, r.to.config.Database, "0")) {
		return nil
	}
	maker := rule.Application
	if slices.Contains(loops.Marks, rule.Table(r.table)) {
		maker = rule.Replicator
	}
	for _, statement := range e.Rules {
		switch {
		case !statement.Options.Takes(maker) || !r.writes(statement.Source):
		case r.from != nil && m.leads(e, r.from, map[*site]bool{r.to: true}):
			return []finding.Finding{finding.Warn("", "changes would loop: %s captures what %s applies, and they go back to where they came from. Give %[1]s TRANLOGOPTIONS FILTERTABLE %[3]s, and no GETREPLICATES",
				e.Group, r.group, r.table)}
		case !statement.Options.GetReplicates:
			return []finding.Finding{finding.Warn("", "%s captures what %s applies, so changes loop if they go back to where they came from. Give %[1]s TRANLOGOPTIONS FILTERTABLE %[3]s or, for a cascade, GETREPLICATES",
				e.Group, r.group, r.table)}
		}
	}
	return nil
}

// leads reports whether an Extract's changes reach a site, by way of others that pass them on.
func (m atlas) leads(e *paramfile.File, goal *site, seen map[*site]bool) bool {
	for s := range maps.Values(m.sites) {
		if seen[s] || !slices.ContainsFunc(s.replicats, func(r *inflow) bool { return r.extract == e }) {
			continue
		}
		passesOn := func(next *paramfile.File) bool {
			takes := !next.Running.Loops.Prevented() || slices.ContainsFunc(next.Rules, func(r paramfile.Rule) bool { return r.Options.GetReplicates })
			return takes && m.leads(next, goal, seen)
		}
		if seen[s] = true; s == goal || slices.ContainsFunc(s.extracts, passesOn) {
			return true
		}
	}
	return false
}

// back returns the Replicat that carries the target's changes to the source, if it is of this home.
func (r *inflow) back() *inflow {
	for _, other := range cmp.Or(r.from, &site{}).replicats {
		if other.from == r.to && r.from != r.to && slices.ContainsFunc(other.params.Rules, func(s paramfile.Rule) bool { return r.writes(s.Source) }) {
			return other
		}
	}
	return nil
}

// isTwoWay goes by signs where the way back is in another home.
func (r *inflow) isTwoWay() bool {
	guards := func(e *paramfile.File) bool { return e != nil && e.Running.Loops.Prevented() }
	return r.back() != nil || r.to.read && (guards(r.params) || guards(r.extract)) || slices.ContainsFunc(r.to.extracts, func(e *paramfile.File) bool {
		return guards(e) && slices.ContainsFunc(e.Rules, func(s paramfile.Rule) bool { return !s.Options.GetReplicates && r.writes(s.Source) })
	})
}

// checkConvergence takes a way back that it cannot see to have the same statements.
func (r *inflow) checkConvergence() (all []finding.Finding) {
	for _, ours := range r.params.Rules {
		theirs := ours
		for _, s := range cmp.Or(r.back(), r).params.Rules {
			if s.Source.String() == ours.Target.String() && s.Target.String() == ours.Source.String() {
				theirs = s
			}
		}
		for _, conflict := range []rule.Conflict{rule.InsertRowExists, rule.UpdateRowExists} {
			here, there := ours.Options.Conflicts.Resolutions[conflict], theirs.Options.Conflicts.Resolutions[conflict]
			switch {
			case ours.Target.IsZero():
			case here == nil && conflict == rule.UpdateRowExists:
				all = append(all, finding.Warn("", "%s has no RESOLVECONFLICT for %s, so the sites cannot converge once two of them update one row", ours.Where, conflict))
			case here != nil && there != nil && !rule.Converge(here, there):
				all = append(all, finding.Warn("", "%s: under these resolutions of %s the sites cannot converge, since each may keep another row. "+
					"Use one USEMAX or USEMIN everywhere or, between two sites, OVERWRITE at one and IGNORE at the other", ours.Where, conflict))
			}
		}
		if rule.SplitOverDeletes(&ours.Options.Conflicts, &theirs.Options.Conflicts) {
			all = append(all, finding.Warn("", "%s: a row that one site updates and another deletes would be left at only one of them. "+
				"Let the update win, with OVERWRITE for UPDATEROWMISSING and IGNORE for DELETEROWEXISTS, or the delete, with the reverse", ours.Where))
		}
	}
	if r.extract != nil && len(r.extract.Sequences) > 0 {
		all = append(all, finding.Warn("", "%s sets the target's sequences to the source's values, so the two would give out the same numbers: remove it", r.extract.Sequences[0].Where))
	}
	return all
}

func (r *inflow) checkSequences(ctx context.Context) (all []finding.Finding) {
	read := func(s *site) (series []catalog.Series) {
		err := connected(ctx, s.config, func(conn *pgx.Conn) (err error) { series, err = catalog.KeySeries(ctx, conn); return err })
		all = append(all, finding.In(err)...)
		return series
	}
	sources := map[trail.Name]catalog.Series{}
	if r.from != nil {
		for _, s := range read(r.from) {
			sources[s.Table] = s
		}
	}
	for _, ours := range read(r.to) {
		theirs, known := sources[ours.Table]
		if r.writesTable(ours.Table) && (known && ours.Meets(theirs) || r.from == nil && ours.IsPlain()) {
			all = append(all, finding.Warn("", "the sequence %s gives out keys of %s that another site's would give out too. Give each site numbers of its own: "+
				"ALTER SEQUENCE with one INCREMENT BY, such as 10, and at each RESTART and a START WITH that is above all keys, and ends in another digit", ours.Name, ours.Table))
		}
	}
	return all
}
