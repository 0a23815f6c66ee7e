package catalog

import (
	"context"
	"math/big"

	"github.com/jackc/pgx/v5"

	"github.com/trailgate/trailgate/trail"
)

// Series is the numbers that a sequence has yet to give to a table.
type Series struct {
	Name, Table trail.Name
	// From is one of them, or one that it has given, and To the bound that it moves towards.
	From, To, Step int64
	// bounded is set if someone has chosen To.
	bounded, readable bool
}

// KeySeries returns those that fill a column which is unique by itself.
func KeySeries(ctx context.Context, conn *pgx.Conn) ([]Series, error) {
	rows, _ := conn.Query(ctx, `
		WITH uses(sequence, owner, attnum) AS (
		  SELECT objid, refobjid, refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype = 'i'
		  UNION
		  SELECT refobjid, adrelid, adnum FROM pg_depend JOIN pg_attrdef a ON classid = 'pg_attrdef'::regclass AND objid = a.oid WHERE refclassid = 'pg_class'::regclass)
		SELECT s.schemaname::text, s.sequencename::text, n.nspname::text, t.relname::text, s.start_value, has_sequence_privilege(c.oid, 'SELECT') AND has_schema_privilege(sn.oid, 'USAGE'),
		       CASE WHEN s.increment_by > 0 THEN s.max_value ELSE s.min_value END, s.increment_by, s.max_value NOT IN (32767, 2147483647, 9223372036854775807) OR s.start_value <> 1
		FROM pg_sequences s JOIN pg_namespace sn ON sn.nspname = s.schemaname JOIN pg_class c ON c.relnamespace = sn.oid AND c.relname = s.sequencename
		JOIN uses ON sequence = c.oid JOIN pg_class t ON t.oid = owner JOIN pg_namespace n ON n.oid = t.relnamespace
		WHERE EXISTS (SELECT FROM pg_index WHERE indrelid = owner AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum) ORDER BY 3, 4, 2`)
	all, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (s Series, err error) {
		err = row.Scan(&s.Name.Schema, &s.Name.Table, &s.Table.Schema, &s.Table.Table, &s.From, &s.readable, &s.To, &s.Step, &s.bounded)
		return s, err
	})
	for i := 0; i < len(all) && err == nil; i++ {
		if state := []Sequence{{Name: all[i].Name}}; all[i].readable {
			err = readSequences(ctx, conn, state)
			all[i].From = state[0].Value
		}
	}
	return all, err
}

// IsPlain reports whether it is as SERIAL makes it.
func (s Series) IsPlain() bool { return s.Step == 1 && !s.bounded }

// Meets reports whether the two may give out one number.
func (s Series) Meets(other Series) bool {
	if max(s.From, s.To) < min(other.From, other.To) || max(other.From, other.To) < min(s.From, s.To) {
		return false
	}
	step := new(big.Int).GCD(nil, nil, big.NewInt(s.Step), big.NewInt(other.Step))
	apart := new(big.Int).Sub(big.NewInt(s.From), big.NewInt(other.From))
	return apart.Mod(apart, step).Sign() == 0
}
