package logical

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/finding"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// markGaps says why the stream would not show the changes to a table of FILTERTABLE.
// Publication is empty if the plugin needs none, or it is yet to be made.
func (inv inventory) markGaps(published map[trail.Name]publishing, publication string) (all []finding.Finding) {
	for _, mark := range inv.selection.Marks {
		name := trail.Name(mark)
		switch table := inv.byName[name]; {
		case table == nil:
			all = append(all, finding.New("", "FILTERTABLE names %s, and the source has no such table: correct the name or, before REGISTER EXTRACT, run ADD CHECKPOINTTABLE %[1]s there", name))
		case table.Partitioned || !table.Logged || !table.Keyed() && table.Identity != trail.IdentityFull:
			all = append(all, finding.New("", "FILTERTABLE names %s, which is partitioned, unlogged or without a replica identity: name a checkpoint table", name))
		case publication != "" && !published[name].Rows:
			sql := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s", session.Identifier(publication), session.Table(name))
			all = append(all, finding.New(sql, "FILTERTABLE names %s, which is not published, so a Replicat's changes would be sent back: run %s. "+
				"That does not mark what has been applied already; to skip it, run ALTER EXTRACT with BEGIN NOW while the applications do not write", name, sql))
		}
	}
	return all
}

// CheckOrigins refuses what a plugin cannot do.
func CheckOrigins(loops *rule.Loops, plugin string) error {
	if plugin == TestDecoding && loops.ExcludesSome() && !loops.ExcludesAll() {
		return errors.New("test_decoding does not tell origins apart: leave out all of them with EXCLUDETAG + or EXCLUDEORIGIN '*', use FILTERTABLE, or register with PGPLUGINTYPE pgoutput")
	}
	return nil
}

// heedOrigins ends a stream that cannot do what a SET has asked for since it was opened. The
// origin of a transaction that is sent while it is open is that of its first entry, which may have none.
func (s *stream) heedOrigins() error {
	now := s.request.Loops()
	if s.start.Plugin == TestDecoding && now.ExcludesAll() != s.onlyLocal && !s.blind || s.assembler != nil && s.assembler.Pending() && now.ExcludesSome() {
		return source.ErrReconnect
	}
	return nil
}

// Origin implements source.Stream.
func (s *stream) Origin() string { return s.plugin.transaction().origin }

// unloggedBefores is zero unless a GETBEFORECOLS asks for more than the table's replica identity logs.
func unloggedBefores(r catalog.Relation, matches []mapping.Match) (none finding.Finding) {
	exceedsKey := func(b rule.Befores) bool {
		return b.Kind > rule.KeyOnly && (b.Kind != rule.KeyIncluding || slices.ContainsFunc(b.Columns, func(name string) bool { return !slices.Contains(r.IdentityKey, name) }))
	}
	for _, m := range matches {
		if c := &m.Rule.Options.Conflicts; r.Identity != trail.IdentityFull && !r.Partitioned && (exceedsKey(c.Update) || exceedsKey(c.Delete)) {
			return finding.New(catalog.IdentitySQL(r.Name, trail.IdentityFull), "%s: GETBEFORECOLS asks for old values that the source does not log: run ADD TRANDATA %s ALLCOLS", m.Rule.Where, r.Name)
		}
	}
	return none
}
