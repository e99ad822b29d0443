-- Aggregates and groups in the index, against those of a sequential scan.
CREATE SCHEMA text_groups;
SET search_path = text_groups, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TYPE size AS ENUM ('large', 'small');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'small';
CREATE DOMAIN amount AS numeric(12, 3);

CREATE TABLE goods WITH (autovacuum_enabled = off) AS
SELECT id, body, title, category, flag, day,
	CASE WHEN id % 31 <> 0 THEN (ARRAY['acme', 'Zeta', 'Ärger', '', 'b'])[1 + id % 5] END AS brand,
	('c' || id % 4)::char(4) AS code,
	(ARRAY['large', 'small', 'medium']::size[])[1 + id % 3] AS size,
	nullif(id * 37 % 500 - 100, 11) AS price,
	(id % 9)::smallint AS stock,
	(id % 7 - 3) * 3074457345618258602 AS big,
	(id * 13 % 700 / 4.0 - 20)::numeric(8, 2) AS cost,
	(id % 90 / 8.0)::amount AS fee,
	nullif(round(id % 40 / 8.0 - 1, id % 40 % 4), 2) AS weight,
	(id % 17 - 4) / 4::float8 AS rating,
	((id % 13 + 1) / 2.0)::real AS share,
	timestamptz '2024-01-01 00:00 UTC' + id * interval '9 hours 7 minutes' AS at,
	CASE WHEN id % 19 <> 0 THEN (ARRAY[id % 6, id % 4, -id % 3])[1:id % 4] END AS tags,
	ARRAY['t' || id % 5, CASE WHEN id % 50 <> 0 THEN 'u' || id % 2 END] AS labels
FROM made_up;
ALTER TABLE goods ALTER id SET NOT NULL;
CREATE INDEX goods_gpu ON goods USING gpu (body, category, flag, day, brand gpu_value_ops, code, size,
	price, stock, big, cost, fee, weight, rating, share, at, tags, labels) INCLUDE (id);
VACUUM ANALYZE goods;
SET enable_seqscan = off;
SET random_page_cost = 1;
SET jit = off;

