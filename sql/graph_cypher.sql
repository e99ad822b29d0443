-- The arguments and plans of mode 'cypher'. test/t/graph_cypher.pl compares its rows with brute force.
CREATE SCHEMA graph_cypher;
SET search_path = graph_cypher, public;
SET client_min_messages = warning;

CREATE TABLE e (src text, dst text, "Kind" text, e int, at date);
INSERT INTO e VALUES ('a', 'b', 'it''s', 1, '2026-01-01'), ('b', 'c', 'x\y', 2, '2026-01-03'), ('a', 'b', 'z', 3, '2026-01-02');
CREATE INDEX ON e USING gpu_graph (src, dst);
CREATE INDEX loud ON e USING gpu_graph (upper(src), upper(dst)) WHERE e < 3;
CREATE TABLE people (id text, name text);
INSERT INTO people VALUES ('a', 'Ann'), ('d', 'Di');
CREATE INDEX ON people USING gpu_graph (id);

-- Values stay text, and the names of a user's columns mean nothing to the join.
SELECT (r).e FROM gpu_match('e', $$()-[r {`Kind`: 'it\'s', E: 1}]->()$$, mode => 'cypher') AS m(r e);
SELECT gpu_count('e', $$()-[{`Kind`: "x\\y"}]->()$$, mode => 'cypher'), gpu_count('e', $$()-[{`Kind`: "') OR (true"}]->()$$, mode => 'cypher');
SELECT p FROM gpu_match('loud', 'p = ()->+()', mode => 'Cypher') AS m(p text[]) ORDER BY 1;
SELECT p FROM gpu_match('e', $$p = ()-[*2 ORDER BY at WITHIN 1]->()$$, mode => 'cypher') AS m(p text[]);
SELECT (v).name, w FROM gpu_match('e', '(v {name: "Ann"})-->(w)', 'people', 'cypher') AS m(v people, w text);
SELECT v FROM ROWS FROM (gpu_match('e', '(v)', 'people', 'cypher') AS (v text)) WITH ORDINALITY ORDER BY 1;

-- A path streams, even if it has no end in sight.
CREATE TABLE dense AS SELECT a AS src, b AS dst FROM generate_series(1, 30) a, generate_series(1, 30) b;
CREATE INDEX ON dense USING gpu_graph (src, dst);
SELECT count(*) FROM (SELECT FROM gpu_match('dense', '(a)-[*]->(b)', mode => 'cypher') AS m(b int) LIMIT 2000) t;
SELECT count(*) FROM (SELECT FROM gpu_match('dense', (SELECT '(a)-[*]->(b)'), mode => 'cypher') AS m(b int) LIMIT 2000) t;
SELECT cardinality(p) FROM gpu_match('dense', 'p = (a)-[*40]-(b)', mode => 'cypher') AS m(p int[]) LIMIT 1;

-- A grid has (x + y choose x) shortest paths to each place. Few ends and many are searched differently.
CREATE TABLE grid AS
SELECT md5(v::text)::uuid AS src, md5((v + step)::text)::uuid AS dst, 1 AS w
FROM generate_series(0, 899) v, (VALUES (1), (30)) s (step) WHERE v + step < 900 AND (step = 30 OR v % 30 < 29);
CREATE INDEX ON grid USING gpu_graph (src, dst);
CREATE TABLE places AS
SELECT md5(v::text)::uuid AS id, v % 30 AS x, v / 30 AS y, factorial(v % 30 + v / 30) / factorial(v % 30) / factorial(v / 30) AS paths
FROM generate_series(0, 899) v;
SELECT edge, count(*) AS ends, count(*) FILTER (WHERE found <> paths) AS wrong
FROM places JOIN (
    SELECT edge, b, count(DISTINCT p) AS found
    FROM unnest('{-[*..9]->, -[*..9]-, "-[*..9 {w: 1}]->"}'::text[]) edge,
         gpu_match('grid', 'p = allShortestPaths((a)' || edge || '(b))', mode => 'cypher',
                   bind => jsonb_build_object('a', md5('0')::uuid)) AS m(b uuid, p uuid[])
    GROUP BY 1, 2) t ON b = id
