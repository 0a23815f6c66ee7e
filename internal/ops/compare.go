package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/compare"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Compare compares a Replicat's target with its source, through the statements of both groups.
// Without a Replicat, it compares the tables of the options' two databases by name.
func (a Admin) Compare(ctx context.Context, replicat string, opts compare.Options) (result compare.Result, err error) {
	var p compare.Pipeline
	if replicat != "" {
		p, err = a.pipelineOf(replicat)
	} else if p.Target, err = session.Config(opts.To); err != nil {
		err = fmt.Errorf("--to: %w", err)
	}
	switch {
	case err != nil:
		return result, err
	case p.Extract != nil && opts.From != "":
		return result, fmt.Errorf("the source of %s is in the file of Extract %s: leave out --from", replicat, p.Extract.Group)
	case p.Extract == nil && opts.From == "":
		return result, fmt.Errorf("%w: name the source with --from or, in the admin client, with DBLOGIN", ErrNoSource)
	case p.Extract == nil:
		if err = p.SetSource(opts.From); err != nil {
			return result, fmt.Errorf("--from: %w", err)
		}
	}
	if p.Neighbours, err = a.neighbours(ctx, p); err != nil {
		return result, err
	}
	p.Log, p.Follow = a.Log, func(ctx context.Context, group string) compare.Follower { return a.follower(ctx, group, p) }
	p.Peers = func(ctx context.Context, tables []trail.Name) []compare.Follower { return a.peers(ctx, p, tables) }
	return compare.Run(ctx, p, opts)
}

// ErrNoSource is Compare's for a Replicat whose source only the caller can know.
var ErrNoSource = errors.New("no Extract of this home writes the Replicat's trail straight from its source")

func (a Admin) pipelineOf(replicat string) (p compare.Pipeline, err error) {
	c, err := a.chainOf(replicat)
	if err == nil {
		p.Target, p.Replicat, err = a.databaseOf(c.replicat)
	}
	if err != nil || c.extract.Name == "" {
		return p, err
	}
	err = a.withParams(c.extract, func(file *paramfile.File) error { p.Extract = file; return p.SetSource(file.Database.Address) })
	if err != nil {
		return p, err
	}
	if p.Trail = slices.IndexFunc(p.Extract.Trails, func(prefix string) bool { return a.Home.SamePath(prefix, c.trail) }); p.Trail < 0 {
		return p, fmt.Errorf("%s does not name the trail %s: add EXTTRAIL %[2]s", p.Extract.Name, c.trail)
	}
	return p, nil
}

// neighbours passes over a Replicat whose file or database is out of reach: if that has ever run, its checkpoint tells of it.
func (a Admin) neighbours(ctx context.Context, p compare.Pipeline) (files []*paramfile.File, err error) {
	groups, err := a.Groups()
	for _, g := range groups {
		if g.Process != paramfile.Replicat || p.Replicat != nil && g.Name == p.Replicat.Group {
			continue
		}
		config, file, err := a.databaseOf(g)
		if err != nil || config.Database != p.Target.Database {
			continue
		}
		if same, err := sameDatabase(ctx, config, p.Target); same && err == nil {
			files = append(files, file)
		}
	}
	return files, err
}

// follower tells what a Replicat has to do with a comparison.
func (a Admin) follower(ctx context.Context, group string, compared compare.Pipeline) compare.Follower {
	elsewhere := compare.Follower{Doubt: fmt.Sprintf("Replicat %s is not of this home: name its own with --home", group)}
	if !a.isReplicat(group) {
		return elsewhere
	}
	p, err := a.pipelineOf(group)
	sameTarget, sameSource := false, true
	if err == nil {
		sameTarget, err = sameDatabase(ctx, p.Target, compared.Target)
	}
	if err == nil && sameTarget && p.Extract != nil {
		sameSource, err = haveSameSource(ctx, p, compared)
	}
	if err != nil {
		return compare.Follower{Doubt: fmt.Sprintf("the databases of Replicat %s cannot be told: %v", group, err)}
	}
	switch {
	case !sameTarget:
		return elsewhere
	case !sameSource && compared.Replicat != nil:
		return compare.Follower{Unrelated: true}
	case !sameSource: // or --from is a standby or a copy of its source, which is behind by no one knows how much
		return compare.Follower{Unrelated: true, Doubt: fmt.Sprintf("Replicat %s takes its changes from another server or database than --from", group)}
	}
	f := a.awaitable(ctx, group)
	f.Maps = reshapes(p.Replicat) || p.Extract != nil && reshapes(p.Extract)
	return f
}

// awaitable tells whether a Replicat of this home can be waited for.
func (a Admin) awaitable(ctx context.Context, group string) compare.Follower {
	c, err := a.chainOf(group)
	switch {
	case err == nil && a.isDone(c):
		return compare.Follower{}
	case err == nil:
		err = a.atWork(ctx, c)
	}
	if err != nil {
		return compare.Follower{Doubt: err.Error()}
	}
	return compare.Follower{CatchUp: func(ctx context.Context) error { return a.CatchUp(ctx, group) }}
}

// peers returns none unless a Replicat of this home carries the target's changes to the tables back to the source.
func (a Admin) peers(ctx context.Context, compared compare.Pipeline, tables []trail.Name) (all []compare.Follower) {
	m := a.survey(ctx)
	source, target := m.visit(ctx, compared.Source), m.visit(ctx, compared.Target)
	if source == nil || target == nil {
		return nil
	}
	peers := slices.DeleteFunc(slices.Concat(source.replicats, target.replicats), func(r *inflow) bool {
		return r.from == nil || r.from == source || !slices.ContainsFunc(tables, r.writesTable)
	})
	if !slices.ContainsFunc(peers, func(r *inflow) bool { return r.from == target && r.to == source }) {
		return nil
	}
	for _, r := range peers {
		all = append(all, a.awaitable(ctx, r.group))
	}
	return all
}

func haveSameSource(ctx context.Context, a, b compare.Pipeline) (bool, error) {
	if a.MySQL == nil || b.MySQL == nil {
		if a.MySQL != b.MySQL {
			return false, nil
		}
		return sameDatabase(ctx, a.Source, b.Source)
	}
	var ids [2]string
	for i, address := range []*mysql.Address{a.MySQL, b.MySQL} {
		c, err := address.Connect(ctx, nil)
		if err != nil {
			return false, err
		}
		ids[i] = c.UUID
		c.Close()
	}
	return ids[0] == ids[1], nil
}

func sameDatabase(ctx context.Context, a, b *pgx.ConnConfig) (same bool, err error) {
	var identities [2]string
	for i, config := range []*pgx.ConnConfig{a, b} {
		if err := connected(ctx, config, func(conn *pgx.Conn) (err error) { identities[i], err = compare.Identity(ctx, conn); return err }); err != nil {
			return false, err
		}
	}
	return identities[0] == identities[1], nil
}

// reshapes reports whether some statement does more than copy tables to their own names.
func reshapes(params *paramfile.File) bool {
	return slices.ContainsFunc(params.Rules, func(r paramfile.Rule) bool {
		o := &r.Options
		return len(o.Filters)+len(o.Columns)+len(o.ColumnMatches) > 0 || o.Map != nil && (!o.Map.UseDefaults || len(o.Map.Assignments) > 0) ||
			o.IgnoreInserts || o.IgnoreUpdates || o.IgnoreDeletes || o.KeepsDeleted() || o.InsertUpdates || o.UpdateInserts || o.TrimSpaces || o.TrimVarSpaces ||
			o.Reading.Predicate != "" || o.Reading.Query != "" || !r.Target.IsZero() && !mapping.MayReturn(r)
	})
}
