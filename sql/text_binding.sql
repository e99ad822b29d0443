-- @@@ and <#> find the index of their left operand wherever they stand.
CREATE SCHEMA text_binding;
SET search_path = text_binding, public;
\getenv source PG_ABS_SRCDIR
\set ECHO none
\i :source/sql/support/ranking.sql
\set ECHO all

CREATE TABLE docs AS SELECT id, title::varchar(80), body, tag FROM made_up WHERE id <= 300;
SELECT id FROM docs WHERE body @@@ 'cat';
SELECT id FROM docs ORDER BY lower(title || tag) <#> 'cat';
SELECT count(*) FROM docs WHERE body @@@ gpu_websearch('english', 'cats');
SELECT body <#> gpu_websearch('german', 'cats') FROM docs;

-- The configuration is not the default, so that only a bound operator tells cats from cat.
CREATE INDEX docs_body ON docs USING gpu (body) WITH (config = 'simple');
CREATE INDEX docs_title ON docs USING gpu (title);
CREATE INDEX docs_both ON docs USING gpu ((title || ' ' || body));
CREATE TABLE truth AS
SELECT count(*) AS count, sum(score) AS score
FROM docs JOIN bm25('SELECT id, body FROM docs', '{cats}', config => 'simple') USING (id)
WHERE to_tsvector('simple', body) @@ 'cats';
SELECT count FROM truth;

