package replicat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/replicat/internal/plan"
	"github.com/trailgate/trailgate/replicat/internal/postgres"
	"github.com/trailgate/trailgate/trail"
)

// shards is what a connection knows of the Replicats that divide tables by @RANGE.
//
// Shards never wait for each other, so any may be far ahead. That is safe as long as
// each row of the target, and each value that must be unique there, is only ever one
// shard's. Before a shard first changes a table, it records its share on the target
// and then reads the others'. Of any two, the later one thus sees both, and checks that.
type shards struct {
	job     *job
	trailID string
	target  *postgres.Target
	claims  []postgres.Claim
}

// joinShards refuses statements that contradict what is on record, whether they have @RANGE or not.
func (j *job) joinShards(ctx context.Context, target *postgres.Target, trailID string) (*shards, error) {
	live, stale, err := target.Claims(ctx)
	s := &shards{job: j, trailID: trailID, target: target, claims: live}
	if err == nil && slices.ContainsFunc(stale, s.isOwn) { // those of an earlier group of this name
		err = target.DropClaims(ctx, j.group, trailID)
	}
	for i := 0; i < len(live) && err == nil; i++ {
		err = s.checkStatements(live[i])
	}
	s.warnOfGaps()
	return s, err
}

func (s *shards) isOwn(c postgres.Claim) bool { return c.Group == s.job.group && c.Trail == s.trailID }

func (s *shards) claimOf(w mapping.Way) postgres.Claim {
	return postgres.Claim{Group: s.job.group, Trail: s.trailID, Source: w.Via, Target: w.Target, Share: w.Share()}
}

func sameFlow(a, b postgres.Claim) bool {
	return a.Trail == b.Trail && a.Source == b.Source && a.Target == b.Target
}

func (s *shards) checkStatements(recorded postgres.Claim) error {
	var ways []mapping.Way
	for _, m := range s.job.scope.matches(&trail.Table{Name: recorded.Source}) {
		if !m.Rule.Target.IsZero() && mapping.Target(m.Rule, recorded.Source) == recorded.Target {
			ways = append(ways, mapping.Way{Rule: m.Rule, Via: recorded.Source, Target: recorded.Target})
		}
	}
	ways, err := s.job.env.Distinct(ways)
	for _, w := range ways {
		err = cmp.Or(err, s.checkAgainst(recorded, s.claimOf(w), w))
	}
	return err
}

// checkAgainst refuses a share that overlaps another group's, or is not the one that the checkpoint stands for.
func (s *shards) checkAgainst(recorded, own postgres.Claim, w mapping.Way) error {
	// Where only an Extract has divided the rows, these groups are like any others.
	if !sameFlow(recorded, own) || !recorded.Divided() || s.isOwn(recorded) && own.Same(recorded.Share) || !s.isOwn(recorded) && !own.Overlaps(recorded.Share) {
		return nil
	}
	var places []string
	for _, c := range s.claims {
		if c.Trail == s.trailID {
			places = append(places, fmt.Sprintf("%s is at %s", c.Group, c.Position))
		}
	}
	return fmt.Errorf("%s takes %s of %s to %s, and a group called %s has been applying %s there, so rows would be lost or applied twice: "+
		"give each shard a name and a part of its own, with the same n and columns.\n  To divide the rows anew, stop all shards at one position (%s), and run on the target: %s",
		w.Rule.Where, own.Share, own.Source, own.Target, recorded.Group, recorded.Share, strings.Join(slices.Compact(places), ", "), postgres.ForgetClaimsSQL(s.trailID))
}

