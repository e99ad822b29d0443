-- The arguments and plans of the algorithms. test/t/graph_algorithms.pl compares their rows with SQL's.
CREATE SCHEMA graph_algorithms;
SET search_path = graph_algorithms, public;
SET client_min_messages = warning;

CREATE TABLE roads (src int, dst int, km float8, toll numeric, name text);
INSERT INTO roads VALUES (1, 2, 1, 0, 'a'), (2, 3, 1.5, 0, 'b'), (1, 3, 4, 0, 'c'), (3, 4, NULL, 0, 'd'), (7, 8, 'Infinity', 0, 'e');
CREATE INDEX ON roads USING gpu_graph (src, dst) INCLUDE (km, toll, name);

-- A NULL or infinite weight is no edge, and a source that no row names reaches itself.
SELECT * FROM gpu_shortest_paths('roads', 1, weight => 'km') ORDER BY id;
SELECT * FROM gpu_shortest_paths('roads', 7, weight => 'km');
SELECT * FROM gpu_shortest_paths('roads', 99);
SELECT * FROM gpu_shortest_paths('roads', 1, ARRAY[4, 4, NULL, 99]);
SELECT * FROM gpu_shortest_paths('roads', 1, '{}');
SELECT * FROM gpu_shortest_paths('roads', NULL::int);
SELECT s, p.* FROM generate_series(1, 3) s, gpu_shortest_paths('roads', s, ARRAY[4]) p ORDER BY s;

EXPLAIN (COSTS OFF) SELECT * FROM gpu_pagerank('roads') AS r(id int, rank float8) ORDER BY rank DESC LIMIT 3;
EXPLAIN (COSTS OFF) SELECT count(*) FROM gpu_shortest_paths('roads', 1);

