SELECT 'eu', * FROM orders_eu UNION ALL SELECT 'americas', * FROM orders_americas UNION ALL SELECT 'other', * FROM orders_other ORDER BY id;
