-- Ids, counts and facets without the heap, and the planner's choice of index.
CREATE SCHEMA text_counting;
SET search_path = text_counting, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS TABLE made_up;
ALTER TABLE docs ALTER id SET NOT NULL;
CREATE INDEX docs_text ON docs USING gpu (body, category, tag gpu_value_ops, flag, day) INCLUDE (id);
VACUUM ANALYZE docs;

CREATE TABLE statements AS SELECT * FROM unnest(ARRAY[
	$$SELECT id FROM docs WHERE body @@@ 'cat dog' ORDER BY id$$,
	$$SELECT id + 1 FROM docs WHERE body @@@ '-cat' AND flag AND id % 3 = 0 ORDER BY 1$$,
	$$SELECT EXISTS (SELECT FROM docs WHERE body @@@ 'w200')$$,
	$$SELECT count(*) FROM docs WHERE body @@@ 'cat or dog'$$,
	$$SELECT count(*) FROM docs WHERE body @@@ 'unheard'$$,
	$$SELECT count(id), 2 * count(1) FROM docs WHERE body @@@ '"hash tables"' AND category > 2$$,
	$$SELECT count(*) FROM docs WHERE body @@@ 'cat' HAVING count(*) > 5000$$,
	$$SELECT category, count(*) FROM docs WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 2 DESC, 1$$,
	$$SELECT tag, count(*) FROM docs WHERE body @@@ 'w1' GROUP BY 1 HAVING tag > 'tag0' ORDER BY 1$$,
	$$SELECT date_part('month', day), count(*) FROM docs WHERE body @@@ 'w1' GROUP BY 1 ORDER BY 1$$,
	$$SELECT count(*) FROM docs WHERE body @@@ 'w1' AND tag LIKE '%2'$$,
	$$SELECT category, count(*) FROM docs WHERE category = 4 AND body @@@ 'w1' GROUP BY 1$$,
	$$SELECT category, count(*) FROM docs WHERE category = 44 AND body @@@ 'w1' GROUP BY 1$$,
	$$SELECT (SELECT count(*) FROM docs WHERE body @@@ ('w' || n)) FROM generate_series(1, 5) n$$,
	$$SELECT count(*) FROM docs WHERE body @@@ 'cat' AND (SELECT false)$$,
	$$SELECT q, id FROM unnest('{w9,NULL,w70}'::text[]) q JOIN docs ON body @@@ q ORDER BY 1, 2$$,
	$$SELECT n, id FROM generate_series(80, 99) n
		LEFT JOIN docs ON body @@@ ('w' || n) AND category = n % 10 AND id > 5 * n ORDER BY 1, 2$$,
	$$SELECT n FROM generate_series(270, 290) n
		WHERE NOT EXISTS (SELECT FROM docs WHERE body @@@ ('w' || n) AND flag) ORDER BY 1$$,
	$$SELECT q, id FROM unnest('{w9,w70}'::text[]) q JOIN docs ON body @@@ q AND body > q ORDER BY 1, 2$$,
	$$SELECT q, id, r FROM unnest('{w9,w70}'::text[]) q JOIN docs ON body @@@ q
		LEFT JOIN unnest('{cat,dog}'::text[]) r ON strpos(body, r) > 0 ORDER BY 1, 2, 3$$,
	$$SELECT q, id FROM unnest('{w1,unheard}'::text[]) q LEFT JOIN docs ON body @@@ q
		WHERE title IS NULL ORDER BY 1, 2$$
]) WITH ORDINALITY s(statement, number);
SELECT number, try.*, measured(statement, 'Heap Fetches') AS heap_fetches
FROM statements, try(statement) ORDER BY 1;

-- The same with rows that are not yet vacuumed, uncommitted, or rolled back.
UPDATE docs SET body = body || ' cat', category = 4 WHERE id % 7 = 0;
DELETE FROM docs WHERE id % 5 = 0;
BEGIN;
INSERT INTO docs SELECT * FROM made_up WHERE id < 100;
SAVEPOINT undone;
DELETE FROM docs WHERE flag;
ROLLBACK TO undone;
SELECT count(*) FILTER (WHERE same), count(*) FROM statements, try(statement);
COMMIT;
VACUUM ANALYZE docs;

-- What the index cannot count is counted from rows.
SELECT scans LIKE '%Count%' AS counted_in_index, same FROM unnest(ARRAY[
	$$SELECT count(*) FROM docs$$,
	$$SELECT count(*) FROM docs WHERE body @@@ 'cat' AND length(title) > 5$$,
	$$SELECT count(title) FROM docs WHERE body @@@ 'cat'$$,
	$$SELECT generate_series(1, category), count(*) FROM docs WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 1$$,
	$$SELECT count(*) FROM (SELECT FROM docs WHERE body @@@ 'cat' FOR SHARE) locked$$,
	$$SELECT count(*) FROM docs TABLESAMPLE SYSTEM (50) REPEATABLE (1) WHERE body @@@ 'cat'$$,
	$$SELECT count(*) FROM docs WHERE body @@@ gpu_websearch('simple', 'cats')$$
]) statement, try(statement);