GROUP BY 1 ORDER BY edge COLLATE "C";
SELECT cardinality(p) FROM gpu_match('grid', 'p = allShortestPaths((a)-[*]->(b))', mode => 'cypher') AS m(a uuid, b uuid, p uuid[])
WHERE a = md5('0')::uuid AND b = md5('899')::uuid LIMIT 2;

-- With its rows or without, a shortest path is the one that gpu_shortest_paths gives.
SELECT count(*), count(*) FILTER (WHERE p = path AND cardinality(r) = steps) AS same
FROM gpu_match('grid', 'p = shortestPath((a)-[r*]->(b))', mode => 'cypher') AS m(a uuid, b uuid, p uuid[], r grid[])
     JOIN gpu_shortest_paths('grid', md5('0')::uuid) ON id = b
WHERE a = md5('0')::uuid;

-- A search agrees with joins on windows, from either end. A month from 28 to 31 January ends on one day.
CREATE TABLE timed AS
SELECT n % 7 AS src, n * n % 11 % 7 AS dst, at, at::date AS day
FROM generate_series(1, 40) n, LATERAL (
    SELECT CASE WHEN n % 2 = 0 THEN timestamp '2026-01-28' ELSE '2026-02-27' END + n * 17 % 90 * interval '1 hour' AS at) t;
CREATE INDEX ON timed USING gpu_graph (src, dst);
SELECT col, bound, gpu_count('timed', format(pattern, 3), mode => 'cypher', bind => bind) AS joined,
       (SELECT count(*) FROM gpu_match('timed', format(pattern, ''), mode => 'cypher', bind => bind) AS m(p int[])
        WHERE cardinality(p) <= 4) AS searched
FROM unnest('{at, day}'::text[]) col, unnest('{a, b}'::text[]) bound,
     LATERAL (SELECT 'p = (a)-[*1..%s ORDER BY ' || col || $$ WITHIN '1 month']->(b)$$ AS pattern,
                     jsonb_build_object(bound, ARRAY[1, 2, 4]) AS bind) t
ORDER BY 1, 2;

-- A window does not wrap around at midnight.
CREATE TABLE late (src int, dst int, at time);
INSERT INTO late VALUES (1, 2, '23:00'), (2, 3, '23:30');
CREATE INDEX ON late USING gpu_graph (src, dst) INCLUDE (at);
SELECT gpu_count('late', $$()-[*2 ORDER BY at WITHIN '2 hours']->()$$, mode => 'cypher') AS joined,
       gpu_count('late', $$()-[*2.. ORDER BY at WITHIN '2 hours']->()$$, mode => 'cypher') AS searched;

-- The edges that a search keeps are held to the limit.
CREATE TABLE wide AS SELECT 0 AS src, n AS dst, repeat('x', 1900) AS note FROM generate_series(1, 20000) n;
CREATE INDEX ON wide USING gpu_graph (src, dst);
SET gpu_index.work_memory_limit = '32MB';
SELECT count(r) FROM gpu_match('wide', '(a)-[r*]->()', mode => 'cypher', bind => '{"a": 0}') AS m(r wide[]);

-- A LIMIT spares it the rest of a level.
UPDATE wide SET src = (dst - 1) / 140;
VACUUM ANALYZE wide;
SELECT cardinality(r) FROM gpu_match('wide', '(a)-[r*2..]->()', mode => 'cypher', bind => '{"a": 0}') AS m(r wide[]) LIMIT 2;
RESET gpu_index.work_memory_limit;

-- A plan follows a table that only its search reads.
CREATE TABLE chain AS SELECT n AS src, n + 1 AS dst FROM generate_series(1, 300) n;
CREATE INDEX ON chain USING gpu_graph (src, dst);
PREPARE onward AS SELECT count(*) FROM gpu_match('chain'::regclass, '(a)-[*]->()', mode => 'cypher', bind => '{"a": 1}') AS m(a int);
EXECUTE onward;
ALTER TABLE chain RENAME src TO source;
EXECUTE onward;

