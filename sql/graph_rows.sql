-- Joins that read included columns give what PostgreSQL's joins give
CREATE SCHEMA graph_rows;
SET search_path = graph_rows, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all
SET max_parallel_workers_per_gather = 0;
SET timezone = 'Europe/Berlin';
SET gpu_index.head_start = 0;

CREATE TYPE state AS ENUM ('sent', 'held', 'failed');
CREATE TABLE pay (id serial, src int, dst int, amount numeric(12, 2), cents bigint, rate float8,
	at timestamptz, state state, channel text, token uuid, note text);
CREATE PROCEDURE add(rows int) LANGUAGE sql AS $$
	INSERT INTO pay (src, dst, amount, cents, rate, at, state, channel, token, note)
	SELECT nullif(floor(400 * random() ^ 2), 7), nullif(floor(400 * random() ^ 2), 9),
		nullif(round(random() * 2000) / 8, 5) - 20, (random() - 0.5) * 1e19, round(random() * 64) / 4,
		timestamptz '2026-03-20' + nullif(round(random() * 2000), 3) * interval '15 min',
		(enum_range(NULL::state))[random() * 3.4], 'channel ' || nullif(round(random() * 5), 0),
		md5(round(random() * 9)::text)::uuid, 'note ' || round(random() * 3)
	FROM generate_series(1, rows) $$;
SELECT FROM setseed(0.25);
CALL add(3000);
CREATE INDEX ON pay USING gpu_graph (src, dst) INCLUDE (amount, cents, rate, at, state, channel, token);
CREATE TABLE accounts AS SELECT n AS id, n % 5 AS risk, 'owner ' || n AS owner FROM generate_series(0, 350) n;
CREATE INDEX ON accounts USING gpu_graph (id) INCLUDE (risk, owner);
CREATE TABLE watched AS SELECT n * n AS id, 'why ' || n % 3 AS why FROM generate_series(-4, 6) n;
CREATE VIEW both_ways AS SELECT src, dst, at FROM pay UNION ALL SELECT dst, src, at FROM pay;
ANALYZE pay, accounts, watched;

CREATE FUNCTION digest(statement text) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
	found text;
BEGIN
	EXECUTE format('SELECT count(*) || '' '' || coalesce(sum(hashtext(r::text)), 0) FROM (%s OFFSET 0) r', statement)
	INTO found;
	RETURN found;
END $$;
CREATE FUNCTION in_engine(statement text, OUT digest text, OUT plan text) LANGUAGE sql
SET enable_nestloop = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$ SELECT digest(statement), plan_of(statement, ', ANALYZE')::text $$;
CREATE FUNCTION as_joins(statement text) RETURNS text LANGUAGE sql SET gpu_index.enable_join = off
RETURN digest(statement);

