-- Plain joins that run as patterns
CREATE SCHEMA graph_join;
SET search_path = graph_join, public;

CREATE TABLE pays (src int, dst int, kind text, amount numeric, at date, memo text);
INSERT INTO pays VALUES
	(1, 2, 'wire', 100, '2020-01-01', 'rent'), (1, 2, 'card', 50, '2020-01-05', 'fraud suspected'),
	(2, 3, 'wire', 95, '2020-01-02', 'fraud'), (3, 1, 'wire', 90, '2020-01-03', NULL),
	(3, 4, NULL, NULL, NULL, NULL), (4, 4, 'card', 1, '2020-02-01', 'fee'),
	(NULL, 1, 'cash', 5, '2020-01-01', 'deposit'), (2, NULL, 'cash', 5, '2020-01-09', 'withdrawal');
CREATE INDEX ON pays USING gpu_graph (src, dst, kind);
CREATE INDEX ON pays USING gpu (memo);
CREATE TABLE accounts (id bigint, owner text);
INSERT INTO accounts VALUES (1, 'ann'), (2, 'bo'), (3, 'cy'), (4, 'di');
ANALYZE pays, accounts;

-- Whether a query's plan has a join in the engine, or one with some part.
CREATE FUNCTION is_pattern(query text, part text DEFAULT '') RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
	plan json;
BEGIN
	EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
	RETURN plan::text ~ ('Gpu(Row)?Join.*' || part);
END $$;
\set ring 'pays a JOIN pays b ON b.src = a.dst JOIN pays c ON c.src = b.dst AND c.dst = a.src'
\set path 'pays a JOIN pays b ON b.src = a.dst'

-- By cost, PostgreSQL keeps small and selective joins, and large cyclic ones are taken over.
CREATE TABLE dense AS
SELECT a AS src, b AS dst FROM generate_series(1, 150) a, generate_series(1, 150) b WHERE a < b;
CREATE INDEX ON dense USING gpu_graph (src, dst);
CREATE INDEX ON dense (src, dst);
VACUUM ANALYZE dense;
\set triangles 'SELECT count(*) FROM graph_join.dense a, graph_join.dense b, graph_join.dense c WHERE b.src = a.dst AND c.src = a.src AND c.dst = b.dst'
\connect
EXPLAIN (COSTS OFF) :triangles;
:triangles;
SET search_path = graph_join, public;
SELECT is_pattern('SELECT count(*) FROM ' || :'ring') AS small,
	is_pattern(:'triangles' || ' AND a.src = 140 AND a.dst = 141') AS selective;

-- A plan that would look one table up in the engine might as well send it the whole join.
CREATE TABLE sparse AS SELECT n % 500 AS src, n % 499 AS dst FROM generate_series(1, 4000) n;
CREATE INDEX ON sparse USING gpu_graph (src, dst);
VACUUM ANALYZE sparse;
EXPLAIN (COSTS OFF) SELECT a.src FROM sparse a JOIN sparse b ON b.src = a.dst WHERE b.dst = 7;
SELECT count(*) FROM dense ab, dense ac, dense bc, dense ad, dense bd, dense cd
WHERE (ac.src, ad.src, bc.src, bd.src, bc.dst, cd.src, bd.dst, cd.dst)
	= (ab.src, ab.src, ab.dst, ab.dst, ac.dst, ac.dst, ad.dst, ad.dst);
SET gpu_index.enable_join = off;
SELECT is_pattern(:'triangles');
RESET gpu_index.enable_join;

-- Without a B-tree, the index also finds one vertex's edges. A cursor still scans the table.
CREATE TABLE wide AS SELECT src, dst, src + dst AS total FROM dense
UNION ALL SELECT n, n, 0 FROM generate_series(1000, 20000) n;
CREATE INDEX ON wide USING gpu_graph (src, dst);
VACUUM ANALYZE wide;
EXPLAIN (COSTS OFF) SELECT dst FROM wide WHERE src = 147;
SELECT dst FROM wide WHERE src = 147 ORDER BY 1;

