-- Searches of several columns, of arrays of texts, and BM25 on a tsvector.
CREATE SCHEMA text_across;
SET search_path = text_across, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS
SELECT id, title::varchar, body, category, CASE WHEN id % 7 > 0 THEN ARRAY[title, NULL, body] END AS lines,
	to_tsvector('english', body) AS words
FROM made_up WHERE id <= 500;
INSERT INTO docs (id) VALUES (0);
CREATE INDEX docs_text ON docs USING gpu (title, body, category, lines gpu_text_array_ops) INCLUDE (id);
CREATE INDEX docs_words ON docs USING gpu (words) INCLUDE (id) WITH (config = 'english');
VACUUM ANALYZE docs;
SET enable_seqscan = off;

-- Each word or phrase may stand in any column or element, as if they were one text with gaps.
CREATE VIEW joined AS
SELECT id, lines, concat_ws(' ' || repeat('gap ', 5), title, body) AS text FROM docs
WHERE title IS NOT NULL OR body IS NOT NULL;
SELECT replace(search, E'\001', '') AS search, rows, scans, same AND rows_of(statement) = rows_of(oracle || ' ORDER BY 1') AS same,
	(try(replace(statement, '(title, body)', 'lines'))).same AND
	rows_of(replace(statement, '(title, body)', 'lines')) =
		rows_of(oracle || ' AND lines IS NOT NULL ORDER BY 1') AS in_array
FROM unnest(ARRAY['cats w3', 'cat -dog', '-cat', '"dog cat" or w5 w1', 'w2 -"cat dog"', 'the', '',
		gpu_any('hash fast w4 w5', 2), gpu_all('runing tab', 1, true), gpu_phrase('dog cat', 2)]) search,
	format('SELECT id FROM docs WHERE (title, body) @@@ %L ORDER BY 1', search) statement,
	format($$SELECT id FROM joined WHERE text @@@ gpu_websearch('gpu_english', %L)$$, search) oracle,
	try(statement);

