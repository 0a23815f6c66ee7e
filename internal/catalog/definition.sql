-- The trail.Definition of table $1, which needs an empty search_path. This also runs on PostgreSQL 11,
-- whose attgenerated is the one in "server".
WITH RECURSIVE lineage(oid, depth) AS (
  SELECT inhparent, 1 FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid AND relispartition WHERE inhrelid = $1
  UNION ALL
  SELECT inhparent, depth + 1 FROM lineage JOIN pg_inherits ON inhrelid = lineage.oid
), tree(oid) AS (
  SELECT $1::oid
  UNION ALL
  SELECT inhrelid FROM tree JOIN pg_class c ON c.oid = tree.oid AND relkind = 'p' JOIN pg_inherits ON inhparent = tree.oid
), types(oid) AS (
  SELECT atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0
  UNION
  SELECT inside FROM types JOIN pg_type t USING (oid),
    unnest(ARRAY[typelem, typbasetype] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)) inside
), names AS NOT MATERIALIZED (
  SELECT c.oid, jsonb_build_object('schema', nspname, 'table', relname) AS name, format('%I.%I', nspname, relname) AS quoted
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
), parts(id, name, kind, sql, numbers, inherited) AS (
  SELECT oid, conname, CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' WHEN 'x' THEN 'EXCLUDE' WHEN 'c' THEN 'CHECK' ELSE 'FOREIGN KEY' END,
    pg_get_constraintdef(oid), conkey, coninhcount > 0 OR conparentid <> 0
  FROM pg_constraint WHERE conrelid = $1 AND contype IN ('p', 'u', 'x', 'c', 'f')
  UNION ALL
  SELECT i.oid, i.relname, kind,
    substr(pg_get_indexdef(i.oid), length(format('CREATE %s %I ON %s%s U', kind, i.relname, CASE i.relkind WHEN 'I' THEN 'ONLY ' END, quoted))),
    ARRAY(SELECT refobjsubid::int2 FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = i.oid AND refobjid = $1), i.relispartition
  FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN names ON names.oid = indrelid, concat(CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX') kind
  WHERE indrelid = $1 AND indisvalid AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1 AND conindid = i.oid AND contype <> 'f')
)
SELECT jsonb_strip_nulls(jsonb_build_object(
  'id', c.oid::int8,
  'name', names.name,
  'owner', pg_get_userbyid(relowner),
  'ancestors', (SELECT jsonb_agg((SELECT name FROM names WHERE oid = lineage.oid) ORDER BY depth) FROM lineage),
  'parent_id', (SELECT oid::int8 FROM lineage WHERE depth = 1),
  'bound', pg_get_expr(relpartbound, 0),
  'partition_by', CASE relkind WHEN 'p' THEN pg_get_partkeydef(c.oid) END,
  'inherits', (SELECT jsonb_agg((SELECT name FROM names WHERE oid = inhparent) ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid AND NOT relispartition),
  'columns', (
    SELECT jsonb_agg(jsonb_build_object(
      'id', a.attnum,
      'name', a.attname,
      'type', format_type(a.atttypid, a.atttypmod),
      'collation', (
        SELECT jsonb_build_object('schema', nspname, 'table', collname) FROM pg_collation o JOIN pg_namespace n ON n.oid = collnamespace
        WHERE o.oid = a.attcollation AND o.oid <> (SELECT typcollation FROM pg_type WHERE oid = a.atttypid)),
      'not_null', a.attnotnull,
      'default', CASE WHEN s.seqrelid IS NULL THEN expression END,
      'generated', CASE attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
      'identity', CASE WHEN NOT c.relispartition THEN CASE a.attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END END,
      'sequence', CASE WHEN s.seqrelid IS NOT NULL THEN jsonb_build_object(
        'id', s.seqrelid::int8, 'name', (SELECT name FROM names WHERE oid = s.seqrelid), 'type', format_type(seqtypid, NULL),
        'owned', EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = s.seqrelid AND refobjid = c.oid AND refobjsubid = a.attnum),
        'start', seqstart, 'increment', seqincrement, 'min', seqmin, 'max', seqmax, 'cycle', seqcycle) END,
      -- A partitioned table has no rows, and so leaves this to its partitions.
      'missing', (
        SELECT array_to_string(m.attmissingval, '') FROM tree JOIN pg_attribute m ON m.attrelid = tree.oid AND m.attname = a.attname
        WHERE m.atthasmissing LIMIT 1)) ORDER BY a.attnum)
    FROM pg_attribute a
    LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    CROSS JOIN pg_get_expr(d.adbin, d.adrelid) expression
    LEFT JOIN pg_sequence s ON s.seqrelid = coalesce(
      (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid = c.oid AND refclassid = classid AND refobjsubid = a.attnum AND deptype = 'i' LIMIT 1),
      (SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND expression = format('nextval(%L::regclass)', refobjid::regclass) LIMIT 1))
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'parts', (
    SELECT jsonb_agg(jsonb_build_object('id', id::int8, 'name', name, 'kind', kind, 'sql', sql, 'inherited', inherited,
      'columns', (SELECT jsonb_agg(attname ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (numbers))) ORDER BY name)
    FROM parts),
  'enums', (
    SELECT jsonb_agg(jsonb_build_object('id', t.oid::int8, 'name', jsonb_build_object('schema', nspname, 'table', typname),
      'labels', (SELECT jsonb_agg(jsonb_build_object('id', oid::int8, 'text', enumlabel) ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid)) ORDER BY t.oid)
    FROM types JOIN pg_type t USING (oid) JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype = 'e')))
FROM pg_class c JOIN names USING (oid), (SELECT ''::"char" AS attgenerated) server
WHERE c.oid = $1 AND relkind IN ('r', 'p') AND relpersistence <> 't'
