-- $DEFINITION and $FORMATS are filled in. Whatever a function here does, it does as the installer, with
-- an empty search_path, and it runs no text that a user has written.
CREATE SCHEMA trailgate_ddl;

-- Each table's definition as it is now. An Extract reads the changes to this.
CREATE TABLE trailgate_ddl.definitions (
  id oid PRIMARY KEY,
  version integer NOT NULL DEFAULT 1,
  -- Whether the table has just got rows that are in no stream.
  filled boolean NOT NULL,
  definition jsonb NOT NULL,
  -- What it changes with.
  parts oid[] NOT NULL
);
ALTER TABLE trailgate_ddl.definitions REPLICA IDENTITY FULL;
CREATE INDEX ON trailgate_ddl.definitions USING gin (parts) WITH (fastupdate = off);

-- A row for each TABLE statement of an Extract. The names are patterns of LIKE.
CREATE TABLE trailgate_ddl.followers (
  publication text NOT NULL,
  schemas text NOT NULL,
  tables text NOT NULL,
  excluded_schemas text[] NOT NULL,
  excluded_tables text[] NOT NULL
);
-- A publication of all tables would otherwise forbid deleting from it.
ALTER TABLE trailgate_ddl.followers REPLICA IDENTITY FULL;

CREATE FUNCTION trailgate_ddl.define(oid) RETURNS jsonb LANGUAGE plpgsql $FORMATS AS $body$
BEGIN
  RETURN ($DEFINITION);
END $body$;

CREATE FUNCTION trailgate_ddl.publish(relation oid, definition jsonb) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  lineage jsonb := coalesce(definition->'ancestors', '[]') || (definition->'name');
  follower record;
  keyed boolean;
  whole boolean;
BEGIN
  FOR follower IN
    SELECT DISTINCT p.oid, p.pubname FROM trailgate_ddl.followers JOIN pg_publication p ON p.pubname = publication
    WHERE EXISTS (SELECT FROM jsonb_array_elements(lineage) n WHERE n->>'schema' LIKE schemas AND n->>'table' LIKE tables)
      AND NOT EXISTS (SELECT FROM jsonb_array_elements(lineage) n, unnest(excluded_schemas, excluded_tables) e(s, t) WHERE n->>'schema' LIKE s AND n->>'table' LIKE t)
      AND EXISTS (SELECT FROM pg_class WHERE oid = relation AND relkind = 'r' AND relpersistence = 'p')
      AND (SELECT count(*) < 3 FROM pg_attribute WHERE attrelid = relation AND attname IN ('trail_id', 'commit_position', 'partial_changes'))
  LOOP
    -- A published table without a replica identity can be neither updated nor deleted from.
    SELECT relreplident = 'f', EXISTS (
        SELECT FROM pg_index WHERE indrelid = relation AND indisvalid AND indimmediate AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))
      INTO whole, keyed FROM pg_class WHERE oid = relation;
    -- Nor can one that has a virtual column in its identity. The Extract stops for a table that is not published.
    IF NOT keyed AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND attgenerated = 'v' AND NOT attisdropped) THEN
      IF EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = follower.oid AND prrelid = relation) THEN
        EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', follower.pubname, relation::regclass);
      END IF;
      CONTINUE;
    END IF;
    IF NOT keyed AND NOT whole THEN
      EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', relation::regclass);
    END IF;
    -- A partition is listed itself, so that it stays published while it is being detached.
    IF NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = follower.oid AND prrelid = relation) THEN
      UPDATE trailgate_ddl.definitions SET filled = true WHERE id = relation AND pg_relation_size(relation) > 0
        AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = follower.oid AND prrelid IN (SELECT pg_partition_ancestors(relation)));
      EXECUTE format('ALTER PUBLICATION %I ADD TABLE ONLY %s', follower.pubname, relation::regclass);
    END IF;
  END LOOP;
END $body$;

