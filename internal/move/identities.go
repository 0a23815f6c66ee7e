package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/ops"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// identityChange is a table that logs too little to be captured.
type identityChange struct {
	OID   uint32         `json:"oid"`
	Table trail.Name     `json:"table"`
	Was   trail.Identity `json:"was"`
	Is    trail.Identity `json:"is"`
}

func (c identityChange) String() string {
	return fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY %s", c.Table, strings.ToUpper(string(c.Is)))
}

func (s scope) identityChanges(yugabyte bool) (all []identityChange) {
	for _, r := range s.tables {
		if wanted := r.WantedIdentity(yugabyte); wanted != r.Identity && !r.Partitioned {
			all = append(all, identityChange{r.OID, r.Name, r.Identity, wanted})
		}
	}
	return all
}

// changeIdentities puts them on record first, so that each is changed back whatever happens.
func (m *mover) changeIdentities(ctx context.Context) error {
	version, err := m.source.version(ctx)
	if err != nil {
		return err
	}
	s, err := m.sourceScope(ctx)
	changes := s.identityChanges(version.IsYugabyte())
	if err != nil || len(changes) == 0 {
		return err
	}
	for _, c := range changes {
		if !slices.Contains(m.Identities, c) {
			m.Identities = append(m.Identities, c)
		}
	}
	if err := m.save(); err != nil {
		return err
	}
	return m.admin.On(ctx, m.source.database(), func(d ops.Database) error {
		for _, c := range changes {
			pattern, err := paramfile.ParsePattern(exactly(c.Table))
			if err == nil {
				_, err = d.AddTrandata(ctx, pattern, ops.Enough)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// restoreIdentities spares a table that another publication has taken up: its updates would fail.
// A table that cannot be altered is no reason to keep the sync, so it is only told of.
func (m *mover) restoreIdentities(ctx context.Context) error {
	if len(m.Identities) == 0 {
		return nil
	}
	err := m.source.on(ctx, func(conn *pgx.Conn) error {
		tables, err := catalog.Relations(ctx, conn)
		for _, r := range tables {
			i := slices.IndexFunc(m.Identities, func(c identityChange) bool { return c.OID == r.OID && c.Is == r.Identity })
			if i < 0 {
				continue
			}
			was := m.Identities[i].Was
			if was == trail.IdentityIndex { // its index was gone, so it logged nothing
				was = trail.IdentityNothing
			}
			publications, err := catalog.PublicationsOfChanges(ctx, conn, r)
			if len(publications) > 0 {
				m.log.Warn("a table keeps its replica identity, since another publication has it", "table", r.Name, "publication", publications[0])
			} else if err != nil {
				return err
			} else if err := session.DDL(ctx, conn, catalog.IdentitySQL(r.Name, was)); err != nil {
				m.log.Warn("a table keeps its replica identity: run "+catalog.IdentitySQL(r.Name, was)+" on the source", "cause", err)
			}
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		m.log.Warn("the source's tables may keep their replica identities, which DELETE TRANDATA resets", "cause", err)
	}
	return ctx.Err()
}
