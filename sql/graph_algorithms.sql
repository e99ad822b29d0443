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
