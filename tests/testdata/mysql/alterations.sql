-- Each paragraph runs in one session, on a table @ of its own that has been loaded with two rows:
--   id int PRIMARY KEY, n int, s varchar(10) CHARSET latin1, e enum('a','b'), d decimal(6,2), at datetime(3), KEY by_n (n)
-- It must be followed without a load, unless its first line is "-- loads".

ALTER TABLE @ ADD (x int, y varchar(5) NOT NULL DEFAULT 'it''s'), ADD z bit(3) DEFAULT b'101' FIRST

ALTER TABLE @ ADD x int NOT NULL, ADD y text NOT NULL, ADD z enum('p','q') NOT NULL, ADD w binary(2) NOT NULL, ADD v time NOT NULL, ADD u set('x') NOT NULL

ALTER TABLE @ ADD x decimal(5,2) DEFAULT 1.5, ADD y double DEFAULT -1000, ADD z date DEFAULT '2020-01-02', ADD w boolean DEFAULT true, ADD v char(3) DEFAULT 'a ', ADD u varbinary(3) DEFAULT 0x00ff

-- loads
ALTER TABLE @ ADD x timestamp(3) NOT NULL DEFAULT current_timestamp(3) ON UPDATE current_timestamp(3), ADD y datetime DEFAULT now() ON UPDATE now(), ADD z datetime(2) DEFAULT localtimestamp(2)

-- loads
ALTER TABLE @ ADD x int DEFAULT (n + 1), ADD y json DEFAULT (json_array())

-- loads
ALTER TABLE @ ADD x int GENERATED ALWAYS AS (n * 2) STORED, ADD y varchar(9) AS (concat(n, ')')) VIRTUAL AFTER id

ALTER TABLE @ DROP n, DROP COLUMN e

ALTER TABLE @ CHANGE n s2 int, CHANGE s n varchar(10) CHARSET latin1, RENAME COLUMN e TO s

ALTER TABLE @ RENAME COLUMN n TO d, RENAME COLUMN d TO n

ALTER TABLE @ CHANGE n N int

ALTER TABLE @ DROP n, ADD n int DEFAULT 4 AFTER e

ALTER TABLE @ MODIFY at datetime(6) FIRST, MODIFY n bigint AFTER d, MODIFY s text

ALTER TABLE @ MODIFY n int unsigned NOT NULL DEFAULT 7 COMMENT 'x, y'

-- loads
ALTER TABLE @ MODIFY d decimal(6,1)

-- loads
ALTER TABLE @ MODIFY at date

-- loads
ALTER TABLE @ MODIFY s varbinary(10)

-- loads
ALTER TABLE @ MODIFY n varchar(12)

ALTER TABLE @ MODIFY e enum('z','b','a','c')

-- loads
SET sql_mode = ''; ALTER TABLE @ MODIFY s varchar(1) CHARSET latin1

ALTER TABLE @ CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin

ALTER TABLE @ DEFAULT CHARSET = cp1250; ALTER TABLE @ ADD x varchar(3), ADD y varchar(3) COLLATE latin2_bin, ADD z nchar(2), ADD w varchar(2) BINARY, ADD v char(2) CHARSET binary

ALTER TABLE @ ADD a text(70), ADD b blob(700), ADD c float(30), ADD f real, ADD g long varchar, ADD h char(2) ASCII, ADD i char(2) UNICODE, ADD j int8, ADD k fixed(4,1), ADD l middleint, ADD m year(4), ADD o char(3) BYTE

