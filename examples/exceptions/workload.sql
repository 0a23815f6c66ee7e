INSERT INTO orders VALUES (1, 10), (2, -5), (3, 30);
UPDATE orders SET total = -6 WHERE id = 2;