-- It gives the ctid of the version that the snapshot sees.
UPDATE wide SET total = total WHERE src = 20000;
EXPLAIN (COSTS OFF) SELECT ctid FROM wide WHERE src = 147;
SELECT count(*) AS vertices, count(*) FILTER (WHERE
	ARRAY(SELECT ctid FROM wide WHERE src = n ORDER BY 1) <> places) AS wrong
FROM (SELECT src AS n, array_agg(ctid ORDER BY ctid) AS places FROM wide WHERE src NOT BETWEEN 1000 AND 19500 GROUP BY 1) scanned;
\set looped 'SELECT n, total FROM (VALUES (148), (149), (NULL)) few (n) LEFT JOIN wide ON src = n AND dst > n + 1'
EXPLAIN (COSTS OFF) :looped;
:looped;
SELECT is_pattern('SELECT dst FROM dense WHERE src = 147') AS beside_btree;
CREATE TABLE halves (LIKE wide) PARTITION BY RANGE (src);
CREATE TABLE lower_half PARTITION OF halves FOR VALUES FROM (0) TO (1000);
CREATE TABLE upper_half PARTITION OF halves DEFAULT;
INSERT INTO halves TABLE wide;
CREATE INDEX ON halves USING gpu_graph (src, dst);
ANALYZE halves;
\set halved 'SELECT sum(total) FROM halves WHERE src IN (149, 2000) AND total > 0'
SELECT is_pattern(:'halved'), (:halved);
CREATE TABLE loose AS SELECT n AS src, nullif(n % 2, 0) AS dst FROM generate_series(1, 20000) n;
CREATE INDEX ON loose USING gpu_graph (src, dst);
ANALYZE loose;
SELECT is_pattern('SELECT dst FROM loose WHERE src = 147') AS with_many_nulls;
BEGIN;
DECLARE updating CURSOR FOR SELECT dst FROM wide WHERE src = 149;
FETCH updating;
DELETE FROM wide WHERE CURRENT OF updating RETURNING total;
DECLARE limited CURSOR FOR SELECT dst FROM wide WHERE src = 1000 LIMIT 100;
FETCH limited;
DELETE FROM wide WHERE CURRENT OF limited RETURNING src;
SET LOCAL cursor_tuple_fraction = 1;
DO $$
DECLARE
	whole CURSOR FOR SELECT dst FROM wide WHERE src = 1001;
BEGIN
	FOR edge IN whole LOOP
		DELETE FROM wide WHERE CURRENT OF whole;
	END LOOP;
END $$;
SELECT count(*) FROM wide WHERE src = 1001;
ROLLBACK;

-- A prepared count follows changes to indexes, inheritance, privileges and policies.
PREPARE triangles AS :triangles;
EXPLAIN (COSTS OFF, VERBOSE) EXECUTE triangles;
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR :triangles;
FETCH ALL scrolling;
FETCH PRIOR scrolling;
CLOSE scrolling;
SAVEPOINT whole;
DROP INDEX dense_src_dst_idx;
SELECT is_pattern('EXECUTE triangles');
ROLLBACK TO whole;
CREATE TABLE denser () INHERITS (dense);
INSERT INTO denser VALUES (1, 151), (2, 151);
EXECUTE triangles;
ROLLBACK TO whole;
CREATE ROLE regress_graph_counter;
GRANT USAGE ON SCHEMA graph_join TO regress_graph_counter;
GRANT SELECT (src) ON dense TO regress_graph_counter;
SAVEPOINT granted;
SET ROLE regress_graph_counter;
EXECUTE triangles;
ROLLBACK TO granted;
GRANT SELECT (dst) ON dense TO regress_graph_counter;
ALTER TABLE dense ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON dense USING (dst <= 4);
EXECUTE triangles;
SET ROLE regress_graph_counter;
EXECUTE triangles;
ROLLBACK;

-- From here on, any pattern is cheaper than PostgreSQL's joins.
SET enable_nestloop = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;

