-- TPC-B's transfer, which reads the balance back only once the history can vouch for it.
\set account random(1, 100000 * :scale)
\set teller random(1, 10 * :scale)
\set branch random(1, :scale)
\set amount random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :amount WHERE aid = :account;
INSERT INTO pgbench_history VALUES (:teller, :branch, :account, :amount, now());
SELECT checked_balance(:account);
UPDATE pgbench_tellers SET tbalance = tbalance + :amount WHERE tid = :teller;
UPDATE pgbench_branches SET bbalance = bbalance + :amount WHERE bid = :branch;
COMMIT;
