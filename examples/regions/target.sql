CREATE TABLE orders_eu (id int PRIMARY KEY, region text, total numeric);
CREATE TABLE orders_americas (LIKE orders_eu INCLUDING ALL);
CREATE TABLE orders_other (LIKE orders_eu INCLUDING ALL);