-- A condition on the far end is the target of a shortest path, also if its id is narrower than bigint.
CREATE FUNCTION rows_removed(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_array(plan, 'strict $.** ? (@.Function == "gpu_shortest_paths")."Rows Removed by Filter"');
END $$;
PREPARE pair AS SELECT p FROM gpu_match('chain', 'p = shortestPath((a)-[*]->(b))', mode => 'cypher') AS m(a int, b int, p int[])
WHERE a = 1 AND b = 4;
EXECUTE pair;
SELECT rows_removed('EXECUTE pair');

-- A search starts at the end that is bound, in whatever way, and then no table is scanned.
CREATE TABLE tree AS SELECT n AS src, n / 2 AS dst FROM generate_series(2, 30000) n;
CREATE INDEX ON tree USING gpu_graph (src, dst);
CREATE TABLE named AS SELECT n AS id, 'n' || n AS name FROM generate_series(1, 30000) n;
CREATE INDEX ON named USING gpu_graph (id);
CREATE INDEX ON named (name);
VACUUM ANALYZE tree, named;
CREATE FUNCTION count_and_scans(query text, OUT count bigint, OUT scans bigint) LANGUAGE plpgsql AS $$
BEGIN
    scans := pg_stat_get_xact_numscans('tree'::regclass);
    EXECUTE 'SELECT count(*) FROM ' || query INTO count;
    scans := pg_stat_get_xact_numscans('tree'::regclass) - scans;
END $$;
SET max_parallel_workers_per_gather = 0;
SELECT binding, array_agg(count ORDER BY number) AS counts, sum(scans) AS scans
FROM unnest(ARRAY['(a)<-[*]-(b)', '(b)-[*]->(a)', '(b)-[*0..]->(a)', '(b)<-[*]-(a)', '(b)-[*1..9]-(a)',
                  'shortestPath((b)-[*]->(a))']) WITH ORDINALITY p (pattern, number),
     unnest(ARRAY['# (a int) WHERE a = 117', '# (a bigint) WHERE a IN (117, NULL, 117)', '(SELECT * FROM # (a int)) s WHERE a = 117',
                  '# (a int) WHERE a = (SELECT id FROM named WHERE name = ''n117'')',
                  '# (a int) WHERE a IN (SELECT id FROM named WHERE name = ''n117'')',
                  '# (a int) JOIN named ON id = a WHERE name = ''n117''',
                  'named LEFT JOIN # (a int) ON id = a WHERE name = ''n117''']) binding,
     count_and_scans(replace(binding, '#', format('gpu_match(''tree'', %L, mode => ''cypher'') AS m', pattern)))
WHERE NOT (pattern ~ '\*0' AND binding ~ 'IN \(SELECT')
GROUP BY 1 ORDER BY min(binding COLLATE "C");
SELECT * FROM count_and_scans($$gpu_match('tree', '(b)-[*]->(a {name: "n117"})', vertices => 'named', mode => 'cypher') AS m(a int)$$);
RESET max_parallel_workers_per_gather;

-- An id that its column cannot hold matches nothing.
SELECT binding, count
FROM unnest(ARRAY['(a int) WHERE a = 9999999999', '(a smallint) WHERE a IN (117, -32769, 32768)',
                  '(a int) WHERE a IN (SELECT id FROM (VALUES (117), (2147483648)) v (id))',
                  '(a int) JOIN (VALUES (117), (-2147483649)) v (id) ON a = id']) binding,
     count_and_scans($$gpu_match('tree', '(a)-[*]->(b)', mode => 'cypher') AS m $$ || binding);

-- The condition of a MERGE binds nothing.
CREATE TABLE merged (a int);
MERGE INTO merged USING gpu_match('chain', '(a)-[*299..]->()', mode => 'cypher') AS m(a int) ON m.a = 1
WHEN NOT MATCHED THEN INSERT VALUES (m.a);
SELECT * FROM merged ORDER BY a;

-- The caller's conditions reach the table.
EXPLAIN (COSTS OFF) SELECT b FROM gpu_match('e', '(a)-[r]->(b)', mode => 'cypher') AS m(b text, r e) WHERE (r).e > 1;

-- GQL's lengths serve every mode.
SELECT gpu_count('e', '()->{1,2}()'), gpu_count('e', '()->{1,2}()', mode => 'cypher');

-- A prepared statement follows the role.
CREATE ROLE regress_cypher;
GRANT USAGE ON SCHEMA graph_cypher TO regress_cypher;
PREPARE edges AS SELECT count(*) FROM gpu_match('e', '(a)->(b)', mode => 'cypher') AS m(a text);
EXECUTE edges;
SET ROLE regress_cypher;
EXECUTE edges;
RESET ROLE;
GRANT SELECT ON e TO regress_cypher;
ALTER TABLE e ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON e USING (e > 1);
EXECUTE edges;
SET ROLE regress_cypher;
EXECUTE edges;
SELECT gpu_count('e', 'allShortestPaths((a)-[*]->(b))', mode => 'cypher');
SELECT gpu_count('e', '(a)-[*]->(b)', mode => 'cypher', bind => '{"a": "a"}');
SELECT gpu_cypher_paths('SELECT dst AS indexed FROM graph_cypher.chain', NULL, 0, 0, 1::bigint, NULL, 1, 1);
RESET ROLE;

\set VERBOSITY terse
SELECT gpu_count('e', 'p = ()->()');
SELECT gpu_count('e', '()-[*2..1]->()');
SELECT gpu_count('e', '()->{2,1}()', mode => 'cypher');
SELECT gpu_count('e', '()-[* ORDER BY at]->()');
SELECT gpu_count('e', '()-[r]->()-[r]->()', mode => 'cypher');
SELECT gpu_count('e', '(r)-[r]->()', mode => 'cypher');
SELECT gpu_count('e', '()-[{nope: 1}]->()', mode => 'cypher');
SELECT gpu_count('e', '()-[:nope]->()', mode => 'cypher');
SELECT gpu_count('e', '()-[:dense]->()', mode => 'cypher');
SELECT gpu_count('e', '({name: "Ann"})', mode => 'cypher');
SELECT gpu_count('e', 'shortestPath(()-[*2..]->())', mode => 'cypher');
SELECT gpu_count('e', 'shortestPath(()-[* ORDER BY at]->())', mode => 'cypher');
SELECT gpu_count('e', '()->()', mode => 'cypher', induced => true);
SELECT gpu_count('e', '(a)' || repeat('->(a)', 65), mode => 'cypher');
SELECT * FROM gpu_match('e', '()-[r]->()', mode => 'cypher') AS m(r text);
SELECT * FROM gpu_match('e', '()-[r]->()', mode => 'cypher') AS m(s e);
CREATE TABLE days (src int, dst int, at date);
CREATE INDEX ON days USING gpu_graph (src, dst);
SELECT gpu_count('timed', '()-[:days|timed*2 ORDER BY at]->()', mode => 'cypher');
SELECT gpu_cypher_paths('SELECT 1 AS indexed', NULL, 0, 0, 1::bigint, NULL, 1, 1);
SELECT gpu_cypher_paths('SELECT 1) q; SELECT FROM (SELECT 1', NULL, 0, 0, 1::bigint, NULL, 1, 1);
SELECT gpu_cypher_paths(name, NULL, 0, 0, 1::bigint, NULL, 1, 1) FROM people;
SELECT gpu_cypher_paths('', NULL, 0, 0, 1.5, NULL, 1, 1);
\set VERBOSITY default

-- So many edges are beyond an exhaustive search of join orders. A line of 2,000 has 1,970 such parts.
CREATE TABLE line AS SELECT n AS src, n + 1 AS dst FROM generate_series(1, 2000) n;
CREATE INDEX ON line USING gpu_graph (src, dst);
ANALYZE line;
SELECT gpu_count('line', repeat('()->', 31) || '(z)', mode => 'cypher') AS anywhere,
	gpu_count('line', repeat('()->', 31) || '(z)', mode => 'cypher', bind => '{"z": [31, 32, 99]}') AS bound;

DROP SCHEMA graph_cypher CASCADE;
DROP ROLE regress_cypher;
