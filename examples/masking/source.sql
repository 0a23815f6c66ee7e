CREATE TABLE customers (id int PRIMARY KEY, name text, email text, card text, notes text);
CREATE TABLE orders (id int PRIMARY KEY, customer int, total numeric);