-- A query in another configuration may turn up at run time, and is then rechecked.
SET plan_cache_mode = force_generic_plan;
PREPARE facets (regconfig) AS
SELECT flag, count(*) FROM docs WHERE body @@@ gpu_websearch($1, 'cats') GROUP BY 1 ORDER BY 1;
SELECT scans($$EXECUTE facets('simple')$$);
EXECUTE facets('simple');
SELECT flag, count(*) FROM docs WHERE to_tsvector('simple', body) @@ 'cats' GROUP BY 1 ORDER BY 1;
RESET plan_cache_mode;

-- Other columns come from the table, also for UPDATE and DELETE.
SELECT try($$SELECT docs, ctid FROM docs WHERE body @@@ 'w20' AND title > 'd' ORDER BY ctid$$);
SELECT scans($$UPDATE docs SET flag = true WHERE body @@@ 'w20'$$);

-- Such a statement stops being planned.
PREPARE titles AS SELECT title FROM docs WHERE body @@@ $1;
SELECT count(rows_of(format('EXECUTE titles(%L)', 'unheard' || n))) FROM generate_series(1, 9) n;
SELECT generic_plans FROM pg_prepared_statements WHERE name = 'titles';

-- Ids of type smallint, NULL among them, also when a scan is cut short and repeated.
CREATE TABLE short AS SELECT nullif(id % 5, 0)::smallint AS id, body FROM made_up;
CREATE INDEX ON short USING gpu (body) INCLUDE (id);
VACUUM ANALYZE short;
SELECT try($$SELECT id FROM short WHERE body @@@ 'cat' ORDER BY id$$);
SELECT try($$SELECT ARRAY(SELECT id FROM short WHERE body @@@ ('w' || n) LIMIT n) FROM generate_series(1, 9) n$$);

-- A count of all rows is not given to an index that returns no columns.
SET enable_seqscan = off;
SELECT count(*) FROM docs;
RESET enable_seqscan;

-- Built-in operators on tsvectors and arrays, and a partial index.
CREATE TABLE sets AS
SELECT id, to_tsvector('english', body) AS vector, string_to_array(body, ' ') AS words, body, flag
FROM made_up;
CREATE INDEX ON sets USING gpu (vector, words) INCLUDE (id);
CREATE INDEX ON sets USING gpu (body) WHERE flag;
VACUUM ANALYZE sets;
SELECT condition, try.* FROM unnest(ARRAY[$$vector @@ 'cat & !dog'$$, $$words && '{cat,dog}'$$,
	$$words @> '{cat}' AND vector @@ 'dog'$$, $$body @@@ 'cat' AND flag$$, $$body @@@ 'cat'$$]) condition,
	try('SELECT count(*) FROM sets WHERE ' || condition);

-- The opposite of a search leaves out the rows that are NULL.
CREATE INDEX ON sets USING gpu (body gpu_trgm_ops);
SELECT condition, try.* FROM unnest(ARRAY[$$NOT body @@@ 'cat' AND flag$$, $$NOT vector @@ '!dog'$$,
	$$NOT (words && '{cat}' OR words @> '{w1,NULL}')$$, $$vector @@ 'w5' OR NOT words <@ '{cat,the}'$$,
	$$NOT words && (SELECT NULL::text[])$$, $$NOT vector @@ '(w1 <-> !w2) <-> dog'$$,
	$$body NOT LIKE '%cat%'$$, $$body <> ''$$, $$body !~ 'cat'$$]) condition,
	try('SELECT count(*) FROM sets WHERE ' || condition);

-- A pattern without a trigram is left to a sequential scan.
SELECT pattern, scans(format('SELECT * FROM sets WHERE body ~ %L', pattern))
FROM unnest('{w250,"[0-9]{4}"}'::text[]) pattern;

-- Estimates come from the index, and are within a factor of two.
SELECT query, (plan_of(statement) -> 'Plan' -> 'Plan Rows')::float8 /
	greatest(cardinality(rows_of(statement)), 1) BETWEEN 0.5 AND 2 AS close
FROM unnest(ARRAY['cat', 'w100', 'cat & dog', 'w5 | w6', '!cat', 'w1:*', 'unheard']) query,
	format('SELECT * FROM docs WHERE body @@@ %L::tsquery', query) statement;

-- A B-tree is chosen where it is the better index.
CREATE INDEX docs_id ON docs (id);
SELECT statement, jsonb_path_query_first(plan_of(statement), 'strict $.**."Index Name"') AS b_tree,
	scans(statement) LIKE 'Gpu%' AS custom_scan
FROM unnest(ARRAY[
	$$SELECT * FROM docs WHERE id = 7 AND body @@@ 'cat'$$,
	$$SELECT * FROM docs WHERE id < 0 ORDER BY body <#> 'cat' LIMIT 3$$,
	$$SELECT * FROM docs WHERE id > 5 ORDER BY body <#> 'cat' LIMIT 3$$,
	$$SELECT * FROM docs WHERE category > 1 ORDER BY id LIMIT 3$$,
	$$SELECT id FROM docs WHERE body @@@ 'w250' ORDER BY id LIMIT 3$$]) statement;

-- A float column's two zeros stay apart.
CREATE TABLE zeros (body text, change float8);
INSERT INTO zeros VALUES ('cat', '-0'), ('cat', '0'), ('cat', '-0');
CREATE INDEX ON zeros USING gpu (body, change);
SET enable_seqscan = off;
SELECT count(*) FROM zeros WHERE body @@@ 'cat' AND change::text = '-0';

SET client_min_messages = warning;
DROP SCHEMA text_counting CASCADE;
