CREATE TABLE orders (id int PRIMARY KEY, total numeric CHECK (total > 0));
CREATE TABLE exceptions (source_table text, operation text, id int, total numeric, sqlstate text, message text, commit_position text);
