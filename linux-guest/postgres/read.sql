\set account random(1, 100000 * :scale)
SELECT checked_balance(:account);
