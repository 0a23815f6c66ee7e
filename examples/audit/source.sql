CREATE TABLE accounts (id int PRIMARY KEY, balance numeric);
-- ADD TRANDATA public.accounts ALLCOLS does the same: the history needs the old values.
ALTER TABLE accounts REPLICA IDENTITY FULL;