CREATE TABLE cases (number serial, statement text);
INSERT INTO cases (statement) VALUES
	('SELECT count(*) FROM RING WHERE b.at > a.at AND c.at > b.at AND c.at < a.at + interval ''7 days'''),
	('SELECT a.id, b.id, c.id FROM RING WHERE b.at > a.at AND c.at > b.at ORDER BY a.amount + b.amount + c.amount DESC NULLS LAST, 1, 2, 3 LIMIT 10'),
	('SELECT count(*), sum(a.amount), avg(b.amount - c.amount) FROM RING WHERE a.amount > 99.995 AND 100.125 <= b.amount AND c.amount < 1e30'),
	('SELECT a.amount, b.rate, b.at, a.state, b.channel, a.token, b.cents FROM HOPS WHERE a.amount = b.amount'),
	('SELECT count(*) FROM HOPS WHERE b.amount >= 0.5 * a.amount AND a.src IN (1, 1, 2, NULL, 900)'),
	('SELECT sum(b.cents), min(b.rate), max(b.at), sum(b.rate), count(b.amount), max(b.amount) FROM HOPS WHERE a.src = 0'),
	('SELECT b.dst, count(*) FROM HOPS WHERE a.src = 0 AND b.rate > 1 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10'),
	('SELECT b.dst, sum(b.amount) FROM HOPS WHERE a.src < 9 GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT 5'),
	('SELECT b.dst, sum(b.cents) FROM HOPS WHERE a.src < 9 GROUP BY 1 ORDER BY 2, 1 LIMIT 5'),
	('SELECT a.at, b.at, count(*) FROM HOPS WHERE a.state = ''held'' AND a.rate < 2 GROUP BY 1, 2'),
	('SELECT a.state, b.channel, date_trunc(''day'', a.at), count(*) FILTER (WHERE a.token = b.token) FROM HOPS WHERE a.rate < 9 GROUP BY ROLLUP (1, 2, 3)'),
	('SELECT count(DISTINCT b.dst), count(DISTINCT b.channel) FROM HOPS WHERE a.channel IN (''channel 1'', ''none'') AND b.channel <> ''channel 2'''),
	('SELECT a.note, b.id FROM HOPS WHERE a.src = 3 AND a.note < b.note'),
	('SELECT a.id, b.amount, b.note FROM pay a LEFT JOIN pay b ON b.src = a.dst AND b.at BETWEEN a.at AND a.at + interval ''1 hour'' WHERE a.rate = 1'),
	('SELECT count(*) FROM HOPS WHERE a.rate > 14 AND NOT EXISTS (SELECT FROM pay n WHERE n.src = b.dst AND n.dst = a.src AND n.amount > a.amount)'),
	('SELECT owner, sum(b.amount) FROM HOPS JOIN accounts x ON x.id = b.dst AND risk = 4 WHERE a.src IN (SELECT id FROM watched) GROUP BY 1'),
	('SELECT why, max(b.at) FROM HOPS JOIN watched w ON w.id = a.src GROUP BY 1'),
	('SELECT count(*) FROM both_ways a JOIN both_ways b ON b.src = a.dst JOIN both_ways c ON c.src = b.dst AND c.dst = a.src WHERE a.src > 30 AND b.at > a.at'),
	('WITH r AS (SELECT * FROM pay WHERE amount > 100) SELECT a.note, count(*) FROM r a JOIN r b ON b.src = a.dst JOIN r c ON c.src = b.dst AND c.dst = a.src GROUP BY 1'),
	('SELECT id, (SELECT sum(b.amount) FROM HOPS WHERE a.src = w.id AND b.channel <> w.why) FROM watched w'),
	('SELECT a.src, b.amount FROM HOPS WHERE b.at > a.at'),
	('SELECT CASE WHEN b.channel = ''channel 1'' THEN a.src END, max(b.at) FROM HOPS WHERE a.rate < 3 GROUP BY 1'),
	('SELECT a.src, count(*) FROM RING WHERE a.rate >= 11 AND b.rate <= 5 AND c.amount BETWEEN 100 AND 180 GROUP BY 1');
UPDATE cases SET statement = replace(replace(statement, 'RING', 'HOPS JOIN pay c ON c.src = b.dst AND c.dst = a.src'),
	'HOPS', 'pay a JOIN pay b ON b.src = a.dst');
CREATE VIEW outcomes AS
SELECT number, digest = as_joins(statement) AS same, digest LIKE '0 %' AS empty, plan ~ 'GpuRowJoin' AS row_join,
	plan ~ 'GpuIndexGroups' AS grouped, plan ~ '"Best"' AS best, substring(plan FROM 'Switched [A-Za-z ]+') AS switched
FROM cases, in_engine(statement) ORDER BY number;
TABLE outcomes;

-- A subquery with grouping sets cannot be in both plans of a switch.
SELECT digest = as_joins(statement) AS same, plan ~ 'GpuRowJoin' AS row_join
FROM format('SELECT n, max(b.at) FROM pay a JOIN pay b ON b.src = a.dst JOIN (%s) w ON w.id = a.src GROUP BY 1',
	'SELECT id, count(*) AS n FROM watched GROUP BY ROLLUP (1)') statement, in_engine(statement);