SELECT statement, try.* FROM unnest(ARRAY[
	$$SELECT count(*) FROM docs WHERE (title, body, lines) @@@ 'cat w3' AND category = 2$$,
	$$SELECT id FROM docs WHERE (title, body) @@@ 'ca:* & !(!dog <-> !w1)'::tsquery ORDER BY 1$$,
	$$SELECT id FROM docs WHERE (title, body) @@@ 'w7 w1' OR lines @@@ 'w30' ORDER BY 1$$,
	$$SELECT id FROM docs WHERE NOT (title, body) @@@ 'cat' ORDER BY 1$$,
	$$SELECT id FROM docs WHERE (title, body) @@@ ANY ('{w7 w1, NULL, -cat}'::text[]) ORDER BY 1$$,
	$$SELECT id FROM docs WHERE (title, body) @@@ gpu_websearch('simple', 'cats') ORDER BY 1$$,
	$$SELECT id FROM docs WHERE NOT (title, body) @@@ gpu_websearch('simple', 'cats') ORDER BY 1$$,
	$$SELECT id FROM docs WHERE (title, body) @@@ (SELECT NULL)::text$$,
	$$SELECT id, title <#> 'cat' FROM docs WHERE (title, body) @@@ 'cat' ORDER BY 2 NULLS FIRST, 1 LIMIT 9$$,
	$$SELECT id, (title, body) <#> 'cat w3' FROM docs WHERE (title, body) @@@ 'cat w3' ORDER BY 2, 1 LIMIT 9$$,
	$$SELECT id, ROW(lines) <#> gpu_any('runing', 1, 1) FROM docs ORDER BY 2, 1 LIMIT 9$$,
	$$SELECT max((title, body) <#> NULL::text) FROM docs$$,
	$$SELECT id, lines <#> 'cat w3' FROM docs ORDER BY 2, 1 LIMIT 9$$,
	$$SELECT id, words <#> q FROM docs, to_tsquery('english', 'cats | ind:*') q WHERE words @@ q ORDER BY 2, 1 LIMIT 9$$,
	$$SELECT id, words <#> gpu_any('hahs w1', 1, 1, true) FROM docs ORDER BY 2, 1 LIMIT 9$$
]) statement, try(statement);

SELECT count(*) FILTER (WHERE (title, body) <#> 'cat w3' <>
	coalesce(title <#> 'cat w3', 0) + coalesce(body <#> 'cat w3', 0)) AS wrong_sums FROM docs;
SELECT count(*) FILTER (WHERE NOT near(-(lines <#> 'cats w3'), of_lines.score)) AS wrong_arrays,
	count(*) FILTER (WHERE NOT near(-(words <#> 'cats w3'), of_body.score)) AS wrong_tsvectors
FROM docs JOIN bm25($$SELECT id, array_to_string(lines, ' ') FROM docs$$, '{cat,w3}') of_lines USING (id)
	JOIN bm25('SELECT id, body FROM docs', '{cat,w3}') of_body USING (id);
SELECT array_agg(id ORDER BY rank) = ARRAY(SELECT id::bigint FROM docs ORDER BY words <#> 'w9 w8', id LIMIT 3)
FROM gpu_search('docs_words', '{w9 w8}', 3);

-- Each column in its own configuration. A stop word of one of them is not insisted on.
CREATE TABLE goods (id int, code text, name text, notes text);
INSERT INTO goods VALUES (1, 'RT-5400 IT', 'Acme running shoes', 'Für Läufer und Kinder'),
	(2, 'running', 'The Acme kids', NULL), (3, NULL, NULL, 'Kinder'), (4, NULL, NULL, NULL);
CREATE INDEX ON goods USING gpu (code gpu_text_ops (config = 'gpu_simple'), name,
	notes gpu_text_ops (config = 'gpu_german'));
SELECT replace(search, E'\001', '') AS search, rows_of(statement), scans, same
FROM unnest(ARRAY['acme rt5400 kindern', 'runs', 'running', 'running -kid', 'the acme', 'it', '-acme',
		'"running shoe" or kind', '"shoes für"', '?', gpu_any('it kindern'), gpu_any('acme ACME shoe 5400', 2),
		gpu_all('acme and laufer'), gpu_all('acem rt 54', 1, true), gpu_all('acme in', prefix => true),
		gpu_phrase('acme shoe', 1), gpu_all('')]) search,
	format('SELECT id FROM goods WHERE (code, name, notes) @@@ %L ORDER BY 1', search) statement, try(statement);
SELECT id FROM goods WHERE (code, name) @@@ 'running & kid'::tsquery;
SET plan_cache_mode = force_generic_plan;
PREPARE best(text) AS SELECT id FROM goods WHERE (code, name) @@@ $1 ORDER BY (code, name) <#> $1;
EXECUTE best('acme running');

-- Without an index of its words, <#> on a text[] still counts shared elements.
CREATE TABLE recipes AS SELECT '{red apples,egg}'::text[] AS parts;
CREATE INDEX ON recipes USING gpu (parts);
SELECT * FROM try($$SELECT parts <#> '{egg,milk}' FROM recipes ORDER BY 1 LIMIT 1$$);
PREPARE shared AS SELECT parts <#> $1 FROM recipes;
EXECUTE shared('{egg}');
RESET plan_cache_mode;

-- A search of it reads the table, and scores as an index of the words does.
INSERT INTO recipes VALUES ('{apple,apple pie}'), ('{pears}'), (NULL), ('{}'), ('{the apples,NULL,plums}');
CREATE TABLE more_recipes () INHERITS (recipes);
CREATE INDEX ON more_recipes USING gpu (parts);
INSERT INTO more_recipes VALUES ('{applied egg}');
CREATE VIEW tastes AS SELECT parts, parts @@@ '"red apple"' AS red, parts <#> 'apple or egg' AS exact,
	parts <#> gpu_any('aples pe', typos => 1, prefix => true) AS loose FROM recipes;
CREATE TABLE tasted AS TABLE tastes;
CREATE INDEX words ON recipes USING gpu (parts gpu_text_array_ops);
CREATE INDEX ON more_recipes USING gpu (parts gpu_text_array_ops);
SELECT *, (SELECT tasted IS NOT DISTINCT FROM tastes FROM tasted WHERE tasted.parts IS NOT DISTINCT FROM tastes.parts) AS same
FROM tastes ORDER BY parts;
DROP INDEX words;

-- That is of the rows that the role may see.
CREATE ROLE regress_cook;
GRANT USAGE ON SCHEMA text_across TO regress_cook;
GRANT SELECT ON recipes TO regress_cook;
ALTER TABLE recipes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON recipes USING (parts = '{pears}');
SET ROLE regress_cook;
SELECT abs((parts <#> 'pear') + ln(1 + 0.5 / 1.5)) < 1e-6 AS alone FROM recipes;
RESET ROLE;
DROP OWNED BY regress_cook;
DROP ROLE regress_cook;
DROP INDEX recipes_parts_idx;
SELECT parts <#> 'apple' FROM recipes;

SELECT id FROM goods WHERE (id, name) @@@ 'acme';
SELECT id FROM goods WHERE (name, lower(code)) @@@ 'acme';
SELECT id FROM goods WHERE goods @@@ 'acme';
SELECT (1, 'acme'::text) @@@ gpu_websearch('english', 'acme');
SELECT ROW() @@@ gpu_websearch('english', 'acme');

SET client_min_messages = warning;
DROP SCHEMA text_across CASCADE;
