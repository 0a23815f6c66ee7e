package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Digest sums a table up: equal tables have equal digests.
type Digest struct {
	Table trail.Name
	Rows  int64
	Hash  string
}

// Verify checks that each table of the source has the same rows in the target,
// in the source's columns. A partitioned table counts as one.
func (r Rig) Verify(ctx context.Context) ([]Digest, error) {
	source, err := session.Connect(ctx, r.Source)
	if err != nil {
		return nil, err
	}
	defer session.Close(source)
	target, err := session.Connect(ctx, r.Target)
	if err != nil {
		return nil, err
	}
	defer session.Close(target)
	relations, err := catalog.Relations(ctx, source)
	if err != nil {
		return nil, err
	}
	var digests []Digest
	for _, relation := range slices.DeleteFunc(relations, func(r catalog.Relation) bool { return r.Ancestors != nil || mapping.IsOwn(r.Name) }) {
		digest, err := verifyTable(ctx, source, target, relation.Name)
		if err != nil {
			return nil, err
		}
		digests = append(digests, digest)
	}
	return digests, nil
}

func verifyTable(ctx context.Context, source, target *pgx.Conn, name trail.Name) (Digest, error) {
	table, err := catalog.Named(ctx, source, name)
	if err != nil {
		return Digest{}, err
	}
	var columns []string
	for _, c := range table.Columns {
		columns = append(columns, session.Identifier(c.Name))
	}
	from := session.Table(name)
	if table.Inherited {
		from = "ONLY " + from
	}
	// A sum needs no sort, and unlike an exclusive or it tells one row from three.
	query := fmt.Sprintf(`SELECT count(*), coalesce(sum(hashtextextended(ROW(%s)::text COLLATE "C", 0)), 0)::text FROM %s`, strings.Join(columns, ", "), from)
	want, got := Digest{Table: name}, Digest{Table: name}
	var both errgroup.Group
	both.Go(func() error { return source.QueryRow(ctx, query).Scan(&want.Rows, &want.Hash) })
	both.Go(func() error { return target.QueryRow(ctx, query).Scan(&got.Rows, &got.Hash) })
	if err := both.Wait(); err != nil {
		return want, fmt.Errorf("comparing %s: %w", name, err)
	}
	if got != want {
		return want, fmt.Errorf("%s differs: the source has %d rows with hash %s, and the target %d with hash %s", name, want.Rows, want.Hash, got.Rows, got.Hash)
	}
	return want, nil
}