-- Fetched rows are remembered, and forgotten when memory is full. One edge has too many for that.
CREATE TABLE notes AS SELECT src, dst, repeat('x', src % 7) || nullif(dst % 5, 0) AS note FROM dense WHERE dst <= 60
UNION ALL SELECT 1, 2, n::text FROM generate_series(1, 70) n UNION ALL SELECT 58, 60, 'again';
CREATE INDEX ON notes USING gpu_graph (src, dst);
\set noted 'SELECT count(*), sum(hashtext(concat(a.note, b.note, ''/'', c.note))) FROM notes a, notes b, notes c WHERE b.src = a.dst AND c.src = a.src AND c.dst = b.dst'
SELECT is_pattern(:'noted');
:noted;
SET work_mem = '64kB';
SET hash_mem_multiplier = 1;
:noted;
RESET work_mem;
RESET hash_mem_multiplier;
BEGIN;
SET LOCAL enable_hashjoin = on;
SET LOCAL gpu_index.enable_join = off;
:noted;
COMMIT;

-- Duplicates multiply, vertices repeat, and NULLs survive where they are not joined.
SELECT a.src, b.src, c.src FROM :ring ORDER BY 1;
SELECT a.src, b.dst, count(*) FROM :path WHERE a.src IS NULL OR b.dst IS NULL GROUP BY 1, 2 ORDER BY 1, 2;
EXPLAIN (COSTS OFF) SELECT b.dst, count(*) FROM :path GROUP BY 1 HAVING count(*) > 1;
SELECT b.dst, count(*) FROM :path GROUP BY 1 HAVING count(*) > 1 ORDER BY 1;

-- An outer join that gives no column, or an EXISTS, may tie just one end.
\set optional 'SELECT count(*) FROM ' :path ' LEFT JOIN pays c ON c.dst = b.dst AND c.kind = ''wire'' WHERE NOT EXISTS (SELECT FROM pays d WHERE d.dst = a.src AND d.kind = ''cash'')'
EXPLAIN (COSTS OFF) :optional;
:optional;

-- A query that reads one id needs only the number of matches of each, or not even that.
EXPLAIN (COSTS OFF) SELECT sum(b.dst) FROM :path;
EXPLAIN (COSTS OFF) SELECT max(b.dst) FROM :path;
SELECT (SELECT sum(b.dst) FROM :path), max(b.dst), count(DISTINCT b.dst) FROM :path;

-- More matches than a bigint holds are an error only where they are counted.
CREATE TABLE heavy WITH (autovacuum_enabled = off) AS SELECT 1 AS src, n AS dst FROM generate_series(1, 3000) n;
CREATE INDEX ON heavy USING gpu_graph (src, dst);
\set star 'heavy a JOIN heavy b USING (src) JOIN heavy c USING (src) JOIN heavy d USING (src) JOIN heavy e USING (src) JOIN heavy f USING (src)'
SELECT DISTINCT src FROM :star;
SELECT src, count(*) FROM :star GROUP BY 1;

-- An aggregate's ORDER BY is computed for every row.
SELECT count(1 ORDER BY 1 / (b.src - 2)) FROM :path;

-- A volatile subquery tells repeated rows apart.
SELECT count(DISTINCT (SELECT gen_random_uuid()::text || b.src)) = (SELECT count(*) FROM :path) AS joined
FROM :path;
SELECT count(DISTINCT (SELECT gen_random_uuid()::text || a)) = gpu_count('pays', '(a)->()') AS matched
FROM gpu_match('pays', '(a)->()') AS m(a int);

-- Comparisons of ids, constants, labels and absent edges
PREPARE suggestions(int[], text) AS
SELECT a.src, b.dst FROM :path
WHERE a.src = ANY ($1) AND a.kind = $2 AND b.dst > a.src
	AND NOT EXISTS (SELECT FROM pays known WHERE known.src = a.src AND known.dst = b.dst);
SET plan_cache_mode = force_generic_plan;
SELECT is_pattern($$EXECUTE suggestions('{1, 3}', 'wire')$$, 'a.*b.*NOT EXISTS known.*list .given.');
EXECUTE suggestions('{1, 3}', 'wire');
EXECUTE suggestions('{1, 3}', NULL);
EXECUTE suggestions(NULL, 'wire');

