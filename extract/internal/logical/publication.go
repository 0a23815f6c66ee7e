package logical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/heartbeat"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Major versions of PostgreSQL.
const (
	withPartitionedPublications = 13
	withLockingPublicationView  = 16
	withGeneratedColumns        = 18
)

func (s *server) publishesPartitioned() bool {
	return session.VersionOf(s.SQL).Postgres >= withPartitionedPublications
}

// publishable returns the tables for a group's own publication. With no
// selection, those are all that are safe to publish, and the checkpoint tables that a FILTERTABLE may yet name.
func (inv inventory) publishable(partitioned bool) (tables []catalog.Relation, err error) {
	wanted := func(r catalog.Relation) bool {
		return inv.obstacle(r).Message == "" && r.Owned && (!mapping.IsOwn(r.Name) || r.Checkpoints)
	}
	if len(inv.selection.Rules) > 0 {
		if err := refusal(append(inv.obstacles(), inv.markGaps(nil, "")...)); err != nil {
			return nil, err
		}
		wanted = func(r catalog.Relation) bool { return inv.selects(r) || inv.selection.IsMark(r.Name) }
	}
	// Publishing a partitioned table takes in its future partitions. That is
	// safe only if they will inherit a primary key.
	whole := map[trail.Name]bool{}
	for _, r := range inv.all {
		whole[r.Name] = partitioned && r.Partitioned && r.PrimaryKey && wanted(r)
	}
	for _, r := range inv.all {
		for _, ancestor := range r.Ancestors {
			whole[ancestor] = whole[ancestor] && wanted(r)
		}
	}
	for _, r := range inv.all {
		covered := slices.ContainsFunc(r.Ancestors, func(ancestor trail.Name) bool { return whole[ancestor] })
		if !covered && (whole[r.Name] || !r.Partitioned && wanted(r)) {
			tables = append(tables, r)
		}
	}
	if !slices.ContainsFunc(tables, func(r catalog.Relation) bool { return !r.Checkpoints || inv.selects(r) }) {
		return nil, errors.New("there is no table to publish: write the Extract's parameter file with its TABLE statements, and run ADD TRANDATA for tables without a primary key")
	}
	if seed := inv.byName[heartbeat.Seed]; seed != nil && seed.Owned && !wanted(*seed) {
		tables = append(tables, *seed)
	}
	return tables, nil
}

func (s *server) publicationSQL(name string, tables []catalog.Relation) string {
	list := make([]string, len(tables))
	for i, table := range tables {
		list[i] = "ONLY " + session.Table(table.Name)
	}
	sql := "CREATE PUBLICATION " + session.Identifier(name)
	if len(list) > 0 {
		sql += " FOR TABLE " + strings.Join(list, ", ")
	}
	if session.VersionOf(s.SQL).Postgres >= withGeneratedColumns {
		// Without it, updates of a FULL table with such columns would fail.
		sql += " WITH (publish_generated_columns = stored)"
	}
	return sql
}

func (s *server) createPublication(ctx context.Context, group, name string, tables []catalog.Relation) error {
	err := session.DDL(ctx, s.SQL, s.publicationSQL(name, tables))
	if session.Code(err) == session.InsufficientPrivilege {
		name = "trailgate_" + group
		return fmt.Errorf("the source's role may not create the publication (%w). Have the tables' owner run\n    %s;\nthen add this line to dirprm/%s.prm, and register again:\n    TRANLOGOPTIONS STREAMINGOPTIONS (publication_names=\"%s\";)",
			err, s.publicationSQL(name, tables), group, name)
	}
	return err
}