-- Each is a statement with WHERE in the place of its condition.
CREATE TABLE statements AS SELECT * FROM unnest(ARRAY[
	$$SELECT count(*), count(id), count(price), count(brand), count(body) FROM goods WHERE$$,
	$$SELECT sum(price), avg(price), min(price), max(price), sum(stock), avg(stock) FROM goods WHERE$$,
	$$SELECT category, sum(big), avg(big), min(big), max(big), sum(id) FROM goods WHERE GROUP BY 1$$,
	$$SELECT flag, sum(cost), avg(cost), min(cost), max(cost), sum(fee) FROM goods WHERE GROUP BY 1$$,
	$$SELECT stock, sum(weight), avg(weight), min(weight), max(weight) FROM goods WHERE GROUP BY 1$$,
	$$SELECT size, sum(rating), avg(rating), sum(share), avg(share) FROM goods WHERE GROUP BY 1$$,
	$$SELECT min(brand COLLATE "C"), max(day), min(at), bool_or(flag), max(share) FROM goods WHERE$$,
	$$SELECT brand, code, fee, count(*) FROM goods WHERE GROUP BY 1, 2, 3$$,
	$$SELECT big, at, count(*) FROM goods WHERE GROUP BY 1, 2$$,
	$$SELECT code FROM goods WHERE GROUP BY 1$$,
	$$SELECT count(*) FILTER (WHERE flag), sum(price) FILTER (WHERE stock > 4) FROM goods WHERE$$,
	$$SELECT price / 50, sum(price * stock), max(day + stock) FROM goods WHERE GROUP BY 1$$,
	$$SELECT date_trunc('month', at), extract(year FROM day), count(*) FROM goods WHERE GROUP BY 1, 2$$,
	$$SELECT width_bucket(price, '{0,100,250}'::int[]), avg(price) FROM goods WHERE GROUP BY 1$$,
	$$SELECT category, brand, size, GROUPING(category, brand, size), count(*), avg(price)
		FROM goods WHERE GROUP BY GROUPING SETS (category, brand, size, (), category)$$,
	$$SELECT category, category + 1, flag, max(category) FROM goods WHERE GROUP BY CUBE (1, 2, 3)$$,
	$$SELECT flag, sum(stock) FROM goods WHERE GROUP BY ROLLUP (flag) HAVING flag IS NOT TRUE$$,
	$$SELECT unnest(tags), count(*), max(price) FROM goods WHERE GROUP BY 1$$,
	$$SELECT tag, flag, avg(price) FROM goods, unnest(tags) tag WHERE GROUP BY ROLLUP (1, 2)$$,
	$$SELECT brand, sum(price) FROM goods WHERE GROUP BY 1 HAVING count(*) > 30 AND min(day) < '2024-01-09'$$,
	$$SELECT price, count(*) FROM goods WHERE GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5$$,

	-- These need their cells combined.
	$$SELECT weight, count(*) FROM goods WHERE GROUP BY 1 HAVING weight <> 0 AND weight <> round(weight)$$,
	$$SELECT lower(brand), min(size), max(brand), sum(length(brand)) FROM goods WHERE GROUP BY 1$$,
	$$SELECT CASE WHEN price < 0 THEN 'owed' WHEN price < 200 THEN 'low' END, count(*) FROM goods WHERE GROUP BY 1$$,
	$$SELECT to_char(date_trunc('quarter', at), 'YY Q'), sum(cost * stock) FROM goods WHERE GROUP BY 1$$,
	$$SELECT sum(price) FILTER (WHERE brand LIKE '%e%'), avg(big / length(code)) FROM goods WHERE$$,
	$$SELECT flag, count(DISTINCT brand), count(DISTINCT stock) FILTER (WHERE price > 0), count(*)
		FROM goods WHERE GROUP BY ROLLUP (1)$$,
	$$SELECT size, array_agg(DISTINCT code), var_pop(stock), percentile_disc(0.3) WITHIN GROUP (ORDER BY price)
		FROM goods WHERE GROUP BY 1$$,
	$$SELECT count(*), sum(tag), count(DISTINCT tag) FROM goods, unnest(tags) tag WHERE AND tag <> 1$$,
	$$SELECT category, sum(price) FROM goods WHERE AND stock * stock > category GROUP BY 1$$,
	$$SELECT n, (SELECT count(DISTINCT stock / n) FROM goods WHERE AND price > 90 * n),
		ARRAY(SELECT sum(price + n) FROM goods WHERE GROUP BY upper(brand) ORDER BY 1)
		FROM generate_series(1, 6) n$$,

	-- These read some rows: with a float's zero, a NULL element, or a value on a boundary.
	$$SELECT rating, count(*), min(rating) FROM goods WHERE GROUP BY 1$$,
	$$SELECT upper(unnest(labels)), count(*) FROM goods WHERE GROUP BY 1$$,
	$$SELECT width_bucket(cost, '{0,10.25,100}'::numeric[]), count(*) FROM goods WHERE GROUP BY 1$$,

	-- A whole number on a boundary is certain.
	$$SELECT width_bucket(fee, 0, 10, 5), width_bucket(cost, '{0,50,100}'::numeric[]), count(*)
		FROM goods WHERE GROUP BY 1, 2$$
]) WITH ORDINALITY s(statement, number);

CREATE FUNCTION given(statement text, condition text) RETURNS text LANGUAGE sql
RETURN format('SELECT r::text FROM (%s) r ORDER BY 1',
	regexp_replace(statement, '(?<!\()WHERE', 'WHERE ' || condition, 'g'));

SELECT number, scans = 'GpuIndexCount' AS in_index, rows, same,
	measured(whole, 'Batches') IS NOT NULL AS combined, measured(whole, 'Heap Fetches') AS heap_fetches
FROM statements, given(statement, $$body @@@ 'cat'$$) whole, try(whole) ORDER BY 1;

CREATE VIEW failures AS
SELECT number, condition, scans, same
FROM statements, unnest(ARRAY[$$body @@@ 'dog -hash' AND day > '2024-03-01'$$, $$body @@@ 'unheard'$$,
	'true']) condition, try(given(statement, condition))
WHERE NOT same OR scans <> 'GpuIndexCount';
TABLE failures;

