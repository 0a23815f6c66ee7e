CREATE EXTENSION citext;
CREATE EXTENSION btree_gist;
CREATE SCHEMA "odd schema";
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
ALTER DOMAIN positive ADD CONSTRAINT small CHECK (VALUE < 1000) NOT VALID;
CREATE COLLATION plain (locale = 'C');
CREATE FUNCTION fold(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT lower($1)';
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE PROCEDURE nothing() LANGUAGE sql AS 'SELECT 1';

CREATE TABLE customers (id int PRIMARY KEY, name citext UNIQUE, mood mood DEFAULT 'glad', pair pair, span span, note text COLLATE plain) WITH (fillfactor = 80);
CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer int NOT NULL REFERENCES customers ON DELETE CASCADE,
  replaces bigint REFERENCES orders,
  amount positive,
  doubled int GENERATED ALWAYS AS (amount * 2) STORED
);
CREATE TABLE audit (n serial, what text);
CREATE TABLE by_index (code text NOT NULL, customer int REFERENCES customers DEFERRABLE);
CREATE UNIQUE INDEX by_code ON by_index (code);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_code;
CREATE TABLE in_full (id int PRIMARY KEY);
ALTER TABLE in_full REPLICA IDENTITY FULL;
CREATE TABLE logs_nothing (id int PRIMARY KEY);
ALTER TABLE logs_nothing REPLICA IDENTITY NOTHING;
CREATE TABLE rooms (room int, during int4range, EXCLUDE USING gist (room WITH =, during WITH &&));
CREATE TABLE suites (beds int) INHERITS (rooms);
CREATE TABLE events (id int, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE events_new PARTITION OF events DEFAULT;
CREATE INDEX ON events (day);
CREATE TABLE barren (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE "odd schema"."Quote""d; $x$ ${HOME} #y" ("a'b" serial, "$$" text DEFAULT E'\\;\n-- Name: x');
CREATE INDEX ON customers (fold(note)) WHERE id > 0;
ALTER TABLE customers CLUSTER ON customers_pkey, ALTER note SET STATISTICS 50, ALTER note SET STORAGE EXTERNAL;
CREATE STATISTICS together ON customer, amount FROM orders;

-- A body and a comment that look like the dump's own headings.
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
-- TOC entry 1 (class 0 OID 0)
-- Name: x; Type: TABLE; Schema: public; Owner: x
BEGIN INSERT INTO public.audit (what) VALUES (tg_name); RETURN NULL; END $$;
COMMENT ON TABLE orders IS 'It''s;
-- TOC entry 2 (class 0 OID 0)
DROP TABLE public.audit;';
CREATE TRIGGER plain AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER always AFTER INSERT ON customers FOR EACH ROW EXECUTE FUNCTION note();
ALTER TABLE customers ENABLE ALWAYS TRIGGER always;
CREATE TRIGGER parted AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION note();
CREATE RULE keep AS ON DELETE TO audit DO INSTEAD NOTHING;
CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER theirs ON ddl_command_end EXECUTE FUNCTION on_ddl();
CREATE POLICY own ON orders USING (customer = 1);
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE VIEW spent AS SELECT c.id, c.name, sum(amount) FROM customers c JOIN orders ON customer = c.id GROUP BY c.id;
COMMENT ON INDEX by_code IS 'the identity';
COMMENT ON COLUMN orders.amount IS 'in cents';
GRANT SELECT ON orders, spent TO pg_monitor;
GRANT USAGE ON SCHEMA "odd schema" TO PUBLIC;
ALTER TABLE rooms OWNER TO pg_monitor;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_signal_backend;

INSERT INTO customers VALUES (1, 'A', 'sad', '(1,x)', '[1,2)', 'N'), (2, 'b', DEFAULT, NULL, NULL, NULL);
INSERT INTO orders (customer, amount) VALUES (1, 10), (2, 20);
ALTER TABLE orders ADD CONSTRAINT old_rows_break_it CHECK (amount < 15) NOT VALID;
INSERT INTO by_index VALUES ('x', 2);
INSERT INTO rooms VALUES (1, '[1,2)');
INSERT INTO suites VALUES (2, '[1,2)', 3);
INSERT INTO events VALUES (1, '2019-01-01'), (2, '2021-01-01');
INSERT INTO "odd schema"."Quote""d; $x$ ${HOME} #y" DEFAULT VALUES;
CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM orders;
CREATE UNIQUE INDEX ON totals (count);