// warnOfGaps takes a shard that is alone with its table to be meant that way.
func (s *shards) warnOfGaps() {
	for _, own := range s.claims {
		if !s.isOwn(own) {
			continue
		}
		var taken []int
		for _, c := range s.claims {
			if sameFlow(c, own) {
				taken = append(taken, c.Parts...)
			}
		}
		slices.Sort(taken)
		if taken = slices.Compact(taken); len(taken) > len(own.Parts) && len(taken) < own.Of {
			s.job.env.WarnOnce("no Replicat has applied the other parts of the table to this target yet", "table", own.Source.String(), "applied", mapping.Share{Parts: taken, Of: own.Of}.String())
			return // under a wildcard, one table tells it
		}
	}
}

// refresh reads the claims, after adding those given. It has a connection of its own,
// since others must see a claim before the rows, and whether those are committed or not.
func (s *shards) refresh(ctx context.Context, add *postgres.Claim) error {
	aside, err := s.job.connect(ctx)
	if err != nil {
		return err
	}
	defer aside.Close()
	if add != nil {
		if err := aside.AddClaim(ctx, *add); err != nil {
			return err
		}
	}
	live, _, err := aside.Claims(ctx)
	if err == nil {
		s.claims = live
	}
	return err
}

// claim must pass before a layout's changes are applied.
func (s *shards) claim(ctx context.Context, table *trail.Table, f *fan) (err error) {
	for i := 0; s != nil && i < len(f.routes) && err == nil; i++ {
		if b := f.branches[i]; f.routes[i] != nil && (b.Share().Divided() || table.Partial) {
			err = s.claimRoute(ctx, b, f.routes[i])
		}
	}
	return err
}

func (s *shards) claimRoute(ctx context.Context, b *mapping.Branch, route *plan.Route) error {
	own := s.claimOf(b.Way)
	if own.Divided() {
		own.Share, own.Columns = hashedIn(b, route.Target)
	}
	// The first check keeps a mistake off the record, where it would stop the others.
	err := s.check(ctx, own, b, route)
	if err != nil || slices.ContainsFunc(s.claims, func(c postgres.Claim) bool { return s.isOwn(c) && sameFlow(c, own) && c.Divided() == own.Divided() }) {
		return err
	}
	if err := s.refresh(ctx, &own); err != nil {
		return err
	}
	return s.check(ctx, own, b, route)
}

func hashedIn(b *mapping.Branch, table *catalog.Table) (mapping.Share, []string) {
	share, copies := b.Hashed()
	if copies == nil {
		return share, nil
	}
	columns := []string{}
	for _, c := range copies {
		if !postgres.HashesAlike(c.Type, table.Column(c.Name)) {
			return share, nil
		}
		columns = append(columns, c.Name)
	}
	return share, columns
}

// on returns the claims to a target table's rows.
func (s *shards) on(table *catalog.Table) []postgres.Claim {
	return slices.DeleteFunc(slices.Clone(s.claims), func(c postgres.Claim) bool { return !table.Within(c.Target) })
}

func (s *shards) check(ctx context.Context, own postgres.Claim, b *mapping.Branch, route *plan.Route) error {
	var other string
	for _, c := range s.on(route.Target) {
		if err := s.checkAgainst(c, own, b.Way); err != nil {
			return err
		}
		if !s.isOwn(c) {
			other = c.Group
		}
	}
	if other == "" {
		return nil
	}
	obstacle, err := s.obstacle(ctx, own, route)
	if obstacle != "" {
		return fmt.Errorf("%s cannot share target table %s with %s: %s", b.Rule.Where, own.Target, other, obstacle)
	}
	return err
}

// obstacle says why shards could meet in a table, or is "".
func (s *shards) obstacle(ctx context.Context, own postgres.Claim, route *plan.Route) (string, error) {
	outsideKey := slices.ContainsFunc(route.Source.Columns, func(c trail.Column) bool { return !c.Key && slices.Contains(own.Columns, c.Name) })
	switch {
	case !own.Divided():
		return "an Extract has divided its rows, and the Replicats must know how: give each MAP the FILTER (@RANGE (...)) that its trail's TABLE has", nil
	case own.Columns == nil:
		return fmt.Sprintf("it does not have (%s) as they are hashed: name columns in @RANGE that the statement copies, to columns of the same type", strings.Join(own.Hashed, ", ")), nil
	case outsideKey && len(route.Key) > 0 && !route.History:
		return fmt.Sprintf("(%s) is not within the key, so one key can be two shards' at once: hash columns of the key, or add these to KEYCOLS and to the target's key", strings.Join(own.Hashed, ", ")), nil
	}
	return s.target.Entanglement(ctx, route, own.Columns)
}

