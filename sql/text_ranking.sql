-- BM25 scores, and every form of ORDER BY that the index serves.
CREATE SCHEMA text_ranking;
SET search_path = text_ranking, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off) AS TABLE made_up;
CREATE INDEX docs_text ON docs USING gpu (title, body, category, tag gpu_value_ops, flag, day)
	INCLUDE (id);
VACUUM ANALYZE docs;

-- Scores. Repeated words count once, and negated ones not at all.
CREATE FUNCTION wrong_scores(query text, lexemes text[], k1 float8 = 1.2, b float8 = 0.75)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	wrong bigint;
BEGIN
	EXECUTE format($query$
		SELECT count(*) FILTER (WHERE NOT near(ours.score, theirs.score) OR id IS NULL)
		FROM (SELECT id, -(body <#> %s) AS score FROM docs ORDER BY 2 DESC LIMIT 5000) ours
			FULL JOIN bm25('SELECT id, body FROM docs', $1, $2, $3) theirs USING (id)$query$, query)
	INTO wrong USING lexemes, k1, b;
	RETURN wrong;
END $$;
SELECT query, wrong_scores(query, lexemes::text[]) FROM (VALUES
	($$'fast joins'$$, '{fast,join}'),
	($$'cat cats "hash tables" or w40 -dog unheard'$$, '{cat,hash,tabl,w40}'),
	($$'the'$$, '{}'),
	($$'index & indigo & !(cat & !dog)'::tsquery$$, '{index,indigo,dog}')) q(query, lexemes);
ALTER INDEX docs_text SET (k1 = 0.4, b = 1);
SELECT wrong_scores($$'fast cats'$$, '{fast,cat}', 0.4, 1);
ALTER INDEX docs_text RESET (k1, b);

-- Forms of the sort key. The same rows means the same bits in each score.
SELECT key, try.* FROM unnest(ARRAY[
	$$body <#> 'fast w9'$$,
	$$body <#> 'fast w9' NULLS FIRST$$,
	$$-(body <#> 'fast w9') DESC$$,
	$$-(body <#> 'fast w9') DESC NULLS LAST$$,
	$$round((-(body <#> 'fast w9') / 2 + 1)::numeric, 1) DESC$$,
	$$(body <#> 'fast w9')::real$$,
	$$body <#> 'the'$$,
	$$2 * (title <#> 'cat') + (body <#> 'cat')$$,
	$$-(0.3 * (title <#> 'cat') + (body <#> 'dog') * 1.7) DESC$$,
	$$-0.3 * (title <#> 'cat') - (body <#> 'dog') DESC NULLS LAST$$,
	$$(body <#> 'w1') + (coalesce(title <#> 'w2', 0) + 0.1 * (body <#> 'w3'))$$,
	$$body <#> 'fast w9' DESC$$,
	$$(title <#> 'cat') - (body <#> 'cat')$$
]) key, try(format('SELECT id, %s FROM docs ORDER BY %s, id LIMIT 40',
	regexp_replace(key, '( DESC| NULLS \w+)', '', 'g'), key));

-- Any k: rows without a query word follow at 0, and then NULLs.
SELECT tail, try.* FROM unnest(ARRAY['LIMIT 0', 'LIMIT 1', 'LIMIT 10 OFFSET 300', 'OFFSET 980',
	'LIMIT 100000', 'FETCH FIRST 3 ROWS WITH TIES']) tail,
	try(format($$SELECT body <#> 'w30 or w31' FROM docs ORDER BY 1 %s$$, tail));

SELECT scans($$SELECT * FROM docs ORDER BY body <#> 'w30' LIMIT 100000$$);

-- Conditions inside the search, and others, which still leave k rows.
SELECT condition, try.*, measured(statement, 'Rows Removed by Filter') > 0 AS filtered_after
FROM unnest(ARRAY[
	$$body @@@ 'fast or joins'$$,
	$$body @@@ 'cat -fast'$$,
	$$body @@@ '"cat dog"'$$,
	$$title @@@ 'fast' OR body @@@ 'w7'$$,
	$$category = 3$$,
	$$3 > category AND tag IN ('tag0', 'tag2')$$,
	$$category IS NULL AND NOT flag$$,
	$$flag AND title IS NOT NULL AND day BETWEEN '2024-02-01' AND '2024-06-01'$$,
	$$id % 17 = 0$$,
	$$body @@@ 'cat' AND length(title) > 14$$
]) condition, format($$SELECT id, body <#> 'fast joins' FROM docs WHERE %s ORDER BY 2, 1 LIMIT 12$$,
	condition) statement, try(statement);
SELECT try($$SELECT id, -((title <#> 'w1') + (body <#> 'w1')) FROM docs
	WHERE title @@@ 'w1' OR body @@@ 'w1' ORDER BY 2 DESC, 1 LIMIT 30$$);

-- The scan ends at the first row that falls short of a threshold on the score.
SELECT condition, try.*, measured(statement, 'Rows Removed by Filter') AS filtered
FROM unnest(ARRAY[
	$$body <#> 'w40' < 0$$,
	$$-(body <#> 'w40') >= (SELECT 3)$$,
	$$3 < round(-(body <#> 'w40')::numeric, 1)$$,
	$$body <#> 'w40' > -3$$,
	$$body <#> 'w41' < 0$$
]) condition, format($$SELECT id FROM docs WHERE %s ORDER BY -(body <#> 'w40') DESC, id LIMIT 50$$,
	condition) statement, try(statement);

-- The id and the score need no heap. Other columns need one visit for each row.
SELECT columns, try.*, measured(statement, 'Heap Fetches') AS heap_fetches
FROM unnest(ARRAY[$$id, body <#> 'cat w5'$$, 'body', 'ctid, tableoid', 'docs']) columns,
	format($$SELECT %s FROM docs ORDER BY body <#> 'cat w5' LIMIT 3$$, columns) statement,
	try(statement);
EXPLAIN (COSTS OFF)
SELECT id FROM docs WHERE body @@@ 'cat' AND flag AND id > 5 ORDER BY body <#> 'cat' LIMIT 3;
SELECT plan_of($$SELECT id FROM docs ORDER BY body <#> 'cat' LIMIT 3$$, ', ANALYZE')
	-> 'Plan' -> 'Plans' -> 0 ?& '{Device,Run Time}' AS shows_device;

-- A zero has the sign that SQL's arithmetic gives it.
SELECT key, try.* FROM unnest(ARRAY[
	$$0 * (title <#> 'cat') + 0 * (body <#> 'cat')$$,
	$$(title <#> 'w90') + 0 * (body <#> 'cat')$$,
	$$0 * (title <#> 'cat') - (body <#> 'w90') DESC$$,
	$$coalesce(-(title <#> 'w90'), 0) DESC$$,
	$$coalesce(title <#> 'w90', '-0')$$
]) key, try(format('SELECT id, %s FROM docs ORDER BY %s, id LIMIT 200',
	replace(key, ' DESC', ''), key));

-- Scores of the matching rows come from the index also when they are not the sort key.
SELECT statement, try.*, measured(statement, 'Heap Fetches') > 0 AS reads_heap
FROM unnest(ARRAY[
	$$SELECT id, body <#> 'cat w5' FROM docs WHERE body @@@ 'w5'$$,
	$$SELECT id, 2 * (title <#> 'cat') + (body <#> 'w5') FROM docs WHERE body @@@ 'w5'$$,
	$$SELECT id FROM docs WHERE body @@@ 'w5' AND body <#> 'w5' < -3$$,
	$$SELECT id FROM docs WHERE body @@@ 'w5' ORDER BY (body <#> 'w5') * ln(id + 1), id$$,
	$$SELECT id, (SELECT -1.5::float8) * (body <#> 'w5') FROM docs WHERE body @@@ 'w5'$$,
	$$SELECT tag, body <#> 'w5' FROM docs WHERE body @@@ 'w5'$$,
	$$SELECT id % 3, min(body <#> 'w5') FROM docs WHERE body @@@ 'w5' GROUP BY 1 ORDER BY 2, 1$$,
	$$SELECT min(body <#> 'w5') FROM docs WHERE body @@@ 'w5' GROUP BY id ORDER BY id$$,
	$$SELECT array_agg(id ORDER BY (body <#> 'w5') * id) FROM docs WHERE body @@@ 'w5' AND title > tag$$,
	$$SELECT count(body <#> 'w5'), max(length(body)) FROM docs WHERE body @@@ 'w5'$$,
	$$SELECT max(body <#> 'w5') FROM docs WHERE body @@@ 'w5' GROUP BY tag
		HAVING min(body) > 'cat' ORDER BY tag$$
]) statement, try(statement);
EXPLAIN (COSTS OFF) SELECT id, body <#> 'cat' FROM docs WHERE body @@@ 'w5';

-- They pass through joins, but not from the side that an outer join fills with NULLs.
CREATE TABLE teams AS SELECT n AS category, n % 3 + 1 AS team FROM generate_series(0, 8) n;
ANALYZE teams;
SELECT try.*, plan_of(statement)::text ~ '"(Score|Rank By)"' AS from_index FROM unnest(ARRAY[
	$$SELECT id FROM docs JOIN teams USING (category) WHERE body @@@ 'w5'
		ORDER BY (body <#> 'w5') * team, id$$,
	$$SELECT id, body <#> 'w5', a.team, b.team FROM docs LEFT JOIN teams a USING (category)
		JOIN teams b ON b.category = id % 9 WHERE body @@@ 'w5' ORDER BY id$$,
	$$SELECT team, min(body <#> 'w5') FROM docs JOIN teams USING (category) WHERE body @@@ 'w5'
		GROUP BY 1 ORDER BY 1$$,
	$$SELECT t.category, id, coalesce(body <#> 'w90', 0)
		FROM teams t LEFT JOIN docs d ON d.category = t.category AND body @@@ 'w90' ORDER BY 1, 2$$
]) statement, try(statement);

-- A query that a function in FROM parses is searched for as if it stood in place.
SELECT try($$SELECT id, body <#> q FROM docs, concat('fast ', 'or joins') q WHERE body @@@ q
	ORDER BY 2, 1 LIMIT 5$$);
SELECT count(body <#> q) FROM docs LEFT JOIN concat('fast ', 'or joins') q ON id < 10;

-- Joins, rescans and windows.
SELECT try($$
	SELECT q, best.* FROM unnest(ARRAY['cat', NULL, 'w50 w60', '', 'cat']) q,
		LATERAL (SELECT id, body <#> q FROM docs ORDER BY 2, 1 LIMIT 4) best$$);
SELECT try($$
	SELECT c, ARRAY(SELECT id FROM docs WHERE category = c ORDER BY body <#> 'dog', id LIMIT c)
	FROM generate_series(0, 4) c$$);
SELECT try($$
	SELECT id, rank() OVER (ORDER BY body <#> (SELECT 'fast')) FROM docs WHERE flag
	ORDER BY body <#> (SELECT 'fast'), id LIMIT 5$$);

-- Generic plans, with weights that the index can and cannot use.
SET plan_cache_mode = force_generic_plan;
\set weighted 'SELECT id, %s * (title <#> %s) + (body <#> %2$s) FROM docs ORDER BY 2, 1 LIMIT %s'
SELECT format('PREPARE weighted AS ' || :'weighted', '$1', '$2', '$3') \gexec
SELECT scans($$EXECUTE weighted(1, 'cat', 1)$$);
SELECT weight, query, rows_of(format('EXECUTE weighted(%s, %s, 20)', weight, query)) =
	rows_without_index(format(:'weighted', weight || '::float8', query || '::text', 20)) AS same
FROM (VALUES ('2.5', $$'cat'$$), ('0', $$'cat'$$), ('-1', $$'cat'$$), ('NULL', $$'cat'$$),
	('1', 'NULL')) v(weight, query);
RESET plan_cache_mode;

-- Prepared statements stop being planned.
PREPARE top AS SELECT * FROM docs WHERE body @@@ $1 ORDER BY body <#> $1 LIMIT $2;
SELECT sum(cardinality(rows_of(format('EXECUTE top(%L, 2)', 'w' || n)))) FROM generate_series(1, 9) n;
SELECT custom_plans, generic_plans FROM pg_prepared_statements WHERE name = 'top';

-- A cursor keeps its statistics and its snapshot, whatever the transaction does next.
BEGIN;
CREATE TABLE before AS SELECT id, body <#> 'cat w2' AS score FROM docs;
DECLARE ranked SCROLL CURSOR FOR SELECT id, body <#> 'cat w2' FROM docs ORDER BY 2;
CREATE FUNCTION fetched(how text) RETURNS TABLE (id int, score float8) LANGUAGE plpgsql
AS $$ BEGIN RETURN QUERY EXECUTE 'FETCH ' || how; END $$;
SELECT count(*) FROM fetched('5 FROM ranked') JOIN before USING (id, score);
INSERT INTO docs (id, body) SELECT n, 'cat w2 cat' FROM generate_series(2001, 2200) n;
SELECT count(*) FROM fetched('ALL FROM ranked') JOIN before USING (id, score);
SELECT count(*) FROM fetched('BACKWARD ALL FROM ranked') JOIN before USING (id, score);
ROLLBACK;

-- So does a statement that writes to the index while it ranks.
VACUUM docs;
ALTER TABLE docs ADD score float8;
CREATE TABLE before AS SELECT id, body <#> ('cat w' || id % 7) AS score FROM docs;
UPDATE docs SET score = body <#> ('cat w' || id % 7), category = category + 1;
SELECT count(*) FROM docs JOIN before USING (id) WHERE docs.score IS DISTINCT FROM before.score;

-- Dead versions of the best rows are skipped, and stop counting after VACUUM.
DELETE FROM docs WHERE id IN (SELECT id FROM docs ORDER BY body <#> 'fast joins' LIMIT 50);
SELECT try($$SELECT id, body <#> 'fast joins' FROM docs ORDER BY 2, 1 LIMIT 10$$);
VACUUM docs;
SELECT wrong_scores($$'fast joins'$$, '{fast,join}');

-- Row locks, and WHERE CURRENT OF a row that a HOT update has moved.
SELECT try($$SELECT id FROM docs ORDER BY body <#> 'w3', id LIMIT 3 FOR UPDATE$$);
UPDATE docs SET score = 0 WHERE body @@@ 'w77';
BEGIN;
DECLARE matching NO SCROLL CURSOR FOR SELECT id FROM docs WHERE body @@@ 'w77';
MOVE matching;
UPDATE docs SET score = 1 WHERE CURRENT OF matching;
COMMIT;
SELECT count(*) FROM docs WHERE score = 1;

-- The same when the scan sorts by itself, as it does for a negative weight.
BEGIN;
SET LOCAL enable_sort = off;
DECLARE worst NO SCROLL CURSOR FOR
	SELECT id FROM docs WHERE body @@@ 'w77'
	ORDER BY (SELECT -1::float8) * (body <#> 'w77') + (title <#> 'w77');
FETCH worst \gset
UPDATE docs SET score = 2 WHERE CURRENT OF worst RETURNING id = :id AS same_row;
COMMIT;

-- WHERE CURRENT OF leaves alone the last row of a partition that the cursor has passed.
CREATE TABLE halves (id int, body text) PARTITION BY RANGE (id);
CREATE TABLE first_half PARTITION OF halves FOR VALUES FROM (0) TO (2000);
CREATE TABLE second_half PARTITION OF halves FOR VALUES FROM (2000) TO (4000);
INSERT INTO halves SELECT n, 'w' || n % 2000 FROM generate_series(0, 3999) n;
CREATE INDEX ON halves USING gpu (body);
ANALYZE halves;
BEGIN;
DECLARE matching NO SCROLL CURSOR FOR SELECT id FROM halves WHERE body @@@ 'w7';
MOVE 2 IN matching;
DELETE FROM halves WHERE CURRENT OF matching RETURNING id;
COMMIT;
DROP TABLE halves;

-- PL/pgSQL keeps an expression's state from one statement to the next.
DO $$
DECLARE
	scores float8[];
BEGIN
	FOR round IN 1..2 LOOP
		scores[round] := 'zebra' <#> gpu_query('docs_text', 'zebra');
		INSERT INTO docs (title) VALUES ('zebra');
	END LOOP;
	RAISE NOTICE 'a commoner word scores less: %', scores[1] < scores[2];
END $$;

-- Rows that are rolled back count no more, though the snapshot stays the same. A cursor goes on.
BEGIN ISOLATION LEVEL REPEATABLE READ;
DO $$
DECLARE
	ranked CURSOR FOR SELECT 'zebra' <#> gpu_query('docs_text', title) FROM docs WHERE title = 'zebra' ORDER BY title <#> 'zebra';
	before float8 := 'zebra' <#> gpu_query('docs_text', 'zebra');
	during float8;
	first float8;
	second float8;
BEGIN
	OPEN ranked;
	BEGIN
		INSERT INTO docs (title) VALUES ('zebra');
		during := 'zebra' <#> gpu_query('docs_text', 'zebra');
		FETCH ranked INTO first;
		RAISE division_by_zero;
	EXCEPTION WHEN division_by_zero THEN
		FETCH ranked INTO second;
	END;
	RAISE NOTICE 'changed: %, restored: %, in the cursor: %', during <> before,
		('zebra' <#> gpu_query('docs_text', 'zebra')) = before, first = before AND second = before;
END $$;
COMMIT;

-- Workers may match, but only the leader scores.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT try($$SELECT id, body <#> 'cat' FROM docs WHERE body @@@ 'cat' ORDER BY 2, 1$$);

-- Arrays rank by the number of shared elements.
CREATE TABLE sets AS SELECT id, string_to_array(body, ' ') AS words FROM made_up;
CREATE INDEX ON sets USING gpu (words) INCLUDE (id);
SELECT try($$SELECT id, words <#> '{cat,dog,w1,w1,w9}' FROM sets ORDER BY 2, 1 LIMIT 20$$);

SET client_min_messages = warning;
DROP SCHEMA text_ranking CASCADE;
