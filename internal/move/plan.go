package move

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/move/dump"
	"github.com/trailgate/trailgate/trail"
)

// plan is what the checks have found. Making one changes nothing.
type plan struct {
	scope      scope
	bytes      int64
	yugabyte   struct{ source, target bool }
	identities []identityChange
	// triggers is set if the source's role may create event triggers.
	triggers bool
	// existing are the target's tables that get rows, and filled those of them that have some.
	existing, filled []trail.Name
	// strangers are the tables that a way back leaves out.
	strangers []trail.Name
	lacking   []*dump.Entry
	notes     []string
}

// takeNotes looks for what the copy will not have.
func (m fromPostgres) takeNotes(ctx context.Context, p *plan) error {
	for _, name := range m.foreign {
		p.notes = append(p.notes, fmt.Sprintf("The rows of %s are not copied: it belongs to an extension.", name))
	}
	if !p.triggers || p.yugabyte.source {
		p.notes = append(p.notes, "Unless the source lets its role create event triggers, added columns are the only schema changes that are followed.")
	}
	for _, e := range []end{m.source, m.target} {
		publications, err := list[string](ctx, e, `SELECT pubname::text FROM pg_publication WHERE puballtables ORDER BY 1`)
		if err != nil {
			return err
		}
		for _, name := range publications {
			p.notes = append(p.notes, fmt.Sprintf("Publication %s of %s is FOR ALL TABLES, so its readers will also get changes to Trailgate's own tables. A subscription stops at a table that it lacks.", name, e.role))
		}
	}
	const locale = `SELECT format('%s and %s', pg_encoding_to_char(encoding), datcollate) FROM pg_database WHERE datname = current_database()`
	source, err := one[string](ctx, m.source, locale)
	if err != nil {
		return err
	}
	target, err := one[string](ctx, m.target, locale)
	if err != nil {
		return err
	}
	if source != target {
		p.notes = append(p.notes, fmt.Sprintf("The encoding and collation are %s on the source, and %s on the target.", source, target))
	}
	large, err := m.uncopied(ctx)
	p.notes = append(p.notes, large...)
	return err
}

func (m fromPostgres) uncopied(ctx context.Context) ([]string, error) {
	return list[string](ctx, m.source, `SELECT 'The source''s large objects are not copied.' FROM pg_largeobject_metadata LIMIT 1`)
}

func (p *plan) sourceChanges() []string {
	all := []string{"a replication slot and a publication"}
	if p.triggers && !p.yugabyte.source {
		all = append(all, "the schema trailgate_ddl and three event triggers, which capture schema changes")
	}
	for _, c := range p.identities {
		all = append(all, c.String())
	}
	return all
}

func (m *mover) show(p *plan) {
	m.say("From %s\nTo   %s\nIt copies %s. The target needs about %s of disk, and more for its log.", m.From, m.To, counted(len(p.scope.roots()), "table"), size(p.bytes))
	if m.source.isMySQL() {
		m.say("Nothing is written to the source. Its commits wait for a moment whenever a load takes its snapshot.")
	} else {
		m.sayAll("Until the cutover, the source gets:", p.sourceChanges())
	}
	kinds := map[string]int{}
	for _, e := range p.lacking {
		kinds[strings.ToLower(string(e.Kind))]++
	}
	var all []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		all = append(all, fmt.Sprintf("%s (%d)", kind, kinds[kind]))
	}
	if len(all) > 0 {
		m.say("The target gets: %s.", strings.Join(all, ", "))
	}
	all = nil
	for _, name := range p.filled {
		all = append(all, name.String())
	}
	m.sayAll("The target loses its rows of:", all)
	m.sayAll("Note:", p.notes)
}
