INSERT INTO accounts VALUES (1, 100), (2, 5);
UPDATE accounts SET balance = 70 WHERE id = 1;
DELETE FROM accounts WHERE id = 2;
INSERT INTO accounts VALUES (3, 0);
