-- The custom scan of gpu_match and gpu_count: streaming, cursors, rescans and EXPLAIN
CREATE SCHEMA graph_scan;
SET search_path = graph_scan, public;

CREATE TABLE clique AS
SELECT a AS src, b AS dst FROM generate_series(1, 60) a, generate_series(1, 60) b WHERE a < b;
CREATE INDEX clique_graph ON clique USING gpu_graph (src, dst);
VACUUM clique;

-- Over 10^14 matches, asked for in a connection's first statement
\connect
SELECT count(*) FROM (
	SELECT * FROM gpu_match('graph_scan.clique', '(a)-()-()-()-()-()-()-()-(z)') AS m(a int, z int) LIMIT 10
) AS first_rows;
SET search_path = graph_scan, public;

-- No row is lost or repeated between the pieces of a long listing.
SELECT count(*), count(DISTINCT a * 10000 + b * 100 + c)
FROM gpu_match('clique', '(a)-(b)-(c)-(a)') AS m(a int, b int, c int);

-- Nor when other calls come between the pieces.
SELECT count(*), sum(CASE WHEN a + b = 3 AND c % 20 = 0 THEN gpu_count('clique', '(a)->(b)->(c)') END)
FROM gpu_match('clique', '(a)-(b)-(c)-(a)') AS m(a int, b int, c int);

-- A filter above the scan does not end it early.
SELECT * FROM gpu_match('clique', '(a)->(b)->(c)') AS m(a int, b int, c int) WHERE a + b + c IN (6, 177)
ORDER BY a LIMIT 2;

-- A condition on a column narrows the search: here, from 10^10 matches.
SELECT count(*), min(z) FROM gpu_match('clique', '(a)->()->()->()->()->()->()->()->(z)') AS m(a int, z bigint)
WHERE a = 50 AND z IN (58, 59, NULL);
SELECT count(*) FROM gpu_match('clique', '(a)-(b)-(c)-(a)', mode => 'subgraphs') AS m(b int) WHERE b = 2;
SELECT * FROM gpu_match('clique', '(a)->(b)') AS m(a text, b numeric) WHERE a = '58' AND b = 60;

-- Counts for each id, and distinct ids, come without listing: here, of 10^10 matches.
\set long 'gpu_match(''clique'', ''(a)->()->()->()->()->()->()->()->(z)'', mode => ''homomorphisms'')'
SELECT z, count(*) FROM :long AS m(a int, z int) GROUP BY 1 HAVING count(*) < 50 ORDER BY 1;
SELECT count(DISTINCT a), max(a) FROM :long AS m(a int);

-- More matches than a bigint holds are an error only where they are counted.
CREATE TABLE heavy AS SELECT 1 AS src, n AS dst FROM generate_series(1, 3000) n;
CREATE INDEX ON heavy USING gpu_graph (src, dst);
\set star 'gpu_match(''heavy'', ''(a)->(), (a)->(), (a)->(), (a)->(), (a)->(), (a)->()'') AS m(a int)'
SELECT DISTINCT a FROM :star;
SELECT a, count(*) FROM :star GROUP BY 1;
CREATE TABLE padded (src text, dst text);
INSERT INTO padded VALUES ('1', 'x'), ('01', 'x'), ('01', 'y');
CREATE INDEX ON padded USING gpu_graph (src, dst);
SELECT a, count(*) FROM gpu_match('padded', '(a)->()') AS m(a int) GROUP BY 1;

-- A function under UNION ALL, in a grouped query, and on the nullable side of a join
SELECT b, count(*) FROM (
	SELECT b FROM gpu_match('clique', '(a)->(b)', bind => '{"a": 58}') AS m(a int, b int)
	UNION ALL SELECT b FROM gpu_match('clique', '(a)->(b)', bind => '{"a": 59}') AS m(b int)
) AS both_sides GROUP BY 1 ORDER BY 1;
SELECT id, one, m FROM generate_series(59, 61) id
LEFT JOIN (SELECT 1 AS one, b, m FROM gpu_match('clique', '(a)->(b)', bind => '{"a": 59}') AS m(a int, b int)) s
	ON b = id ORDER BY 1;

