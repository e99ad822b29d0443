-- A policy on a graph index's columns is tested without a scan of the table, and gives what a copy
-- of the permitted rows gives.
CREATE SCHEMA graph_policies;
SET search_path = graph_policies, public;
SET client_min_messages = warning;
SET max_parallel_workers_per_gather = 0;
SET gpu_index.pending_limit = '4kB';
CREATE ROLE regress_payer;
CREATE SCHEMA payer AUTHORIZATION regress_payer;
GRANT USAGE ON SCHEMA graph_policies TO regress_payer;
ALTER DEFAULT PRIVILEGES IN SCHEMA graph_policies GRANT SELECT ON TABLES TO regress_payer;

CREATE TABLE pay (n int, src int, dst int, kind text, tenant int, owner uuid, team varchar(9), rate float8,
	amount int, hidden int) PARTITION BY RANGE (n);
CREATE TABLE pay_1 PARTITION OF pay FOR VALUES FROM (0) TO (5000) WITH (autovacuum_enabled = off);
CREATE TABLE pay_2 (hidden int, amount int, rate float8, team varchar(9), owner uuid, tenant int, kind text,
	dst int, src int, n int) WITH (autovacuum_enabled = off);
ALTER TABLE pay ATTACH PARTITION pay_2 DEFAULT;
CREATE PROCEDURE add_rows(first int, last int) LANGUAGE sql AS $$
	INSERT INTO pay SELECT n, (hashint4(n) & 1023) % 300, nullif((hashint4(-n) & 1023) % 310, 7),
		'kind' || nullif(n % (3 + n / 6000), 2), nullif(n % 7, 6), md5((n % 5)::text)::uuid, 't' || n % (4 + n / 6000),
		('{-0,0,0.5,NaN,NULL}'::float8[])[1 + n % 11], 1 + n % 97, n % 2
	FROM generate_series(first, last) n
$$;
CALL add_rows(1, 5999);
CREATE TABLE people AS SELECT n AS id, n % 3 AS class, n % 4 AS tenant FROM generate_series(0, 319) n;
CREATE TABLE members AS SELECT * FROM (VALUES (1, 't1'::varchar), (4, 'nobody'), (NULL, NULL)) _(tenant, team);
CREATE PROCEDURE add_indexes() LANGUAGE sql AS $$
	CREATE INDEX ON pay USING gpu_graph (src, dst, kind) INCLUDE (tenant, owner, team, rate, amount);
	CREATE INDEX ON people USING gpu_graph (id, class) INCLUDE (tenant);
$$;
CALL add_indexes();
VACUUM ANALYZE pay, people;
ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
ALTER TABLE people ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON pay USING (true);
CREATE POLICY reading ON people USING (tenant <> 1);

CREATE FUNCTION answers() RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
	RETURN ARRAY[
		gpu_count('pay', '(a)->(b)->(c)->(a)')::text,
		gpu_count('pay', '(a)-[:kind1]-(b)-(c)', induced => true)::text,
		gpu_count('pay', '(a:1)->(b:2)', vertices => 'people')::text,
		gpu_count('pay', '(a)-[*]->(b)', bind => '{"a": 3}')::text,
		(SELECT array_agg(m ORDER BY b, c)::text
			FROM gpu_match('pay', '(a)<-(b)<-(c)', bind => '{"a": 11}') m (b int, c int)),
		(SELECT array_agg(c ORDER BY id)::text FROM gpu_components('pay') c (id int, component int)),
		(SELECT (count(*), sum(cost))::text FROM gpu_shortest_paths('pay', 5, weight => 'amount')),
		(SELECT (count(*), round(max(rank)::numeric, 6))::text FROM gpu_pagerank('pay') r (id int, rank float8))];
END $$;

CREATE FUNCTION scans() RETURNS bigint
RETURN pg_stat_get_xact_numscans('pay_1'::regclass) + pg_stat_get_xact_numscans('pay_2'::regclass);

CREATE FUNCTION under(policy text, OUT rows bigint, OUT scanned boolean, OUT same boolean) LANGUAGE plpgsql
SET search_path = graph_policies, public SET role = none AS $$
DECLARE
	before bigint := scans();
	found text[];
