-- Scores within other expressions and below other steps, against plans that read no index.
CREATE SCHEMA text_score_uses;
SET search_path = text_score_uses, public;

CREATE TABLE docs (id int PRIMARY KEY, body text) WITH (autovacuum_enabled = off);
INSERT INTO docs
SELECT n, CASE WHEN n % 37 > 0 THEN concat_ws(' ', 'w' || n % 7, 'w' || n % 11, repeat('x ', n % 5)) END
FROM generate_series(1, 600) n;
CREATE INDEX ON docs USING gpu (body) INCLUDE (id);
VACUUM ANALYZE docs;

-- The number of rows, if they are the same with the index and without.
CREATE FUNCTION checked(query text) RETURNS int LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = on SET enable_bitmapscan = on SET jit = off AS $$
DECLARE
	listing text := format('SELECT ARRAY(SELECT r::text FROM (%s) r ORDER BY 1)', query);
	found text[];
	expected text[];
BEGIN
	EXECUTE listing INTO found;
	SET LOCAL enable_seqscan = on;
	SET LOCAL enable_indexscan = off;
	SET LOCAL enable_bitmapscan = off;
	EXECUTE listing INTO expected;
	RETURN CASE WHEN found = expected THEN cardinality(found) END;
END
$$;

-- Words or a factor that mention no column, and yet are not known before the scan.
SELECT checked(query) FROM unnest(ARRAY[
	$$SELECT (body <#> 'w5') * count(*) FROM docs WHERE body @@@ 'w5' GROUP BY id$$,
	$$SELECT body <#> max('w5'::text) FROM docs WHERE body @@@ 'w5' GROUP BY id$$,
	$$SELECT (body <#> 'w5') * count(*) OVER () FROM docs WHERE body @@@ 'w5'$$,
	$$SELECT id FROM docs ORDER BY (body <#> 'w5') * count(*) OVER (), id LIMIT 5$$,
	$$SELECT id FROM docs ORDER BY (body <#> 'w5') * generate_series(1, 2), id LIMIT 5$$,
	$$SELECT CASE WHEN (SELECT 0) <> 0 THEN (body <#> 'w5') * (1 / (SELECT 0)) END
	  FROM docs WHERE body @@@ 'w5'$$]) query;

-- A score that is computed in a step above the aggregation, from the column.
SELECT checked(query) FROM unnest(ARRAY[
	$$SELECT body <#> 'w5', rank() OVER (ORDER BY count(*)) FROM docs WHERE body @@@ 'w5' GROUP BY id$$,
	$$SELECT body <#> 'w5' FROM docs WHERE body @@@ 'w5' GROUP BY id ORDER BY count(*), id LIMIT 3$$,
	$$SELECT body <#> 'w5', generate_series(1, 2) FROM docs WHERE body @@@ 'w5' GROUP BY id$$,
	$$SELECT id FROM docs WHERE body @@@ 'w5' GROUP BY id HAVING body <#> 'w5' < -count(*)$$]) query;

-- The ties at 0 could come from the B-tree, but for a volatile key or a one-time filter.
SELECT checked($$SELECT body FROM docs ORDER BY body <#> 'none', id, random() LIMIT 3$$);
SELECT checked($$SELECT id FROM docs WHERE (SELECT true) ORDER BY body <#> 'w10', id LIMIT 70$$);

-- Whichever row a plan writes first, it does not count in the scores that the statement returns.
CREATE TABLE earlier AS SELECT id, body <#> 'w5' AS score FROM docs;
WITH copied AS (
	INSERT INTO docs SELECT -id, body FROM docs WHERE body @@@ 'w5'
	RETURNING -id AS id, body <#> 'w5' AS score)
SELECT count(*), bool_and(copied.score = earlier.score) FROM copied JOIN earlier USING (id);
SELECT body <#> 'w5' AS score FROM docs WHERE id = 5 \gset
UPDATE docs SET body = body || ' the' WHERE id = 5 RETURNING (body <#> 'w5') = :score AS same;

SET client_min_messages = warning;
DROP SCHEMA text_score_uses CASCADE;
