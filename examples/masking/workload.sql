INSERT INTO customers VALUES (1, 'First Customer', 'first@example.org', '4000000000001111', 'private'), (2, 'Second Customer', NULL, NULL, NULL);
INSERT INTO orders VALUES (10, 1, 19.90);
UPDATE customers SET card = '4000000000002222' WHERE id = 1;