-- Where fetching rows is dear, comparisons across them run in the engine.
SET random_page_cost = 100000;
\set rising 'b.at > a.at AND c.at > b.at AND c.amount >= 0.9 * a.amount'
SELECT is_pattern('SELECT count(*) FROM ' || :'ring' || ' WHERE ' || :'rising', 'a .given.*Not Included');
SELECT count(*) FROM :ring WHERE :rising;
SELECT a.memo, c.amount FROM :ring WHERE :rising;

-- Unless their tables are too large for a request.
\set later 'SELECT a.src FROM ' :path ' WHERE b.at > a.at'
SELECT is_pattern(:'later', 'given');
BEGIN;
UPDATE pg_class SET reltuples = 1e9 WHERE oid = 'pays'::regclass;
SELECT is_pattern(:'later', 'given');
ROLLBACK;

RESET random_page_cost;
SELECT a.memo, c.amount FROM :ring WHERE :rising;

-- A text search masks an edge. An update that keeps a row's place in the index changes nothing.
UPDATE pays SET amount = amount + 1;
SELECT is_pattern($$SELECT a.amount FROM $$ || :'ring' || $$ WHERE a.memo @@@ 'fraud'$$);
SELECT a.src, a.amount, b.kind FROM :ring WHERE a.memo @@@ 'fraud' ORDER BY 1;

-- Part of a larger join, whose other table has no graph index
SELECT is_pattern('SELECT owner FROM ' || :'ring' || ' JOIN accounts ON id = a.src');
SELECT owner, count(*) FROM :ring JOIN accounts ON id = a.src GROUP BY 1 ORDER BY 1;

-- The source of an INSERT into a table that it reads
SELECT is_pattern('INSERT INTO pays SELECT a.src, b.dst FROM ' || :'path');
BEGIN;
INSERT INTO pays SELECT a.src, b.dst FROM :path;
SELECT count(1) FROM pays;
ROLLBACK;

-- What is declined
SELECT query, is_pattern(replace(query, 'PATH', :'path')) FROM (VALUES
	('SELECT a.ctid FROM PATH'),
	('SELECT a FROM PATH'),
	('SELECT 1 FROM PATH FOR UPDATE'),
	('SELECT 1 FROM PATH WHERE a.amount < random()'),
	('SELECT 1 FROM pays a JOIN pays b ON a.src = b.dst + random()'),
	('SELECT b.dst FROM pays a FULL JOIN pays b ON b.src = a.dst'),
	('SELECT 1 FROM pays a TABLESAMPLE SYSTEM (50) JOIN pays b ON b.src = a.dst'),
	('DELETE FROM pays a USING pays b WHERE b.src = a.dst')) AS queries (query);

-- Privileges and row security hold.
CREATE ROLE regress_graph_joiner;
GRANT USAGE ON SCHEMA graph_join TO regress_graph_joiner;
SET ROLE regress_graph_joiner;
SELECT count(*) FROM :ring;
RESET ROLE;
GRANT SELECT ON pays TO regress_graph_joiner;
ALTER TABLE pays ENABLE ROW LEVEL SECURITY;
CREATE POLICY wires ON pays USING (kind = 'wire');
SET ROLE regress_graph_joiner;
SELECT count(*) FROM :ring;
RESET ROLE;

-- A row that joins nothing raises no error in a comparison across tables.
CREATE TABLE orders AS SELECT src, dst, src * dst % 17 AS amount, src % 3 + 1 AS units FROM dense WHERE dst <= 20;
INSERT INTO orders VALUES (1000, 1001, 0, 0);
CREATE INDEX ON orders USING gpu_graph (src, dst);
\set dearer 'SELECT count(*) FROM orders a, orders b, orders c WHERE b.src = a.dst AND c.src = a.src AND c.dst = b.dst AND b.amount / b.units > a.amount / a.units'
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT is_pattern(:'dearer');
:dearer;
RESET enable_hashjoin;
SET gpu_index.enable_join = off;
:dearer;

