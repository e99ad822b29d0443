-- gpu_match and gpu_count on graphs small enough to check by eye
CREATE SCHEMA graph_match;
SET search_path = graph_match, public;

CREATE TABLE follows (src bigint, dst bigint, kind text);
INSERT INTO follows VALUES
	(1, 2, 'likes'), (2, 3, 'likes'), (3, 1, 'blocks'), (3, 4, 'likes'), (4, 3, NULL),
	(1, 2, 'likes'), (5, 5, 'likes'), (4, NULL, 'likes'), (NULL, 1, 'likes'),
	(-9223372036854775808, 9223372036854775807, 'far');
CREATE INDEX follows_graph ON follows USING gpu_graph (src, dst, kind);
CREATE TABLE people (id int, kind text);
INSERT INTO people VALUES (1, 'admin'), (1, 'bot'), (2, 'user'), (3, 'bot'), (7, 'admin'), (8, NULL);
CREATE INDEX ON people USING gpu_graph (id, kind);

-- Duplicate rows do not multiply a match, and a row with a NULL end is no edge.
SELECT * FROM gpu_match('follows', '(a)->(b)') AS m(a bigint, b bigint) ORDER BY 1, 2;
SELECT * FROM gpu_match('follows', '(a)->(b)->(c)->(a)') AS m(a bigint, b bigint, c bigint) ORDER BY 1;
SELECT * FROM gpu_match('follows', '(a)->(a)') AS m(a bigint);
SELECT mode, gpu_count('follows', '(a)-(b)-(c)-(a)', mode => mode) AS triangles,
	gpu_count('follows', '(a)-(b)-(c)', mode => mode) AS paths,
	gpu_count('follows', '(a)-(b)-(c)', mode => mode, induced => true) AS induced_paths
FROM unnest(ARRAY['embeddings', 'subgraphs', 'homomorphisms']) AS mode;

-- Columns are picked by name, in any order, and may have any type that can hold the id.
SELECT * FROM gpu_match('follows', '(Ann)-[:blocks]->(`b c`)-->()')
	AS m("b c" smallint, ann numeric, "Ann" text);
SELECT m FROM gpu_match('follows', '(a)-[:blocks]->(b)') AS m(a int, b int);

-- Labels
SELECT * FROM gpu_match('follows', '(a)-[:blocks|far]->(b)') AS m(a bigint, b bigint) ORDER BY 1;
SELECT gpu_count('follows', '(a)-[:unheard_of]->(b)');
SELECT * FROM gpu_match('follows', '(a:admin:bot)-[:likes]->(b:user|bot)', vertices => 'people')
	AS m(a int, b int);
SELECT * FROM gpu_match('follows', '(a:admin)', vertices => 'people') AS m(a int) ORDER BY 1;
SELECT gpu_count('follows', '(a)'), gpu_count('follows', '(a)', vertices => 'people');

-- Paths and binds
SELECT * FROM gpu_match('follows', '(a)-[*2..3]->(b)', bind => '{"a": 1}') AS m(b int) ORDER BY 1;
SELECT * FROM gpu_match('follows', '(a)->(b)', bind => '{"a": [3, "2", 3.0, 99, null]}')
	AS m(a int, b int) ORDER BY 1, 2;
SELECT gpu_count('follows', '(a)->(b)', bind => '{"a": []}') AS no_ids,
	gpu_count('follows', '(a)->(b)', bind => '{"a": null}') AS null_id,
	gpu_count('follows', '(a)->(b)', bind => '{}') AS unbound,
	gpu_count('follows', '(a)->(b)', bind => '{"b": 9223372036854775807}') AS largest;
SELECT gpu_count(NULL, '(a)'), gpu_count('follows', NULL),
	(SELECT count(*) FROM gpu_match('follows', NULL) AS m(a int));

-- A transaction sees its own changes, and nobody sees those that were rolled back.
BEGIN;
INSERT INTO follows VALUES (4, 1, 'new');
DELETE FROM follows WHERE src = 2;
SELECT * FROM gpu_match('follows', '(a)-(b)-(c)-(a)', mode => 'subgraphs') AS m(a int, b int, c int);
ROLLBACK;
SELECT * FROM gpu_match('follows', '(a)-(b)-(c)-(a)', mode => 'subgraphs') AS m(a int, b int, c int);
INSERT INTO follows SELECT b, a, 'back' FROM gpu_match('follows', '(a)-[:likes]->(b)') AS m(a int, b int);
SELECT gpu_count('follows', '(a)-[:back]->(b)');

-- A partial index is a subgraph, and an index may be on expressions.
CREATE INDEX follows_likes ON follows USING gpu_graph (src, dst) WHERE kind = 'likes';
CREATE INDEX follows_parity ON follows USING gpu_graph ((src % 2), (dst % 2)) WHERE src > 0;
SELECT gpu_count('follows_likes', '(a)->(b)'), gpu_count('follows_parity', '(a)->(b)');