-- Segments of every size, rows that VACUUM has removed, rows that the snapshot hides, and its own
SET gpu_index.pending_limit = '4kB';
CALL add(300);
DELETE FROM pay WHERE id % 11 = 0;
VACUUM pay;
UPDATE pay SET amount = amount + 1, channel = 'new' WHERE id % 50 = 0;
UPDATE pay SET note = 'same place' WHERE id % 50 = 1;
BEGIN;
CALL add(20);
DELETE FROM pay WHERE id % 97 = 0;
SELECT * FROM outcomes WHERE NOT same OR NOT row_join OR switched IS NOT NULL;
COMMIT;

-- Values that only PostgreSQL can settle
INSERT INTO pay (src, dst, amount, rate, at, state) VALUES
	(0, 1, 'NaN', 'NaN', 'infinity', 'held'), (1, 0, 9999999999.99, '-0', '-infinity', 'held'),
	(0, 0, -9999999999.99, 1e150, '4713-01-01 BC', 'sent');
SELECT * FROM outcomes WHERE NOT same OR NOT row_join OR switched IS NOT NULL;
SELECT (in_engine(statement)).digest = as_joins(statement) AS same
FROM unnest(ARRAY['SELECT b.rate::text, count(*) FROM pay a JOIN pay b ON b.src = a.dst WHERE b.at = ''-infinity'' GROUP BY b.rate',
	'SELECT sum(b.rate)::text FROM pay a JOIN pay b ON b.src = a.dst WHERE b.at = ''-infinity''',
	'SELECT count(*) FROM pay a JOIN pay b ON b.src = a.dst WHERE a.amount < ''NaN'' AND b.amount > ''Infinity''']) statement;
SELECT in_engine('SELECT count(*) FROM pay a JOIN pay b ON b.src = a.dst WHERE a.cents + b.cents > 0');

-- Equal values that are stored differently are one group. A parameter may be read in several ways.
CREATE TABLE terms AS SELECT id, src, dst, note, (ARRAY['1 day', '24 hours', '2 days']::interval[])[id % 3 + 1] AS span,
	(ARRAY['a', 'a ', 'b']::bpchar[])[id % 3 + 1] AS code, (ARRAY['1.0', '1.00', '2']::jsonb[])[id % 3 + 1] AS body,
	(id % 40 / 8.0)::numeric(5, 3) AS fee,
	(ARRAY[1, 1.00, 1 + 1e-30, -2.5, 0, 1e-400, -1e400, 'NaN', 'Infinity', NULL, 3])[id % 11 + 1] AS free
FROM pay WHERE id % 4 = 0;
CREATE INDEX ON terms USING gpu_graph (src, dst) INCLUDE (id, span, code, body, fee);
ANALYZE terms;
SELECT number, digest = as_joins(statement) AS same, plan ~ 'GpuRowJoin' AS row_join, plan ~ 'GpuIndexGroups' AS grouped
FROM unnest(ARRAY['SELECT count(*) FROM HOPS GROUP BY b.span', 'SELECT count(*) FROM HOPS GROUP BY b.code ORDER BY 1 DESC LIMIT 1',
	'SELECT sum(a.fee) FROM HOPS GROUP BY b.body',
	'SELECT (SELECT count(*) FROM HOPS WHERE a.fee > w.x AND b.fee * 2 > w.x) FROM (VALUES (0.5), (2.0001)) w (x)',
	'SELECT (a.fee > 1.1245) <> (b.fee >= 1.1245), (a.fee > 1.1245) <> (a.fee >= 1.1245), sum(a.id) FROM HOPS GROUP BY 1, 2',
	'SELECT count(*) FROM HOPS WHERE (a.fee = 1.125 OR a.fee = 1.2501 OR 4 < b.fee) AND b.fee <> 0.1251 AND a.fee <> b.fee',
	'SELECT a.id FROM HOPS WHERE a.src = 1 AND a.code <> b.code AND 100 / (a.id % 3 - b.id % 3) > 1',
	'SELECT count(*) FROM HOPS WHERE a.free < b.free AND b.free >= a.fee', 'SELECT a.free, b.id FROM HOPS WHERE a.free <> b.free ORDER BY 1, 2 LIMIT 9',
	'SELECT (SELECT sum(b.id * (100 / w.x)) FILTER (WHERE a.id < w.x) FROM HOPS) FROM (VALUES (0), (50)) w (x)'])
	WITH ORDINALITY AS c (form, number), replace(form, 'HOPS', 'terms a JOIN terms b ON b.src = a.dst') AS statement, in_engine(statement)