-- Only the largest groups leave the scan, with their ties. Extremes need just one scan.
SELECT same, rows, plan_of(statement, ', ANALYZE') @? 'strict $.** ? (exists (@.Index) && @."Actual Rows" < 60)' AS few
FROM unnest(ARRAY['ORDER BY n DESC, 1, 2 LIMIT 5 OFFSET 3', 'ORDER BY n DESC, 1, 2 LIMIT 999', 'ORDER BY n, 1, 2 LIMIT 5',
		'HAVING count(*) < 3 ORDER BY n DESC, 1, 2 LIMIT 5']) rest,
	format($$SELECT share, category, count(*) AS n FROM goods WHERE body @@@ 'cat' GROUP BY 1, 2 %s$$,
		rest) statement, try(statement);
EXPLAIN (COSTS OFF) SELECT min(price), max(day) FROM goods WHERE body @@@ 'cat';
SELECT (try(statement)).* FROM unnest(ARRAY[
	$$SELECT min(price) FROM goods WHERE body @@@ 'cat' UNION SELECT max(price) FROM goods WHERE body @@@ 'dog' ORDER BY 1$$,
	$$SELECT e, ARRAY(SELECT max(day) FROM goods WHERE body @@@ 'dog' AND price < e.min)
		FROM (SELECT min(price), max(cost) FROM goods WHERE body @@@ 'w9') e$$]) statement;

EXPLAIN (COSTS OFF) SELECT category, brand, avg(price) FROM goods WHERE body @@@ 'cat'
GROUP BY GROUPING SETS (category, (category, brand), ()) HAVING count(*) > 3;
EXPLAIN (VERBOSE, COSTS OFF) SELECT tag, count(*) FROM goods, unnest(tags) tag GROUP BY 1;

-- With rows that are not yet vacuumed, uncommitted, or rolled back.
UPDATE goods SET body = body || ' cat', brand = 'new', price = price + 1000 WHERE id % 7 = 0;
DELETE FROM goods WHERE id % 11 = 0;
BEGIN;
UPDATE goods SET rating = '-0', cost = 'NaN', tags = '{{7,7},{8,NULL}}' WHERE rating = 0;
UPDATE goods SET weight = 1e30 + 0.5 WHERE id = 2;
SAVEPOINT undone;
DELETE FROM goods WHERE flag;
ROLLBACK TO undone;
TABLE failures;
COMMIT;

-- Errors come from the rows that match and pass the filter, and from no others.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN scans(statement) || ': ' || rows_of(statement)::text;
EXCEPTION WHEN data_exception THEN
	RETURN scans(statement) || ': ' || SQLERRM;
END $$;
UPDATE goods SET rating = 1e308, share = 3e38 WHERE id IN (3, 4);
UPDATE goods SET rating = 1e200 WHERE id = 5;
SELECT outcome(statement) FROM unnest(ARRAY[
	$$SELECT sum(price / stock) FROM goods$$,
	$$SELECT sum(price / stock) FROM goods WHERE stock > 0$$,
	$$SELECT sum(price / stock) FILTER (WHERE stock::text <> '0') FROM goods$$,
	$$SELECT count(*) FROM goods GROUP BY big * 2$$,
	$$SELECT count(*), max(stock * 5000::smallint) FROM goods$$,
	$$SELECT count(*), max(stock * 5000::smallint) FROM goods WHERE stock < 7$$,
	$$SELECT sum(rating) FROM goods$$,
	$$SELECT sum(share) FROM goods$$,
	$$SELECT sum(rating) FROM goods WHERE rating < 1e300$$,
	$$SELECT avg(rating) FROM goods WHERE rating < 1e300$$]) statement;
UPDATE goods SET weight = CASE id WHEN 3 THEN 1e400 ELSE 1e-400 END WHERE id IN (3, 4);
SELECT right(outcome(format('SELECT count(*) FILTER (WHERE weight::float8 > -9) FROM goods WHERE id <> %s', id)), 41)
FROM generate_series(3, 4) id;
DELETE FROM goods WHERE id IN (3, 4, 5);

