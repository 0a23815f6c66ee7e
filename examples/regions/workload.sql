INSERT INTO orders VALUES (1, 'EU', 10), (2, 'US', 20), (3, 'JP', 30), (4, NULL, 40), (5, 'EU', 50);
UPDATE orders SET region = 'CA' WHERE id = 1;
UPDATE orders SET region = 'EU' WHERE id = 3;
UPDATE orders SET total = 21 WHERE id = 2;
DELETE FROM orders WHERE id = 5;
