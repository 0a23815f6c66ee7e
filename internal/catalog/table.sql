-- This also runs on PostgreSQL 11, whose attgenerated is the one in "server".
WITH RECURSIVE typed(attnum, type, typmod) AS (
  SELECT attnum, atttypid, atttypmod FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT typed.attnum, t.typbasetype, t.typtypmod FROM typed JOIN pg_type t ON t.oid = typed.type WHERE t.typtype = 'd'
), tree(oid) AS (
  SELECT $1::oid
  UNION ALL
  SELECT i.inhrelid FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_class p ON p.oid = i.inhrelid WHERE p.relispartition
), lineage(oid, depth) AS (
  SELECT $1::oid, 0
  UNION ALL
  SELECT i.inhparent, l.depth + 1 FROM lineage l JOIN pg_class p ON p.oid = l.oid AND p.relispartition JOIN pg_inherits i ON i.inhrelid = l.oid
), keys AS (
  SELECT i.indexrelid, i.indnkeyatts, i.indisprimary, (
    SELECT json_agg(a.attname ORDER BY k.place)
    FROM unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place)
    JOIN pg_attribute a ON a.attrelid = $1 AND a.attnum = k.attnum
    WHERE k.place <= i.indnkeyatts) AS columns
  FROM pg_index i
  WHERE i.indrelid = $1 AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL
), firing(enabled) AS (
  SELECT tgenabled FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tree) AND NOT tgisinternal
  UNION
  SELECT ev_enabled FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM tree)
)
SELECT json_build_object(
  'columns', (
    SELECT json_agg(json_build_object(
      'name', a.attname,
      'number', a.attnum,
      'not_null', a.attnotnull,
      'has_default', a.atthasdef OR a.attidentity <> '' OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = a.atttypid),
      'generated', attgenerated <> '',
      'virtual', attgenerated = 'v',
      'type', format_type(a.atttypid, a.atttypmod),
      'bare_type', format_type(a.atttypid, NULL),
      'always_identity', a.attidentity = 'a',
      'unbounded', format_type(t.oid, -1),
      'bounded', format_type(t.oid, typed.typmod),
      'equals', (
        SELECT format('OPERATOR(%s.=)', o.oprnamespace::regnamespace)
        FROM pg_operator o
        WHERE o.oprname = '=' AND o.oprleft = o.oprright
          AND o.oprleft = CASE WHEN t.oid = 'varchar'::regtype THEN 'text'::regtype::oid ELSE t.oid END
          AND EXISTS (SELECT FROM pg_amop m JOIN pg_am am ON am.oid = m.amopmethod WHERE m.amopopr = o.oid AND am.amname = 'btree')
        LIMIT 1)) ORDER BY a.attnum)
    FROM typed
    JOIN pg_type t ON t.oid = typed.type AND t.typtype <> 'd'
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = typed.attnum),
  'keys', (SELECT json_agg(columns ORDER BY indisprimary DESC, indnkeyatts, indexrelid) FROM keys),
  'leading', (
    SELECT json_agg(DISTINCT a.attname) FROM pg_index i JOIN tree ON tree.oid = i.indrelid
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0] WHERE i.indisvalid AND i.indpred IS NULL),
  'bound', (SELECT string_agg(pg_get_expr(p.relpartbound, 0), ' of ' ORDER BY l.depth) FROM lineage l JOIN pg_class p ON p.oid = l.oid),
  'inherited', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
  'fires_as_origin', EXISTS (SELECT FROM firing WHERE enabled IN ('O', 'A')),
  'fires_as_replica', EXISTS (SELECT FROM firing WHERE enabled IN ('R', 'A')),
  'foreign_keys', EXISTS (
    SELECT FROM pg_constraint k JOIN tree ON tree.oid IN (k.conrelid, k.confrelid) WHERE k.contype = 'f'),
  'cascades', EXISTS (
    SELECT FROM pg_constraint k JOIN tree ON tree.oid = k.confrelid
    WHERE k.contype = 'f' AND (k.confdeltype IN ('c', 'n', 'd') OR k.confupdtype IN ('c', 'n', 'd'))))
FROM pg_class c, (SELECT ''::"char" AS attgenerated) server WHERE c.oid = $1
