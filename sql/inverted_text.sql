-- @@@ finds the rows that to_tsvector and @@ find, with every kind of scan.
CREATE SCHEMA inverted_text;
SET search_path = inverted_text, public;
SET client_min_messages = warning;
\getenv source PG_ABS_SRCDIR
\i :source/sql/support/inverted.sql

CREATE TABLE notes (id int, title varchar(40), body text);
INSERT INTO notes VALUES
	(1, 'Cuckoo', 'Cuckoo hash tables move keys'),
	(2, 'Bloom', 'A Bloom filter is no hash table'),
	(3, 'Tables', 'The table of a hash'),
	(4, NULL, 'the'),
	(5, 'Empty', ''),
	(6, 'Nothing', NULL);
CREATE INDEX notes_words ON notes USING gpu (title, body) INCLUDE (id);

SELECT condition, checked_count('notes', condition) FROM unnest(ARRAY[
	$$body @@@ 'hash'$$, $$body @@@ '"hash table"'$$, $$body @@@ '"hash table" -bloom'$$,
	$$body @@@ '"table of a hash"'$$, $$body @@@ 'keys or filters'$$, $$body @@@ '-hash'$$,
	$$body @@@ '-"hash table"'$$, $$body @@@ 'unknown'$$, $$body @@@ 'the'$$, $$body @@@ ''$$,
	$$body @@@ 'tab:* & !cuck:*'::tsquery$$, $$body @@@ 'hash:A'::tsquery$$,
	$$body @@@ 'hash:AD'::tsquery$$, $$body @@@ '!hash <-> !tabl'::tsquery$$,
	$$title @@@ 'table'$$, $$title @@@ '-table' AND body @@@ 'hash'$$, $$title IS NULL$$,
	$$body @@@ 'hash' AND body @@@ 'move'$$, $$body @@@ 'hash' AND title IS NOT NULL$$]) condition;

-- A query of another configuration cannot use the index's lexemes.
SET enable_seqscan = off;
SELECT id FROM notes WHERE body @@@ gpu_websearch('simple', 'tables') ORDER BY id;
SELECT count(*) FROM notes;

-- Each outer row rescans the index.
SELECT word, (SELECT array_agg(title ORDER BY id) FROM notes WHERE body @@@ word)
FROM unnest(ARRAY['hash', NULL, 'bloom', 'the']) word;
RESET enable_seqscan;

-- Random queries over several segments and the pending log, before and after VACUUM.
SELECT setseed(0.5);
\set words '''{cat,dog,fox,owl,bat,cattle,the,of,ant-hill,"elk,"}'''
\set lexemes '''{cat,dog,fox,owl,bat,cat:*,ant,hill,a:*,elk,yak}'''
CREATE TABLE docs (id int, body text) WITH (autovacuum_enabled = off);
INSERT INTO docs SELECT n, splice(:words, n % 13, ' ') FROM generate_series(1, 900) n;
CREATE INDEX ON docs USING gpu (body);
SET gpu_index.pending_limit = '2kB';
INSERT INTO docs SELECT n, splice(:words, nullif(n % 9, 0), ' ') FROM generate_series(901, 1100) n;
INSERT INTO docs VALUES (0, NULL);
UPDATE docs SET body = splice(:words, 5, ' ') WHERE id % 7 = 0;
DELETE FROM docs WHERE id % 11 = 1;
ALTER TABLE docs ADD COLUMN vector tsvector;
UPDATE docs SET vector = to_tsvector('gpu_english', body);

CREATE VIEW trial AS
SELECT count(*) FILTER (WHERE checked_count('docs', format('body @@@ %L::tsquery', query),
											format('vector @@ %L', query)) > 0) > 40 AS mostly_found
FROM (SELECT random_tsquery(:lexemes, 3) AS query FROM generate_series(1, 60)) queries;
TABLE trial;
VACUUM docs;
TABLE trial;

-- A sequential scan of the operator agrees too.
SELECT count(*) FILTER (WHERE (body @@@ query) <> (vector @@ query)) AS differences
FROM (SELECT random_tsquery(:lexemes, 3)::tsquery AS query FROM generate_series(1, 100)) queries, docs;

-- Long documents keep the positions that a tsvector loses.
TRUNCATE docs;
INSERT INTO docs VALUES (1, repeat('cat dog ', 20000) || 'fox owl'),
	(2, repeat('cat dog ', 20000) || 'owl fox'), (3, repeat('cat bat ', 300) || 'cat elk');
SELECT query, checked_count('docs', format('body @@@ %L', query))
FROM unnest(ARRAY['"fox owl"', '"dog fox"', '"cat elk"', '"cat fox"']) query;

-- Expression and partial indexes.
CREATE TABLE mail (subject text, body text, spam boolean);
INSERT INTO mail VALUES ('red', 'fox', false), ('red', 'fox', true), ('fox', 'red', false);
CREATE INDEX ON mail USING gpu ((subject || ' ' || body)) WHERE NOT spam;
SELECT checked_count('mail', $$NOT spam AND (subject || ' ' || body) @@@ '"red fox"'$$);

SELECT opcname FROM pg_opclass
WHERE opcmethod = (SELECT oid FROM pg_am WHERE amname = 'gpu') AND NOT amvalidate(oid);
CREATE OPERATOR CLASS broken_ops FOR TYPE point USING gpu AS OPERATOR 1 ~=;
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'broken_ops';
CREATE INDEX ON notes USING gpu (point(id, id) broken_ops);

DROP SCHEMA inverted_text CASCADE;
