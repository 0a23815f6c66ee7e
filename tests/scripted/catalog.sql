-- What YugabyteDB's catalog has and PostgreSQL's lacks. It lies where nobody looks for users' tables.
SET search_path = information_schema;

CREATE TABLE yb_servers AS
SELECT '127.0.0.1' AS host, '' AS public_ip, 'primary' AS node_type, md5(random()::text) AS universe_uuid;

CREATE TABLE yb_slots (
  slot_name name PRIMARY KEY,
  plugin name,
  database name DEFAULT current_database(),
  active bool GENERATED ALWAYS AS (active_pid IS NOT NULL) STORED,
  active_pid int,
  active_until timestamptz DEFAULT '-infinity',
  wal_status text DEFAULT 'reserved',
  restart_lsn pg_lsn DEFAULT '0/1',
  confirmed_flush_lsn pg_lsn DEFAULT '0/2',
  yb_stream_id text DEFAULT md5(random()::text),
  yb_restart_commit_ht int8 DEFAULT (extract(epoch FROM now()) * 1000000)::int8 << 12);

CREATE FUNCTION yb_drop_slot(slot name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM information_schema.yb_slots WHERE slot_name = slot AND active_until > now()) THEN
    RAISE 'replication slot "%" is active', slot USING ERRCODE = '55006';
  END IF;
  DELETE FROM information_schema.yb_slots WHERE slot_name = slot;
  IF NOT FOUND THEN
    RAISE 'replication slot "%" does not exist', slot USING ERRCODE = '42704';
  END IF;
END$$;

CREATE TABLE yb_identities (rel oid PRIMARY KEY, identity "char");

CREATE FUNCTION yb_identity(oid) RETURNS "char" LANGUAGE sql STABLE AS $$
  SELECT coalesce((SELECT identity FROM information_schema.yb_identities WHERE rel = $1), 'c')
$$;