-- The same holds for an operand that reads no row.
SELECT outcome(format(statement, '(SELECT 1 / (n - 1) FROM generate_series(1, 1) n)'))
FROM unnest(ARRAY[
	$$SELECT sum(price + %s) FROM goods WHERE body @@@ 'cat'$$,
	$$SELECT sum(price + %s) FROM goods WHERE body @@@ 'unheard'$$,
	$$SELECT sum(price + %s) FROM goods WHERE body @@@ 'cat' AND stock * stock < 0$$,
	$$SELECT sum(price + %s) FILTER (WHERE stock < 0) FROM goods$$,
	$$SELECT sum(CASE WHEN brand = 'none' THEN price + %s END) FROM goods$$,
	$$SELECT sum(price + %s) FROM goods, unnest(tags) WHERE tags IS NULL$$]) statement;

-- More groups than the plan expects are read as rows, and spill.
CREATE TABLE many AS SELECT n AS id, n % 2 AS half FROM generate_series(1, 20000) n;
CREATE INDEX ON many USING gpu (id, half);
VACUUM ANALYZE many;
SET work_mem = '64kB';
SELECT scans(statement), rows_of(statement), measured(statement, 'Heap Fetches') AS heap_fetches,
	measured(statement, 'Batches') > 1 AS spilled
FROM unnest(ARRAY[
	$$SELECT count(*), sum(n) FROM (SELECT sum(half) FROM many GROUP BY id + 1) s(n)$$,
	$$SELECT count(*), sum(n) FROM (SELECT sum(half) FROM many GROUP BY id % 900) s(n)$$]) statement;
RESET work_mem;

-- A whole table is counted, unless its index needs REINDEX.
CREATE TEXT SEARCH CONFIGURATION changing (COPY = english);
CREATE TABLE notes AS SELECT nullif(n % 5, 0) AS n, nullif('w' || n % 3, 'w0') AS body FROM generate_series(1, 90) n;
CREATE INDEX ON notes USING gpu (body, n) WITH (config = 'text_groups.changing');
DELETE FROM notes WHERE n = 1;
SELECT scans('SELECT count(*) FROM notes'), (SELECT count(*) FROM notes);
CREATE VIEW whole AS SELECT scans(statement), rows_of(statement)
FROM unnest('{"SELECT sum(n) FROM notes", "SELECT n FROM notes ORDER BY n LIMIT 1"}'::text[]) statement;
TABLE whole;
ALTER TEXT SEARCH CONFIGURATION changing DROP MAPPING FOR numword;
TABLE whole;

-- Partitions, whose columns and indexes may differ.
ALTER TABLE goods RENAME TO plain;
CREATE TABLE goods (LIKE plain) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF goods FOR VALUES FROM (0) TO (400);
CREATE TABLE late (dropped int, LIKE plain);
ALTER TABLE late DROP dropped;
ALTER TABLE goods ATTACH PARTITION late DEFAULT;
INSERT INTO goods TABLE plain;
CREATE INDEX ON early USING gpu (body, category, flag, day, brand gpu_value_ops, code, size,
	price, stock, big, cost, fee, weight, rating, share, at, tags, labels) INCLUDE (id);
CREATE INDEX ON late USING gpu (id, labels, tags, at, share, rating, weight, fee, cost, big, stock,
	price, size, code, brand gpu_value_ops, day, flag, category, body);
VACUUM ANALYZE goods;
TABLE failures;
SET enable_partitionwise_aggregate = on;
SELECT same FROM try($$SELECT id, sum(price) FROM goods WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 1$$);

-- Keys made while a type fixed the scale lack one, and still compare equal.
CREATE TABLE scales (n numeric(5, 1), m int);
CREATE INDEX ON scales USING gpu (n, m);
INSERT INTO scales VALUES (1, 1), (0, 2), (-2.5, 3);
ALTER TABLE scales ALTER n TYPE numeric;
INSERT INTO scales VALUES (1.000, 4), (0.00, 5), (-2.50, 6), (1.0001, 7), ('Infinity', 8), (1e-30, 9);
SELECT m, min(n), sum(n) FROM scales GROUP BY 1 ORDER BY 1;
SELECT gpu_index_check('scales_n_m_idx');
SELECT operator, (try(format('SELECT m FROM scales WHERE n %s %s ORDER BY 1', operator, n))).*
FROM unnest('{<,<=,=,>=,>,<>}'::text[]) operator, unnest('{1,-2.5}'::numeric[]) n;

SET client_min_messages = warning;
DROP SCHEMA text_groups CASCADE;
