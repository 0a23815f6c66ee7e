package main

import (
	"fmt"
	"strings"
)

// Each of 50 tables refers to the one before, and has two more unique indexes.
const relatedTables = `DO $$BEGIN FOR t IN 1..50 LOOP
	EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, parent int %s, code text UNIQUE, rank int, amount int, UNIQUE (parent, rank));
		INSERT INTO t%1$s SELECT n, n, ''code '' || n, 0, 0 FROM generate_series(1, 5000) n', t, CASE WHEN t > 1 THEN 'REFERENCES t' || t - 1 END);
	END LOOP; END$$`

// relatedChanges has a transaction for each table. It changes a row's unique value, gives
// the former one to a new row, counts on a random row, and now and then deletes an earlier one.
func relatedChanges() string {
	var sql []string
	for t := 1; t <= 50; t++ {
		sql = append(sql, fmt.Sprintf(`UPDATE t%d SET code = 'was ' || i WHERE id = i;
			INSERT INTO t%[1]d VALUES (5000 + i, 1 + floor(random() * 5000), 'code ' || i, i, 0);
			key := 1 + floor(random() * 5000); UPDATE t%[1]d SET amount = amount + 1 WHERE id = key;
			IF i %% 2 = 0 THEN DELETE FROM t%[1]d WHERE id = 5000 + i / 2; END IF`, t))
	}
	return strings.Join(sql, "; COMMIT; ")
}

// A document has 20 kB that hardly compress. Each transaction adds one, and changes an earlier one's title or text.
const (
	documents       = `CREATE TABLE documents (id int PRIMARY KEY, title text, body text)`
	body            = `(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 625))`
	documentChanges = `INSERT INTO documents VALUES (i, 'title', ` + body + `); key := 1 + floor(random() * i);
		IF i % 2 = 0 THEN UPDATE documents SET title = 'title ' || i WHERE id = key; ELSE UPDATE documents SET body = ` + body + ` WHERE id = key; END IF`
)

// The table has no index at all. Each transaction updates a random row, and one in four adds or deletes another.
const (
	readings = `CREATE TABLE readings (sensor int, taken date, value numeric, note text); ALTER TABLE readings REPLICA IDENTITY FULL;
		INSERT INTO readings SELECT n, date '2020-01-01' + n % 365, n % 100, CASE WHEN n % 3 = 0 THEN 'checked' END FROM generate_series(1, 20000) n`
	readingChanges = `key := 1 + floor(random() * 20000); UPDATE readings SET value = value + 1 WHERE sensor = key;
		IF i % 8 = 0 THEN DELETE FROM readings WHERE sensor = i; ELSIF i % 8 = 4 THEN INSERT INTO readings VALUES (20000 + i, current_date, 0); END IF`
)