// divides reports whether a way is a shard's.
func (s *shards) divides(w way) bool { return s != nil && w.Share().Divided() }

var errRowsUnknown = errors.New("this shard cannot remove only its own rows")

// ownRows returns the rows that a shard has put into a target table, or nil if there are
// none. Whole is set if all rows that go by the way's source name are void.
func (r *router) ownRows(ctx context.Context, table *trail.Table, w way, whole bool) (*plan.Share, error) {
	s, share := r.shards, w.Share()
	// Rows come after their claim, so this is asked first.
	filled, err := s.target.HasRows(ctx, w.table)
	if err == nil {
		err = s.refresh(ctx, nil)
	}
	claims := s.on(w.table)
	for _, c := range claims {
		err = cmp.Or(err, s.checkAgainst(c, s.claimOf(w.Way), w.Way))
	}
	if err != nil || !filled && !slices.ContainsFunc(claims, s.isOwn) {
		return nil, err
	}
	foreign := slices.IndexFunc(claims, func(c postgres.Claim) bool {
		return c.Trail != s.trailID || c.Source != table.Name && !slices.Contains(table.Ancestors, c.Source)
	})
	differs := func(c postgres.Claim) bool {
		return c.Columns == nil || !c.SameDivision(share) || !slices.Equal(c.Columns, claims[0].Columns)
	}
	var reason string
	switch {
	case table.Partial || !w.Undivided().Owns(table, describe(w.table)) || w.Rule.Options.KeepsDeleted():
		reason = "more than its @RANGE decides which they are"
	case !whole || mapping.Selects(w.Rule.Source, w.Via) && r.scope.applying().Shared(w.Via, w.Target):
		reason = "the target also holds rows of other tables"
	case foreign >= 0:
		reason = fmt.Sprintf("%s has applied rows there too, of %s in trail %s", claims[foreign].Group, claims[foreign].Source, claims[foreign].Trail)
	case len(claims) == 0:
		reason = "no change has shown yet which columns are hashed"
	case slices.ContainsFunc(claims, differs):
		reason = "the target does not have the values as they were hashed"
	case !s.target.DeletesQuietly(w.table):
		reason = "deleting them would set off triggers or cascades"
	default:
		return &plan.Share{Parts: share.Parts, Of: share.Of, Columns: claims[0].Columns}, nil
	}
	return nil, fmt.Errorf("%w, because %s", errRowsUnknown, reason)
}

// makeRoomInShare is makeRoom for a shard. The rows that a first load finds may be those of others.
func (r *router) makeRoomInShare(ctx context.Context, table *trail.Table, w way, replaces bool) error {
	if !replaces {
		return nil
	}
	share, err := r.ownRows(ctx, table, w, w.Via == table.Name)
	switch {
	case share != nil:
		return r.shards.target.EmptyShare(ctx, w.table, share)
	case !errors.Is(err, errRowsUnknown):
		return err
	case w.Rule.Options.HandleCollisions:
		r.live.Log.Warn("a table is loaded anew over the target's rows, so any that the source no longer has will stay", "table", table.Name, "target", w.Target)
		return nil
	}
	return fmt.Errorf("%s is loaded anew, but %w. Wait until every shard has stopped here, delete the table's rows from %s, and run past this transaction with HANDLECOLLISIONS before %s",
		table.Name, err, w.Target, w.Rule.Where)
}
