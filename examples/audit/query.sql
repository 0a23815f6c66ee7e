TABLE accounts ORDER BY id;
SELECT operation, id, old_balance, new_balance FROM account_history ORDER BY n;