-- The engine leaves rows out by a bound or a LIMIT, but not behind OFFSET 0. No query may differ.
CREATE TABLE mesh AS SELECT n % 61 AS src, n * n % 67 AS dst, n % 4 AS km FROM generate_series(1, 150) n;
CREATE INDEX ON mesh USING gpu_graph (src, dst) INCLUDE (km);
CREATE FUNCTION listed(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE rows text[];
BEGIN EXECUTE format('SELECT array_agg(r::text ORDER BY r::text) FROM (%s) r', query) INTO rows; RETURN rows; END $$;
SELECT count(*) AS queries, count(DISTINCT plain) AS answers, count(*) FILTER (WHERE plain IS DISTINCT FROM pushed) AS wrong
FROM (VALUES ('gpu_shortest_paths(''mesh'', 2)', '{steps,cost}'::text[], '{-1,0,2,2.5,3,99}'::text[]),
             ('gpu_shortest_paths(''mesh'', 2, weight => ''km'')', '{steps,cost}', '{0,2,4,''NaN''::float8}'),
             ('gpu_shortest_paths(''mesh'', 999)', '{cost}', '{-1,0,2}'),
             ('gpu_pagerank(''mesh'') AS r(id int, rank float8)', '{rank,id}', '{0,0.01,5}')) f (call, columns, bounds),
     unnest(columns) c, unnest(bounds) b, unnest('{<,<=,=,>=,>,<>}'::text[]) op,
     unnest(ARRAY[c || ' ' || op || ' ' || b, b || ' ' || op || ' ' || c, c || ' > 0 AND ' || c || ' ' || op || ' ' || b]) test,
     unnest('{*,count(*)}'::text[]) shown,
     listed(format('SELECT %s FROM %s WHERE %s', shown, call, test)) pushed,
     listed(format('SELECT %s FROM (SELECT * FROM %s OFFSET 0) s WHERE %s', shown, call, test)) plain;
EXPLAIN (COSTS OFF) SELECT count(*) FROM gpu_shortest_paths('mesh', 2, weight => 'km') WHERE cost < 4;
SELECT cardinality(few), few <@ listed('SELECT * FROM ' || call) AS real
FROM unnest(ARRAY['gpu_shortest_paths(''mesh'', 2)', 'gpu_shortest_paths(''mesh'', 2, weight => ''km'')',
                  'gpu_components(''mesh'') AS c(id int, component int)']) call,
     listed('SELECT * FROM ' || call || ' LIMIT 3 OFFSET 2') few;

-- A condition on the steps or the component is tested once for each.
EXPLAIN (COSTS OFF) SELECT count(*) FROM gpu_components('roads') AS c(id int, component int) WHERE component = 7;
SELECT count(*) FROM gpu_components('roads') AS c(id int, component int) WHERE component = 7;

-- Aggregates of one column need no row for each vertex, and are PostgreSQL's to the last digit.
EXPLAIN (COSTS OFF) SELECT avg(steps), count(id) FROM gpu_shortest_paths('mesh', 2) WHERE steps > 0;
EXPLAIN (COSTS OFF) SELECT avg(cost), max(cost) FROM gpu_shortest_paths('mesh', 2, weight => 'km');
-- Each device has its own order of rows, and so its own rounding of a sum.
SELECT count(*) AS queries, count(DISTINCT plain) > 70 AS varied, count(*) FILTER (WHERE plain IS DISTINCT FROM pushed) AS wrong
FROM (VALUES ('gpu_shortest_paths(''mesh'', 2)', '{steps,cost}'::text[]),
             ('gpu_shortest_paths(''mesh'', 2, weight => ''km'')', '{steps,cost}'),
             ('gpu_shortest_paths(''mesh'', 999)', '{steps,cost}'),
             ('gpu_shortest_paths(''mesh'', NULL::int)', '{steps,cost}'),
             ('gpu_components(''roads'') AS c(id int, component numeric)', '{component}'),
             ('gpu_pagerank(''mesh'') AS r(id int, rank float8)', '{rank}')) f (call, columns),
     unnest(columns) c, unnest('{true,# > 0,# < 0.01,# > 99,# <> 1}'::text[]) test,
     unnest(ARRAY['avg(#)', 'sum(#), min(#), max(#), count(id)', 'stddev(#), count(DISTINCT #)', 'sum(1.0 / (# + 1))',
                  'sum(#::float4 / 7)', 'pg_typeof(sum(#)), sum(#) FILTER (WHERE # > 1)']) shown,
     listed(replace(format('SELECT %s FROM %s WHERE %s', shown, call, test), '#', c)) pushed,
     listed(replace(format('SELECT %s FROM (SELECT * FROM %s OFFSET 0) s WHERE %s', shown, call, test), '#', c)) plain;
SELECT sum(steps * 2000000000) FROM gpu_shortest_paths('mesh', 2);
BEGIN;
UPDATE roads SET km = 1e200 WHERE src = 3;
SELECT sum(cost), count(*) FROM gpu_shortest_paths('roads', 1, weight => 'km');
SELECT avg(cost) FROM gpu_shortest_paths('roads', 1, weight => 'km');
ROLLBACK;

-- A join with a few rows gives the search its targets.
CREATE TABLE line AS SELECT n AS src, n + 1 AS dst FROM generate_series(1, 50000) n;
CREATE INDEX ON line USING gpu_graph (src, dst);
ANALYZE line;
EXPLAIN (COSTS OFF) SELECT path FROM gpu_shortest_paths('line', 1) JOIN (VALUES (3), (5)) v (id) USING (id);
SELECT path FROM gpu_shortest_paths('line', 1) JOIN (VALUES (3), (5)) v (id) USING (id);

-- Only the rows that the snapshot sees can have a bad weight.
BEGIN;
INSERT INTO roads VALUES (8, 9, -1);
SELECT * FROM gpu_shortest_paths('roads', 1, weight => 'km');
ROLLBACK;
SELECT count(*) FROM gpu_shortest_paths('roads', 1, weight => 'km');

\set VERBOSITY sqlstate
SELECT * FROM gpu_shortest_paths('roads', 1, weight => 'nope');
SELECT * FROM gpu_shortest_paths('roads', 1, weight => 'name');
SELECT * FROM gpu_shortest_paths('roads', 1, weight => 'toll');
SELECT * FROM gpu_shortest_paths('roads', 1, direction => 'up');
SELECT * FROM gpu_shortest_paths('roads', 1, max_steps => -1);
SELECT * FROM gpu_shortest_paths('roads', 'one'::text);
SELECT * FROM gpu_pagerank('roads', damping => 'NaN') AS r(id int, rank float8);
SELECT * FROM gpu_pagerank('roads', iterations => -1) AS r(id int, rank float8);
SELECT * FROM gpu_pagerank('roads', seeds => '{"a": 1}') AS r(id int, rank float8);
SELECT * FROM gpu_pagerank('roads') AS r(id int, rank int);
SELECT * FROM gpu_components('roads') AS c(id int, size int);
SELECT gpu_components('roads');
CREATE INDEX sides ON roads USING gpu_graph (src, dst) WITH (bipartite = true);
SELECT * FROM gpu_components('sides') AS c(id int);
DROP INDEX sides;

CREATE ROLE regress_traveller;
GRANT USAGE ON SCHEMA graph_algorithms TO regress_traveller;
GRANT SELECT (src, dst) ON roads TO regress_traveller;
SET ROLE regress_traveller;
SELECT * FROM gpu_shortest_paths('roads', 1, weight => 'km');
RESET ROLE;
\set VERBOSITY default

DROP SCHEMA graph_algorithms CASCADE;
DROP ROLE regress_traveller;