BEGIN
	EXECUTE format('ALTER POLICY reading ON pay USING (%s)', policy);
	SET LOCAL ROLE regress_payer;
	PERFORM gpu_count('pay', '(a)->(b)->(c)->(a)');
	scanned := scans() > before;
	found := answers();
	CREATE TABLE payer.pay AS TABLE pay;
	CREATE TABLE payer.people AS TABLE people;
	SET LOCAL search_path = payer, graph_policies, public;
	CALL add_indexes();
	SELECT count(*), answers() = found INTO rows, same FROM pay;
	DROP TABLE payer.pay, payer.people;
END $$;

SET app.tenant = 2;
CREATE TABLE policies AS SELECT * FROM unnest(ARRAY[
	$$false$$,
	$$tenant = current_setting('app.tenant')::int$$,
	$$tenant = current_setting('app.tenant')::int + 1$$,
	$$tenant = current_setting('app.missing', true)::int$$,
	$$tenant IS NULL OR src < dst AND amount % 10 <> 3$$,
	$$owner = (SELECT md5('3')::uuid)$$,
	$$kind = 'kind1'$$,
	$$NOT kind = 'kind0'$$,
	$$'t4' = team OR kind IN ('kind3', 'none', NULL)$$,
	$$team <> 'none'$$,
	$$rate = 0$$,
	$$rate > 0$$,
	$$tenant IN (SELECT tenant FROM members)$$,
	$$EXISTS (SELECT FROM members m WHERE m.team = pay.team)$$,
	$$tenant = 0 OR 4 / tenant = 2$$,
	$$NOT EXISTS (SELECT FROM members m WHERE m.tenant = pay.tenant)$$,
	$$kind NOT IN ('kind0', NULL)$$,
	$$team > 't1'$$,
	$$tenant = 1 AND hidden = 1$$]) policy;
SELECT policy, (under).* FROM policies, under(policy);

-- The new rows bring new strings, and lie in small segments.
CALL add_rows(6000, 6400);
CALL add_rows(6401, 6420);
UPDATE pay SET tenant = 2, kind = 'kind1' WHERE n % 53 = 0;
DELETE FROM pay WHERE n % 31 = 0;
SELECT count(*) FILTER (WHERE scanned) AS scanned, bool_and(same) AS same FROM policies, under(policy);
VACUUM (INDEX_CLEANUP ON) pay;
SELECT count(*) FILTER (WHERE scanned) AS scanned, bool_and(same) AS same FROM policies, under(policy);

-- Only PostgreSQL can tell that the policy fails on no row but a deleted one.
INSERT INTO pay (n, src, dst, amount) VALUES (1, 1, 2, 0);
\set VERBOSITY terse
SELECT * FROM under('100 / amount > 3');
DELETE FROM pay WHERE amount = 0;
SELECT * FROM under('100 / amount > 3');

-- What a mask never comes to is not evaluated.
SELECT * FROM under('hidden IS NULL OR hidden < 2 OR tenant = (SELECT tenant FROM members)');

-- A policy whose values never repeat keeps only a few copies of the lists.
CREATE TABLE events AS SELECT n % 300 AS src, n % 307 AS dst, n FROM generate_series(1, 30000) n;
CREATE INDEX recent ON events USING gpu_graph (src, dst) INCLUDE (n);
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON events USING (n > current_setting('app.since')::int);
CREATE FUNCTION copies(first int, last int) RETURNS bigint LANGUAGE plpgsql SET role = none AS $$
BEGIN
	SET LOCAL ROLE regress_payer;
	FOR since IN first .. last LOOP
		PERFORM set_config('app.since', since::text, true);
		ASSERT gpu_count('events', '(a)->(b)', mode => 'homomorphisms') = 30000 - since;
	END LOOP;
	RESET ROLE;
	RETURN (SELECT sum(device_bytes + host_bytes) FROM gpu_index_resident
		WHERE index = 'recent'::regclass AND kind = 'patched adjacency');
END $$;
SELECT copies(1, 60) < 3000000 AS bounded; -- each has over 120,000 bytes

DROP SCHEMA graph_policies CASCADE;
DROP OWNED BY regress_payer;
DROP ROLE regress_payer;
