package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trailgate/trailgate/internal/catalog"
	"github.com/trailgate/trailgate/internal/expr"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/replicat/internal/plan"
)

// inShare is @RANGE in SQL. The session prints values as the source's did.
func inShare(table *catalog.Table, share *plan.Share) string {
	if len(share.Columns) == 0 {
		return strconv.FormatBool(slices.Contains(share.Parts, 1))
	}
	var values, parts []string
	for _, name := range share.Columns {
		text := `format('%s', ` + session.Identifier(name) + `) COLLATE "C"`
		if c := table.Column(name); c != nil && expr.TypeOf(c.Type) == expr.Number {
			text = `regexp_replace(` + text + `, '(\.\d*[1-9])0+$|\.0+$', '\1')`
		}
		values = append(values, `convert_to(`+text+`, 'UTF8') || '\x00'::bytea`)
	}
	for _, part := range share.Parts {
		parts = append(parts, strconv.Itoa(part))
	}
	const span = "18446744073709551616" // 2^64, which makes the number unsigned
	return fmt.Sprintf(`(('x' || left(encode(sha256(%s), 'hex'), 16))::bit(64)::bigint + %s) %% %[2]s %% %d + 1 IN (%s)`,
		strings.Join(values, " || "), span, share.Of, strings.Join(parts, ", "))
}

// EmptyShare is Empty for a shard's rows.
func (t *Target) EmptyShare(ctx context.Context, table *catalog.Table, share *plan.Share) error {
	return t.unchecked(ctx, "DELETE FROM "+only(table)+" WHERE "+inShare(table, share))
}

// DeletesQuietly reports whether a DELETE sets off no more than a TRUNCATE would.
func (t *Target) DeletesQuietly(table *catalog.Table) bool {
	if t.replica {
		return !table.FiresAsReplica
	}
	return !table.FiresAsOrigin && !table.Cascades
}

var (
	integers = regexp.MustCompile(`^(smallint|integer|bigint)$`)
	numerics = regexp.MustCompile(`^numeric(\(\d+,\d+\))?$`)
	strs     = regexp.MustCompile(`^(text|character varying(\(\d+\))?)$`)
	// oneText matches the types whose equal values are printed alike.
	oneText = regexp.MustCompile(`^(smallint|integer|bigint|oid|numeric\(.*\)|boolean|uuid|bytea|text|character varying(\(\d+\))?|character\(\d+\)|date|timestamp.* zone|time(\(\d\))? without time zone|inet|cidr|macaddr8?)$`)
)

// HashesAlike reports whether the values of a source's type hash in a column as they did before.
func HashesAlike(source string, target *catalog.Column) bool {
	switch {
	case source == target.Type:
		return true
	case integers.MatchString(source):
		return integers.MatchString(target.Type) || numerics.MatchString(target.Type) || strs.MatchString(target.Type)
	case expr.TypeOf(source) == expr.Number:
		return numerics.MatchString(source) && target.Type == "numeric"
	}
	return strs.MatchString(target.Type)
}

// Entanglement says what makes a route's rows depend on others that differ in the
// hashed columns, and what to do about it. It is "" if nothing does.
func (t *Target) Entanglement(ctx context.Context, route *plan.Route, hashed []string) (string, error) {
	table := route.Target
	if table.ForeignKeys && !t.replica {
		return "its foreign keys are checked, and a row may arrive before the one that it refers to: drop them or, as a superuser, run ALTER ROLE " + t.Role() + " SET session_replication_role = replica", nil
	}
	if len(hashed) == 0 { // one shard has all rows
		return "", nil
	}
	var written, types []string
	for i, c := range table.Columns {
		if c.Generated || slices.Contains(route.Columns, &table.Columns[i]) {
			written = append(written, c.Name)
		}
	}
	for _, name := range hashed {
		// @RANGE leaves out a number's scale, but cannot tell a domain for a number.
		if c := table.Column(name); !oneText.MatchString(c.Bounded) && c.Type != "numeric" {
			types = append(types, c.Unbounded)
		}
	}
	var index, loose string
	err := t.conn.QueryRow(ctx, entanglementSQL, table.OID, hashed, written, types).Scan(&index, &loose)
	switch {
	case loose != "":
		return "under " + loose + ", equal values can have different texts, and so go to different shards: name other columns of the key in @RANGE, or leave the table to one Replicat", err
	case index != "":
		return "rows of different shards can collide in " + index + ", since one may take a value that another has yet to give up: " +
			"make that a plain index there, hash only columns that it has, or leave the table to one Replicat", err
	}
	return "", err
}

// entanglementSQL passes over an index of columns that the target fills by itself.
// It also runs on PostgreSQL 11, whose collations are all deterministic.
const entanglementSQL = `
	WITH RECURSIVE tree(oid) AS (
		SELECT $1::oid
		UNION ALL
		SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class p ON p.oid = inhrelid WHERE p.relispartition
	), unique_indexes AS (
		SELECT indexrelid, indisexclusion, indexprs IS NOT NULL AS computed, indcollation::oid[] AS collations,
			ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])) AS names
		FROM pg_index JOIN tree ON tree.oid = indrelid WHERE indisunique OR indisexclusion
	)
	SELECT
		(SELECT coalesce(min(indexrelid::regclass::text), '') FROM unique_indexes WHERE (indisexclusion OR NOT names @> $2::text[]) AND (computed OR names && $3::text[])),
		coalesce(
			(SELECT min('the type ' || name) FROM unnest($4::text[]) name JOIN pg_type y ON y.oid = name::regtype WHERE typtype <> 'e'),
			(SELECT min('the collation ' || quote_ident(collname)) FROM pg_collation c WHERE c.oid IN (
				SELECT attcollation FROM pg_attribute WHERE attrelid = $1 AND attname::text = ANY ($2::text[])
				UNION ALL
				SELECT used FROM unique_indexes, unnest(collations) WITH ORDINALITY k(used, place), pg_index i, pg_attribute a
				WHERE i.indexrelid = unique_indexes.indexrelid AND attrelid = indrelid AND attnum = indkey[place - 1] AND attname::text = ANY ($2::text[])
			) AND to_jsonb(c) ->> 'collisdeterministic' = 'false'),
			'')`
