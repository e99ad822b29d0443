-- Rankings that take more than one search: sums over separate indexes, and rows that tie at 0.
CREATE SCHEMA text_combining;
SET search_path = text_combining, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off, fillfactor = 80) AS
SELECT *, string_to_array(title, ' ') AS words, 0 AS views FROM made_up;
CREATE INDEX docs_title ON docs USING gpu (title) INCLUDE (id);
CREATE INDEX docs_body ON docs USING gpu (body, category);
CREATE INDEX docs_words ON docs USING gpu (words);
VACUUM ANALYZE docs;
UPDATE docs SET views = 1 WHERE id % 7 = 0;
DELETE FROM docs WHERE id % 31 = 0;
SET random_page_cost = 0.1;

-- A sum over separate indexes reads only the rows near the top of each.
EXPLAIN (COSTS OFF)
SELECT id FROM docs WHERE category = 1 ORDER BY 2 * (title <#> 'cat') + (body <#> 'cat') LIMIT 3;
SELECT measured($$SELECT id FROM docs ORDER BY 2 * (title <#> 'cat') + (body <#> 'cat') LIMIT 3$$,
	'Heap Fetches') < 200 AS reads_few;

SET enable_sort = off;
CREATE VIEW sums (key) AS VALUES
	($$2 * (title <#> 'cat w3') + (body <#> 'cat w3')$$),
	($$(title <#> 'w9') + (body <#> 'dog') NULLS FIRST$$),
	($$-(0.3 * (title <#> 'cat') + (body <#> 'dog') * 1.7) DESC$$),
	($$-(title <#> 'unheard') - (body <#> 'w70') DESC NULLS LAST$$),
	($$(body <#> 'w1') + coalesce(title <#> 'w2', 0) + 0.1 * (body <#> 'w3')$$),
	($$(words <#> '{dog,w1}') + (body <#> 'w1') + 0 * (title <#> 'cat')$$),
	($$(SELECT -1::float8) * (title <#> 'cat') + (body <#> 'cat')$$);
SELECT key, string_agg(DISTINCT scans, ', ') AS scans, sum(rows) AS rows, bool_and(same) AS same
FROM sums, unnest(ARRAY['true', 'category < 3', $$body @@@ 'cat'$$, $$title @@@ 'dog'$$]) condition,
	unnest(ARRAY[1, 30, 2000]) k,
	try(format('SELECT id, %s FROM docs WHERE %s ORDER BY %s, id LIMIT %s',
		regexp_replace(key, '( DESC| NULLS \w+)', '', 'g'), condition, key, k))
GROUP BY key ORDER BY key COLLATE "C";
SELECT try($$
	SELECT q, best.* FROM unnest(ARRAY['cat', NULL, 'w50 w60', '']) q,
		LATERAL (SELECT id, (title <#> q) + (body <#> q) FROM docs ORDER BY 2, 1 LIMIT 4) best$$);

BEGIN;
DECLARE best NO SCROLL CURSOR FOR SELECT id FROM docs ORDER BY (title <#> 'cat') + (body <#> 'cat');
FETCH best \gset
UPDATE docs SET views = 2 WHERE CURRENT OF best RETURNING id = :id AS same_row;
COMMIT;
RESET enable_sort;

-- A B-tree on the tie-break gives the first rows that have no query word.
CREATE UNIQUE INDEX ON docs (id);
CREATE INDEX ON docs (day);
EXPLAIN (COSTS OFF) SELECT id FROM docs ORDER BY body <#> 'w200', id LIMIT 10;
SELECT measured($$SELECT * FROM docs ORDER BY body <#> 'w200', id LIMIT 30$$, 'Actual Rows') < 200
	AS reads_few;
SELECT key, string_agg(DISTINCT scans, '; ') AS scans, sum(rows) AS rows, bool_and(same) AS same
FROM unnest(ARRAY[
		$$body <#> 'w200', id$$,
		$$body <#> 'w200', day DESC, id$$,
		$$-(body <#> 'w200') DESC, id DESC$$,
		$$round((body <#> 'cat')::numeric, -1), id$$,
		$$body <#> (SELECT NULL::text), id$$,
		$$(title <#> 'w200') + (body <#> 'w200'), id$$]) key,
	unnest(ARRAY['true', 'category = 3', 'id % 2 = 0']) condition,
	unnest(ARRAY['LIMIT 1', 'LIMIT 25 OFFSET 10', 'LIMIT (SELECT 3)', 'LIMIT 9 FOR UPDATE']) tail,
	try(format('SELECT id FROM docs WHERE %s ORDER BY %s %s', condition, key, tail))
GROUP BY key ORDER BY key COLLATE "C";

-- A limit that is known only at run time may reach the NULLs, and may change between scans.
SELECT try($$
	SELECT k, ARRAY(SELECT id FROM docs WHERE id <> k ORDER BY body <#> 'w200', id LIMIT k)
	FROM unnest(ARRAY[20, 965, NULL, 0, 2000, 15]) k$$);

-- An index on the other conditions gives those of its rows that have no query word.
SET enable_sort = off;
EXPLAIN (COSTS OFF) SELECT id FROM docs WHERE day = '2024-01-08' ORDER BY body <#> 'cat' LIMIT 2;
SELECT try($$
	SELECT ARRAY(SELECT (id, body <#> 'cat') FROM docs WHERE day = date '2024-01-01' + n
		ORDER BY body <#> 'cat', id)
	FROM generate_series(90, 110) n$$);
SELECT try($$SELECT id FROM docs WHERE title @@@ 'w90' OR body @@@ 'w90'
	ORDER BY (title <#> 'w90') + (body <#> 'w91'), id$$);

SET client_min_messages = warning;
DROP SCHEMA text_combining CASCADE;
