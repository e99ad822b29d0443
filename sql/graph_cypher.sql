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
\set VERBOSITY default

DROP SCHEMA graph_cypher CASCADE;
DROP ROLE regress_cypher;
