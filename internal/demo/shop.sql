CREATE TABLE customers (
  id integer PRIMARY KEY,
  email text NOT NULL UNIQUE,
  spent numeric(12, 2) NOT NULL DEFAULT 0
);
CREATE TABLE products (
  id integer PRIMARY KEY,
  name text NOT NULL,
  price numeric(8, 2) NOT NULL,
  sold integer NOT NULL DEFAULT 0
);
CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer integer NOT NULL REFERENCES customers,
  placed timestamptz NOT NULL DEFAULT clock_timestamp(),
  details jsonb
);
CREATE TABLE order_lines (
  "order" bigint REFERENCES orders ON DELETE CASCADE,
  line integer,
  product integer NOT NULL REFERENCES products,
  PRIMARY KEY ("order", line)
);
CREATE TABLE visits (customer integer, page text); -- no key

CREATE PROCEDURE stock_up() LANGUAGE sql AS $$
  INSERT INTO customers SELECT n, 'customer' || n || '@example.com' FROM generate_series(1, 10000) n;
  INSERT INTO products SELECT n, 'Product ' || n, 1 + n % 9000 / 100.0 FROM generate_series(1, 5000) n;
$$;

-- Each order is a transaction, and one in twenty cancels an earlier one.
CREATE PROCEDURE take_orders(how_many integer) LANGUAGE plpgsql AS $$
DECLARE
  buyer integer;
  first integer;
  new_order bigint;
BEGIN
  FOR i IN 1..how_many LOOP
    buyer := 1 + floor(random() * 10000);
    first := 1 + floor(random() * 4998);
    INSERT INTO visits VALUES (buyer, '/checkout');
    INSERT INTO orders (customer, details) VALUES (buyer, jsonb_build_object('gift', i % 7 = 0)) RETURNING id INTO new_order;
    WITH bought AS (UPDATE products SET sold = sold + 1 WHERE id BETWEEN first AND first + 2 RETURNING id, price),
         lines AS (INSERT INTO order_lines SELECT new_order, id - first, id FROM bought)
    UPDATE customers SET spent = spent + (SELECT sum(price) FROM bought) WHERE id = buyer;
    IF i % 20 = 0 THEN
      DELETE FROM orders WHERE id = new_order - 10;
    END IF;
    COMMIT;
  END LOOP;
END $$;