ORDER BY number;

-- Given rows whose values are far larger than their table looks are left to PostgreSQL.
CREATE TABLE files AS SELECT n AS id, repeat('x', 4000000) AS body FROM generate_series(1, 10) n;
ANALYZE files;
SELECT substring(plan_of($$SELECT octet_length(body) FROM pay a JOIN pay b ON b.src = a.dst JOIN pay c ON c.src = b.dst AND c.dst = a.src
	JOIN files f ON f.id <> a.src WHERE a.rate < b.rate AND a.src > 200$$, ', ANALYZE')::text FROM 'Switched [A-Za-z ]+') AS switched;

-- Under a LIMIT, checks stop at the rows that are wanted.
SELECT count(*), bool_and(same) FROM in_engine($$SELECT a.note = b.note FROM pay a JOIN pay b ON b.src = a.dst
	WHERE a.note || b.note LIKE '%1%1' LIMIT 5$$), LATERAL (SELECT digest = as_joins('SELECT true FROM generate_series(1, 5)') AS same) s;

-- A path between two vertices starts from the one of lower degree, though no sample has either.
CREATE TABLE hops AS SELECT n AS src, n + 1 AS dst, n AS at FROM generate_series(1, 20000) n
	UNION ALL SELECT 10, 100 * n, n FROM generate_series(1, 9) n UNION ALL SELECT 100 * n, 22, n FROM generate_series(1, 9) n;
CREATE INDEX ON hops USING gpu_graph (src, dst) INCLUDE (at);
SELECT source, jsonb_path_query(plan::jsonb, 'strict $.**."Rows Tried"[0]') AS start
FROM unnest(ARRAY[10, 20]) source, in_engine(format(
	'SELECT count(*) FROM hops a JOIN hops b ON b.src = a.dst AND b.at > a.at WHERE a.src = %s AND b.dst = %s', source, source + 2));

-- EXPLAIN names the columns that are not included, and a setting says why a join is left alone.
SELECT jsonb_path_query(plan::jsonb, 'strict $.**."Not Included"') FROM cases, in_engine(statement) WHERE number = 13;
SET gpu_index.trace_join = on;
SELECT a.id FROM pay a JOIN pay b ON b.src = a.dst * 2 WHERE b.id > a.id + 10000;
SELECT count(*) FROM watched w JOIN accounts a USING (id);
RESET gpu_index.trace_join;

-- An index in the other direction leaves the table's own pattern as it was.
SELECT gpu_count('pay', '(a)->(b)->(c), (a)->(c)', bind => '{"a": 5}') AS before \gset
CREATE INDEX ON pay USING gpu_graph (dst, src);
SELECT gpu_count('pay', '(a)->(b)->(c), (a)->(c)', bind => '{"a": 5}') = :before AS same;

CREATE INDEX ON pay USING gpu_graph (src, dst) INCLUDE (id, amount, cents, rate, at, state, channel, token, note);

SET client_min_messages = warning;
DROP SCHEMA graph_rows CASCADE;
