-- Run this at each site, with its name: psql --set site=east --file schema.sql
CREATE TABLE profiles (id bigint PRIMARY KEY, name text, city text, changed timestamptz NOT NULL, site text NOT NULL);
CREATE TABLE counters (id int PRIMARY KEY, hits bigint NOT NULL);
INSERT INTO counters SELECT generate_series(1, 5), 0;

-- A row's time only ever rises, even if another site's clock is ahead. The site breaks a tie.
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed := greatest(clock_timestamp(), OLD.changed + interval '1 microsecond');
    NEW.site := TG_ARGV[0];
    RETURN NEW;
END$$;
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON profiles FOR EACH ROW EXECUTE FUNCTION stamp(:'site');