-- A check never sees a row with another label, though that row has the same ends.
CREATE TABLE facts (src int, dst int, kind text, value text);
INSERT INTO facts VALUES (1, 2, 'age', '30'), (1, 2, 'name', 'ann'), (2, 3, 'age', '40'), (2, 3, 'name', 'bo');
CREATE INDEX ON facts USING gpu_graph (src, dst, kind);
\set ages 'SELECT a.value, b.value FROM facts a JOIN facts b ON b.src = a.dst AND a.value::int + b.value::int > 50 WHERE a.kind = ''age'' AND b.kind = ''age'''
SET enable_hashjoin = off;
SET gpu_index.enable_join = on;
SELECT is_pattern(:'ages');
:ages;

-- Nor does an overflow, though the comparison runs inside the join.
CREATE TABLE loans AS
SELECT src, dst, amount, timestamp '2020-01-01' + amount * interval '1 day' AS at FROM orders;
INSERT INTO loans VALUES (2000, 2001, 2147483647, '294276-12-31');
CREATE INDEX ON loans USING gpu_graph (src, dst);
ANALYZE loans;
\set loans 'FROM loans a, loans b, loans c WHERE b.src = a.dst AND c.src = a.src AND c.dst = b.dst'
\set doubled 'SELECT count(*) ' :loans ' AND b.amount >= 2 * a.amount AND c.at < a.at + interval ''7 days'''
SELECT is_pattern(:'doubled', 'a .given.*b .given.*c .given');
:doubled;
SELECT (SELECT count(*) :loans AND b.amount >= n * a.amount) FROM generate_series(1, 3) n;
SET gpu_index.enable_join = off;
RESET enable_hashjoin;
:doubled;
SELECT (SELECT count(*) :loans AND b.amount >= n * a.amount) FROM generate_series(1, 3) n;
SET enable_hashjoin = off;
SET gpu_index.enable_join = on;

-- The row may match as a table whose side can be computed, or be dropped by another comparison.
INSERT INTO loans VALUES (1999, 2000, 1, '2020-01-01'), (1999, 2001, 1, '2020-01-01');
:doubled;
INSERT INTO loans VALUES (2001, 2002, 1, '2020-01-01'), (2000, 2002, 1, '2020-01-01');
SELECT count(*) :loans AND b.at > a.at AND b.amount >= 2 * a.amount;

-- So it may by a check, or by a comparison whose own side overflows in another row.
SELECT count(*) :loans AND b.amount >= 2 * a.amount AND a.amount % 2 + b.amount % 2 + c.amount = 0;
SELECT count(*) :loans AND b.amount >= 2 * a.amount AND a.at < c.at + interval '7 days';
SET gpu_index.enable_join = off;
RESET enable_hashjoin;
SELECT count(*) :loans AND b.amount >= 2::bigint * a.amount AND a.amount % 2 + b.amount % 2 + c.amount = 0;
SELECT count(*) :loans AND b.amount >= 2::bigint * a.amount AND a.at - interval '7 days' < c.at;
SET enable_hashjoin = off;
SET gpu_index.enable_join = on;

-- The other matches come first.
SET random_page_cost = 100000;
\set listed 'SELECT a.src < 2000 ' :loans ' AND b.amount >= 2 * a.amount AND a.src + b.src + c.dst > 0'
SELECT is_pattern(:'listed' || ' OFFSET 0', 'a .given.*b .given');
SELECT * FROM (:listed OFFSET 0) listed LIMIT (SELECT 1);
SELECT count(*) FROM (:listed OFFSET 0) listed;
SELECT count(*) FROM (:listed AND a.src + b.src + c.dst < 6000 OFFSET 0) listed;
RESET random_page_cost;

-- In a match, it raises the error.
SELECT count(*) :loans AND b.amount >= 2 * a.amount;
SELECT count(*) :loans AND c.at < a.at + interval '7 days';

SET client_min_messages = warning;
DROP SCHEMA graph_join CASCADE;
DROP ROLE regress_graph_joiner;
