-- What gpu_graph, gpu_match and gpu_count refuse, and how they say so
CREATE SCHEMA graph_errors;
SET search_path = graph_errors, public;

CREATE TABLE edges (src bigint, dst bigint, kind int, note text);
INSERT INTO edges VALUES (1, 3000000000, 1, 'x');

-- Indexes
CREATE INDEX ON edges USING gpu_graph (src, dst, kind, note);
CREATE INDEX ON edges USING gpu_graph (src, (dst::numeric));
CREATE INDEX ON edges USING gpu_graph (src, dst) INCLUDE (note, note, note, note, note, note, note, note, note);
CREATE INDEX ON edges USING gpu_graph (src, dst) WITH (directed = true);

-- Relations
SELECT gpu_count('edges', '(a)');
CREATE INDEX edges_some ON edges USING gpu_graph (src, dst) WHERE kind = 1;
SELECT gpu_count('edges', '(a)');
CREATE INDEX edges_btree ON edges (src, dst);
SELECT gpu_count('edges_btree', '(a)');
CREATE VIEW edge_view AS SELECT * FROM edges;
SELECT gpu_count('edge_view', '(a)');
SELECT gpu_count(0, '(a)');
CREATE INDEX edges_forward ON edges USING gpu_graph (src, dst);
SELECT gpu_count('edges', '(a)-[:1]->(b)');
CREATE INDEX edges_backward ON edges USING gpu_graph (dst, (-src));
SELECT gpu_count('edges', '(a)');
DROP INDEX edges_backward;
CREATE INDEX edges_kinds ON edges USING gpu_graph (src, dst, kind);
SELECT gpu_count('edges', '(a)-[:1]->(b)'), gpu_count('edges', '(a)->(b)');
CREATE TABLE more_edges () INHERITS (edges);
SELECT gpu_count('edges', '(a)');
DROP TABLE more_edges;
CREATE INDEX edges_ids ON edges USING gpu_graph (src);
SELECT gpu_count('edges_ids', '(a)');
CREATE INDEX edges_notes ON edges USING gpu_graph (note, src) WHERE kind > 0;
SELECT gpu_count('edges_notes', '(a)');
SELECT gpu_count('edges', '(a:1)', vertices => 'edges_notes');
SELECT gpu_count('edges', '(a:1)', vertices => 'edges_kinds');
ALTER INDEX edges_notes SET (bipartite = true);
SELECT * FROM gpu_match('edges_notes', '(a)-(b)') AS m(b text);

-- Patterns
SELECT gpu_count('edges', '(größe)->(b');
SELECT gpu_count('edges', E'(a)->(b),\n(b {id: 7})');
SELECT gpu_count('edges', '(a)-[:likes]->(b)');
SELECT gpu_count('edges', '(a)->(b:admin)');
\set VERBOSITY sqlstate
SELECT gpu_count('edges', '()' || repeat('-()', 32));
SELECT gpu_count('edges', '()' || repeat(' ', 2000000));
\set VERBOSITY default

-- Other arguments
SELECT gpu_count('edges', '(a)', mode => 'all');
SELECT gpu_count('edges', '(a)', bind => '[1]');
SELECT gpu_count('edges', '(a)', bind => '{"b": 1}');
SELECT gpu_count('edges', '(a)', bind => '{"a": 1.5}');
SELECT gpu_count('edges', '(a)', bind => '{"a": [[1]]}');

-- Columns
SELECT gpu_match('edges', '(a)');
SELECT * FROM gpu_match('edges', '(a)->(b)') AS m(a bigint, c bigint);
SELECT count(*) FROM gpu_match('edges', '(a)->(b)') AS m(c bigint);
SELECT * FROM gpu_match('edges', '(a)->(b)') AS m(b int);

-- A count too large for bigint
CREATE TABLE star AS SELECT 0 AS src, i AS dst FROM generate_series(1, 1000) i;
CREATE INDEX ON star USING gpu_graph (src, dst);
SELECT gpu_count('star', '(a)' || repeat(', (a)->()', 6), mode => 'homomorphisms');
\set VERBOSITY sqlstate
SELECT gpu_count('star', '(a)' || repeat(', (a)->()', 7), mode => 'homomorphisms');
\set VERBOSITY default

-- Privileges
CREATE ROLE regress_graph_reader;
GRANT USAGE ON SCHEMA graph_errors TO regress_graph_reader;
GRANT SELECT (src, dst) ON edges TO regress_graph_reader;
SET ROLE regress_graph_reader;
SELECT gpu_count('edges', '(a)->(b)');
SELECT gpu_count('edges', '(a)-[:1]->(b)');
SELECT gpu_count('edges_some', '(a)->(b)');
SELECT * FROM gpu_match('star', '(a)->(b)') AS m(a int);
EXPLAIN SELECT gpu_count('star', '(a)->(b)');
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION gpu_match(regclass, text, regclass, text, boolean, jsonb) FROM PUBLIC;
SET LOCAL ROLE regress_graph_reader;
SELECT * FROM gpu_match('edges', '(a)->(b)') AS m(a int);
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA graph_errors CASCADE;
DROP ROLE regress_graph_reader;
