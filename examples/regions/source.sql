CREATE TABLE orders (id int PRIMARY KEY, region text, total numeric);
-- ADD TRANDATA public.orders ALLCOLS does the same: the filters need a row's old region.
ALTER TABLE orders REPLICA IDENTITY FULL;
