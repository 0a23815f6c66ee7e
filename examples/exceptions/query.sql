TABLE orders ORDER BY id;
SELECT source_table, operation, id, total, sqlstate FROM exceptions ORDER BY total DESC;