-- Text and uuid ids, some indexed at once and some inserted later
CREATE TABLE links (page varchar(20), target text, weight int2);
INSERT INTO links VALUES ('home', 'größe', 7), ('größe', '', -1);
CREATE INDEX ON links USING gpu_graph (page, target, weight);
INSERT INTO links VALUES ('', 'home', 7), ('HOME', 'home', 7);
SELECT * FROM gpu_match('links', '(a)-[:7]->(b)-[:-1]->(c)->(a)') AS m(a text, b varchar, c text);
SELECT * FROM gpu_match('links', '(a)->(b)', bind => '{"b": ["home", "nowhere"]}') AS m(a text) ORDER BY 1;
CREATE TABLE tokens (a uuid, b uuid);
CREATE INDEX ON tokens USING gpu_graph (a, b);
SELECT gpu_count('tokens', '(a)-(b)') AS empty;
INSERT INTO tokens SELECT md5(i::text)::uuid, md5((i % 3 + 1)::text)::uuid FROM generate_series(1, 3) i;
SELECT * FROM gpu_match('tokens', '(a)->(b)->(c)', bind => jsonb_build_object('a', md5('1')))
	AS m(b uuid, c text);

-- In a bipartite graph account 7 is not device 7, and the sides may differ in type.
CREATE TABLE logins (account int, device int);
INSERT INTO logins VALUES (1, 7), (2, 7), (7, 1), (7, 7);
CREATE INDEX logins_graph ON logins USING gpu_graph (account, device) WITH (bipartite = true);
CREATE INDEX logins_named ON logins USING gpu_graph (account, ('d' || device::text)) WITH (bipartite = true);
SELECT gpu_count('logins_graph', '(a)->(b)->(c)'), gpu_count('logins_graph', '(a)->(d)<-(b)');
SELECT * FROM gpu_match('logins_named', '(a)->(d)-(b)', bind => '{"d": "d7"}', mode => 'subgraphs')
	AS m(a int, d text, b int) ORDER BY 1, 3;
CREATE INDEX logins_owners ON logins USING gpu_graph (('a' || account::text), device) WITH (bipartite = true);
SELECT * FROM gpu_match('logins_owners', '(d)<-(a)->(e)', mode => 'subgraphs') AS m(a text, d int, e int);
ALTER INDEX logins_graph SET (bipartite = false);
SELECT gpu_count('logins_graph', '(a)->(b)->(c)');

-- Patterns count as scans of the index, so that it is not taken for unused.
SELECT pg_stat_force_next_flush();
SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelid = 'logins_owners'::regclass;

-- Patterns cross partitions.
CREATE TABLE calls (day int, caller text, callee text) PARTITION BY LIST (day);
CREATE INDEX ON calls USING gpu_graph (caller, callee);
SELECT gpu_count('calls', '(a)->(b)') AS no_partitions;
CREATE TABLE calls_1 PARTITION OF calls FOR VALUES IN (1);
CREATE TABLE calls_2 (callee text, caller text, day int);
INSERT INTO calls VALUES (1, 'ann', 'bo'), (1, 'bo', 'cy');
INSERT INTO calls_2 VALUES ('ann', 'cy', 2), ('bo', 'ann', 2);
ALTER TABLE calls ATTACH PARTITION calls_2 FOR VALUES IN (2);
SELECT * FROM gpu_match('calls', '(a)->(b)->(c)->(a)') AS m(a text, b text, c text) ORDER BY 1;
ALTER TABLE calls DETACH PARTITION calls_2;
SELECT gpu_count('calls', '(a)->(b)->(c)->(a)');

-- A pattern of 32 vertices
CREATE TEMP TABLE ring AS SELECT i AS src, (i + 1) % 32 AS dst FROM generate_series(0, 31) i;
CREATE INDEX ON ring USING gpu_graph (src, dst);
SELECT gpu_count('ring', '(a)' || repeat('-()', 31) || '-(a)', mode => mode)
FROM unnest(ARRAY['embeddings', 'subgraphs']) AS mode;
TRUNCATE ring;
SELECT gpu_count('ring', '(a)-(b)');

-- The index is never scanned, even where nothing else is allowed.
SET enable_seqscan = off;
SELECT count(*), (SELECT count(*) FROM follows WHERE kind = 'likes' AND src = 1) FROM follows;
RESET enable_seqscan;
SELECT bool_and(amvalidate(c.oid)) FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
WHERE amname = 'gpu_graph';

SET client_min_messages = warning;
DROP SCHEMA graph_match CASCADE;
