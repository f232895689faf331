CREATE EXTENSION pg_prewarm;
CREATE INDEX ON pgbench_history (aid);

-- Checksums find a damaged block. This finds a missing row, and an update that was lost.
CREATE FUNCTION checked_balance(account integer) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
    balance integer;
    booked bigint;
BEGIN
    SELECT abalance, (SELECT coalesce(sum(delta), 0) FROM pgbench_history WHERE aid = account)
    INTO balance, booked FROM pgbench_accounts WHERE aid = account;
    IF NOT FOUND OR balance <> booked THEN
        RAISE data_corrupted USING
            MESSAGE = format('account %s holds %s, and its history says %s', account, balance, booked);
    END IF;
    RETURN balance;
END $$;

CREATE FUNCTION prewarm(part bigint, parts bigint) RETURNS numeric LANGUAGE sql AS $$
    SELECT sum(pg_prewarm(relation, 'buffer', 'main', blocks * part / parts,
                          blocks * (part + 1) / parts - 1))
    FROM unnest('{pgbench_accounts,pgbench_accounts_pkey}'::regclass[]) AS relation,
         LATERAL (SELECT pg_relation_size(relation) / 8192 AS blocks) AS size
$$;
