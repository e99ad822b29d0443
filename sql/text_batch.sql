-- gpu_search.
CREATE SCHEMA text_batch;
SET search_path = text_batch, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs WITH (autovacuum_enabled = off, fillfactor = 70) AS TABLE made_up;
CREATE INDEX docs_body ON docs USING gpu (body, category, tag gpu_value_ops) INCLUDE (id);
VACUUM ANALYZE docs;

SELECT query_no, rank, id, round(score::numeric, 4) AS score
FROM gpu_search('docs_body', ARRAY['fast joins', NULL, 'the', 'unheard', 'w280 -cat'], 3);
SELECT count(*), bool_and(near(found.score, truth.score)) AS right
FROM gpu_search('docs_body', ARRAY['"hash tables" or w3 -dog'], 100000) found
	FULL JOIN (SELECT * FROM bm25('SELECT id, body FROM docs', '{hash,tabl,w3}') WHERE score > 0) truth
	USING (id);

-- More queries than go in one request, each compared with ORDER BY.
CREATE TABLE queries AS SELECT n, prose(5000 + n, 4) AS query FROM generate_series(1, 1400) n;
CREATE FUNCTION compared(k int, filter jsonb, condition text, OUT rows bigint, OUT different bigint)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format($query$
		SELECT count(*), count(*) FILTER (WHERE batch IS NULL OR single IS NULL)
		FROM (SELECT query_no, rank, id, ctid AS place, score
			FROM gpu_search('docs_body', ARRAY(SELECT query FROM queries ORDER BY n), $1, $2)) batch
		FULL JOIN (SELECT n AS query_no, best.* FROM queries, LATERAL (
			SELECT row_number() OVER ()::int AS rank, * FROM (
				SELECT id, ctid AS place, -(body <#> query)::real AS score FROM docs WHERE %s
				ORDER BY body <#> query LIMIT $1) top WHERE score > 0) best) single
		USING (query_no, rank, id, place, score)$query$, condition)
	INTO rows, different USING k, filter;
END $$;
SELECT * FROM compared(3, NULL, 'true');
SELECT * FROM compared(2, '{"category": {"<": 3}, "tag": ["tag1"]}', $$category < 3 AND tag = 'tag1'$$);

-- Queries whose best rows are dead are resumed, and ctid follows a HOT update.
DELETE FROM docs WHERE id % 3 <> 0;
UPDATE docs SET flag = NOT flag WHERE id % 2 = 0;
SELECT * FROM compared(3, NULL, 'true');
VACUUM docs;
SELECT count(*) FROM gpu_search('docs_body', '{cat,dog}', 20) s
	JOIN docs ON docs.ctid = s.ctid AND docs.id = s.id;

-- It streams, in order, wherever it is a plain item of FROM, and gives the same rows elsewhere.
EXPLAIN (COSTS OFF) SELECT id FROM gpu_search('docs_body', '{cat}') WHERE score > 1 ORDER BY query_no, rank;
SELECT plan_of($$SELECT * FROM gpu_search('docs_body', '{cat,dog,w1}', 7)$$) -> 'Plan' -> 'Plan Rows';
SELECT ARRAY(SELECT s::text FROM gpu_search('docs_body', '{cat,dog}') s) = streamed AS whole_rows,
	ARRAY(SELECT gpu_search('docs_body', '{cat,dog}')::text) = streamed AS select_list
FROM rows_of($$SELECT * FROM gpu_search('docs_body', '{cat,dog}')$$) streamed;
SELECT k, count(*) FROM generate_series(0, 3) k, gpu_search('docs_body', ARRAY['cat', 'w' || k], k)
GROUP BY 1 ORDER BY 1;

-- A scan that is repeated searches again only if its arguments have changed.
SELECT n, ARRAY(SELECT query_no * 10 + rank FROM gpu_search('docs_body', '{cat,dog}', (SELECT n / 4 + 2))
	WHERE rank > n % 2 LIMIT 3) FROM generate_series(1, 5) n;
SELECT n, ARRAY(SELECT query_no * 10 + rank FROM gpu_search('docs_body', '{cat,dog}', 2)
	WHERE rank > n % 2 LIMIT 3) FROM generate_series(1, 4) n;
CREATE FUNCTION counted(queries text[]) RETURNS text[] LANGUAGE plpgsql STABLE
AS $$ BEGIN RAISE NOTICE 'searched'; RETURN queries; END $$;
SELECT count((SELECT max(id) FROM gpu_search('docs_body', counted('{cat}')) WHERE rank > n % 3))
FROM generate_series(1, 50) n;
SELECT rank, ordinality FROM gpu_search('docs_body', '{cat,dog}', 1) WITH ORDINALITY;

-- Several text columns add up, by their weights. Without an included id, id is NULL.
CREATE INDEX docs_both ON docs USING gpu (title, body);
DROP INDEX docs_body;
SELECT weights, ARRAY(SELECT score FROM gpu_search('docs_both', '{cat w2}', 30, weights => weights)) =
	ARRAY(SELECT -(title_weight * coalesce(title <#> 'cat w2', 0) +
		body_weight * coalesce(body <#> 'cat w2', 0))::real FROM docs ORDER BY 1 DESC LIMIT 30) AS same
FROM (VALUES (NULL::float8[], 1, 1), ('{2.5,1}', 2.5, 1), ('{0,1}', 0, 1)) w(weights, title_weight, body_weight);
SELECT id, ctid IS NOT NULL FROM gpu_search('docs_both', '{cat}', 1);

-- Batches and custom scans count as scans of the index, so that it does not look unused.
BEGIN;
SELECT pg_stat_get_xact_numscans('docs_both'::regclass) AS earlier \gset
SELECT count(*) FROM gpu_search('docs_both', '{cat}');
SELECT id > 0 AS found FROM docs ORDER BY body <#> 'cat' LIMIT 1;
SELECT pg_stat_get_xact_numscans('docs_both'::regclass) - :earlier AS scans;
COMMIT;

-- Nothing to search, and bad arguments.
SELECT count(*) FROM gpu_search('docs_both', '{}');
SELECT count(*) FROM gpu_search('docs_both', NULL);
SELECT count(*) FROM gpu_search('docs_both', '{cat}', NULL);
SELECT count(*) > 0 FROM gpu_search('docs_both', '{cat}', 2147483647);
SELECT * FROM gpu_search('docs_both', '{cat}', -1);
SELECT * FROM gpu_search('docs_both', '{cat}', weights => '{1}');
SELECT * FROM gpu_search('docs_both', '{cat}', weights => '{1,NaN}');
CREATE INDEX docs_numbers ON docs USING gpu (category);
SELECT * FROM gpu_search('docs_numbers', '{cat}');
\set VERBOSITY sqlstate
SELECT * FROM gpu_search('docs', '{cat}');
\set VERBOSITY default

-- No table can have a column named ctid.
CREATE INDEX docs_body ON docs USING gpu (body) INCLUDE (id);
CREATE TABLE saved AS SELECT * FROM gpu_search('docs_body', '{cat}');
CREATE MATERIALIZED VIEW kept (number) AS
WITH found AS (SELECT * FROM gpu_search('docs_body', '{cat}')) TABLE found ORDER BY score + 1;
REFRESH MATERIALIZED VIEW kept;
SELECT count(*) FROM saved JOIN kept USING (rank, tid, score) JOIN docs ON docs.ctid = tid AND docs.id = saved.id;
CREATE TABLE renamed (a, b, c, place) AS SELECT * FROM gpu_search('docs_body', '{cat}');
SELECT count(place) FROM renamed;
CREATE TABLE refused AS SELECT ctid FROM docs;

SET client_min_messages = warning;
DROP SCHEMA text_batch CASCADE;
