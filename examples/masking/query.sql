TABLE customers ORDER BY id;
TABLE orders;
