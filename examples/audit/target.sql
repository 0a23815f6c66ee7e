CREATE TABLE accounts (id int PRIMARY KEY, balance numeric);
CREATE TABLE account_history (
  n bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  committed timestamptz NOT NULL, operation text NOT NULL, id int, old_balance numeric, new_balance numeric);
