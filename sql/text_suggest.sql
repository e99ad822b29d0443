-- gpu_suggest.
CREATE SCHEMA text_suggest;
SET search_path = text_suggest, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\i :source/sql/support/typos.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS SELECT id, title, body FROM made_up WHERE id <= 200;
INSERT INTO docs VALUES (201, 'Water', 'Watering cans for the water plant'), (202, 'Wafer', 'Later'),
	(203, 'Zürich', 'A waiter in ZÜRICH');
CREATE INDEX docs_text ON docs USING gpu (title, body);
VACUUM docs;
SELECT * FROM gpu_suggest('docs_text', 'watre');
SELECT * FROM gpu_suggest('docs_text', 'the WAT', 3, typos => 0, prefix => true);
SELECT * FROM gpu_suggest('docs_text', 'zürihc', column_name => 'body');

-- How many of some calls differ from a count of the words in a table's visible rows.
CREATE FUNCTION wrong(index regclass, tab regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	wrong bigint;
BEGIN
	EXECUTE format($query$
		WITH words AS MATERIALIZED (
			SELECT word, count(*) AS rows
			FROM %s, unnest(tsvector_to_array(to_tsvector('gpu_simple', concat(title, ' ', body)))) word
			GROUP BY word HAVING stem(word) IS NOT NULL)
		SELECT count(*) FROM (VALUES ('w12', 7, 1, false), ('indxe', 3, 2, false), ('w2', 4, 0, true),
			('runing', 100, 2, false), ('watr', 2, 1, true)) q(typed, k, typos, prefix)
		WHERE ARRAY(SELECT s::text FROM gpu_suggest($1, typed, k, typos, prefix) s) <> ARRAY(
			SELECT (word, distance, rows)::text FROM words, edits(typed, word, prefix) distance
			WHERE distance <= typos ORDER BY distance, rows DESC, word COLLATE "C" LIMIT k)$query$, tab)
	INTO wrong USING index;
	RETURN wrong;
END $$;
SELECT wrong('docs_text', 'docs');

-- Words of rows that the snapshot does not see are neither returned nor counted.
DELETE FROM docs WHERE id % 3 = 0 OR body ~ '\mw1\M';
INSERT INTO docs VALUES (204, 'w12 watr', 'w12 w12x');
BEGIN;
INSERT INTO docs VALUES (205, 'indxe', 'runing');
ROLLBACK;
SELECT wrong('docs_text', 'docs');

CREATE TABLE parts (LIKE docs) PARTITION BY HASH (id);
CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX parts_text ON parts USING gpu (title, body);
SELECT count(*) FROM gpu_suggest('parts_text', 'water');
INSERT INTO parts TABLE docs;
SELECT wrong('parts_text', 'parts');

-- A vocabulary that is large enough for a trie, and for the GPU: all words of three of 28 letters.
CREATE TABLE triples AS
SELECT a || b AS head, string_agg('q' || a || b || c, ' ') AS body
FROM string_to_table('abcdefghijklmnopqrstuvwxyzжя', NULL) a, string_to_table('abcdefghijklmnopqrstuvwxyzжя', NULL) b,
	string_to_table('abcdefghijklmnopqrstuvwxyzжя', NULL) c
GROUP BY 1;
CREATE INDEX triples_text ON triples USING gpu (body) WITH (config = 'gpu_simple');
SELECT gpu_prewarm('triples_text') IS NOT NULL AS loaded;
SELECT distance, count(*), min(word COLLATE "C"), max(word COLLATE "C")
FROM gpu_suggest('triples_text', 'q1ж1', 1000) GROUP BY 1;
SELECT distance, count(*) FROM gpu_suggest('triples_text', 'aqbc', 10000, typos => 1) GROUP BY 1;
SET enable_seqscan = off;
SELECT expression, (SELECT count(*) FROM triples WHERE body @@@ gpu_any(expression, regex => true)) AS rows,
	(SELECT count(*) FROM triples WHERE body ~ format('(^| )(%s)( |$)', replace(expression, '.', '[^ ]'))) AS wanted
FROM unnest('{qa.b, .*zzy?, "..(xy|xz)", .ж[а-я]., "qb?c+"}'::text[]) expression;
RESET enable_seqscan;

SELECT count(*) FROM gpu_suggest('docs_text', ' ?! ');
SELECT count(*) FROM gpu_suggest('docs_text', 'water', 0);
SELECT count(*) FROM gpu_suggest('docs_text', repeat('x', 100));
SELECT count(*) FROM gpu_suggest('docs_text', NULL);
SELECT * FROM gpu_suggest('docs_text', 'water', -1);
SELECT * FROM gpu_suggest('docs_text', 'water', 10001);
SELECT * FROM gpu_suggest('docs_text', 'water', typos => 3);
SELECT * FROM gpu_suggest('docs_text', 'water', column_name => 'id');
CREATE INDEX docs_id ON docs USING gpu (id);
SELECT * FROM gpu_suggest('docs_id', 'water');
CREATE ROLE regress_suggester;
GRANT USAGE ON SCHEMA text_suggest TO regress_suggester;
SET ROLE regress_suggester;
SELECT * FROM gpu_suggest('docs_text', 'water');
RESET ROLE;

-- Nor are those of rows that a policy hides.
GRANT SELECT ON docs, parts TO regress_suggester;
ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
ALTER TABLE parts ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON docs USING (id % 2 = 1);
CREATE POLICY early ON parts USING (id < 100);
SET ROLE regress_suggester;
SELECT wrong('docs_text', 'docs'), wrong('parts_text', 'parts');
SELECT * FROM gpu_suggest('docs_text', 'wafer');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA text_suggest CASCADE;
DROP ROLE regress_suggester;