SET sql_mode = 'ANSI_QUOTES,REAL_AS_FLOAT,NO_BACKSLASH_ESCAPES'; ALTER TABLE "@" ADD "odd ""name" real, ADD x enum('a\', 'b ') DEFAULT 'a\'

ALTER TABLE @ ADD x point SRID 0, ADD y geometry, ADD z geometrycollection

ALTER TABLE @ ADD x int INVISIBLE DEFAULT 4; ALTER TABLE @ ALTER x SET VISIBLE, ALTER COLUMN n SET INVISIBLE

ALTER TABLE @ ALTER n SET DEFAULT 9, ALTER s DROP DEFAULT; ALTER TABLE @ ALTER s SET DEFAULT 'é'

/* a tool's remark */ alter /*!50100 table */ @ add /*!99999 not_this int, add */ x int -- and another

ALTER TABLE @ ADD x int, ALGORITHM = INSTANT; ALTER TABLE @ ENGINE InnoDB, ROW_FORMAT = COMPACT, AUTO_INCREMENT = 5, COMMENT 'c', ALGORITHM COPY, LOCK SHARED; OPTIMIZE TABLE @; ANALYZE TABLE @; ALTER TABLE @ FORCE

CREATE UNIQUE INDEX u ON @ (n, s DESC) USING BTREE; DROP INDEX by_n ON @; ALTER TABLE @ RENAME INDEX u TO v, ADD KEY (d), ADD KEY (d, n), ADD KEY (s(3)); ALTER TABLE @ ALTER INDEX v INVISIBLE

ALTER TABLE @ ADD j json, ADD KEY ((n + 1)); ALTER TABLE @ ADD KEY multi ((cast(j -> '$.a' AS unsigned ARRAY))); UPDATE @ SET j = '{"a": [1, 2]}'

CREATE FULLTEXT INDEX words ON @ (s)

ALTER TABLE @ DROP PRIMARY KEY

ALTER TABLE @ DROP PRIMARY KEY, ADD PRIMARY KEY (s, id)

-- loads
ALTER TABLE @ MODIFY id int NOT NULL AUTO_INCREMENT

ALTER TABLE @ ADD CONSTRAINT @_check CHECK (n > 0 OR s LIKE '%)') NOT ENFORCED; ALTER TABLE @ ALTER CHECK @_check ENFORCED; ALTER TABLE @ DROP CHECK @_check

ALTER TABLE @ ADD parent int, ADD FOREIGN KEY (parent) REFERENCES @ (id); ALTER TABLE @ RENAME COLUMN id TO k

ALTER TABLE @ ADD parent int, ADD CONSTRAINT @_up FOREIGN KEY (parent) REFERENCES @ (id) ON DELETE SET NULL; ALTER TABLE @ DROP FOREIGN KEY @_up

ALTER TABLE @ PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN (50)); ALTER TABLE @ ADD PARTITION (PARTITION p2 VALUES LESS THAN MAXVALUE); ALTER TABLE @ REMOVE PARTITIONING

-- loads
ALTER TABLE @ PARTITION BY HASH (id) PARTITIONS 2; ALTER TABLE @ TRUNCATE PARTITION p0

-- loads
CREATE TABLE @_x LIKE @; ALTER TABLE @ PARTITION BY HASH (id) PARTITIONS 2; ALTER TABLE @ EXCHANGE PARTITION p0 WITH TABLE @_x

CREATE TABLE @_new LIKE @; ALTER TABLE @_new ADD x int; INSERT INTO @_new SELECT *, 1 FROM @; RENAME TABLE @ TO @_old, @_new TO @; DROP TABLE IF EXISTS @_old, @_never

ALTER TABLE @ RENAME TO @_renamed, ADD x int; ALTER TABLE @_renamed RENAME @

CREATE TABLE IF NOT EXISTS @ (other int); TRUNCATE @

DROP TABLE @; CREATE TABLE @ (a serial, b int UNIQUE KEY, c varchar(3) NOT NULL, PRIMARY KEY (c)) CHARSET latin1; INSERT INTO @ (c) VALUES ('ü')

CREATE TABLE @_made (extra int DEFAULT 3) AS SELECT id, concat(s, '!') AS t, d * 2 AS twice FROM @

CREATE TEMPORARY TABLE @_temp (id int); ALTER TABLE @_temp ADD x int; DROP TABLE @_temp; CREATE VIEW @_view AS SELECT 1 AS one; RENAME TABLE @_view TO @_v; DROP VIEW @_v

SET sql_generate_invisible_primary_key = ON; CREATE TABLE @_keyed (x int); INSERT INTO @_keyed VALUES (1)

SET explicit_defaults_for_timestamp = OFF, sql_mode = ''; CREATE TABLE @_old (a timestamp, b timestamp NULL); INSERT INTO @_old () VALUES ()

CREATE TRIGGER @_trigger BEFORE UPDATE ON @ FOR EACH ROW SET new.n = new.n + 1; CREATE PROCEDURE @_proc() ALTER TABLE @ ADD x int; CALL @_proc(); CREATE USER @_user; GRANT SELECT ON @ TO @_user

-- loads
CREATE DATABASE @_db CHARSET greek; CREATE TABLE @_db.t (s varchar(3)); INSERT INTO @_db.t VALUES ('αβ'); RENAME TABLE @_db.t TO @_moved; DROP DATABASE @_db

ALTER TABLE @ ADD x varchar(3) COLLATE utf8mb3_swedish_ci, ADD y text COLLATE 'utf8mb4_nb_0900_ai_ci', COLLATE = utf8mb3_unicode_520_ci

SET collation_server = utf8mb4_nb_0900_ai_ci; CREATE DATABASE @_a; CREATE TABLE @_a.t (s text); CREATE DATABASE @_b COLLATE utf8mb3_czech_ci; ALTER DATABASE @_b READ ONLY = 0 CHARSET latin1; CREATE TABLE @_b.t (s text)

RENAME TABLES @ TO @_other, @_other TO @; ALTER TABLE @ ADD until date, ADD current_role int NOT SECONDARY

ALTER TABLE @ ADD x int AFTER n, MODIFY id int AFTER d, MODIFY n int AFTER at, MODIFY d decimal(6,2) FIRST

CREATE TABLE trailgate_test.2020 (a int, b decimal(2,1) DEFAULT .5); ALTER TABLE trailgate_test.2020 CHANGE a c int --
