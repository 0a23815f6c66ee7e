CREATE TABLE IF NOT EXISTS trailgate.gg_heartbeat_settings (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version integer NOT NULL,
    frequency integer NOT NULL CHECK (frequency > 0),
    retention_time integer NOT NULL
);

CREATE TABLE IF NOT EXISTS trailgate.gg_heartbeat (
    incoming_replicat text PRIMARY KEY,
    incoming_extract text NOT NULL,
    remote_database text NOT NULL,
    heartbeat_timestamp timestamptz NOT NULL,
    heartbeat_received_ts timestamptz NOT NULL
);

CREATE TABLE IF NOT EXISTS trailgate.gg_heartbeat_history (
    LIKE trailgate.gg_heartbeat,
    PRIMARY KEY (incoming_replicat, heartbeat_received_ts)
);

CREATE OR REPLACE VIEW trailgate.gg_lag AS
SELECT current_database()::text AS local_database, clock_timestamp() AS current_local_ts, remote_database,
       extract(epoch FROM clock_timestamp() - heartbeat_received_ts)::numeric(20, 6) AS incoming_heartbeat_age,
       upper(incoming_extract || ' ==> ' || incoming_replicat) AS incoming_path,
       extract(epoch FROM heartbeat_received_ts - heartbeat_timestamp)::numeric(20, 6) AS incoming_lag,
       NULL::numeric(20, 6) AS outgoing_heartbeat_age, NULL::text AS outgoing_path, NULL::numeric(20, 6) AS outgoing_lag
FROM trailgate.gg_heartbeat;

CREATE OR REPLACE VIEW trailgate.gg_lag_history AS
SELECT current_database()::text AS local_database, heartbeat_received_ts, remote_database,
       upper(incoming_extract || ' ==> ' || incoming_replicat) AS incoming_path,
       extract(epoch FROM heartbeat_received_ts - heartbeat_timestamp)::numeric(20, 6) AS incoming_lag
FROM trailgate.gg_heartbeat_history;