CREATE VIEW renamed AS SELECT id, body AS content FROM docs;
CREATE VIEW barrier WITH (security_barrier) AS SELECT id, body FROM docs WHERE id > 0;
CREATE FUNCTION finds(document text, words text) RETURNS boolean LANGUAGE sql STABLE
RETURN document @@@ words;
CREATE FUNCTION agrees(source text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
	agrees boolean;
BEGIN
	EXECUTE format($query$
		SELECT (count(*), true) = (SELECT count, near(-sum(body <#> 'cats'), score) FROM truth)
		FROM %s WHERE body @@@ 'cats'$query$, source) INTO agrees;
	RETURN agrees;
END $$;
SELECT agrees(source), source FROM unnest(ARRAY[
	'docs',
	'renamed d(id, body)',
	'barrier',
	'docs JOIN generate_series(1, 300) id USING (id)',
	'(generate_series(1, 400) id LEFT JOIN docs USING (id)) j',
	'(SELECT * FROM docs OFFSET 0) d',
	'(SELECT id, body FROM docs GROUP BY 1, 2) d',
	'(WITH c AS (SELECT * FROM docs) SELECT * FROM c) d',
	'(WITH c AS MATERIALIZED (SELECT content FROM renamed) SELECT content AS body FROM c) d',
	'(WITH RECURSIVE r AS (TABLE renamed UNION TABLE r) SELECT content AS body FROM r) d',
	'(SELECT body FROM docs WHERE id < 9 UNION ALL SELECT body FROM docs WHERE id >= 9) d',
	'(SELECT id FROM docs) o, LATERAL (SELECT body FROM docs WHERE id = o.id LIMIT 1) d'
]) source;

SELECT count(*) FROM docs WHERE EXISTS (SELECT WHERE body @@@ 'cats' OFFSET 0);
SELECT (SELECT count(*) FROM docs, LATERAL (SELECT * FROM unnest(ARRAY[body @@@ 'cats']) found) f
	WHERE found AND truth.count > 0) FROM truth;
SELECT count(*) FROM docs WHERE finds(body, 'cats');
SELECT count(*) FROM docs WHERE body @@@ 'cats'::tsquery;
SELECT count(*) FROM (SELECT FROM docs GROUP BY id, body HAVING body @@@ 'cats' OR id < 0) g;
SELECT count(*) FILTER (WHERE body @@@ 'cats'), count(*) FILTER (WHERE NOT body @@@ 'cats') FROM docs;
WITH changed AS (UPDATE docs SET tag = tag WHERE body @@@ 'cats' RETURNING body)
SELECT count(*) FROM changed WHERE body @@@ 'cats';
BEGIN;
WITH gone AS (DELETE FROM docs WHERE body @@@ 'cats' RETURNING 1) SELECT count(*) FROM gone;
ROLLBACK;
VACUUM docs;

-- An untyped parameter is text, in a custom plan and in a generic one.
PREPARE search AS SELECT count(*) FROM docs WHERE body @@@ $1;
SELECT parameter_types FROM pg_prepared_statements WHERE name = 'search';
EXECUTE search('cats');
SET plan_cache_mode = force_generic_plan;
EXECUTE search('cats');
EXECUTE search(NULL);

-- varchar and expressions, also when the expression is put together across a subquery.
SELECT count(*) FILTER (WHERE title @@@ 'cats') AS title,
	count(*) FILTER (WHERE to_tsvector('english', title) @@ 'cat') AS expected FROM docs;
SELECT count(*) FILTER (WHERE head || body @@@ 'cats') AS both,
	count(*) FILTER (WHERE to_tsvector('english', head || body) @@ 'cat') AS expected
FROM (SELECT title || ' ' AS head, body FROM docs OFFSET 0) d;

-- The oldest whole index serves, whatever is built beside it. The others have to be named.
CREATE INDEX docs_twin ON docs USING gpu (body, id) WITH (config = 'simple');
CREATE INDEX docs_some ON docs USING gpu (body) WITH (config = 'simple') WHERE id < 100;
SELECT count(body <#> 'cats') FROM docs WHERE body @@@ 'cats';
ALTER INDEX docs_twin SET (k1 = 2);
CREATE INDEX docs_stems ON docs USING gpu (body);
EXECUTE search('cats');
SELECT agrees('docs');
SELECT count(*) FILTER (WHERE body @@@ gpu_query('docs_body', 'cats')) AS simple,
	count(*) FILTER (WHERE body @@@ gpu_query('docs_stems', 'cats')) AS english FROM docs;
SELECT count(*) FROM docs WHERE body @@@ gpu_query('docs_stems', 'cat'::tsquery);
SELECT try($$SELECT id, body <#> gpu_query('docs_stems', 'cats') FROM docs ORDER BY 2, 1 LIMIT 5$$);
SELECT try($$SELECT id, body <#> gpu_websearch('gpu_english', 'cats') FROM docs ORDER BY 2, 1 LIMIT 5$$);

-- The index may be named as late as the execution of a generic plan.
PREPARE best AS SELECT id FROM docs WHERE body @@@ gpu_query($1, 'cats')
	ORDER BY body <#> gpu_query($1, 'cats'), id LIMIT 5;
SELECT scans($$EXECUTE best('docs_body')$$);
SELECT name, rows_of(format('EXECUTE best(%L)', name)) = rows_without_index(format(
	'SELECT id FROM docs ORDER BY body <#> gpu_query(%L, ''cats''), id LIMIT 5', name)) AS same
FROM unnest('{docs_body,docs_twin,docs_stems}'::text[]) name;
RESET plan_cache_mode;
DROP INDEX docs_twin, docs_some, docs_stems;
EXECUTE search('cats');

-- ANY and ALL bind each element of their array.
SELECT statement, rows_of(format(statement, 'body @@@', $$'{cats,"hash -dog",NULL}'::text[]$$)) =
	rows_of(format(statement, $$to_tsvector('simple', body) @@$$, $$'{cats,hash & !dog,NULL}'::tsquery[]$$))
	AS same, scans(format(statement, 'body @@@', $$'{cats}'::text[]$$))
FROM unnest(ARRAY[
	$$SELECT count(*) FROM docs WHERE %s ANY (%s)$$,
	$$SELECT count(*) FROM docs WHERE %s ANY ((SELECT %s) || '{}')$$,
	$$SELECT count(*) FROM docs WHERE (%s ALL (%s)) IS NULL$$,
	$$SELECT %s ANY (%s) FROM docs ORDER BY id$$,
	$$SELECT count(*) FROM (SELECT * FROM docs OFFSET 0) d WHERE %s ANY (%s)$$,
	$$SELECT count(*) FROM docs, unnest(ARRAY[%s ANY (%s)]) found WHERE found$$,
	$$WITH d AS MATERIALIZED (TABLE docs) SELECT count(*) FROM d WHERE %s ANY (%s)$$]) statement;
SELECT rows_of(format(statement, $$body @@@ ANY ('{cats,hash}')$$)) =
	rows_of(format(statement, $$to_tsvector('simple', body) @@ 'cats | hash'$$)) AS same
FROM unnest(ARRAY[
	$$SELECT id FROM barrier ORDER BY %s, id$$,
	$$SELECT id FROM (TABLE docs UNION ALL TABLE docs) d ORDER BY %s, id$$,
	$$WITH d AS MATERIALIZED (TABLE docs) SELECT %s, count(*) FROM d GROUP BY 1 ORDER BY 1$$,
	$$SELECT hit FROM generate_series(0, 40) n
	  LEFT JOIN (SELECT id, coalesce(%s, false) AS hit FROM barrier) b ON id = n ORDER BY n$$]) statement;
SELECT try($$SELECT id FROM docs WHERE body @@@ ANY ('{w70:*,w80 & cat}'::tsquery[]) ORDER BY 1$$);

-- The rows of an inlined function keep their index.
CREATE FUNCTION all_docs() RETURNS TABLE (id int, body text) LANGUAGE sql STABLE
AS 'SELECT id, body FROM docs';
SELECT agrees('all_docs()');

-- So do its sort keys, over a union that stays a subquery.
CREATE VIEW twice AS SELECT id, body, 1::smallint AS part FROM docs UNION ALL SELECT id, body, 2 FROM docs;
CREATE FUNCTION best_twice(query text) RETURNS TABLE (score float8) LANGUAGE sql STABLE
BEGIN ATOMIC SELECT 2 * (body <#> query) FROM twice WHERE body @@@ query ORDER BY 1; END;
SELECT ARRAY(SELECT score FROM best_twice('cat'))
	= ARRAY(SELECT 2 * (body <#> 'cat') FROM twice WHERE body @@@ 'cat' ORDER BY 1) AS same;
DROP FUNCTION best_twice;
DROP VIEW twice;

-- A view's columns need an index only if they are used. Its check option searches too.
CREATE VIEW tagged AS SELECT id, tag @@@ 'tag1' AS first FROM docs;
SELECT count(id) FROM tagged;
SELECT count(first) FROM tagged;
CREATE VIEW feline AS SELECT id, body FROM docs WHERE body @@@ ANY ('{cats}') WITH CHECK OPTION;
BEGIN;
INSERT INTO feline VALUES (0, 'cats');
INSERT INTO feline VALUES (0, 'cat');
ROLLBACK;

-- Text that is no indexed column.
SELECT 'some cats' @@@ 'cats';
SELECT count(*) FROM (SELECT body FROM docs UNION ALL SELECT title FROM docs) u WHERE body @@@ 'cats';
SELECT 'some cats' <#> gpu_websearch('simple', 'cats');
SELECT 'some cats' @@@ gpu_query('docs_body', 'cats'), 'some cats' <#> gpu_query('docs_body', 'cats') < 0;
SELECT gpu_query('missing', 'cats');
SELECT gpu_query('docs', 'cats');
CREATE INDEX docs_numbers ON docs USING gpu (id);
SELECT gpu_query('docs_numbers', 'cats');

-- gpu_websearch is immutable, and the type can be written, read and stored.
ALTER TABLE docs ADD feline boolean GENERATED ALWAYS AS (body @@@ gpu_websearch('simple', 'cats')) STORED;
SELECT count(*) FROM docs WHERE feline;
CREATE TABLE saved AS SELECT unnest(ARRAY[gpu_query('docs_body', '"hash tables" -dog'),
	gpu_websearch('english', 'cats or dogs'), gpu_websearch('english', 'the')]) AS query;
SELECT query, query::text::gpu_query::text = query::text AS reads_back,
	(SELECT count(*) FROM docs WHERE body @@@ query) FROM saved;
-- A dump restores such values before it creates their indexes.
SELECT 'simple@not_yet: cats'::gpu_query;
\set VERBOSITY sqlstate
SELECT 'cats'::gpu_query;
SELECT 'klingon: cats'::gpu_query;
\set VERBOSITY default

SET client_min_messages = warning;
DROP SCHEMA text_binding CASCADE;