-- A cursor keeps its snapshot, and can be read between other queries.
BEGIN;
DECLARE triangles NO SCROLL CURSOR FOR
SELECT 1 AS one FROM gpu_match('clique', '(a)->(b)->(c)<-(a)') AS m(a int);
DELETE FROM clique WHERE dst > 3;
FETCH 1 FROM triangles;
SELECT gpu_count('clique', '(a)->(b)->(c)<-(a)');
MOVE 34218 IN triangles;
FETCH ALL FROM triangles;
DECLARE edges SCROLL CURSOR FOR SELECT a > 0 AS found FROM gpu_match('clique', '(a)->(b)') AS m(a int);
FETCH LAST FROM edges;
FETCH BACKWARD ALL FROM edges;
ROLLBACK;

-- Arguments from an outer row, and from parameters
SELECT start, count(c), min(c)
FROM generate_series(56, 59) AS start
LEFT JOIN LATERAL gpu_match('clique', '(a)->(b)->(c)', bind => jsonb_build_object('a', start)) AS m(c int) ON true
GROUP BY 1 ORDER BY 1;
SELECT start, (SELECT count(*) + 1 FROM gpu_match('clique', '(a)->(b)', bind => jsonb_build_object('a', start)) AS m(b int))
FROM generate_series(58, 60) AS start;
SET plan_cache_mode = force_generic_plan;
PREPARE degree(text) AS SELECT * FROM gpu_count('clique', $1, bind => '{"a": 2}');
EXECUTE degree('(a)->()');
EXECUTE degree('(a)<-()');
EXECUTE degree(NULL);

-- Where the functions themselves run
SELECT * FROM ROWS FROM (gpu_match('clique', '(a)->(b)', bind => '{"a": 59}') AS (b int)) WITH ORDINALITY;
CREATE TABLE marks AS SELECT i AS id, false AS marked FROM generate_series(58, 60) i;
UPDATE marks SET marked = true FROM gpu_match('clique', '(a)->(b)', bind => '{"a": 59}') AS m(b int)
WHERE id = b RETURNING id;
CREATE FUNCTION edge_count() RETURNS bigint LANGUAGE plpgsql AS
$$ BEGIN RETURN gpu_count('clique', '(a)->(b)'); END $$;
SELECT edge_count();

-- EXPLAIN
CREATE TABLE chain (src int, dst int);
INSERT INTO chain VALUES (1, 2), (2, 3), (3, 4), (5, 6), (6, 7);
CREATE INDEX chain_graph ON chain USING gpu_graph (src, dst);
CREATE TABLE kinds AS SELECT i AS id, i % 4 AS kind FROM generate_series(1, 7) i;
CREATE INDEX ON kinds USING gpu_graph (id, kind);
EXPLAIN (COSTS OFF) SELECT * FROM gpu_match('chain', '(a:1)', vertices => 'kinds') AS m(a int) WHERE a > 0;
EXPLAIN (COSTS OFF) SELECT gpu_count('clique', '(a)-(b)-(c)-(a)');
EXPLAIN (COSTS OFF)
SELECT * FROM marks, gpu_match('chain', '(a)->(b)', bind => jsonb_build_object('a', id)) AS m(b int);
CREATE FUNCTION analyzed(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	result jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO result;
	RETURN result -> 0 -> 'Plan';
END $$;
SELECT plan ->> 'Custom Plan Provider' AS scan, plan ? 'Device' AS device, plan ? 'Join Time' AS join_time,
	jsonb_array_length(plan -> 'Steps') AS steps, plan -> 'Steps' -> 0 ? 'Time' AS step_time
FROM unnest(ARRAY['a', 'count(*)']) AS output,
	analyzed(format($$ SELECT %s FROM gpu_match('chain', '(a)->(b)->(c)') AS m(a int) $$, output)) AS plan;

SET client_min_messages = warning;
DROP SCHEMA graph_scan CASCADE;