-- Its own statements set the triggers off again, which then find nothing left to do.
CREATE FUNCTION trailgate_ddl.review(relation oid) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  present jsonb;
BEGIN
  IF EXISTS (SELECT FROM pg_class WHERE oid = relation AND (relkind NOT IN ('r', 'p') OR relpersistence = 't'
      OR relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema', 'trailgate', 'trailgate_ddl'))) THEN
    RETURN;
  END IF;
  present := trailgate_ddl.define(relation);
  IF present IS DISTINCT FROM (SELECT definition FROM trailgate_ddl.definitions WHERE id = relation) THEN
    -- Another transaction may have been at it, as with a second index.
    PERFORM FROM trailgate_ddl.definitions WHERE id = relation FOR UPDATE;
    IF FOUND THEN
      present := trailgate_ddl.define(relation);
    END IF;
    IF present IS NULL THEN
      DELETE FROM trailgate_ddl.definitions WHERE id = relation;
    ELSE
      INSERT INTO trailgate_ddl.definitions (id, filled, definition, parts)
      VALUES (relation, pg_relation_size(relation) > 0, present,
        ARRAY(SELECT DISTINCT id::text::oid FROM jsonb_path_query(present, 'strict $.**.id', silent => true) id)
        || ARRAY(SELECT pg_partition_ancestors(relation)::oid)
        || ARRAY(SELECT relnamespace FROM pg_class WHERE oid = relation)
        || ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = relation)
        || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = relation AND atttypid >= 16384))
      ON CONFLICT (id) DO UPDATE SET filled = false, definition = excluded.definition, parts = excluded.parts;
    END IF;
  END IF;
  PERFORM trailgate_ddl.publish(relation, present) WHERE present IS NOT NULL;
END $body$;

CREATE FUNCTION trailgate_ddl.note() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  touched oid[];
  relation oid;
BEGIN
  IF tg_event = 'table_rewrite' THEN
    -- It may compute new values. Even if not, it forgets which value a new column's rows got.
    relation := pg_event_trigger_table_rewrite_oid();
    UPDATE trailgate_ddl.definitions SET filled = true WHERE id = relation AND pg_relation_size(relation) > 0;
    RETURN;
  ELSIF tg_event = 'sql_drop' THEN
    touched := ARRAY(SELECT DISTINCT objid FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary)
      -- REINDEX CONCURRENTLY gives an index a new OID, and sets off no trigger.
      || ARRAY(SELECT id FROM pg_event_trigger_dropped_objects() d JOIN trailgate_ddl.definitions ON definition->'name'->>'schema' = schema_name
        WHERE original AND object_type = 'index' AND definition->'parts' @> jsonb_build_array(jsonb_build_object('name', object_name)));
  ELSE
    touched := ARRAY(SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands() WHERE command_tag ~ '^(CREATE|ALTER|SELECT) ' AND schema_name IS DISTINCT FROM 'pg_temp');
  END IF;
  -- Parents come before their children, and what is dropped comes last.
  FOR relation IN
    WITH RECURSIVE tree(oid, depth) AS (
      SELECT oid, 0 FROM pg_class WHERE oid = ANY (touched) AND relkind IN ('r', 'p')
      UNION SELECT indrelid, 0 FROM pg_index WHERE indexrelid = ANY (touched)
      UNION SELECT id, 0 FROM trailgate_ddl.definitions WHERE parts && touched
      UNION SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid)
    SELECT oid FROM tree GROUP BY oid ORDER BY NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = tree.oid), max(depth), oid
  LOOP
    PERFORM trailgate_ddl.review(relation);
  END LOOP;
END $body$;

-- Default privileges may have given others a share.
DO $body$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN SELECT 'PUBLIC' UNION SELECT a.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) a WHERE a.grantee NOT IN (0, defaclrole) AND a.grantee::regrole::text <> quote_ident(current_user) LOOP
    EXECUTE format('REVOKE ALL ON SCHEMA trailgate_ddl FROM %1$s; REVOKE ALL ON ALL TABLES IN SCHEMA trailgate_ddl FROM %1$s; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA trailgate_ddl FROM %1$s', grantee);
  END LOOP;
END $body$;

CREATE EVENT TRIGGER trailgate_ddl_end ON ddl_command_end EXECUTE FUNCTION trailgate_ddl.note();
CREATE EVENT TRIGGER trailgate_ddl_drop ON sql_drop EXECUTE FUNCTION trailgate_ddl.note();
CREATE EVENT TRIGGER trailgate_ddl_rewrite ON table_rewrite EXECUTE FUNCTION trailgate_ddl.note();
ALTER EVENT TRIGGER trailgate_ddl_end ENABLE ALWAYS;
ALTER EVENT TRIGGER trailgate_ddl_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER trailgate_ddl_rewrite ENABLE ALWAYS;
