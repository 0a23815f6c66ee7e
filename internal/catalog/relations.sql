-- This also runs on PostgreSQL 11, the base of YugabyteDB up to 2024.2. That has
-- no pg_partition_ancestors, and its attgenerated is the one in "server".
SELECT json_build_object(
  'oid', c.oid::int8,
  'name', json_build_object('schema', n.nspname, 'table', c.relname),
  'ancestors', (
    WITH RECURSIVE a(oid, depth) AS (
      SELECT inhparent, 1 FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition
      UNION ALL
      SELECT i.inhparent, a.depth + 1 FROM a JOIN pg_inherits i ON i.inhrelid = a.oid)
    SELECT json_agg(json_build_object('schema', an.nspname, 'table', ac.relname) ORDER BY a.depth)
    FROM a JOIN pg_class ac ON ac.oid = a.oid JOIN pg_namespace an ON an.oid = ac.relnamespace),
  'storage', c.relfilenode::int8,
  'partitioned', c.relkind = 'p',
  'logged', c.relpersistence = 'p',
  'owned', pg_has_role(c.relowner, 'USAGE'),
  'checkpoints', (SELECT count(*) = 3 FROM pg_attribute WHERE attrelid = c.oid AND attname IN ('trail_id', 'commit_position', 'partial_changes')),
  'identity', CASE c.relreplident WHEN 'd' THEN 'default' WHEN 'i' THEN 'index' WHEN 'f' THEN 'full' WHEN 'c' THEN 'change' ELSE 'nothing' END,
  'primary_key', keys.primary_key,
  'identity_index', keys.identity_index,
  'identity_key', (
    SELECT json_agg(a.attname ORDER BY k.place)
    FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place), pg_attribute a
    WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
      AND a.attrelid = c.oid AND a.attnum = k.attnum AND k.place <= i.indnkeyatts),
  'full_columns', (SELECT json_agg(attname ORDER BY attnum) FROM pg_attribute WHERE c.relreplident = 'f' AND attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  'stored', server.sends_generated AND generated.stored,
  'virtual', server.sends_generated AND generated.virtual)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN (SELECT current_setting('server_version_num')::int >= 180000 AS sends_generated, ''::"char" AS attgenerated) server
CROSS JOIN LATERAL (
  SELECT bool_or(attgenerated = 's') AS stored, bool_or(attgenerated = 'v') AS virtual, array_agg(attnum) AS numbers
  FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped) generated
CROSS JOIN LATERAL (
  SELECT bool_or(indisprimary) AS primary_key, bool_or(indisreplident) AS identity_index
  FROM pg_index
  WHERE indrelid = c.oid AND indisvalid AND indimmediate
    AND (server.sends_generated OR NOT coalesce((indkey::int2[])[0:indnkeyatts - 1] && generated.numbers, false))) keys
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
